//! The Fréchet distance in f32, which sums the roots of a long tail of small eigenvalues.

use eigencube::MatrixFn;
use eigencube_testkit::dense::Dtype;
use eigencube_testkit::frontend::{Float, Frontend, Operand, Request, View};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::reference::falling;
use eigencube_testkit::samples::hermitian::with_spectrum;
use eigencube_testkit::solver::eigh::Solved;
use faer::Mat;

use super::upload;

on_each_frontend!(
    the_distance_is_right_at_order_256,
    the_distance_is_right_at_order_1024,
    the_tail_of_a_spectrum_keeps_its_digits_above_order_128,
);

/// Real, since products of this size are slow enough as it is.
type Real = Mat<f64>;

/// Two covariances with the same eigenvalues, of condition 10⁴, that do not commute.
struct Pair {
    first: Real,
    second: Real,
    product: Real,
    /// `tr Σ₁ + tr Σ₂`.
    traces: f64,
    distance: f64,
}

/// `H A H` for the orthogonal Hadamard matrix, without a product.
fn hadamard_similarity(a: &mut [f64], n: usize) {
    let mut stride = 1;
    while stride < a.len() {
        for block in a.chunks_mut(2 * stride) {
            let (low, high) = block.split_at_mut(stride);
            for (x, y) in low.iter_mut().zip(high) {
                (*x, *y) = (*x + *y, *x - *y);
            }
        }
        stride *= 2;
    }
    for x in a {
        *x /= n as f64;
    }
}

/// The second covariance is the first with pairs of its eigenvectors rotated. So in one basis all three matrices are
/// made of 2×2 blocks, and the root of a block has the trace `√(trace + 2√det)`.
fn pair(n: usize) -> Pair {
    // The distance is then 2% of the traces: clear of their cancellation, yet a lost tail moves it by several percent.
    let (apart, (sin, cos)) = (n / 16, 0.8f64.sin_cos());
    let w = falling(n, 1e4);
    let [mut first, mut second, mut product] = [(); 3].map(|()| vec![0.0; n * n]);
    let mut root_trace = 0.0;
    for p in (0..n).filter(|p| p & apart == 0) {
        let (q, x, y) = (p + apart, w[p], w[p + apart]);
        let (upper, lower) = (x * cos * cos + y * sin * sin, x * sin * sin + y * cos * cos);
        let coupling = (x - y) * sin * cos;
        for (i, j, entry) in [(p, p, upper), (p, q, coupling), (q, p, coupling), (q, q, lower)] {
            first[i * n + i] = w[i];
            second[i * n + j] = entry;
            product[i * n + j] = w[i] * entry;
        }
        root_trace += (x * upper + y * lower + 2.0 * x * y).sqrt();
    }

    let mut draw = Draw::new(Dtype::F32, n, 0);
    let orders = [(); 2].map(|()| draw.shuffled());
    let [first, second, product] = [first, second, product].map(|mut a: Vec<f64>| -> Real {
        for order in &orders {
            a = (0..n * n).map(|at| a[order[at / n] * n + order[at % n]]).collect();
            hadamard_similarity(&mut a, n);
        }
        Mat::from_fn(n, n, |i, j| a[i * n + j])
    });
    let traces = 2.0 * w.iter().sum::<f64>();
    Pair { first, second, product, traces, distance: traces - 2.0 * root_trace }
}

fn in_f32<F: Frontend>(frontend: &F, a: &Real) -> Operand<F::Tensor> {
    let n = a.nrows();
    let scalars = (0..n * n).map(|at| a[(at / n, at % n)]).collect();
    Operand::real(frontend.constant(scalars, [1, n, n], Float::F32))
}

fn check_distance<F: Frontend>(frontend: &F, n: usize) {
    let Pair { first, second, product, traces, distance } = pair(n);

    let root = F::general(&in_f32(frontend, &product), MatrixFn::Sqrt).unwrap();
    assert_eq!(F::check(&root.status), Ok(()), "the root of the product");
    let by_product = traces - 2.0 * F::scalars(&root.value.re).iter().step_by(n + 1).sum::<f64>();

    let root = F::hermitian(&in_f32(frontend, &first), View::LOWER, MatrixFn::Sqrt).unwrap();
    assert_eq!(F::check(&root.status), Ok(()), "the root of a covariance");
    let scalars = F::scalars(&root.value.re);
    let root: Real = Mat::from_fn(n, n, |i, j| scalars[i * n + j]);
    let middle = in_f32(frontend, &(&root * &second * &root));
    let [untracked, tracked] = [&middle, &middle.map(F::variable)].map(|middle| {
        let solved = Solved::from_outputs(&F::eigh(middle, Request::EIGVALSH)).remove(0);
        assert_eq!(solved.failure, None);
        traces - 2.0 * solved.values.iter().map(|w| w.max(0.0).sqrt()).sum::<f64>()
    });

    let context = format!(
        "{by_product} by the product, {untracked} untracked, {tracked} tracked, for {distance}"
    );
    for actual in [by_product, untracked, tracked] {
        assert!((actual - distance).abs() <= 0.01 * distance, "{context}");
    }
    // The two may round the tail differently, but by far less than either may be off.
    assert!((tracked - untracked).abs() <= 0.002 * distance, "{context}");
}

fn the_distance_is_right_at_order_256<F: Frontend>(frontend: &F) {
    check_distance(frontend, 256);
}

fn the_distance_is_right_at_order_1024<F: Frontend>(frontend: &F) {
    check_distance(frontend, 1024);
}

/// The host changes to divide and conquer here.
fn the_tail_of_a_spectrum_keeps_its_digits_above_order_128<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F32;
    for n in [128, 129, 130] {
        let spectrum: Vec<f64> = (1..=n).rev().map(|k| ((k * k) as f64).recip()).collect();
        let a = upload(
            frontend,
            dtype,
            &with_spectrum(&mut Draw::new(dtype, n, 0).rng, dtype, &spectrum),
        );
        let tracked = a.map(F::variable);
        for (call, a, request) in [
            ("eigh", &a, Request::EIGH),
            ("eigvalsh", &a, Request::EIGVALSH),
            ("tracked eigvalsh", &tracked, Request::EIGVALSH),
        ] {
            let solved = Solved::from_outputs(&F::eigh(a, request)).remove(0);
            assert_eq!(solved.failure, None);
            for (actual, expected) in solved.values.iter().zip(&spectrum).take(n / 2) {
                // The largest eigenvalue is 1, and a stable method stays far under one rounding of it.
                let error = (actual - expected).abs() / dtype.epsilon();
                assert!(error <= 1.0, "{call}, order {n}: {expected:e} is off by {error:.2} ε");
            }
        }
    }
}
