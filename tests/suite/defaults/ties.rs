//! Gradients that exist although some eigenvalues are tied or defective, or only seem so.

use std::slice::from_ref;

use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{Frontend, Request};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::function::Function;
use eigencube_testkit::reference::planted::Planted;
use eigencube_testkit::reference::projector::Gradients;
use eigencube_testkit::reference::{diagonal, projector, table, times};
use eigencube_testkit::samples::general::from_rows;
use faer::linalg::solvers::DenseSolveCore;

use super::{entry, upload};

on_each_frontend!(
    a_simple_eigenvalue_ignores_a_defective_one,
    the_eigenvalues_of_a_rank_one_matrix_sum_to_its_trace,
    a_projector_ignores_how_rounding_splits_its_cluster,
    a_simple_vector_ignores_an_oblique_tie,
    a_stable_subspace_may_be_defective,
    a_large_eigenvalue_does_not_tie_the_others,
);

const REAL: [Dtype; 2] = [Dtype::F32, Dtype::F64];

fn around(center: f64) -> Function {
    Function::Near { center, radius: 0.9 }
}

/// `condition` bounds what the gaps and the angles between the eigenvectors do to a backward error.
#[track_caller]
fn assert_gradient(gradients: &Gradients, expected: &Dense, dtype: Dtype, condition: f64) {
    let ((actual, failure), context) = (&gradients[0], format!("{dtype:?}"));
    assert_eq!(*failure, None, "{context}");
    assert_near(actual, expected, condition * dtype.tolerance(expected.nrows()), &context);
}

/// Hermitian weights without any pattern that the matrices share.
fn weights(n: usize) -> Dense {
    hermitian_part(&table(n, |i, j| ((i * j + i + 1) as f64).sin()))
}

/// The matrix with these eigenvectors and eigenvalues.
fn planted(basis: Dense, values: &[f64]) -> Planted {
    let inverse = basis.partial_piv_lu().inverse();
    Planted::real([basis, inverse], values)
}

fn a_simple_eigenvalue_ignores_a_defective_one<F: Frontend>(frontend: &F) {
    let apart = from_rows([[0.0, 1.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 2.0]]);
    let coupled = from_rows([[1.0, 0.0, 0.0], [1.0, 3.0, 2.0], [1.0, 0.0, 1.0]]);
    // Each gradient is the left vector times the right one.
    let cases =
        [(apart, 2.0, entry(3, (2, 2))), (coupled, 3.0, table(3, |_, j| f64::from(j == 1)))];
    for (a, value, expected) in &cases {
        for dtype in REAL {
            let gradients =
                projector::of_eigvals(frontend, &upload(frontend, dtype, a), &[around(*value)]);
            assert_gradient(&gradients, expected, dtype, 4.0);
        }
    }
}

fn the_eigenvalues_of_a_rank_one_matrix_sum_to_its_trace<F: Frontend>(frontend: &F) {
    let x = [3.0, 2.0, 1.0, 1.0, 1.0];
    let (a, all) =
        (table(5, |i, j| x[i] * x[j]), Function::Near { center: 0.0, radius: f64::INFINITY });
    for dtype in REAL {
        let gradients = projector::of_eigvals(frontend, &upload(frontend, dtype, &a), &[all]);
        assert_gradient(&gradients, &Dense::identity(5, 5), dtype, 4.0);
    }
}

fn a_projector_ignores_how_rounding_splits_its_cluster<F: Frontend>(frontend: &F) {
    // Hadamard's matrix is √n times a reflection S, and the projector on its upper half is (I + S)/2.
    let (dtype, n) = (Dtype::F64, 128);
    let a = table(n, |i, j| if (i & j).count_ones().is_multiple_of(2) { 1.0 } else { -1.0 });
    let (g, root) = (weights(n), (n as f64).sqrt());
    let reflected = times(&(&a * &g * &a), (n as f64).recip());
    let expected = times(&(&g - reflected), 0.25 / root);
    let gradients =
        projector::of_eigh(frontend, &upload(frontend, dtype, &a), from_ref(&g), |_, j| j >= n / 2);
    assert_gradient(&gradients, &expected, dtype, 4.0);
}

fn a_simple_vector_ignores_an_oblique_tie<F: Frontend>(frontend: &F) {
    let a = from_rows([[-3.0, -8.0, 2.0], [4.0, 9.0, -2.0], [4.0, 8.0, -1.0]]);
    let known =
        planted(from_rows([[-1.0, 2.0, 1.0], [1.0, -1.0, 0.0], [1.0, 0.0, 2.0]]), &[3.0, 1.0, 1.0]);
    assert_near(&known.matrix(), &a, 1e-13, "the planted form");
    let (g, chosen) = ([weights(3)], [around(3.0)]);
    let expected = known.subspace_gradient(chosen[0], &g[0]);
    for dtype in REAL {
        let a = upload(frontend, dtype, &a);
        // The spectral projector has a norm of 8, and enters twice.
        assert_gradient(&projector::of_schur(frontend, &a, &g, &chosen), &expected, dtype, 64.0);
        assert_gradient(&projector::of_eig(frontend, &a, &g, &chosen), &expected, dtype, 64.0);
    }
}

fn a_stable_subspace_may_be_defective<F: Frontend>(frontend: &F) {
    // The reflection of a bidiagonal matrix with ones above −2, …, −2, 2.
    let (dtype, n) = (Dtype::F64, 13);
    let reflector = table(n, |i, j| f64::from(i == j) - 2.0 / n as f64);
    let vectors =
        table(n, |i, j| if j == n - 1 { 0.25f64.powi((j - i) as i32) } else { f64::from(i == j) });
    let mut values = vec![-2.0; n];
    values[n - 1] = 2.0;
    let mut known = planted(reflector * vectors, &values);
    known.links[..n - 2].fill(true);
    let (g, chosen) = ([weights(n)], [around(-2.0)]);
    let gradients =
        projector::of_schur(frontend, &upload(frontend, dtype, &known.matrix()), &g, &chosen);
    assert_gradient(&gradients, &known.subspace_gradient(chosen[0], &g[0]), dtype, 16.0);
}

fn a_large_eigenvalue_does_not_tie_the_others<F: Frontend>(frontend: &F) {
    let (dtype, a) = (Dtype::F32, diagonal(&[1.0, 2.0, 1e6]));
    let gradients = frontend.pull_back(dtype, &[a], &[entry(3, (0, 1))], |a| {
        F::eigh(a, Request::EIGH).vectors.unwrap()
    });
    // The second vector rotates towards the first at one over their gap, and two entries share the credit.
    assert_near(&gradients[0], &hermitian_part(&entry(3, (0, 1))), dtype.tolerance(3), "padded");
}
