//! The scalar functions that are applied to the eigenvalues of Hermitian matrices.

mod domain;
mod slopes;
mod value;

use std::f64::consts::PI;

use cubecl::prelude::*;

pub(crate) use self::domain::{Domain, Spectrum};
pub(crate) use self::slopes::{Sample, named_slope, sampled_slope};
pub(crate) use self::value::{evaluate, is_root};
use crate::scalar::Real;
use crate::scalar::elementary::Exponent;

/// Each takes its principal value, so a negative eigenvalue may have a complex image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Named {
    Exp,
    Log,
    Sqrt,
    Sign,
    /// The exponent is finite.
    Pow(f64),
}

/// Raises each eigenvalue to `max(absolute, relative·max|w|)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Floor {
    pub absolute: f64,
    pub relative: f64,
}

/// How far below and above zero an eigenvalue counts as zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ZeroBand {
    pub below: f64,
    pub above: f64,
    /// Whether these are relative to `max|w|`, and not to the eigenvalue's own [scale](crate::dense::scales).
    pub is_uniform: bool,
    /// Over `max|w|`: how far it reaches below zero, however small the scale.
    pub least_below: f64,
}

impl ZeroBand {
    /// Zero alone.
    pub const EXACT: Self = Self { below: 0.0, above: 0.0, is_uniform: true, least_below: 0.0 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    pub named: Named,
    pub floor: Option<Floor>,
    pub zero_band: ZeroBand,
    /// An image beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

// The kind is a run-time number, so that all functions share one compiled eigensolver.
const EXP: u32 = 0;
const LOG: u32 = 1;
const SQRT: u32 = 2;
const SIGN: u32 = 3;
const WHOLE_POWER: u32 = 4;
const FRACTIONAL_POWER: u32 = 5;

/// The kernels' side of a [`Function`].
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Rule<F: Real> {
    kind: u32,
    /// `p`, and `p − 1`.
    exponent: Exponent<F>,
    slope_exponent: Exponent<F>,
    /// (−1)ᵖ.
    phase_re: F,
    phase_im: F,
    largest_value: F,
    pub domain: Domain<F>,
}

impl Function {
    /// For a kernel that takes a function but is told not to apply it.
    pub(crate) const UNUSED: Self =
        Self { named: Named::Exp, floor: None, zero_band: ZeroBand::EXACT, largest_value: 0.0 };

    /// Whether it must tell the small eigenvalues from zero.
    pub(crate) fn has_pole(&self) -> bool {
        let is_floored = self.floor.is_some_and(|floor| floor.absolute.max(floor.relative) > 0.0);
        !is_floored && matches!(self.named, Named::Log | Named::Sign | Named::Pow(..0.0))
    }

    pub(crate) fn arg<F: Real>(&self) -> RuleLaunch<F> {
        let (kind, p) = match self.named {
            Named::Exp => (EXP, 0.0),
            Named::Log => (LOG, 0.0),
            Named::Sign => (SIGN, 0.0),
            Named::Sqrt => (SQRT, 0.5),
            Named::Pow(p) if p.fract() == 0.0 => (WHOLE_POWER, p),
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
            F::from_f64(self.largest_value),
            Domain::argument(self.floor, self.zero_band),
        )
    }
}
