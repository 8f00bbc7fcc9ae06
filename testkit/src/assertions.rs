//! Checks results by the equations that define them, since valid factors differ between solvers.

use eigencube::Failure;

use crate::dense::{Dense, Dtype, entries, largest_part, map, scale_columns};
use crate::frontend::{Frontend, Operand, Refusal};
use crate::samples::general::noise;
use crate::solver::Mapped;
use crate::solver::eigh::Solved;

/// `solved` is the eigendecomposition of the Hermitian `a`, to the documented bounds and conventions.
#[track_caller]
pub fn assert_decomposes(a: &Dense, solved: &Solved, dtype: Dtype, context: &str) {
    let n = a.nrows();
    let tolerance = dtype.tolerance(n);
    assert_eq!(solved.failure, None, "{context}");
    assert!(solved.values.is_sorted(), "{context}: {:?} is not ascending", solved.values);
    let v = solved.vectors.as_ref().expect("vectors were asked for");

    // Scaled first, since entries reach 1e300.
    let scale = largest_part(a);
    let a = map(a, |x| x / scale);
    let w: Vec<_> = solved.values.iter().map(|value| value / scale).collect();
    let residual = (&a - scale_columns(v, &w) * v.adjoint()).norm_l2();
    assert!(
        residual <= tolerance * a.norm_l2(),
        "{context}: residual {:e}",
        residual / a.norm_l2()
    );
    let drift = (v.adjoint() * v - Dense::identity(n, n)).norm_l2() / (n as f64).sqrt();
    assert!(drift <= tolerance, "{context}: orthogonality {drift:e}");
    assert_oriented(v, dtype, context);
}

#[track_caller]
pub fn assert_oriented(v: &Dense, dtype: Dtype, context: &str) {
    for j in 0..v.ncols() {
        let column = v.col_as_slice(j);
        let largest = column.iter().map(|x| x.norm()).fold(0.0, f64::max);
        // Fixing the phase of a complex column rounds its moduli, which can reorder near ties.
        let slack = if column.iter().any(|x| x.im != 0.0) || dtype.is_complex() {
            4.0 * dtype.epsilon()
        } else {
            0.0
        };
        let has_pivot = column.iter().any(|x| x.im == 0.0 && x.re >= largest * (1.0 - slack));
        assert!(has_pivot, "{context}: the largest entry of column {j} is not real and positive");
    }
}

/// The values differ from `expected` by at most `tolerance` times the largest magnitude.
#[track_caller]
pub fn assert_values(solved: &Solved, expected: &[f64], tolerance: f64, context: &str) {
    assert_eq!((solved.failure, solved.values.len()), (None, expected.len()), "{context}");
    assert!(solved.values.is_sorted(), "{context}: {:?} is not ascending", solved.values);
    let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    for (value, expected) in solved.values.iter().zip(expected) {
        assert!(
            (value - expected).abs() <= tolerance * largest,
            "{context}: {value:e} should be {expected:e}"
        );
    }
}

#[track_caller]
pub fn assert_failed(solved: &Solved, failure: Failure, dtype: Dtype, context: &str) {
    assert_eq!(solved.failure, Some(failure), "{context}");
    assert!(solved.values.iter().all(|value| value.is_nan()), "{context}: {:?}", solved.values);
    assert!(solved.vectors.iter().all(|v| is_nan(v, dtype)), "{context}: vectors are not NaN");
}

#[track_caller]
pub fn assert_blank(mapped: &Mapped, failure: Failure, dtype: Dtype, context: &str) {
    assert_eq!(mapped.failure, Some(failure), "{context}");
    assert!(is_nan(&mapped.value, dtype), "{context}: the result is not NaN");
}

fn is_nan(a: &Dense, dtype: Dtype) -> bool {
    entries(a).all(|x| x.re.is_nan() && (x.im.is_nan() || !dtype.is_complex()))
}

/// The relative error in the Frobenius norm, or the absolute one if `expected` is zero.
#[track_caller]
pub fn assert_near(actual: &Dense, expected: &Dense, tolerance: f64, context: &str) {
    // Scaled first, since entries reach 1e300.
    let largest =
        entries(expected).fold(0.0, |largest: f64, x| largest.max(x.re.abs()).max(x.im.abs()));
    let scaled = |a| map(a, |x| x / if largest > 0.0 { largest } else { 1.0 });
    let error = (scaled(actual) - scaled(expected)).norm_l2() / scaled(expected).norm_l2().max(1.0);
    let finite = entries(actual).all(|x| x.is_finite());
    assert!(finite && error <= tolerance, "{context}: error {error:e} exceeds {tolerance:e}");
}

/// Each matrix is within a relative `tolerance`, in the Frobenius norm.
#[track_caller]
pub fn assert_close(actual: &[Dense], expected: &[Dense], tolerance: f64, context: &str) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        let error = (actual - expected).norm_l2();
        assert!(
            error <= tolerance * expected.norm_l2(),
            "{context}: error {error:e} in {:e}",
            expected.norm_l2()
        );
    }
}

/// The call was refused, by a message that holds all the `parts`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T, Refusal>, parts: &[&str]) {
    let message = result.err().expect("the call should be refused");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// `gradient` is that of `Re tr(Gᴴ value(A))` at `a`, as a central difference along `direction` sees it.
#[track_caller]
pub fn assert_matches_differences(
    value: impl Fn(Dense) -> Dense,
    a: &Dense,
    direction: &Dense,
    cotangent: &Dense,
    gradient: &Dense,
    context: &str,
) {
    let step = 1e-5 / direction.norm_l2();
    let inner = |x: &Dense, y: &Dense| {
        entries(x).zip(entries(y)).map(|(x, y)| (x.conj() * y).re).sum::<f64>()
    };
    let at = |step: f64| inner(cotangent, &value(a + map(direction, |x| x * step)));
    let (numeric, analytic) = ((at(step) - at(-step)) / (2.0 * step), inner(gradient, direction));
    let slack = 1e-8 * direction.norm_l2() * cotangent.norm_l2();
    let close = approx::relative_eq!(analytic, numeric, epsilon = slack, max_relative = 1e-6);
    assert!(close, "{context}: {analytic} against {numeric}");
}

/// The backward pass of `function` agrees with differences at `a`. The `dtypes` are of its input and output.
#[track_caller]
pub fn assert_pulls_back<F: Frontend>(
    frontend: &F,
    [dtype, output]: [Dtype; 2],
    a: &Dense,
    function: impl Fn(&Operand<F::Tensor>) -> Operand<F::Tensor>,
    context: &str,
) {
    let direction = noise(dtype, a.nrows(), a.ncols(), 71);
    assert_pulls_back_along(frontend, [dtype, output], a, &direction, function, context);
}

/// The same along a given `direction`, for a function that expects a symmetry of its input.
#[track_caller]
pub fn assert_pulls_back_along<F: Frontend>(
    frontend: &F,
    [dtype, output]: [Dtype; 2],
    a: &Dense,
    direction: &Dense,
    function: impl Fn(&Operand<F::Tensor>) -> Operand<F::Tensor>,
    context: &str,
) {
    let value = |a: Dense| F::download(&function(&frontend.upload(&[a], dtype))).remove(0);
    let (rows, cols) = value(a.clone()).shape();
    let cotangent = noise(output, rows, cols, 72);
    let leaf = frontend.upload(std::slice::from_ref(a), dtype).map(F::variable);
    let gradient = F::gradient(
        &frontend.weighted(&function(&leaf), std::slice::from_ref(&cotangent), output),
        &leaf,
    );
    assert_matches_differences(value, a, direction, &cotangent, &gradient[0], context);
}
