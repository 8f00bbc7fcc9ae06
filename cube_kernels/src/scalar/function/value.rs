//! The image of one eigenvalue.

use std::f64::consts::PI;

use cubecl::prelude::*;

use super::{EXP, FRACTIONAL_POWER, LOG, Rule, SIGN, SQRT, Spectrum, WHOLE_POWER};
use crate::scalar::elementary::{exp, ln};
use crate::scalar::*;
use crate::status;

/// The image of a finite eigenvalue, and the status that it gives its matrix.
#[cube]
pub fn evaluate<F: Real, N: Size>(
    rule: &Rule<F>,
    spectrum: &Spectrum<F>,
    value: F,
) -> (Entry<F, N>, u32) {
    let x = argument::<F>(rule, spectrum, spectrum.raised(value));
    let y = image::<F, N>(rule, x);
    let complex = is_complex::<N>();
    let has_pole = rule.kind == LOG || rule.exponent.high < F::new(0.0);
    let has_cut = rule.kind == LOG || rule.kind == SQRT || rule.kind == FRACTIONAL_POWER;

    let fits = is_finite::<F>(magnitude::<F>(x)) && is_within(y, rule.largest_value);
    let mut code = select(fits, status::OK, status::NON_FINITE);
    if comptime![!complex] {
        code = select(has_cut && x < F::new(0.0), status::NO_REAL_RESULT, code);
    }
    // The error of an eigenvalue is the relative error of its exponential, unless that underflows.
    let error = epsilon::<F>() * spectrum.scale;
    let underflow = constant::<F>(comptime![if F::DOUBLE { -745.0 } else { -104.0 }]);
    let matters = x != F::new(0.0) && fma(error, F::new(4.0), x) > underflow;
    if rule.kind == EXP && code == status::OK && matters && error > F::new(0.0625) {
        code = status::ILL_CONDITIONED;
    }
    // The caller vouches for a floor above zero.
    if spectrum.counts_as_zero(x) && spectrum.floor == F::new(0.0) {
        code = select(has_pole, status::SINGULAR, code);
        code = select(rule.kind == SIGN, status::NO_PRINCIPAL_VALUE, code);
    }
    (y, code)
}

/// Whether it is a power between 0 and 1, which has no derivative at zero.
#[cube]
pub fn is_root<F: Real>(rule: &Rule<F>) -> bool {
    rule.exponent.value() > F::new(0.0) && rule.exponent.value() < F::new(1.0)
}

/// A raised eigenvalue as the function takes it: roots treat noise below zero as zero.
#[cube]
pub fn argument<F: Real>(rule: &Rule<F>, spectrum: &Spectrum<F>, raised: F) -> F {
    let clamps = rule.kind == SQRT || rule.kind == FRACTIONAL_POWER;
    select(clamps && spectrum.counts_as_zero(raised), max(raised, F::new(0.0)), raised)
}

#[cube]
pub fn image<F: Real, N: Size>(rule: &Rule<F>, x: F) -> Entry<F, N> {
    let negative = x < F::new(0.0);
    let mut y = from_real::<F, N>(times_sign::<F>(F::new(1.0), x));
    if rule.kind == EXP {
        y = from_real::<F, N>(exp::<F>(x));
    } else if rule.kind == LOG {
        y = entry::<F, N>(ln::<F>(x.abs()), select(negative, constant::<F>(PI), F::new(0.0)));
    } else if rule.kind == SQRT {
        y = turned::<F, N>(rule, x.abs().sqrt(), negative);
    } else if rule.kind >= WHOLE_POWER {
        y = turned::<F, N>(rule, rule.exponent.power(x.abs()), negative);
    }
    y
}

/// `size`, times (−1)ᵖ if `negative`.
#[cube]
pub fn turned<F: Real, N: Size>(rule: &Rule<F>, size: F, negative: bool) -> Entry<F, N> {
    let phase = entry::<F, N>(rule.phase_re, rule.phase_im);
    select(negative, scaled(phase, size), from_real::<F, N>(size))
}
