//! `funm` of general matrices.

use eigencube::{Failure, MatrixFn};
use eigencube_testkit::assertions::{assert_blank, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::reference::exponential::series;
use eigencube_testkit::samples::general::{Kind, around, from_rows, in_random_basis};
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::solver::schur::SchurSolver;
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, c64};

on_each_frontend!(
    hard_cases,
    the_exponential_agrees_with_its_series,
    clusters_stay_clear_of_singularities,
    a_function_may_cancel,
    failures_name_their_cause
);

fn funm<F: Frontend>(
    frontend: &F,
    dtype: Dtype,
    batch: &[Dense],
    f: fn(c64) -> c64,
) -> Vec<Mapped> {
    Mapped::from_outcome::<F>(&F::sampled(&frontend.upload(batch, dtype), f).unwrap())
}

fn hard_cases<F: Frontend>(frontend: &F) {
    let cases: Vec<_> =
        cases::of_op("funm").into_iter().filter(|case| !case.is_hermitian()).collect();
    assert!(cases.len() >= 4);
    for case in cases {
        let (batch, f) = ([case.matrix()], case.closure());
        match case.cotangent() {
            Some(cotangent) => case.assert_gradient(
                &frontend.pull_back(case.dtype, &batch, &[cotangent], |a| {
                    F::sampled(a, f).unwrap().value
                })[0],
            ),
            None => case.assert_value(&funm(frontend, case.dtype, &batch, f)[0]),
        }
    }
}

fn the_exponential_agrees_with_its_series<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 4), (Dtype::C128, 3), (Dtype::F64, 20)] {
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
        for ((a, mapped), kind) in
            batch.iter().zip(funm(frontend, dtype, &batch, c64::exp)).zip(Kind::ALL)
        {
            // The condition number of the exponential is at least the norm.
            assert_near(
                mapped.ok(),
                &series(a),
                dtype.tolerance(n) * a.norm_l2().max(1.0),
                &format!("{dtype:?} {n} {kind:?}"),
            );
        }
    }
    // A chain of close eigenvalues that is too wide for one series.
    let chain = |f: fn(c64) -> c64| {
        in_random_basis(
            &Mat::from_fn(20, 20, |i, j| f(c64::from(0.09 * i as f64)) * f64::from(i == j)),
            Dtype::F64,
            0,
        )
    };
    let wave = |z: c64| (z * 20.0).sin();
    assert_near(
        funm(frontend, Dtype::F64, &[chain(|z| z)], wave)[0].ok(),
        &chain(wave),
        40.0 * Dtype::F64.tolerance(20),
        "chain",
    );
}

fn clusters_stay_clear_of_singularities<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F64;
    let jordan =
        in_random_basis(&from_rows([[2.0, 1.0, 0.0], [0.0, 2.0, 1.0], [0.0, 0.0, 2.0]]), dtype, 0);
    let across_the_cut = from_rows([[-1.0, 0.01, 1.0], [-0.01, -1.0, 1.0], [0.0, 0.0, 1.0]]);
    let batch = [
        map(&jordan, |x| x * 1e-6),
        map(&jordan, |x| x * 1e9),
        across_the_cut,
        from_rows([[1e-3, 1.0, 0.0], [0.0, 0.01, 1.0], [0.0, 0.0, 0.05]]),
    ];
    for (function, f) in
        [(MatrixFn::Log, c64::ln as fn(c64) -> c64), (MatrixFn::Pow(-1.0), |z| z.inv())]
    {
        for (index, (mapped, named)) in funm(frontend, dtype, &batch, f)
            .iter()
            .zip(frontend.matrix_fn(function, dtype, &batch))
            .enumerate()
        {
            assert_near(mapped.ok(), named.ok(), 1e-12, &format!("{function:?} {index}"));
        }
    }
}

fn a_function_may_cancel<F: Frontend>(frontend: &F) {
    let (dtype, d) = (Dtype::F64, 1e-9);
    let close = from_rows([[d, 1.0, 0.0], [0.0, 2.0 * d, 1.0], [0.0, 0.0, 3.0 * d]]);
    let expected = series(&close) - Dense::identity(3, 3);
    assert_near(
        funm(frontend, dtype, &[close], |z| z.exp() - 1.0)[0].ok(),
        &expected,
        dtype.tolerance(3),
        "close",
    );
    let vanishing =
        funm(frontend, dtype, &[from_rows([[0.0, 1.0], [0.0, 0.0]])], |z| z.cos() - 1.0);
    assert_near(vanishing[0].ok(), &Dense::zeros(2, 2), dtype.tolerance(2), "zero");
}

fn failures_name_their_cause<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F64;
    let nilpotent = from_rows([[0.0, 1.0], [0.0, 0.0]]);
    let batch = [nilpotent.clone(), from_rows([[-4.0, 1.0], [0.0, 1.0]]), around(3.0, dtype, 2, 0)];
    let roots = funm(frontend, dtype, &batch, c64::sqrt);
    assert_blank(&roots[0], Failure::NoConvergence, dtype, "not analytic");
    assert_blank(&roots[1], Failure::NoRealResult, dtype, "negative");
    assert_near(&(roots[2].ok() * roots[2].ok()), &batch[2], dtype.tolerance(2), "neighbour");
    // A root of zero has a value, but no derivative.
    let singular = [from_rows([[0.0, 0.0], [0.0, 1.0]])];
    let gradient = frontend
        .pull_back(dtype, &singular, &batch[2..], |a| F::sampled(a, c64::sqrt).unwrap().value);
    assert_eq!(gradient, [Dense::zeros(2, 2)]);
    let alone = |f| funm(frontend, dtype, std::slice::from_ref(&nilpotent), f).remove(0);
    assert_blank(&alone(|z| z * c64::I), Failure::NoRealResult, dtype, "an imaginary derivative");
    assert_blank(&alone(|_| f64::NAN.into()), Failure::NonFinite, dtype, "NaN");
    assert_blank(&alone(|_| panic!("a closure that fails")), Failure::NonFinite, dtype, "panic");
}
