//! Half precision, whose range is narrow and whose ties are wide.

use eigencube_testkit::assertions::assert_near;
use eigencube_testkit::dense::{Dense, entries};
use eigencube_testkit::frontend::{Float, Frontend, Operand};
use eigencube_testkit::on_each_frontend;
use eigencube_testkit::reference::projector;
use eigencube_testkit::samples::general::from_rows;
use eigencube_testkit::symmetry::Symmetry;

use super::only;

on_each_frontend!(factors_may_exceed_the_range, a_tie_is_one_at_the_precision_of_the_input);

/// Ten roundings of f16.
const TOLERANCE: f64 = 1e-2;

fn in_f16<F: Frontend>(frontend: &F, a: &Dense) -> Operand<F::Tensor> {
    let scalars = entries(a).map(|x| x.re).collect();
    Operand::real(frontend.constant(scalars, [1, a.nrows(), a.ncols()], Float::F16))
}

fn factors_may_exceed_the_range<F: Frontend>(frontend: &F) {
    // The second pivot is −80000, and f16 ends at 65504.
    let a = in_f16(frontend, &from_rows([[4e4, 4e4], [4e4, -4e4]]));
    let x = F::solve_with_status(&F::ldl(&a, Symmetry::PLAIN, None).unwrap(), &a);
    assert_eq!(F::float(&x.value.re), Float::F16);
    assert_near(only(&x).ok(), &Dense::identity(2, 2), TOLERANCE, "solution");
}

fn a_tie_is_one_at_the_precision_of_the_input<F: Frontend>(frontend: &F) {
    // f32 tells the upper two eigenvalues apart, but the rounding of their vectors to f16 swamps that gap.
    let a = in_f16(frontend, &from_rows([[1.0, 4e-6, 0.0], [4e-6, 1.0, 0.0], [0.0, 0.0, 0.0]]));
    let weights = from_rows([[1e3, 2e3, 1e3], [2e3, 5e3, 0.0], [1e3, 0.0, 0.0]]);
    let (gradient, failure) = projector::of_eigh(frontend, &a, &[weights], |_, j| j > 0).remove(0);
    assert_eq!(failure, None);
    // Only the weights between the cluster and the rest count, over a gap of 1.
    let expected = from_rows([[0.0, 0.0, 1e3], [0.0, 0.0, 0.0], [1e3, 0.0, 0.0]]);
    assert_near(&gradient, &expected, TOLERANCE, "projector");
}
