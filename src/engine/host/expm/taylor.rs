//! The Taylor polynomial of `exp(B) − I`, by the scheme that [`eigencube_base::expm`] derives.

use std::array::from_fn;

use eigencube_base::expm::{ERROR_ORDER, SHIFT, WEIGHTS, radius};
use faer::Accum;
use num_complex::ComplexFloat;

use super::balance::Scaling;
use super::multiplier::Multiplier;
use crate::engine::host::exponent::{LINEAR_LOG2_ERROR, linear_log2};
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide};

/// The powers of `B` that the [`WEIGHTS`] apply to.
const POWERS: [i32; 4] = [1, 2, 3, 6];

/// From `B` in the first dual to `exp(B/2ˢ) − I` in the last. Returns `s`.
#[inline(always)]
pub(super) fn polynomial<T: Scalar>(
    multiplier: impl Multiplier,
    duals: &mut [&mut [T]; 5],
    scaling: &Scaling,
) -> i32 {
    let n = multiplier.order();
    let [b, second, third, sixth, _] = duals;
    multiplier.duals(second, Accum::Replace, b, b);
    multiplier.duals(third, Accum::Replace, second, b);
    multiplier.duals(sixth, Accum::Replace, third, third);
    let halvings = halvings([b, second, third, sixth].map(|power| &power[..n * n]), n, scaling);

    for layer in 0..duals[0].len() / (n * n) {
        // The direction of a derivative is not halved, so that it cannot underflow.
        let factors = from_fn(|k| 1.0.shifted(-halvings * (POWERS[k] - layer as i32)));
        combine(duals.each_mut().map(|dual| &mut dual[layer * n * n..][..n * n]), factors);
    }

    let [p, q, right, left, f] = duals;
    multiplier.duals(right, Accum::Add, p, q);
    for (entry, addend) in left.iter_mut().zip(&**right) {
        *entry += *addend;
    }
    (0..n).for_each(|i| left[i * (n + 1)] = T::narrow(left[i * (n + 1)].widen() + SHIFT));
    multiplier.duals(f, Accum::Add, left, right);
    halvings
}

/// From the powers, which are still to be multiplied by `factors`, to `P`, `Q`, `N`, `L` and `R`.
#[inline(always)]
fn combine<T: Scalar>([p, q, n, l, r]: [&mut [T]; 5], factors: [f64; 4]) {
    for ((((p, q), n), l), r) in p.iter_mut().zip(q).zip(n).zip(l).zip(r) {
        let given = [*p, *q, *n, *l];
        let [a, b, c, d]: [_; 4] = from_fn(|k| given[k].widen() * factors[k]);
        let sum = |[w, x, y, z]: [f64; 4]| T::narrow(a * w + b * x + c * y + d * z);
        let [for_p, for_q, for_n, for_l, for_r] = WEIGHTS;
        (*p, *q, *n, *l, *r) = (sum(for_p), sum(for_q), sum(for_n), sum(for_l), sum(for_r));
    }
}

/// Enough to bring `‖Bᵏ‖^(1/k)` into the polynomial's radius for every `k` above its degree, and the
/// diagonal above −1.
#[inline(always)]
fn halvings<T: Scalar>(powers: [&[T]; 4], n: usize, scaling: &Scaling) -> i32 {
    let radius_octaves = radius(scaling.precision).log2();
    let octaves = |power: &[T]| {
        let size = |x: &T| x.wide().l1_norm();
        let norm = maximum(power.chunks_exact(n).map(|row| row.iter().map(size).sum()));
        linear_log2(norm + f64::MIN_POSITIVE) + LINEAR_LOG2_ERROR
    };
    let [first, second, third, sixth]: [f64; 4] = from_fn(|k| octaves(powers[k]));
    let rest = [first, second, third, (2.0 * second).min(first + third), second + third, sixth];
    let roots = rest.iter().zip(ERROR_ORDER..).map(|(rest, k)| (3.0 * sixth + rest) / f64::from(k));
    let decay = linear_log2(maximum((0..n).map(|i| -powers[0][i * (n + 1)].widen().re)).max(1.0));
    maximum(roots.map(|root| root + scaling.margin - radius_octaves)).max(decay).ceil() as i32
}
