//! The backward passes of the functions, against finite differences and exact references.

use eigencube::MatrixFn;
use eigencube_testkit::assertions::{assert_near, assert_pulls_back};
use eigencube_testkit::dense::{Dense, Dtype, entries, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::reference::exponential::series_derivative;
use eigencube_testkit::samples::general::{Kind, around, from_rows, in_random_basis, noise};
use eigencube_testkit::{cases, on_each_frontend};
use faer::{Mat, c64};

on_each_frontend!(
    hard_cases,
    named_functions_match_differences,
    funm_has_the_derivative_of_the_exponential,
    a_failure_has_no_gradient,
    a_singular_root_has_the_gradient_of_its_rank
);

fn gradient<F: Frontend>(
    frontend: &F,
    function: MatrixFn,
    dtype: Dtype,
    batch: &[Dense],
    cotangents: &[Dense],
) -> Vec<Dense> {
    frontend.pull_back(dtype, batch, cotangents, |a| F::general(a, function).unwrap().value)
}

fn hard_cases<F: Frontend>(frontend: &F) {
    let cases = ["logm", "sqrtm", "signm", "powm"].into_iter().flat_map(cases::of_op);
    let cases: Vec<_> =
        cases.filter(|case| !case.is_hermitian() && case.cotangent().is_some()).collect();
    assert!(!cases.is_empty());
    for case in cases {
        case.assert_gradient(
            &gradient(
                frontend,
                case.function(),
                case.dtype,
                &[case.matrix()],
                &[case.cotangent().unwrap()],
            )[0],
        );
    }
}

fn named_functions_match_differences<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F64, 4), (Dtype::C128, 3), (Dtype::F64, 19)] {
        let shifted = |a: Dense, shift: f64| a + map(&Dense::identity(n, n), |x| x * shift);
        let defective = Kind::HiddenJordan.sample(dtype, n, 0);
        for (name, a) in [
            ("random", around(2.5, dtype, n, 0)),
            ("defective", shifted(defective.clone(), 1.0)),
            ("repeated", Dense::identity(n, n)),
        ] {
            for function in [
                MatrixFn::Log,
                MatrixFn::Sqrt,
                MatrixFn::Pow(0.3),
                MatrixFn::Pow(-1.7),
                MatrixFn::Pow(3.0),
                MatrixFn::Pow(-2.0),
                MatrixFn::Pow(0.0),
            ] {
                assert_pulls_back(
                    frontend,
                    [dtype; 2],
                    &a,
                    |a| F::general(a, function).unwrap().value,
                    &format!("{function:?} {dtype:?} {n} {name}"),
                );
            }
        }
        for a in [around(0.0, dtype, n, 0), shifted(defective, -0.5)] {
            assert_pulls_back(
                frontend,
                [dtype; 2],
                &a,
                |a| F::general(a, MatrixFn::Sign).unwrap().value,
                &format!("sign {dtype:?} {n}"),
            );
        }
    }
}

fn funm_has_the_derivative_of_the_exponential<F: Frontend>(frontend: &F) {
    for (dtype, n) in [(Dtype::F32, 4), (Dtype::C128, 3), (Dtype::F64, 7)] {
        let batch = Kind::ALL.map(|kind| kind.sample(dtype, n, 0));
        // The size of a cotangent must not matter.
        let cotangents = [1e-20, 1.0, 1e20]
            .repeat(5)
            .into_iter()
            .take(batch.len())
            .map(|size| dtype.round(&map(&noise(dtype, n, n, 1), |x| x * size)))
            .collect::<Vec<_>>();
        let gradients = frontend
            .pull_back(dtype, &batch, &cotangents, |a| F::sampled(a, c64::exp).unwrap().value);
        for (index, a) in batch.iter().enumerate() {
            let expected = series_derivative(&a.adjoint().to_owned(), &cotangents[index]);
            assert_near(
                &gradients[index],
                &expected,
                10.0 * dtype.tolerance(n) * a.norm_l2().max(1.0),
                &format!("{dtype:?} {:?}", Kind::ALL[index]),
            );
        }
    }
}

fn a_failure_has_no_gradient<F: Frontend>(frontend: &F) {
    let (dtype, good) = (Dtype::F64, around(3.0, Dtype::F64, 2, 0));
    let batch =
        [Mat::full(2, 2, f64::NAN.into()), from_rows([[0.0, 1.0], [0.0, 0.0]]), good.clone()];
    let cotangents = vec![noise(dtype, 2, 2, 1); 3];
    for function in
        [MatrixFn::Log, MatrixFn::Sqrt, MatrixFn::Sign, MatrixFn::Pow(0.3), MatrixFn::Pow(-1.0)]
    {
        let gradients = gradient(frontend, function, dtype, &batch, &cotangents);
        assert!(gradients[..2].iter().flat_map(entries).all(|x| x == c64::ZERO), "{function:?}");
        assert_eq!(
            gradients[2],
            gradient(frontend, function, dtype, &vec![good.clone(); 3], &cotangents)[2]
        );
    }
}

fn a_singular_root_has_the_gradient_of_its_rank<F: Frontend>(frontend: &F) {
    let (dtype, values) = (Dtype::F64, [0.0, 4.0, 0.0, 1.0]);
    let hidden =
        |entry: &dyn Fn(usize, usize) -> c64| in_random_basis(&Mat::from_fn(4, 4, entry), dtype, 0);
    let (a, g) = (hidden(&|i, j| (values[i] * f64::from(i == j)).into()), noise(dtype, 4, 4, 0));
    for p in [0.5, 0.25] {
        let divided_difference = |x: f64, y: f64| {
            if x != y {
                (x.powf(p) - y.powf(p)) / (x - y)
            } else if x > 0.0 {
                p * x.powf(p - 1.0)
            } else {
                0.0
            }
        };
        let actual = gradient(
            frontend,
            MatrixFn::Pow(p),
            dtype,
            std::slice::from_ref(&a),
            &[hidden(&|i, j| g[(i, j)])],
        )
        .remove(0);
        assert_near(
            &actual,
            &hidden(&|i, j| g[(i, j)] * divided_difference(values[i], values[j])),
            1e-12,
            &format!("{p}"),
        );
    }
}
