//! One matrix that is solved against a batch of right-hand sides.

use eigencube::{Failure, Uplo};
use eigencube_testkit::assertions::{assert_blank, assert_near};
use eigencube_testkit::dense::{Dense, Dtype, hermitian_part};
use eigencube_testkit::frontend::{Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::draw::Draw;
use eigencube_testkit::samples::hermitian::with_spectrum;
use eigencube_testkit::solver::Mapped;
use eigencube_testkit::symmetry::Symmetry;
use faer::linalg::solvers::DenseSolveCore;

use super::upload;

on_each_frontend!(each_side_has_its_own_result_and_status);

const COUNT: usize = 7;
/// The side that holds a NaN.
const BAD: usize = 2;

fn each_side_has_its_own_result_and_status<F: Frontend>(frontend: &F) {
    for (dtype, n, cols) in
        [(Dtype::F64, 3, 2), (Dtype::F32, 13, 1), (Dtype::C128, 17, 3), (Dtype::F32, 65, 2)]
    {
        let mut draw = Draw::new(dtype, n, 0);
        let spectrum: Vec<f64> = (0..n).map(|k| [1.0, -1.0, 2.0][k % 3]).collect();
        let matrix = dtype.round(&with_spectrum(&mut draw.rng, dtype, &spectrum));
        let mut sides: Vec<Dense> = (0..COUNT).map(|_| draw.noise(cols)).collect();
        let cotangents: Vec<Dense> = (0..COUNT).map(|_| draw.noise(cols)).collect();
        sides[BAD][(n - 1, cols - 1)].re = f64::NAN;

        let a = upload(frontend, dtype, &matrix).map(F::variable);
        let b = frontend.upload(&sides, dtype).map(F::variable);
        let ldl = F::ldl(&a, Symmetry { hermitian: true, uplo: Uplo::Lower }, None).unwrap();
        let outcome = F::solve_with_status(&ldl, &b);
        assert_eq!(F::dims(&outcome.value.re), [COUNT, n, cols]);
        let solutions = Mapped::from_outcome::<F>(&outcome);
        let leaves: Vec<_> = a.parts().chain(b.parts()).collect();
        let mut parts =
            F::gradients(&frontend.weighted(&outcome.value, &cotangents, dtype), &leaves)
                .into_iter();
        let [of_matrix, of_sides] = [(); 2].map(|()| {
            let re = parts.next().unwrap();
            F::download(&Operand { re, im: if dtype.is_complex() { parts.next() } else { None } })
        });

        // Two solves with a condition number of 2.
        let tolerance = 4.0 * dtype.tolerance(n);
        let (inverse, mut sum) = (matrix.partial_piv_lu().inverse(), Dense::zeros(n, n));
        for (k, solution) in solutions.iter().enumerate() {
            let context = format!("{dtype:?}, order {n}, side {k}");
            if k == BAD {
                assert_blank(solution, Failure::NonFinite, dtype, &context);
                assert_eq!(of_sides[k], Dense::zeros(n, cols), "{context}");
                continue;
            }
            let (x, back): (Dense, Dense) = (&inverse * &sides[k], &inverse * &cotangents[k]);
            assert_near(solution.ok(), &x, tolerance, &context);
            assert_near(&of_sides[k], &back, tolerance, &format!("gradient, {context}"));
            sum -= &back * x.adjoint();
        }
        assert_eq!(of_matrix.len(), 1);
        assert_near(
            &of_matrix[0],
            &hermitian_part(&sum),
            tolerance,
            &format!("{dtype:?}, order {n}"),
        );
    }
}
