//! Exactly singular problems, in which rounding leaves no pivot or eigenvalue exactly zero.

use std::f64::consts::PI;

use eigencube::{Failure, MatrixFn};
use eigencube_testkit::assertions::assert_blank;
use eigencube_testkit::dense::{Dense, Dtype, map};
use eigencube_testkit::frontend::Frontend;
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::times;
use eigencube_testkit::samples::general::from_rows;
use eigencube_testkit::symmetry::Symmetry;
use faer::{Mat, c64};

use super::{assert_right_or_refused, general, only, upload};

on_each_frontend!(
    a_singular_system_has_no_solution,
    a_singular_matrix_has_no_inverse,
    an_oblique_zero_has_no_logarithm,
    a_defective_eigenvalue_makes_an_equation_singular,
    a_markov_generator_has_no_lyapunov_solution,
    a_defective_eigenvalue_on_the_cut_is_right_or_refused,
);

const REAL: [Dtype; 2] = [Dtype::F32, Dtype::F64];

/// It lies outside the range of each matrix here.
fn first_axis() -> Dense {
    Mat::from_fn(3, 1, |i, _| c64::from(f64::from(i == 0)))
}

fn a_singular_system_has_no_solution<F: Frontend>(frontend: &F) {
    let a = from_rows([[5.0, -1.0, 0.0], [-1.0, 2.0, -3.0], [0.0, -3.0, 5.0]]);
    for dtype in REAL {
        let ldl = F::ldl(&upload(frontend, dtype, &a), Symmetry::PLAIN, None).unwrap();
        let x = only(&F::solve_with_status(&ldl, &upload(frontend, dtype, &first_axis())));
        assert_blank(&x, Failure::Singular, dtype, &format!("{dtype:?}"));
    }
}

fn a_singular_matrix_has_no_inverse<F: Frontend>(frontend: &F) {
    let a = from_rows([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    for dtype in REAL {
        let inverse = general(frontend, MatrixFn::Pow(-1.0), dtype, &a);
        assert_blank(&inverse, Failure::Singular, dtype, &format!("{dtype:?}"));
    }
}

fn an_oblique_zero_has_no_logarithm<F: Frontend>(frontend: &F) {
    // The eigenvalues are 0, 1 and 2.
    let a = from_rows([[21.0, -42.0, -5.0], [8.0, -16.0, -2.0], [12.0, -24.0, -2.0]]);
    for dtype in REAL {
        let log = general(frontend, MatrixFn::Log, dtype, &a);
        assert_blank(&log, Failure::Singular, dtype, &format!("{dtype:?}"));
    }
}

fn a_defective_eigenvalue_makes_an_equation_singular<F: Frontend>(frontend: &F) {
    // The companion matrix of (z − 1)³.
    let a = from_rows([[3.0, -3.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    for dtype in REAL {
        let [a, b, c] =
            [&a, &from_rows([[-1.0]]), &first_axis()].map(|x| upload(frontend, dtype, x));
        let x = only(&F::sylvester(&a, Some(&b), &c).unwrap());
        assert_blank(&x, Failure::Singular, dtype, &format!("{dtype:?}"));
    }
}

fn a_markov_generator_has_no_lyapunov_solution<F: Frontend>(frontend: &F) {
    let a = from_rows([
        [-10.0, 4.0, 2.0, 4.0],
        [2.0, -8.0, 3.0, 3.0],
        [3.0, 1.0, -6.0, 2.0],
        [3.0, 3.0, 1.0, -7.0],
    ]);
    for dtype in REAL {
        let [a, q] = [&a, &Dense::identity(4, 4)].map(|x| upload(frontend, dtype, x));
        let x = only(&F::sylvester(&a, None, &q).unwrap());
        assert_blank(&x, Failure::Singular, dtype, &format!("{dtype:?}"));
    }
}

fn a_defective_eigenvalue_on_the_cut_is_right_or_refused<F: Frontend>(frontend: &F) {
    // The companion matrix of (z + 1)³. It is N − I with N³ = 0, so its logarithm is iπ − N − N²/2.
    let a = from_rows([[-3.0, -3.0, -1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    let identity = Dense::identity(3, 3);
    let nilpotent = &a + &identity;
    let series = &nilpotent + times(&(&nilpotent * &nilpotent), 0.5);
    let expected = map(&identity, |x| x * c64::new(0.0, PI)) - series;
    for dtype in [Dtype::C64, Dtype::C128] {
        let log = general(frontend, MatrixFn::Log, dtype, &a);
        // Rounding spreads a triple eigenvalue by the cube root of ε.
        assert_right_or_refused(
            &log,
            &expected,
            2.0 * dtype.epsilon().cbrt(),
            &format!("{dtype:?}"),
        );
    }
}
