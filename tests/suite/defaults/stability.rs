//! Problems on which the obvious method loses every digit.

use eigencube::MatrixFn;
use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{EigRequest, Frontend};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::{diagonal, table};
use eigencube_testkit::samples::general::from_rows;
use faer::{Mat, c64};

use super::{assert_right_or_refused, general, upload, with_gradient};

on_each_frontend!(
    a_function_of_a_far_from_normal_matrix_is_right,
    balancing_spares_the_eigenvectors,
    a_vast_rotation_is_right_or_refused,
    a_stiff_decay_is_accepted,
);

/// Two digits, where the unstable method has none.
const USABLE: f64 = 1e-2;

fn a_function_of_a_far_from_normal_matrix_is_right<F: Frontend>(frontend: &F) {
    let n = 64;
    let a = table(n, |i, j| if i == j { (i as f64).cos() } else { f64::from(j == i + 1) });
    let ones = table(n, |_, _| 1.0);
    let (square, gradient) =
        with_gradient(frontend, Dtype::F64, [&a, &ones], |a| F::sampled(a, |z| z * z).unwrap());
    // Derivatives from samples of the function cost digits, but f64 has many to spare.
    assert_near(square.ok(), &(&a * &a), 1e-4, "value");
    assert_near(&gradient, &(&ones * a.adjoint() + a.adjoint() * &ones), 1e-4, "gradient");
}

fn balancing_spares_the_eigenvectors<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F64;
    let a = from_rows([
        [0.0, 0.0, 0.0, 1.0],
        [0.0, 0.0, 1e-20, 100.0],
        [0.0, 1e-30, 0.0, -10.0],
        [1.0, 0.0, 0.0, 1.0],
    ]);
    let eig = F::eig(&upload(frontend, dtype, &a), EigRequest::EIG).unwrap();
    assert_eq!(F::failures(&eig.status), [None]);
    let w = F::download(&eig.rows()).remove(0);
    let v = F::download(eig.vectors.as_ref().unwrap()).remove(0);
    approx::assert_relative_eq!(v.norm_l2(), 2.0, max_relative = dtype.tolerance(4));
    let stretched: Dense = Mat::from_fn(4, 4, |i, j| -> c64 { v[(i, j)] * w[(0, j)] });
    let residual = (&a * &v - stretched).norm_l2() / a.norm_l2();
    // The documented bound, with a factor of 10 for the balancing that is still worth having.
    assert!(residual <= 40.0 * dtype.tolerance(4), "residual {residual:e}");
}

fn a_vast_rotation_is_right_or_refused<F: Frontend>(frontend: &F) {
    let (a, (sin, cos)) = (from_rows([[0.0, -1e7], [1e7, 0.0]]), 1e7f64.sin_cos());
    let expected = from_rows([[cos, -sin], [sin, cos]]);
    assert_right_or_refused(
        &general(frontend, MatrixFn::Exp, Dtype::F32, &a),
        &expected,
        USABLE,
        "f32",
    );
    // The condition is the angle, which f64 can afford.
    let tolerance = 1e7 * Dtype::F64.tolerance(2);
    assert_near(general(frontend, MatrixFn::Exp, Dtype::F64, &a).ok(), &expected, tolerance, "f64");
}

fn a_stiff_decay_is_accepted<F: Frontend>(frontend: &F) {
    let dtype = Dtype::F32;
    for w in [[-1e8, -1e8], [-1e8, -1.0]] {
        let decayed = general(frontend, MatrixFn::Exp, dtype, &diagonal(&w));
        // A diagonal keeps its digits through any number of squarings.
        assert_near(
            decayed.ok(),
            &diagonal(&w.map(f64::exp)),
            dtype.tolerance(2),
            &format!("{w:?}"),
        );
    }
}
