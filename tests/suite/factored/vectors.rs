//! Right-hand sides that are vectors.

use eigencube_testkit::assertions::{assert_close, assert_refused};
use eigencube_testkit::dense::{Dense, Dtype};
use eigencube_testkit::frontend::{Frontend, VectorSolver};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::samples::general::noise;

on_each_frontend!(every_solver_takes_vectors);

fn every_solver_takes_vectors<F: Frontend>(frontend: &F) {
    for dtype in [Dtype::F32, Dtype::C64] {
        let factor = noise(dtype, 3, 3, 0);
        let definite = dtype.round(&(&factor * factor.adjoint() + Dense::identity(3, 3)));
        // As many vectors as rows, which a solve must not take for one matrix.
        let sides = [1, 2, 3].map(|seed| noise(dtype, 3, 1, seed));
        for solver in VectorSolver::ALL {
            let read = |i, j| f64::from(solver != VectorSolver::Triangular || i >= j);
            let (a, context) = (
                Dense::from_fn(3, 3, |i, j| definite[(i, j)] * read(i, j)),
                format!("{solver:?}, {dtype:?}"),
            );
            let matrices = frontend.upload(std::slice::from_ref(&a), dtype);
            let solve = |b: &_| F::solve_vector(solver, &matrices, b).unwrap().value;
            let products: Vec<_> = F::download(&solve(&frontend.upload(&sides, dtype)))
                .iter()
                .map(|x| &a * x)
                .collect();
            assert_close(&products, &sides, dtype.tolerance(3), &context);
            let pulled: Vec<_> = frontend
                .pull_back(dtype, &sides, &sides, solve)
                .iter()
                .map(|x| a.adjoint() * x)
                .collect();
            assert_close(&pulled, &sides, dtype.tolerance(3), &context);
            assert_refused(
                F::solve_vector(
                    solver,
                    &matrices,
                    &frontend.upload(&[noise(dtype, 2, 1, 0)], dtype),
                ),
                &["_vector: got shapes"],
            );
        }
    }
}
