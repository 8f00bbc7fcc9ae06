//! The eigenvalues of a real tridiagonal matrix, by the QL iteration on the squares of its couplings.
//!
//! Pal, Walker and Kahan's variant: Parlett, *The Symmetric Eigenvalue Problem* (1998), §8.15.

use eigencube_base::eigh::MAX_SWEEPS_PER_VALUE;

use crate::Failure;

/// In ascending order, to a relative accuracy of `epsilon`. The largest entry is near 1, and square `i`
/// couples rows `i` and `i + 1`.
pub(super) fn eigenvalues(
    mut d: Vec<f64>,
    mut squares: Vec<f64>,
    epsilon: f64,
) -> Result<Vec<f64>, Failure> {
    // A coupling under one rounding of its neighbours could not move the shift.
    let (n, tolerance) = (d.len(), (epsilon / 4.0).max(f64::EPSILON).powi(2));
    // Small eigenvalues keep more digits if they are found at the end where the small entries are.
    if d[n - 1].abs() < d[0].abs() {
        d.reverse();
        squares.reverse();
    }
    squares.push(0.0);
    let mut top = 0;
    for _ in 0..=MAX_SWEEPS_PER_VALUE * n {
        let is_negligible =
            |i: usize| squares[i] <= tolerance * ((d[i] * d[i + 1]).abs() + tolerance);
        let Some(first) = (top..n - 1).find(|&i| !is_negligible(i)) else {
            d.sort_by(f64::total_cmp);
            return Ok(d);
        };
        top = first;
        let bottom = (top + 1..n - 1).find(|&i| is_negligible(i)).unwrap_or(n - 1);
        sweep(&mut d[top..=bottom], &mut squares[top..=bottom]);
    }
    Err(Failure::NoConvergence)
}

/// From the last row up, with Wilkinson's shift. The cosines and sines are squares too.
fn sweep(d: &mut [f64], squares: &mut [f64]) {
    let half_gap = (d[1] - d[0]) / 2.0;
    let shift =
        d[0] - squares[0] / (half_gap + (half_gap.powi(2) + squares[0]).sqrt().copysign(half_gap));
    let (mut cos, mut sin, mut shifted) = (1.0, 0.0, d[d.len() - 1] - shift);
    let mut leg = shifted * shifted;
    for i in (0..d.len() - 1).rev() {
        let (length, last_cos) = (leg + squares[i], cos);
        squares[i + 1] = sin * length;
        // These three divisions can run side by side.
        let secant = length / leg;
        (cos, sin) = (leg / length, squares[i] / length);
        let next = cos * (d[i] - shift) - sin * shifted;
        (d[i + 1], shifted) = (shifted + (d[i] - next), next);
        leg = if secant.is_finite() { next * (next * secant) } else { last_cos * squares[i] };
    }
    (d[0], squares[0]) = (shift + shifted, sin * leg);
}
