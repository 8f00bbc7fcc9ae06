//! A named function as the argument of a kernel.

use std::f64::consts::PI;

use cubecl::prelude::*;
use eigencube_base::function::{Function, Named, ZeroBand};

use super::domain::Domain;
use crate::scalar::Real;
use crate::scalar::elementary::Exponent;

// The kind is a run-time number, so that all functions share one compiled eigensolver.
pub(super) const EXP: u32 = 0;
pub(super) const LOG: u32 = 1;
pub(super) const SQRT: u32 = 2;
pub(super) const SIGN: u32 = 3;
pub(super) const INTEGER_POWER: u32 = 4;
pub(super) const FRACTIONAL_POWER: u32 = 5;

/// The kernels' side of a [`Function`].
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Rule<F: Real> {
    pub(super) kind: u32,
    /// `p`, and `p − 1`.
    pub(super) exponent: Exponent<F>,
    pub(super) derivative_exponent: Exponent<F>,
    /// (−1)ᵖ.
    pub(super) phase_re: F,
    pub(super) phase_im: F,
    pub(super) largest_value: F,
    pub domain: Domain<F>,
}

impl<F: Real> Rule<F> {
    /// For a kernel that takes a function but is told not to apply it.
    pub fn unused() -> RuleLaunch<F> {
        Self::of(&Function {
            named: Named::Exp,
            floor: None,
            zero_band: ZeroBand::EXACT,
            largest_value: 0.0,
        })
    }

    pub fn of(function: &Function) -> RuleLaunch<F> {
        let (kind, p) = match function.named {
            Named::Exp => (EXP, 0.0),
            Named::Log => (LOG, 0.0),
            Named::Sign => (SIGN, 0.0),
            Named::Sqrt => (SQRT, 0.5),
            Named::Pow(p) if p.fract() == 0.0 => (INTEGER_POWER, p),
            Named::Pow(p) => (FRACTIONAL_POWER, p),
        };
        let (sin, cos) = (PI * (p % 2.0)).sin_cos();
        // Quarter turns are exact.
        let exact = |part: f64| if (2.0 * p).fract() == 0.0 { part.round() } else { part };
        RuleLaunch::new(
            kind,
            Exponent::argument(p),
            Exponent::argument(p - 1.0),
            F::from_f64(exact(cos)),
            F::from_f64(exact(sin)),
            F::from_f64(function.largest_value),
            Domain::argument(function.floor, function.zero_band),
        )
    }
}
