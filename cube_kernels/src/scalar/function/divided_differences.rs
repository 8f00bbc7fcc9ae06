//! Divided differences `(f(x) − f(y))/(x − y)`, which are `f′(x)` at `x = y`.
//!
//! The quotient itself loses every digit as `x` nears `y`. The forms here subtract nothing but the
//! arguments: Higham, *Functions of Matrices* (2008), §10.4.3 and §11.6.2.

use cubecl::prelude::*;

use super::rule::{EXP, LOG, Rule, SIGN, SQRT};
use super::value::{f_value, is_root, with_phase};
use crate::scalar::elementary::{exp, exprel, ln_ratio};
use crate::scalar::*;

/// Between two raised eigenvalues of a matrix that succeeded, as a numerator and a divisor: near a
/// pole the quotient can overflow while the gradient does not. Those that count as zero must be exactly zero.
#[cube]
pub fn named_difference<F: Real, N: Size>(rule: &Rule<F>, x: F, y: F) -> (Entry<F, N>, F) {
    let (high, low) = (max(x, y), min(x, y));
    let negative = low < F::new(0.0);
    // A root has no derivative at zero. Zero is its gradient along matrices of the same rank.
    let is_flat = is_root::<F>(rule) && high == F::new(0.0) && low == F::new(0.0);

    let mut quotient = zero::<F, N>();
    let mut divisor = F::new(1.0);
    if rule.kind == EXP {
        quotient = from_real::<F, N>(exp::<F>(high) * exprel::<F>(low - high));
    } else if negative && high > F::new(0.0) {
        let half = F::new(0.5);
        let rise =
            scaled(f_value::<F, N>(rule, high), half) - scaled(f_value::<F, N>(rule, low), half);
        quotient = rise;
        divisor = high * half - low * half;
    } else if rule.kind != SIGN && !is_flat {
        // On the negative side, the function is that of |x|, turned or shifted.
        let (size, own_divisor) =
            difference_of_sizes::<F>(rule, max(high.abs(), low.abs()), min(high.abs(), low.abs()));
        let signed = select(negative, -size, size);
        quotient = with_phase::<F, N>(rule, signed, negative);
        divisor = own_divisor;
    }
    (quotient, divisor)
}

/// Of the logarithm or a power, for `larger` ≥ `smaller` ≥ 0.
#[cube]
fn difference_of_sizes<F: Real>(rule: &Rule<F>, larger: F, smaller: F) -> (F, F) {
    let p = rule.exponent.value();
    let mut divisor = F::new(1.0);
    let mut quotient = F::new(0.0);
    if rule.kind == SQRT {
        quotient = F::new(1.0) / (larger.sqrt() + smaller.sqrt());
    } else if smaller == F::new(0.0) {
        quotient = select(p > F::new(0.0), rule.derivative_exponent.power(larger), quotient);
    } else {
        let spread = ln_ratio::<F>(larger, smaller);
        // `larger` times the divided difference of the logarithm.
        let stretch =
            select(larger == smaller, F::new(1.0), spread / ((larger - smaller) / larger));
        let share = p * stretch * exprel::<F>(-p.abs() * spread);
        if rule.kind == LOG {
            quotient = stretch;
            divisor = larger;
        } else if p > F::new(0.0) {
            quotient = share * rule.derivative_exponent.power(larger);
        } else {
            quotient = share * rule.exponent.power(smaller);
            divisor = larger;
        }
    }
    (quotient, divisor)
}

/// One argument of a function that is known only by its samples.
#[derive(CubeType)]
pub struct Sample<F: Real> {
    pub x: F,
    pub value: F,
    pub derivative: F,
}

/// The quotient, or the mean of the two derivatives where the quotient's own rounding cannot tell that from it.
/// Where the result would not be finite, it is zero. `scale` is the larger one of the two eigenvalues.
#[cube]
pub fn sampled_difference<F: Real>(a: &Sample<F>, b: &Sample<F>, scale: F) -> F {
    let gap = (a.x - b.x).abs();
    let mean = a.derivative * F::new(0.5) + b.derivative * F::new(0.5);
    let mut quotient = mean;
    if gap > F::new(0.0) {
        quotient = (a.value - b.value) / (a.x - b.x);
        let lowest = min(a.derivative, b.derivative);
        let highest = max(a.derivative, b.derivative);
        // As exp(x) − 1 does near 0, a function that is nearly straight may round as if its argument were larger.
        let is_straight = highest - lowest <= constant::<F>(comptime![F::EPS.cbrt()]) * mean.abs();
        let argument = select(is_straight, max(scale, F::new(1.0)), max(a.x.abs(), b.x.abs()));
        let rounding = F::new(2.0) * epsilon::<F>();
        let noise = rounding * (a.value.abs() + b.value.abs()) + rounding * argument * mean.abs();
        if is_finite::<F>(magnitude::<F>(mean)) {
            if (quotient - mean).abs() * gap <= noise {
                quotient = mean;
            } else if gap <= F::new(16.0) * epsilon::<F>() * scale {
                // The function may be noisier than that. Across a tie, its derivative is monotonic.
                quotient = max(min(quotient, highest), lowest);
            }
        }
    }
    select(is_finite::<F>(magnitude::<F>(quotient)), quotient, F::new(0.0))
}

/// `f″(x)` from `f′(x)`. At zero, a power other than the square counts as straight, as it is along matrices of one rank.
#[cube]
pub fn second_derivative<F: Real, N: Size>(
    rule: &Rule<F>,
    x: F,
    first: Entry<F, N>,
) -> Entry<F, N> {
    let p = rule.exponent.value();
    let at_zero = from_real::<F, N>(select(p == F::new(2.0), p, F::new(0.0)));
    let of_power =
        select(x == F::new(0.0), at_zero, scaled(first, p - F::new(1.0)) / Vector::new(x));
    select(rule.kind == EXP, first, of_power)
}

/// The distance in which the function changes, near arguments of this `size`.
#[cube]
pub fn distance_of_change<F: Real>(rule: &Rule<F>, size: F) -> F {
    select(rule.kind == EXP, F::new(1.0), size / max(rule.exponent.value().abs(), F::new(1.0)))
}
