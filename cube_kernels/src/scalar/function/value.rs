//! The function of one eigenvalue.

use std::f64::consts::PI;

use cubecl::prelude::*;
use eigencube_base::function::{MAX_EXP_ERROR, exp_underflow};
use eigencube_base::status;

use super::domain::Spectrum;
use super::rule::{EXP, FRACTIONAL_POWER, INTEGER_POWER, LOG, Rule, SIGN, SQRT};
use crate::scalar::elementary::{exp, ln};
use crate::scalar::*;

/// The function of a finite eigenvalue, and the status that it gives its matrix.
#[cube]
pub fn evaluate<F: Real, N: Size>(
    rule: &Rule<F>,
    spectrum: &Spectrum<F>,
    value: F,
) -> (Entry<F, N>, u32) {
    let x = argument::<F>(rule, spectrum, spectrum.raised(value));
    let y = f_value::<F, N>(rule, x);
    let complex = is_complex::<N>();
    let has_pole = rule.kind == LOG || rule.exponent.high < F::new(0.0);
    let has_cut = rule.kind == LOG || rule.kind == SQRT || rule.kind == FRACTIONAL_POWER;

    let fits = is_finite::<F>(magnitude::<F>(x)) && is_within(y, rule.largest_value);
    let mut word = select(fits, status::OK, status::NON_FINITE);
    if comptime![!complex] {
        word = select(has_cut && x < F::new(0.0), status::NO_REAL_RESULT, word);
    }
    let error = epsilon::<F>() * spectrum.scale;
    let underflow = constant::<F>(comptime![exp_underflow(F::PRECISION)]);
    let matters = x != F::new(0.0) && fma(error, F::new(4.0), x) > underflow;
    if rule.kind == EXP && word == status::OK && matters && error > constant::<F>(MAX_EXP_ERROR) {
        word = status::ILL_CONDITIONED;
    }
    // The caller vouches for a floor above zero.
    if spectrum.counts_as_zero(x) && spectrum.floor == F::new(0.0) {
        word = select(has_pole, status::SINGULAR, word);
        word = select(rule.kind == SIGN, status::NO_PRINCIPAL_VALUE, word);
    }
    (y, word)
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
pub fn f_value<F: Real, N: Size>(rule: &Rule<F>, x: F) -> Entry<F, N> {
    let negative = x < F::new(0.0);
    let mut y = from_real::<F, N>(times_sign::<F>(F::new(1.0), x));
    if rule.kind == EXP {
        y = from_real::<F, N>(exp::<F>(x));
    } else if rule.kind == LOG {
        y = entry::<F, N>(ln::<F>(x.abs()), select(negative, constant::<F>(PI), F::new(0.0)));
    } else if rule.kind == SQRT {
        y = with_phase::<F, N>(rule, x.abs().sqrt(), negative);
    } else if rule.kind >= INTEGER_POWER {
        y = with_phase::<F, N>(rule, rule.exponent.power(x.abs()), negative);
    }
    y
}

/// `size`, times (−1)ᵖ if `negative`.
#[cube]
pub fn with_phase<F: Real, N: Size>(rule: &Rule<F>, size: F, negative: bool) -> Entry<F, N> {
    let phase = entry::<F, N>(rule.phase_re, rule.phase_im);
    select(negative, scaled(phase, size), from_real::<F, N>(size))
}
