//! Shapes, dtypes, statuses and misuse, as a user of either framework meets them.

use eigencube::{Complex, Error, Failure, MAX_ORDER, MatrixFn};
use eigencube_testkit::IS_ON_HARDWARE;
use eigencube_testkit::assertions::assert_refused;
use eigencube_testkit::dense::{Dense, Dtype, entries};
use eigencube_testkit::frontend::{
    ComplexOp, Float, Frontend, Operand, Outcome, Outputs, Request, View,
};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::hermitian::Kind;

on_each_frontend!(
    empty_batches_and_empty_matrices_work,
    the_input_is_left_alone,
    half_precision_is_widened_and_rounded_back,
    half_precision_overflow_is_a_failure,
    status_names_the_first_failure,
    select_replaces_failed_outputs,
    misuse_names_its_cause,
    functions_take_empty_batches_and_empty_matrices,
    functions_widen_half_precision,
    a_singular_matrix_is_pointed_to_floor,
    misuse_of_functions_names_its_cause,
);

pub fn random<F: Frontend>(frontend: &F, count: u64, n: usize, dtype: Dtype) -> Operand<F::Tensor> {
    frontend.upload(
        &(0..count).map(|seed| Kind::Random.sample(dtype, n, seed)).collect::<Vec<_>>(),
        dtype,
    )
}

fn empty_batches_and_empty_matrices_work<F: Frontend>(frontend: &F) {
    for [count, n] in [[0, 3], [0, 200], [3, 0], [0, 0]] {
        let re = frontend.zeros([count, n, n]);
        for a in [Operand::real(re.clone()), Complex::new(re.clone(), re).into()] {
            let Outputs { values, vectors, status } = F::eigh(&a, Request::EIGH);
            assert_eq!(F::dims(&F::as_rows(&values)), [count, 1, n]);
            let vectors = F::select(&status, &vectors.unwrap(), &a).unwrap();
            assert_eq!(
                vectors.parts().map(F::dims).collect::<Vec<_>>(),
                a.parts().map(F::dims).collect::<Vec<_>>()
            );
            assert_eq!((F::failures(&status), F::check(&status)), (vec![None; count], Ok(())));
            assert_eq!(F::dims(&F::ok(&status)), [count, 1, 1]);
            assert_eq!(F::dims(&F::as_rows(&F::eigh(&a, Request::EIGVALSH).values)), [count, 1, n]);
        }
    }
}

fn the_input_is_left_alone<F: Frontend>(frontend: &F) {
    for n in [3, 13, 131] {
        let a = random(frontend, 2, n, Dtype::F32);
        let before = F::scalars(&a.re);
        let outputs = F::eigh(&a, Request::EIGH);
        frontend.synchronise();
        assert_eq!(F::check(&outputs.status), Ok(()));
        assert_eq!(F::scalars(&a.re), before);
    }
}

fn half_precision_is_widened_and_rounded_back<F: Frontend>(frontend: &F) {
    for (half, epsilon) in [(Float::F16, 2f64.powi(-10)), (Float::Bf16, 2f64.powi(-7))] {
        if !IS_ON_HARDWARE && !frontend.stores(half) {
            eprintln!("{frontend:?} has no {half:?}, so that is not checked on it");
            continue;
        }
        let scalars = F::scalars(&random(frontend, 2, 5, Dtype::F32).re);
        let a = Operand::real(F::variable(&frontend.constant(scalars, [2, 5, 5], half)));
        let wide = Operand::real(frontend.constant(F::scalars(&a.re), [2, 5, 5], Float::F32));
        let results = |a| {
            let Outputs { values, vectors, .. } = F::eigh(a, Request::EIGH);
            [
                F::as_rows(&values),
                vectors.unwrap().re,
                F::as_rows(&F::eigh(a, Request::EIGVALSH).values),
            ]
        };
        for (narrow, wide) in results(&a).iter().zip(&results(&wide)) {
            assert_eq!(F::float(narrow), half);
            approx::assert_relative_eq!(
                F::scalars(narrow)[..],
                F::scalars(wide)[..],
                max_relative = epsilon,
                epsilon = 1e-7
            );
        }

        // The trace has the identity as its gradient.
        let grad = F::gradients(&results(&a)[..1], &[&a.re]).remove(0);
        assert_eq!(F::float(&grad), half);
        for grad in F::download(&Operand::real(grad)) {
            assert!(entries(&(grad - Dense::identity(5, 5))).all(|error| error.norm() <= epsilon));
        }
    }
}

fn half_precision_overflow_is_a_failure<F: Frontend>(frontend: &F) {
    let scalars = vec![40000.0, 40000.0, 40000.0, 40000.0, 40000.0, 0.0, 0.0, 1.0];
    let a = Operand::real(frontend.constant(scalars, [2, 2, 2], Float::F16));
    let Outputs { values, status, .. } = F::eigh(&a, Request::EIGVALSH);
    assert_eq!(F::failures(&status), [Some(Failure::NonFinite), None]);
    let values = F::scalars(&F::as_rows(&values));
    assert!(values[..2].iter().all(|value| value.is_nan()));
    assert_eq!(values[2..], [1.0, 40000.0]);
}

/// Four matrices of order 1, of which the middle two fail.
fn partly_failing<F: Frontend>(frontend: &F) -> F::Tensor {
    frontend.constant(vec![2.0, f64::NAN, f64::INFINITY, 5.0], [4, 1, 1], Float::F32)
}

fn status_names_the_first_failure<F: Frontend>(frontend: &F) {
    let status = F::eigh(&Operand::real(partly_failing(frontend)), Request::EIGH).status;
    assert_eq!(F::scalars(&F::ok(&status)), [1.0, 0.0, 0.0, 1.0]);

    let error = F::check(&status).unwrap_err();
    assert!(matches!(
        error,
        Error::Failed {
            op: "eigh",
            index: 1,
            failure: Failure::NonFinite,
            failed: 2,
            total: 4,
            ..
        }
    ));
    assert_refused::<()>(
        Err(error.to_string()),
        &["eigh", "matrix 1", "NaN or infinity", "scale it down"],
    );
}

fn select_replaces_failed_outputs<F: Frontend>(frontend: &F) {
    let a = Complex::new(partly_failing(frontend), frontend.zeros([4, 1, 1])).into();
    let Outputs { values, vectors, status } = F::eigh(&a, Request::EIGH);
    let scalar = |value| frontend.constant(vec![value], [1, 1, 1], Float::F32);
    let values =
        F::select(&status, &Operand::real(F::as_rows(&values)), &Operand::real(scalar(-1.0)))
            .unwrap();
    assert_eq!(F::scalars(&values.re), [2.0, -1.0, -1.0, 5.0]);

    let vectors =
        F::select(&status, &vectors.unwrap(), &Complex::new(scalar(0.0), scalar(1.0)).into())
            .unwrap();
    assert_eq!(
        vectors.parts().map(F::scalars).collect::<Vec<_>>(),
        [[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 1.0, 0.0]]
    );
}

fn misuse_names_its_cause<F: Frontend>(frontend: &F) {
    let real = |dims| Operand::real(frontend.zeros(dims));
    let pair = |dims| Complex::new(frontend.zeros(dims), frontend.zeros(dims));
    let square = real([2, 3, 3]);
    let with_im = |im| Operand { im: Some(im), ..square.clone() };
    let eigh = |a| F::try_eigh(&a, Request::EIGH);

    assert_refused(eigh(real([2, 3, 4])), &["[2, 3, 4]", "square"]);
    assert_refused(
        F::try_eigh(&pair([0, 3, 4]).into(), Request::EIGVALSH),
        &["[0, 3, 4]", "square"],
    );
    assert_refused(eigh(real([0, MAX_ORDER + 1, MAX_ORDER + 1])), &["16385", "at most 16384"]);
    assert_refused(
        eigh(with_im(frontend.zeros([1, 3, 3]))),
        &["imaginary", "[2, 3, 3]", "[1, 3, 3]"],
    );
    assert_refused(
        eigh(with_im(frontend.constant(vec![0.0; 18], [2, 3, 3], Float::F64))),
        &["dtype", "F32", "F64"],
    );
    let request = Request { tie_tolerance: Some(f64::NAN), ..Request::EIGVALSH };
    assert_refused(F::try_eigh(&square, request), &["eigvalsh:", "tie tolerance", "NaN"]);
    assert_refused(
        F::complex(ComplexOp::Matmul, &pair([2, 3, 4]), &pair([2, 3, 4])),
        &["matmul:", "[2, 3, 4]"],
    );
    assert_refused(
        F::complex(ComplexOp::Matmul, &pair([2, 3, 3]), &pair([3, 3, 3])),
        &["matmul:", "broadcast"],
    );
    let status = F::eigh(&square, Request::EIGH).status;
    assert_refused(F::select(&status, &real([3, 3, 3]), &square), &["select:", "[3, 3, 3]", "[2]"]);

    if frontend.is_gpu() {
        let huge = real([1, 1, 1]).map(|one| F::broadcast(one, [9, MAX_ORDER, MAX_ORDER]));
        assert_refused(eigh(huge), &["eigh:", "too large", "split the batch"]);
    }
}

/// The exponential in each of the three ways.
fn exponentials<F: Frontend>(a: &Operand<F::Tensor>) -> [Outcome<F>; 3] {
    [
        F::general(a, MatrixFn::Exp),
        F::hermitian(a, View::LOWER, MatrixFn::Exp),
        F::funm(a, View::LOWER, |w| F::exp(&w), |w| F::exp(&w)),
    ]
    .map(Result::unwrap)
}

fn functions_take_empty_batches_and_empty_matrices<F: Frontend>(frontend: &F) {
    for [count, n] in [[0, 3], [0, 200], [3, 0]] {
        let re = frontend.zeros([count, n, n]);
        for a in [Operand::real(re.clone()), Complex::new(re.clone(), re).into()] {
            for Outcome { value, status } in exponentials::<F>(&a) {
                assert!(value.parts().map(F::dims).eq(a.parts().map(F::dims)));
                assert_eq!(F::failures(&status), vec![None; count]);
            }
        }
    }
}

fn functions_widen_half_precision<F: Frontend>(frontend: &F) {
    // e¹² overflows f16, and e¹¹ does not.
    for way in 0..3 {
        let a =
            Operand::real(F::variable(&frontend.constant(vec![11.0, 12.0], [2, 1, 1], Float::F16)));
        let Outcome { value, status } = &exponentials::<F>(&a)[way];
        let grad = F::gradients(std::slice::from_ref(&value.re), &[&a.re]).remove(0);
        assert_eq!(F::float(&grad), Float::F16);
        approx::assert_relative_eq!(
            F::scalars(&grad)[..],
            [11f64.exp(), 0.0][..],
            max_relative = 1e-3
        );
        assert_eq!(F::float(&value.re), Float::F16);
        assert_eq!(F::failures(status), [None, Some(Failure::NonFinite)]);
        approx::assert_relative_eq!(F::scalars(&value.re)[0], 11f64.exp(), max_relative = 1e-3);
    }

    // Rounding a covariance to f16 moves its zero eigenvalues by far more than f32's ε.
    let covariance =
        entries(&Kind::RankDeficient.sample(Dtype::F32, 13, 0)).map(|x| x.re).collect();
    let a = Operand::real(frontend.constant(covariance, [1, 13, 13], Float::F16));
    assert_eq!(F::check(&F::hermitian(&a, View::LOWER, MatrixFn::Sqrt).unwrap().status), Ok(()));
}

fn a_singular_matrix_is_pointed_to_floor<F: Frontend>(frontend: &F) {
    let a = Operand::real(frontend.zeros([1, 3, 3]));
    let status = F::hermitian(&a, View::LOWER, MatrixFn::Log).unwrap().status;
    assert_refused(F::check(&status).map_err(|error| error.to_string()), &["singular", "`floor`"]);
}

fn misuse_of_functions_names_its_cause<F: Frontend>(frontend: &F) {
    let [square, oblong] = [3, 4].map(|cols| Operand::real(frontend.zeros([2, 3, cols])));
    assert_refused(F::general(&oblong, MatrixFn::Exp), &["matrix_fn:", "[2, 3, 4]", "square"]);
    assert_refused(F::hermitian(&oblong, View::LOWER, MatrixFn::Exp), &["[2, 3, 4]", "square"]);
    assert_refused(
        F::hermitian(&square, View::LOWER, MatrixFn::Pow(f64::NAN)),
        &["exponent", "NaN"],
    );
    for (view, cause) in [
        (View { floor: Some((-1.0, 0.0)), ..View::LOWER }, "floor: got an absolute floor of -1"),
        (View { floor: Some((0.0, f64::INFINITY)), ..View::LOWER }, "relative floor of inf"),
        (View { zero_tolerance: Some(f64::NAN), ..View::LOWER }, "zero tolerance of NaN"),
    ] {
        assert_refused(F::hermitian(&square, view, MatrixFn::Log), &[cause]);
    }
}
