//! Broadcasts, half precision, empty operands and the product.

use eigencube::Uplo;
use eigencube_testkit::assertions::{assert_near, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype, entries};
use eigencube_testkit::frontend::{FactorOp, Float, Frontend, Operand, Via};
use eigencube_testkit::samples::general::noise;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend, residual};
use faer::linalg::solvers::Solve;

use super::{VIAS, outputs, sample};

on_each_frontend!(
    operands_broadcast,
    half_precision_is_computed_in_single,
    empty_operands_have_results,
    products_keep_every_digit,
    a_shared_factor_of_a_product_is_not_repeated,
    the_gradient_of_a_tall_lu_needs_no_square,
);

fn operands_broadcast<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F32, 13);
    for (via, [matrices, sides]) in
        VIAS.into_iter().flat_map(|via| [[1, 3], [3, 1]].map(|counts| (via, counts)))
    {
        let a: Vec<_> = (0..matrices).map(|seed| sample(via, dtype, n, seed)[0].clone()).collect();
        let b: Vec<_> = (0..sides).map(|seed| noise(dtype, n, 2, seed)).collect();
        let [x] = outputs(frontend, FactorOp::Solve(via), dtype, &a, &b);
        assert_eq!(x.len(), 3);
        for (index, x) in x.iter().enumerate() {
            assert_near(
                x,
                &a[index % a.len()].partial_piv_lu().solve(&b[index % b.len()]),
                dtype.tolerance(n),
                &format!("{via:?}"),
            );
        }
    }
}

fn half_precision_is_computed_in_single<F: Frontend>(frontend: &F) {
    let scalars: Vec<_> =
        entries(&super::definite(Dtype::F32, 4, 0)).map(|x| (x.re * 16.0).round() / 16.0).collect();
    let ops = VIAS.map(FactorOp::Solve).into_iter().chain([
        FactorOp::Cholesky(Uplo::Lower),
        FactorOp::Inv(Via::Direct),
        FactorOp::Det(Via::Direct),
        FactorOp::Slogdet(Via::Direct),
        FactorOp::Rcond(Via::Direct),
        FactorOp::Logdet,
        FactorOp::Unpack,
        FactorOp::Qr,
    ]);
    for op in ops {
        let call = |float| {
            let a = Operand::real(frontend.constant(scalars.clone(), [1, 4, 4], float));
            F::factor(op, &a, &a).unwrap().outputs
        };
        for (float, epsilon) in [(Float::F16, 2f64.powi(-10)), (Float::Bf16, 2f64.powi(-7))] {
            for (half, single) in frontend
                .stores(float)
                .then(|| call(float))
                .into_iter()
                .flatten()
                .zip(call(Float::F32))
            {
                assert_eq!(F::float(&half.re), float);
                assert_near(
                    &F::download(&half)[0],
                    &F::download(&single)[0],
                    epsilon,
                    &format!("{op:?}, {float:?}"),
                );
            }
        }
    }
}

fn empty_operands_have_results<F: Frontend>(frontend: &F) {
    let zeros = |dims| Operand::real(frontend.zeros(dims));
    let dims = |op, a| {
        F::factor(op, &zeros(a), &zeros(a))
            .unwrap()
            .outputs
            .iter()
            .map(|x| F::dims(&x.re))
            .collect::<Vec<_>>()
    };
    for op in [FactorOp::Qr, FactorOp::Unpack] {
        assert_eq!(dims(op, [2, 3, 0]), [[2, 3, 0], [2, 0, 0]]);
        assert_eq!(dims(op, [2, 0, 3]), [[2, 0, 0], [2, 0, 3]]);
        assert_eq!(dims(op, [0, 4, 3]), [[0, 4, 3], [0, 3, 3]]);
    }
    let first =
        |op, a| F::download(&F::factor(op, &zeros(a), &zeros(a)).unwrap().outputs[0]).remove(1);
    assert_eq!(first(FactorOp::QrFull, [2, 3, 0]), Dense::identity(3, 3));
    assert_eq!(first(FactorOp::Det(Via::Direct), [2, 0, 0]), Dense::identity(1, 1));
    for via in VIAS {
        let a = frontend.upload(&sample(via, Dtype::F32, 4, 0)[1..], Dtype::F32);
        let results = F::factor(FactorOp::Solve(via), &a, &zeros([2, 4, 0])).unwrap();
        assert_eq!(
            (F::dims(&results.outputs[0].re), F::failures(&results.status)),
            ([2, 4, 0], vec![None; 2])
        );
    }
}

/// TF32 would err by 10⁴ε.
fn products_keep_every_digit<F: Frontend>(frontend: &F) {
    for (dtype, [rows, depth, cols]) in
        [(Dtype::F32, [3, 4, 2]), (Dtype::F32, [64, 128, 96]), (Dtype::C64, [13, 5000, 9])]
    {
        let (a, b) =
            ([0, 1].map(|seed| noise(dtype, rows, depth, seed)), [noise(dtype, depth, cols, 2)]);
        let product =
            F::precise_matmul(&frontend.upload(&a, dtype), &frontend.upload(&b, dtype)).unwrap();
        for (product, a) in F::download(&product).iter().zip(&a) {
            assert_near(
                product,
                &(a * &b[0]),
                dtype.tolerance(1),
                &format!("{dtype:?}, depth {depth}"),
            );
        }
    }
    let (dtype, a) = (Dtype::F64, noise(Dtype::F64, 5, 3, 0));
    assert_pulls_back(
        frontend,
        [dtype; 2],
        &a,
        |a| F::precise_matmul(a, &a.map(F::transpose)).unwrap(),
        "A Aᵀ",
    );
}

fn a_shared_factor_of_a_product_is_not_repeated<F: Frontend>(frontend: &F) {
    // Repeated, it would take 64 GB.
    let (dtype, n, count) = (Dtype::F32, 512, 1 << 16);
    if !frontend.is_gpu() || IS_ON_HARDWARE {
        let [a, x] = [[1, n, n], [count, n, 1]]
            .map(|dims| Operand::real(F::plus(&frontend.zeros(dims), 1.0)));
        let last = F::narrow(&F::precise_matmul(&a, &x).unwrap().re, 0, count - 1, 1);
        assert_eq!(F::scalars(&last), vec![n as f64; n]);
    }
    for dtype in [dtype, Dtype::C64] {
        let (a, x) = ([noise(dtype, 13, 13, 0)], [1, 2, 3].map(|seed| noise(dtype, 13, 2, seed)));
        let (columns, bound) = (frontend.upload(&x, dtype), dtype.tolerance(13));
        let product = |a: &Operand<F::Tensor>| F::precise_matmul(a, &columns).unwrap();
        for (product, x) in F::download(&product(&frontend.upload(&a, dtype))).iter().zip(&x) {
            assert_near(product, &(&a[0] * x), bound, "the product");
        }
        let expected = x.iter().fold(Dense::zeros(13, 13), |sum, x| sum + x * x.adjoint());
        assert_near(
            &frontend.pull_back(dtype, &a, &x, product)[0],
            &expected,
            bound,
            "its gradient",
        );
    }
}

/// `L` does not change with the scale of `A`.
fn the_gradient_of_a_tall_lu_needs_no_square<F: Frontend>(frontend: &F) {
    let rows = if !frontend.is_gpu() || IS_ON_HARDWARE { 16384 } else { 40 };
    let (dtype, count) = (Dtype::F64, 32);
    let a: Vec<_> = (0..count).map(|seed| noise(dtype, rows, 3, seed)).collect();
    let lower =
        |a: &Operand<F::Tensor>| F::factor(FactorOp::Unpack, a, a).unwrap().outputs.remove(0);
    let gradients = frontend.pull_back(dtype, &a, &a, lower);
    assert!(gradients.iter().all(|gradient| gradient.norm_l2() > 1.0));
    assert!(residual::scaling_gradient(&a, &gradients, &vec![0.0; a.len()]) <= dtype.tolerance(3));
}
