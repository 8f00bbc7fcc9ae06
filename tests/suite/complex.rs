//! Arithmetic on complex tensors, against the same arithmetic on the host.

use eigencube::Complex;
use eigencube_testkit::assertions::assert_close;
use eigencube_testkit::dense::{Dense, Dtype, gaussian};
use eigencube_testkit::frontend::{ComplexOp, Float, Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

on_each_frontend!(
    entrywise_arithmetic,
    matmul_broadcasts_and_differentiates,
    abs_survives_extremes
);

const DTYPE: Dtype = Dtype::C64;

fn sample(seed: u64, rows: usize, cols: usize) -> Dense {
    DTYPE.round(&gaussian(&mut StdRng::seed_from_u64(seed), DTYPE, rows, cols))
}

fn pair<T>(Operand { re, im }: Operand<T>) -> Complex<T> {
    Complex::new(re, im.unwrap())
}

#[track_caller]
fn assert_equals<F: Frontend>(actual: Complex<F::Tensor>, expected: &[Dense], context: &str) {
    assert_close(&F::download(&actual.into()), expected, 4.0 * DTYPE.epsilon(), context);
}

fn entrywise_arithmetic<F: Frontend>(frontend: &F) {
    let (a, b) = (sample(0, 2, 3), sample(1, 1, 3));
    let [x, y] = [&a, &b].map(|matrix| pair(frontend.upload(std::slice::from_ref(matrix), DTYPE)));
    let zip = |f: fn(c64, c64) -> c64| Mat::from_fn(2, 3, |i, j| f(a[(i, j)], b[(0, j)]));
    for (op, expected) in [
        (ComplexOp::Add, zip(|a, b| a + b)),
        (ComplexOp::Sub, zip(|a, b| a - b)),
        (ComplexOp::Mul, zip(|a, b| a * b)),
        (ComplexOp::MulReal, zip(|a, b| a * b.re)),
        (ComplexOp::MulScalar(c64::new(2.0, -3.0)), zip(|a, _| a * c64::new(2.0, -3.0))),
        (ComplexOp::MulScalar(c64::new(2.0, 0.0)), zip(|a, _| a * 2.0)),
        (ComplexOp::Transpose, a.transpose().to_owned()),
        (ComplexOp::SumRows, Mat::from_fn(1, 3, |_, j| a[(0, j)] + a[(1, j)])),
        (ComplexOp::LastColumn, a.subcols(2, 1).to_owned()),
        (ComplexOp::Conj, zip(|a, _| a.conj())),
        (ComplexOp::Adjoint, a.adjoint().to_owned()),
        (ComplexOp::Abs, zip(|a, _| c64::new(a.norm(), a.im))),
    ] {
        assert_equals::<F>(F::complex(op, &x, &y).unwrap(), &[expected], &format!("{op:?}"));
    }
}

fn matmul_broadcasts_and_differentiates<F: Frontend>(frontend: &F) {
    let (a, b, g) = (
        [sample(0, 33, 20), sample(1, 33, 20)],
        [sample(2, 20, 7)],
        [sample(3, 33, 7), sample(4, 33, 7)],
    );
    let [x, y] = [&a[..], &b].map(|batch| pair(frontend.upload(batch, DTYPE).map(F::variable)));
    let product = F::complex(ComplexOp::Matmul, &x, &y).unwrap();
    assert_equals::<F>(product.clone(), &[&a[0] * &b[0], &a[1] * &b[0]], "product");

    let weights = pair(frontend.upload(&g, DTYPE));
    let terms = [F::mul(&product.re, &weights.re), F::mul(&product.im, &weights.im)];
    let grads = F::gradients(&terms, &[&x.re, &x.im, &y.re, &y.im]);
    let grad = |first: usize| Complex::new(grads[first].clone(), grads[first + 1].clone());
    assert_equals::<F>(grad(0), &[&g[0] * b[0].adjoint(), &g[1] * b[0].adjoint()], "left gradient");
    assert_equals::<F>(
        grad(2),
        &[a[0].adjoint() * &g[0] + a[1].adjoint() * &g[1]],
        "right gradient",
    );
}

fn abs_survives_extremes<F: Frontend>(frontend: &F) {
    let part =
        |scalars: [f64; 4]| F::variable(&frontend.constant(scalars.into(), [1, 1, 4], Float::F32));
    let z =
        Complex::new(part([0.0, 3e30, -3e-30, f64::NEG_INFINITY]), part([0.0, 4e30, 4e-30, 1.0]));
    let modulus = F::complex(ComplexOp::Abs, &z, &z).unwrap().re;
    let expected = [0.0, 5e30, 5e-30, f64::INFINITY];
    approx::assert_relative_eq!(
        F::scalars(&modulus)[..],
        expected,
        epsilon = 0.0,
        max_relative = 1e-6
    );

    let grads = F::gradients(&[modulus], &[&z.re, &z.im]);
    approx::assert_abs_diff_eq!(F::scalars(&grads[0])[..], [0.0, 0.6, -0.6, -1.0], epsilon = 1e-6);
    approx::assert_abs_diff_eq!(F::scalars(&grads[1])[..], [0.0, 0.8, 0.8, 0.0], epsilon = 1e-6);
}
