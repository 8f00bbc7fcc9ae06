//! `exp(B) − I ≈ R + (L + SHIFT·I + W)·W` with `W = N + P·Q`, to degree 18.
//!
//! Bader, Blanes and Casas, "Computing the matrix exponential with an optimized Taylor polynomial
//! approximation", Mathematics 7 (2019), with the constant terms multiplied out.

use faer::Accum;
use num_complex::Complex64;

use super::Multiplier;
use super::balance::Frame;
use crate::engine::Precision;
use crate::engine::host::Scalar;

pub(super) const DEGREE: i32 = 18;

/// `P`, `Q`, `N`, `L` and `R` in terms of `B`, `B²`, `B³` and `B⁶`.
const WEIGHTS: [[f64; 4]; 5] = [
    [-0.10036558103014462, -0.00802924648241157, -0.00089213849804573, 0.0],
    [0.0, -0.09233646193671186, -0.016936493900208172, -1.400867981820361e-5],
    [-0.06764045190713819, 0.06759613017704597, 0.029555257042931552, -1.391802575160607e-5],
    [1.680158138789062, 0.05717798464788655, -0.0069821012248805206, 3.349750170860705e-5],
    [0.24591022090110862, 1.3626670832081904, 0.4989210256916943, -0.0006409274300585366],
];
const SHIFT: f64 = -11.148502971774368;
const POWERS: [i32; 4] = [1, 2, 3, 6];

/// From `B` in the first dual to `exp(B/2ˢ) − I` in the last. Returns `s`.
pub(super) fn polynomial<T: Scalar>(
    multiplier: Multiplier,
    duals: &mut [Vec<T>; 5],
    frame: &Frame,
) -> i32 {
    let n = multiplier.n;
    let [b, second, third, sixth, _] = duals;
    multiplier.multiply(second, Accum::Replace, b, b);
    multiplier.multiply(third, Accum::Replace, second, b);
    multiplier.multiply(sixth, Accum::Replace, third, third);
    let halvings = halvings([b, second, third, sixth].map(|power| &power[..n * n]), n, frame);

    for layer in 0..duals[0].len() / (n * n) {
        // The direction of a derivative is not halved, so that it cannot underflow.
        let factors = POWERS.map(|power| 0.5f64.powi(halvings * (power - layer as i32)));
        for at in layer * n * n..(layer + 1) * n * n {
            let powers: [_; 4] = std::array::from_fn(|k| duals[k][at].widen() * factors[k]);
            for (dual, weights) in duals.iter_mut().zip(WEIGHTS) {
                let terms = powers.iter().zip(weights).map(|(power, weight)| power * weight);
                dual[at] = T::narrow(terms.sum::<Complex64>());
            }
        }
    }

    let [p, q, right, left, f] = duals;
    multiplier.multiply(right, Accum::Add, p, q);
    for (entry, addend) in left.iter_mut().zip(&*right) {
        *entry = T::narrow(entry.widen() + addend.widen());
    }
    for entry in left.iter_mut().step_by(n + 1).take(n) {
        *entry = T::narrow(entry.widen() + SHIFT);
    }
    multiplier.multiply(f, Accum::Add, left, right);
    halvings
}

/// Enough to bring `‖Bᵏ‖^(1/k)` into the polynomial's radius for every `k` above its degree, and the
/// diagonal above −1.
fn halvings<T: Scalar>(powers: [&[T]; 4], n: usize, frame: &Frame) -> i32 {
    let radius: f64 = match frame.precision {
        Precision::Single => 3.01,
        Precision::Double => 1.09,
    };
    let [first, second, third, sixth] = powers.map(|power| {
        let row_sum = |row: &[T]| row.iter().map(|x| x.widen().l1_norm()).sum();
        power.chunks(n).map(row_sum).fold(f64::MIN_POSITIVE, f64::max).log2()
    });
    let rest = [first, second, third, (2.0 * second).min(first + third), second + third, sixth];
    let roots = rest.iter().zip(DEGREE + 1..).map(|(rest, k)| (3.0 * sixth + rest) / f64::from(k));
    let decay = powers[0].iter().step_by(n + 1).map(|x| -x.widen().re).fold(1.0, f64::max);
    roots.map(|root| root + frame.margin - radius.log2()).fold(decay.log2(), f64::max).ceil() as i32
}
