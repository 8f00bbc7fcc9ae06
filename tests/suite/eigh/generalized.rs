//! `eigh_generalized`.

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::{
    assert_failed, assert_near, assert_oriented, assert_pulls_back, assert_refused, assert_values,
};
use eigencube_testkit::dense::{Dense, Dtype, entries, hermitian_part, map, scale_columns};
use eigencube_testkit::frontend::{Float, Frontend, Operand, Outputs};
use eigencube_testkit::layout::Layout;
use eigencube_testkit::samples::general::{from_rows, noise, shapes};
use eigencube_testkit::samples::hermitian::{Kind, with_spectrum};
use eigencube_testkit::solver::eigh::Solved;
use eigencube_testkit::{IS_ON_HARDWARE, on_each_frontend};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

on_each_frontend!(
    pairs_satisfy_their_equations,
    values_match_scipy,
    the_units_of_each_index_change_no_value,
    both_matrices_have_their_gradients,
    ties_leave_the_gradient_of_a_trace_exact,
    failures_stay_in_their_pair,
    shapes_and_dtypes_are_kept_or_refused,
);

/// Positive definite, with a condition number under 20.
fn metric(dtype: Dtype, n: usize, seed: u64) -> Dense {
    let x = noise(dtype, n, n, seed);
    let gram =
        map(&(&x * x.adjoint()), |x| x / n as f64) + map(&Dense::identity(n, n), |x| x / 2.0);
    dtype.round(&hermitian_part(&gram))
}

/// `D A D`.
fn in_units(a: &Dense, units: impl Fn(usize) -> f64) -> Dense {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * units(i) * units(j))
}

fn solve<F: Frontend>(frontend: &F, dtype: Dtype, a: &[Dense], b: &[Dense]) -> Vec<Solved> {
    let [a, b] = [a, b].map(|batch| frontend.upload(batch, dtype));
    Solved::from_outputs(&F::eigh_generalized(&a, &b, Uplo::Lower).unwrap())
}

fn pairs_satisfy_their_equations<F: Frontend>(frontend: &F) {
    let orders = [3, 20, 1, 70, 340];
    let shapes =
        shapes(frontend.is_gpu(), &orders[..4 + usize::from(IS_ON_HARDWARE && frontend.is_gpu())]);
    for (round, (dtype, n)) in shapes.into_iter().enumerate() {
        let (uplo, layout) = ([Uplo::Upper, Uplo::Lower][round % 2], Layout::ALL[round / 2 % 4]);
        let a = [Kind::Random, Kind::Clustered, Kind::RankDeficient, Kind::Zero]
            .map(|kind| kind.sample(dtype, n, 1));
        let b = [metric(dtype, n, 2)];
        let upload = |batch: &[Dense]| {
            let is_read = |i, j| i == j || (i > j) == (uplo == Uplo::Lower);
            let half = |a: &Dense| {
                Mat::from_fn(n, n, |i, j| if is_read(i, j) { a[(i, j)] } else { f64::NAN.into() })
            };
            let stored = layout.stored(&batch.iter().map(half).collect::<Vec<_>>());
            frontend.upload(&stored, dtype).map(|part| layout.view::<F>(part))
        };
        let outputs = F::eigh_generalized(&upload(&a), &upload(&b), uplo).unwrap();
        for (a, Solved { values, vectors, failure }) in a.iter().zip(Solved::from_outputs(&outputs))
        {
            let (context, v) = (format!("{dtype:?} {n} {uplo:?}"), vectors.unwrap());
            assert!(failure.is_none() && values.is_sorted(), "{context}: {failure:?}");
            let (bv, tolerance) = (&b[0] * &v, dtype.tolerance(n));
            assert_near(&(v.adjoint() * &bv), &Dense::identity(n, n), tolerance, &context);
            assert_near(&(scale_columns(&bv, &values) * bv.adjoint()), a, tolerance, &context);
            assert_oriented(&v, dtype, &context);
        }
    }
}

fn values_match_scipy<F: Frontend>(frontend: &F) {
    let a = from_rows([[6.0, 3.0, 1.0], [3.0, 0.0, 5.0], [1.0, 5.0, -6.0]]);
    let b = from_rows([[0.25, 1.0, 0.0], [1.0, 9.0, 2.0], [0.0, 2.0, 3.0]]);
    // `scipy.linalg.eigh(a, b)` in SciPy 1.18.1.
    let expected = [-3.669920754338585, 0.1484025413352764, 44.06697275845785];
    let first_row = [0.16225978553268006, 0.17117006464310758, 2.8823616939248486];
    let solved = solve(frontend, Dtype::F64, &[a], &[b]).remove(0);
    assert_values(&solved, &expected, 1e-14, "values");
    let sizes: Vec<_> = solved.vectors.unwrap().row(0).iter().map(|x| x.norm()).collect();
    approx::assert_relative_eq!(sizes[..], first_row, max_relative = 1e-12);
}

/// Such a `B` has a condition number of 1e36, and is no closer to singular for that.
fn the_units_of_each_index_change_no_value<F: Frontend>(frontend: &F) {
    let (dtype, n) = (Dtype::F32, 3);
    let given = [Kind::Random.sample(dtype, n, 0), metric(dtype, n, 1)];
    let scaled = given.each_ref().map(|m| in_units(m, |i| 2f64.powi([0, -30, 30][i])));
    let [[a, b], [scaled_a, scaled_b]] = [given, scaled];
    let solved = solve(frontend, dtype, &[a, scaled_a], &[b, scaled_b]);
    assert_values(&solved[1], &solved[0].values, dtype.tolerance(n), "scaled");
}

fn both_matrices_have_their_gradients<F: Frontend>(frontend: &F) {
    for (dtype, n, uplo) in [(Dtype::F64, 3, Uplo::Lower), (Dtype::C128, 4, Uplo::Upper)] {
        let given = [Kind::Random.sample(dtype, n, 0), metric(dtype, n, 1)];
        for (varied, sees_vectors) in [(0, false), (0, true), (1, false), (1, true)] {
            // The other has two matrices, so that the varied one is broadcast.
            let result = |x: &Operand<F::Tensor>| {
                let mut operands =
                    given.each_ref().map(|m| frontend.upload(&[m.clone(), m + m], dtype));
                let plus_transpose = |part: &F::Tensor, sign| {
                    F::add(
                        part,
                        &F::mul(
                            &F::transpose(part),
                            &frontend.constant(vec![sign], [1; 3], Float::F64),
                        ),
                    )
                };
                operands[varied] = Operand {
                    re: plus_transpose(&x.re, 1.0),
                    im: x.im.as_ref().map(|im| plus_transpose(im, -1.0)),
                };
                let Outputs { values, vectors, .. } =
                    F::eigh_generalized(&operands[0], &operands[1], uplo).unwrap();
                let values = F::as_rows(&values);
                let seen = match sees_vectors {
                    true => vectors.unwrap().map(|v| F::add(v, &values)),
                    false => Operand::real(values),
                };
                seen.map(|x| F::add(&F::narrow(x, 0, 0, 1), &F::narrow(x, 0, 1, 1)))
            };
            let output = if sees_vectors { dtype } else { Dtype::F64 };
            let context = format!("{dtype:?} {varied} {sees_vectors}");
            assert_pulls_back(frontend, [dtype, output], &given[varied], result, &context);
        }
    }
}

/// At `A = 2B` all values tie, and at an `A` of rank 1 two do. Rounding splits them by ε times the condition of
/// `B`. The loss is `Σw + tr(S V Vᴴ) = tr(B⁻¹A) + tr(S B⁻¹)`.
fn ties_leave_the_gradient_of_a_trace_exact<F: Frontend>(frontend: &F) {
    let (dtype, rng) = (Dtype::F64, &mut StdRng::seed_from_u64(0));
    let b: Vec<_> = (0..20).map(|_| with_spectrum(rng, dtype, &[1e-3, 0.03, 1.0])).collect();
    let of_rank_one = |b: &Dense| b.col(0) * b.row(0);
    let a: Vec<_> = b[..10].iter().map(|b| b + b).chain(b[10..].iter().map(of_rank_one)).collect();
    let [a_leaf, b_leaf] = [&a, &b].map(|batch| frontend.upload(batch, dtype).map(F::variable));
    let Outputs { values, vectors, .. } =
        F::eigh_generalized(&a_leaf, &b_leaf, Uplo::Lower).unwrap();

    // `S = u uᵀ`, whose term is the sum of the squares of `uᵀ V`.
    let (u, v) = (from_rows([[1.0, 0.0, 0.0], [0.3, 0.0, 0.0], [0.0; 3]]), vectors.unwrap().re);
    let second_row =
        F::mul(&F::narrow(&v, 1, 1, 1), &frontend.constant(vec![0.3], [1; 3], Float::F64));
    let projected = F::add(&F::narrow(&v, 1, 0, 1), &second_row);
    let terms = [F::as_rows(&values), F::mul(&projected, &projected)];
    let gradients = F::gradients(&terms, &[&a_leaf.re, &b_leaf.re]);
    let [of_a, of_b] = [0, 1].map(|index| F::download(&Operand::real(gradients[index].clone())));
    for (((a, b), of_a), of_b) in a.iter().zip(&b).zip(of_a).zip(of_b) {
        let inverse = b.partial_piv_lu().inverse();
        assert_near(&of_a, &inverse, 1e-11, "A");
        assert_near(&of_b, &-(&inverse * (&u * u.transpose() + a) * &inverse), 1e-11, "B");
    }
}

fn failures_stay_in_their_pair<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 3), (Dtype::F64, 20)] {
        let (a, b) = (Kind::Random.sample(dtype, n, 0), metric(dtype, n, 1));
        let nan = Mat::full(n, n, c64::new(f64::NAN, 0.0));
        let exchange = Mat::from_fn(n, n, |i, j| f64::from(i + j == n - 1).into());
        let mut pairs = vec![
            (a.clone(), b.clone(), None),
            (nan.clone(), b.clone(), Some(Failure::NonFinite)),
            (a.clone(), nan, Some(Failure::NonFinite)),
            (
                map(&a, |x| x * (dtype.largest() / 16.0)),
                map(&b, |x| x / 1e4),
                Some(Failure::NonFinite),
            ),
        ];
        // Rounding leaves some of the matrices of low rank nothing but positive pivots.
        let gram = |x: Dense| dtype.round(&(&x * x.adjoint()));
        let singular = (0..12).map(|seed| gram(noise(dtype, n, n - 1, seed)));
        let indefinite = [-&b, exchange, Mat::zeros(n, n), a.clone()];
        pairs.extend(singular.chain(indefinite).map(|b| (a.clone(), b, Some(Failure::Singular))));

        let (a_batch, b_batch): (Vec<_>, Vec<_>) =
            pairs.iter().map(|(a, b, _)| (a.clone(), b.clone())).unzip();
        let [a_leaf, b_leaf] =
            [a_batch, b_batch].map(|batch| frontend.upload(&batch, dtype).map(F::variable));
        let outputs = F::eigh_generalized(&a_leaf, &b_leaf, Uplo::Lower).unwrap();
        let solved = Solved::from_outputs(&outputs);
        let terms = [F::as_rows(&outputs.values), outputs.vectors.unwrap().re];
        let gradients = F::gradients(&terms, &[&a_leaf.re, &b_leaf.re]);
        let gradients: Vec<_> =
            gradients.into_iter().map(|gradient| F::download(&Operand::real(gradient))).collect();

        assert_values(
            &solved[0],
            &solve(frontend, dtype, &[a], &[b])[0].values,
            dtype.tolerance(n),
            "good",
        );
        for (index, (.., failure)) in pairs.into_iter().enumerate() {
            let context = format!("{dtype:?} {index}");
            failure
                .into_iter()
                .for_each(|failure| assert_failed(&solved[index], failure, dtype, &context));
            for gradient in &gradients {
                assert!(entries(&gradient[index]).all(|x| x.is_finite()), "{context}");
                assert_eq!(gradient[index].norm_l2() == 0.0, failure.is_some(), "{context}");
            }
        }
    }
}

fn shapes_and_dtypes_are_kept_or_refused<F: Frontend>(frontend: &F) {
    let call = |a: F::Tensor, b: F::Tensor| {
        F::eigh_generalized(&Operand::real(a), &Operand::real(b), Uplo::Lower)
    };
    for [count, n] in [[0, 3], [3, 0]] {
        let outputs = call(frontend.zeros([1, n, n]), frontend.zeros([count, n, n])).unwrap();
        assert_eq!(F::dims(&F::as_rows(&outputs.values)), [count, 1, n]);
        assert_eq!(F::failures(&outputs.status), vec![None; count]);
    }

    // The second eigenvalue is beyond f16.
    let half = |scalars: [f64; 2]| frontend.constant(scalars.into(), [2, 1, 1], Float::F16);
    let Outputs { values, vectors, status } = call(half([6.0, 6e4]), half([4.0, 0.25])).unwrap();
    let (values, vectors) = (F::as_rows(&values), vectors.unwrap().re);
    assert_eq!([F::float(&values), F::float(&vectors)], [Float::F16; 2]);
    assert_eq!([F::scalars(&values)[0], F::scalars(&vectors)[0]], [1.5, 0.5]);
    assert_eq!(F::failures(&status), [None, Some(Failure::NonFinite)]);

    for dims in [[2, 4, 4], [2, 3, 4], [3, 3, 3]] {
        let words = ["eigh_generalized:", &format!("{dims:?}"), "[..., n, n] twice"];
        assert_refused(call(frontend.zeros([2, 3, 3]), frontend.zeros(dims)), &words);
    }
    assert_refused(
        call(frontend.zeros([2, 1, 1]), half([1.0; 2])),
        &["eigh_generalized:", "dtype"],
    );
}
