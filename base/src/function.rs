//! The scalar functions that are applied to eigenvalues.
//!
//! # Second derivatives
//!
//! With the divided differences `Γᵢⱼ = f[wᵢ, wⱼ]` of a function on its floor, its derivative at `diag(w)` along `P` is
//! `Γ ∘ P`, and that of the gradient `herm(conj(Γ) ∘ K)` is the Hermitian part of
//!
//! ```text
//! Sᵢⱼ = Σₖ conj(f[wᵢ, wₖ, wⱼ])·(Kᵢₖ Pₖⱼ + Pᵢₖ Kₖⱼ).
//! ```
//!
//! Bhatia, *Matrix Analysis* (1997), §V.3. A second difference divides by the widest gap of its three arguments. If that is
//! under `∛ε` of the distance in which `f` changes, it is the mean of their `f″/2`. Either way it errs by about `ε^⅔`.
//!
//! A floor `τ` that follows the widest eigenvalue `wₘ` moves by `dτ = c·Pₘₘ`. Let `uᵢ` be `f′(τ)` where `wᵢ` is raised and
//! zero elsewhere, `U` its divided differences, and `κ` the sum of `Re Kᵢᵢ` where `wᵢ` is raised. Then the first
//! derivative gains `diag(u)·dτ`, and `S` gains
//!
//! ```text
//! U ∘ K·dτ,   c·(Re tr((U ∘ K) P) + f″(τ)·κ·dτ) at (m, m),   2c·f′(τ)·κ·Pₘⱼ/(wₘ − wⱼ) at (m, j).
//! ```

use serde::{Deserialize, Serialize};

use crate::Precision;

/// Each takes its principal value, so that of a negative eigenvalue may be complex.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Named {
    Exp,
    Log,
    Sqrt,
    Sign,
    /// The exponent is finite.
    Pow(f64),
}

/// Raises each eigenvalue to `max(absolute, relative·max|w|)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    pub absolute: f64,
    pub relative: f64,
}

/// How far below and above zero an eigenvalue counts as zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZeroBand {
    pub below: f64,
    pub above: f64,
    /// Whether these are relative to `max|w|`, and not to the eigenvalue's own [scale](crate::eigh).
    pub is_uniform: bool,
    /// Over `max|w|`: how far it reaches below zero, however small the scale.
    pub least_below: f64,
}

impl ZeroBand {
    /// Zero alone.
    pub const EXACT: Self = Self { below: 0.0, above: 0.0, is_uniform: true, least_below: 0.0 };
}

/// What is applied to the eigenvalues of Hermitian matrices.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub named: Named,
    pub floor: Option<Floor>,
    pub zero_band: ZeroBand,
    /// A value beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Function {
    /// Whether it must tell the small eigenvalues from zero.
    pub fn has_pole(&self) -> bool {
        let is_floored = self.floor.is_some_and(|floor| floor.absolute.max(floor.relative) > 0.0);
        !is_floored && matches!(self.named, Named::Log | Named::Sign | Named::Pow(..0.0))
    }
}

/// Where the divided differences of a function come from. `B` is an engine's buffer, with a real number per eigenvalue.
pub enum DividedDifferences<B> {
    Named(Function),
    /// From samples of a function and its derivative, at the eigenvalues on their floor.
    Sampled {
        floor: Option<Floor>,
        f_values: B,
        derivatives: B,
        /// Of the eigenvalues.
        scales: B,
    },
}

impl<B> DividedDifferences<B> {
    pub fn floor(&self) -> Option<Floor> {
        match *self {
            Self::Named(Function { floor, .. }) | Self::Sampled { floor, .. } => floor,
        }
    }

    pub fn map<C>(self, convert: impl Fn(B) -> C) -> DividedDifferences<C> {
        match self {
            Self::Named(function) => DividedDifferences::Named(function),
            Self::Sampled { floor, f_values, derivatives, scales } => {
                let [f_values, derivatives, scales] = [f_values, derivatives, scales].map(convert);
                DividedDifferences::Sampled { floor, f_values, derivatives, scales }
            }
        }
    }
}

/// The gradient of a root takes positive eigenvalues for zero only if no other is within this factor of counting as zero.
pub const NULL_GAP: f64 = 8.0;

/// The 1-norm of `X − I` up to which the Padé approximants of the logarithm and the powers of a triangular `X`, and
/// their derivatives, are exact to rounding.
pub const PADE_RADIUS: f64 = 0.3;

/// The degree of those approximants.
pub const fn pade_degree(precision: Precision) -> usize {
    match precision {
        Precision::Single => 4,
        Precision::Double => 8,
    }
}

/// More square roots than any finite matrix needs: each halves the entries of `X − I`, in the end.
pub const fn max_roots(precision: Precision) -> u32 {
    let exponents = match precision {
        Precision::Single => 2 * f32::MAX_EXP,
        Precision::Double => 2 * f64::MAX_EXP,
    };
    exponents as u32 + 64
}

/// The error of an eigenvalue is the relative error of its exponential. Beyond this, the matrix is ill-conditioned.
pub const MAX_EXP_ERROR: f64 = 0.0625;

/// Below this, the exponential is zero whatever the error.
pub const fn exp_underflow(precision: Precision) -> f64 {
    match precision {
        Precision::Single => -104.0,
        Precision::Double => -745.0,
    }
}
