//! The scalar functions that are applied to eigenvalues, and their divided differences.
//!
//! The quotient `(f(x) − f(y))/(x − y)` loses every digit as `x` nears `y`. The forms here subtract
//! nothing but the arguments: Higham, *Functions of Matrices* (2008), §10.4.3 and §11.6.2.

use std::f64::consts::PI;

use eigencube_base::Dtype;
use eigencube_base::function::{
    Floor, Function, MAX_EXP_ERROR, NULL_GAP, Named, ZeroBand, exp_underflow,
};
use num_complex::Complex64;

use super::scalar::Scalar;
use crate::Failure;

/// A floor at the scale of one matrix.
#[derive(Clone, Copy)]
pub(super) struct FloorLevel {
    /// The largest |eigenvalue|.
    pub widest: f64,
    /// −∞ if there is no floor.
    floor: f64,
    /// The derivative of the floor with respect to `widest`.
    pub derivative: f64,
}

impl FloorLevel {
    /// `round` takes a number to the precision of the eigenvalues.
    pub fn new(floor: Option<Floor>, widest: f64, round: impl Fn(f64) -> f64) -> Self {
        let (floor, derivative) = match floor {
            None => (f64::NEG_INFINITY, 0.0),
            Some(Floor { absolute, relative }) if relative * widest > absolute => {
                (relative * widest, relative)
            }
            Some(Floor { absolute, .. }) => (absolute, 0.0),
        };
        Self { widest, floor: round(floor), derivative }
    }

    pub fn raises(self, value: f64) -> bool {
        value < self.floor
    }

    pub fn raised(self, value: f64) -> f64 {
        value.max(self.floor)
    }

    /// The divided difference of [`raised`](Self::raised).
    pub fn floor_difference(self, x: f64, y: f64) -> f64 {
        match (self.raises(x), self.raises(y)) {
            (false, false) => 1.0,
            (true, true) => 0.0,
            _ => (self.raised(x) - self.raised(y)) / (x - y),
        }
    }
}

/// A [`Function`] on the raised eigenvalues of one matrix.
#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    pub function: &'a Function,
    pub level: FloorLevel,
}

impl Rule<'_> {
    /// The function of an `x` of this `scale`, or the failure that it gives a matrix of this `dtype`.
    pub fn evaluate(
        self,
        x: f64,
        scale: f64,
        Dtype { precision, complex }: Dtype,
    ) -> Result<Complex64, Failure> {
        let (Function { named, largest_value, .. }, p) = (*self.function, self.exponent());
        // Roots treat noise below zero as zero.
        let x = if p.fract() != 0.0 && self.counts_as_zero(x, scale) { x.max(0.0) } else { x };
        let y = self.f_value(x);
        // The caller vouches for a floor above zero.
        let is_zero = self.counts_as_zero(x, scale) && self.level.floor <= 0.0;
        let error = precision.epsilon() * scale;
        let matters = x != 0.0 && x + 4.0 * error > exp_underflow(precision);
        let is_lost = named == Named::Exp && error > MAX_EXP_ERROR && matters;
        if is_zero && named == Named::Sign {
            Err(Failure::NoPrincipalValue)
        } else if is_zero && (named == Named::Log || p < 0.0) {
            Err(Failure::Singular)
        } else if !complex && x < 0.0 && (named == Named::Log || p.fract() != 0.0) {
            Err(Failure::NoRealResult)
        } else if x.is_finite() && y.re.abs() <= largest_value && y.im.abs() <= largest_value {
            if is_lost { Err(Failure::IllConditioned) } else { Ok(y) }
        } else {
            Err(Failure::NonFinite)
        }
    }

    /// Overwrites with zero those `values` that the gradient of a fractional power takes for zero. The kernels'
    /// `null_space` gives the reasons.
    pub fn zero_null_values<R: Scalar>(self, values: &mut [R], scales: &[f64]) {
        if self.exponent().fract() == 0.0 {
            return;
        }
        let has_gap = values.iter().map(|w| w.widen().re).zip(scales).all(|(w, &scale)| {
            w < 0.0 || !self.counts_as_zero(w / NULL_GAP, scale) || self.counts_as_zero(w, scale)
        });
        // A caller who sets the band has said what the rank is.
        let drops_positive = self.is_root() && (has_gap || self.function.zero_band.is_uniform);
        for (value, &scale) in values.iter_mut().zip(scales) {
            let w = value.widen().re;
            let is_floored = self.level.floor > 0.0 && self.level.raises(w);
            if self.counts_as_zero(w, scale) && (w < 0.0 || drops_positive) && !is_floored {
                *value = R::zeroed();
            }
        }
    }

    /// The divided difference. Eigenvalues that count as zero must be [exactly zero](Self::zero_null_values).
    pub fn difference(self, x: f64, y: f64) -> Complex64 {
        let (high, low) = (x.max(y), x.min(y));
        // A root has no derivative at zero. Zero is its gradient along matrices of the same rank.
        let is_flat = self.is_root() && high == 0.0 && low == 0.0;
        match self.function.named {
            Named::Exp => (high.exp() * exprel(low - high)).into(),
            _ if low < 0.0 && high > 0.0 => {
                (self.f_value(high) / 2.0 - self.f_value(low) / 2.0) / (high / 2.0 - low / 2.0)
            }
            Named::Sign => Complex64::ZERO,
            _ if is_flat => Complex64::ZERO,
            // On the negative side, the function is that of |x|, rotated or shifted.
            _ if low < 0.0 => -self.phase() * self.difference_of_sizes(-low, -high),
            _ => self.difference_of_sizes(high, low).into(),
        }
    }

    /// Of the logarithm or a power, for `larger` ≥ `smaller` ≥ 0.
    fn difference_of_sizes(self, larger: f64, smaller: f64) -> f64 {
        let p = self.exponent();
        if smaller == 0.0 {
            return if p > 0.0 { larger.powf(p - 1.0) } else { 0.0 };
        }
        let gap = larger - smaller;
        let spread = match (gap / smaller).ln_1p() {
            f64::INFINITY => larger.ln() - smaller.ln(),
            spread => spread,
        };
        // `larger` times the divided difference of the logarithm.
        let stretch = if gap == 0.0 { 1.0 } else { spread / (gap / larger) };
        let share = p * stretch * exprel(-p.abs() * spread);
        match self.function.named {
            Named::Log => stretch / larger,
            _ if p > 0.0 => share * larger.powf(p - 1.0),
            _ => share * smaller.powf(p) / larger,
        }
    }

    pub fn f_value(self, x: f64) -> Complex64 {
        match self.function.named {
            Named::Exp => x.exp().into(),
            Named::Log => Complex64::new(x.abs().ln(), if x < 0.0 { PI } else { 0.0 }),
            Named::Sign => x.signum().into(),
            _ if x < 0.0 => self.phase() * (-x).powf(self.exponent()),
            _ => x.powf(self.exponent()).into(),
        }
    }

    fn counts_as_zero(self, x: f64, scale: f64) -> bool {
        let ZeroBand { below, above, is_uniform, least_below } = self.function.zero_band;
        let unit = if is_uniform { self.level.widest } else { scale };
        -(below * unit).max(least_below * self.level.widest) <= x && x <= above * unit
    }

    fn is_root(self) -> bool {
        0.0 < self.exponent() && self.exponent() < 1.0
    }

    /// Zero for a function that is no power.
    pub(super) fn exponent(self) -> f64 {
        match self.function.named {
            Named::Sqrt => 0.5,
            Named::Pow(p) => p,
            Named::Exp | Named::Log | Named::Sign => 0.0,
        }
    }

    /// (−1)ᵖ. Powers of `i` are exact.
    fn phase(self) -> Complex64 {
        let p = self.exponent();
        let Complex64 { re, im } = Complex64::cis(PI * (p % 2.0));
        if (2.0 * p).fract() == 0.0 {
            Complex64::new(re.round(), im.round())
        } else {
            Complex64 { re, im }
        }
    }
}

/// (eˣ − 1)/x.
fn exprel(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { x.exp_m1() / x }
}

/// One argument of a function that is known only by its samples.
pub(super) struct Sample {
    pub x: f64,
    pub value: f64,
    pub derivative: f64,
}

/// The quotient, or the mean of the two derivatives where the quotient's own rounding to `epsilon` cannot tell that
/// from it. Where the result would not be finite, it is zero. `scale` is the larger one of the two eigenvalues.
pub(super) fn sampled_difference(a: Sample, b: Sample, scale: f64, epsilon: f64) -> f64 {
    let gap = (a.x - b.x).abs();
    let mean = a.derivative / 2.0 + b.derivative / 2.0;
    let quotient = (a.value - b.value) / (a.x - b.x);
    // As exp(x) − 1 does near 0, a function that is nearly straight may round as if its argument were larger.
    let is_straight = (a.derivative - b.derivative).abs() <= epsilon.cbrt() * mean.abs();
    let argument = if is_straight { scale.max(1.0) } else { a.x.abs().max(b.x.abs()) };
    let noise = 2.0 * epsilon * (a.value.abs() + b.value.abs() + argument * mean.abs());
    let difference = if gap == 0.0 || mean.is_finite() && (quotient - mean).abs() * gap <= noise {
        mean
    } else if mean.is_finite() && gap <= 16.0 * epsilon * scale {
        // The function may be noisier than that. Across a tie, its derivative is monotonic.
        quotient.clamp(a.derivative.min(b.derivative), a.derivative.max(b.derivative))
    } else {
        quotient
    };
    if difference.is_finite() { difference } else { 0.0 }
}
