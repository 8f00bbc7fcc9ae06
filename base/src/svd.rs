//! The singular value decomposition, and what is computed from it.
//!
//! Rounding a matrix moves a singular value by about ε times its *scale*. That is the largest value, unless the columns are
//! in different units. Then it is the largest value times `‖w ∘ v‖`, for the value's right vector `v` and a
//! [`weight`] for each column: Demmel and Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992). Rows take the
//! place of columns in a wide matrix, and in a square one whose rows are the more uneven.

use serde::{Deserialize, Serialize};

use crate::ties::Ties;
use crate::{Batch, Precision, Shape};

/// Columns within this factor of the longest count as equally long. A matrix that has a shorter one is *graded*.
pub const EVEN_RANGE: f64 = 32.0;

/// No value is resolved more finely than f64 resolves the largest.
pub const fn least_weight(precision: Precision) -> f64 {
    f64::EPSILON / precision.epsilon()
}

/// Of a column whose norm is this `share` of the longest. A column of zeros has no units.
pub fn weight(share: f64, precision: Precision) -> f64 {
    if share == 0.0 { 1.0 } else { (EVEN_RANGE * share).clamp(least_weight(precision), 1.0) }
}

/// A value, or a sum of two, is only rounding if it is at most this many ε times its scale.
pub const NEGLIGIBLE_EPSILONS: f64 = 4.0;

/// What to decompose.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    pub shape: Shape,
    /// Without them there are no scales either.
    pub with_vectors: bool,
    /// A value beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

/// The sizes of `depth` singular triplets of matrices of some `shape`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sizes {
    pub shape: Shape,
    pub depth: usize,
}

impl Sizes {
    pub fn thin(shape: Shape) -> Self {
        Self { shape, depth: shape.rows.min(shape.cols) }
    }

    pub fn u(self) -> Shape {
        Shape { cols: self.depth, ..self.shape }
    }

    pub fn vh(self) -> Shape {
        Shape { rows: self.depth, ..self.shape }
    }

    pub fn values(self) -> Shape {
        self.u().real_row()
    }

    /// Of what lies between `U` and `Vᴴ`.
    pub fn core(self) -> Batch {
        Batch { count: self.shape.count, order: self.depth, dtype: self.shape.dtype }
    }
}

/// A value is dropped unless it exceeds all three.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cutoff {
    pub absolute: f64,
    /// Times the largest value.
    pub relative: f64,
    /// Times its own scale.
    pub of_scale: f64,
}

/// A weight for each value, and a number for each matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Weighing {
    /// The reciprocals of the values that a [`Cutoff`] keeps, and zero for the others. The number is their count, or −1 for
    /// a failure, as an integer.
    Inverse,
    /// Ones, and at last a sign that is given for each matrix.
    LastSign,
    /// These numbers have their derivatives as weights.
    SpectralNorm,
    NuclearNorm,
    /// It is infinite and singular if the least value is only rounding, or under the [relative](Cutoff::relative) cut-off.
    Condition,
}

/// The matrix `C` in a gradient `U C Vᴴ + …`, and the weights `d` of its terms outside the span of `U` or `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Core {
    /// Of the triplets themselves, from `X = Uᴴ gU`, `Y = Vᴴ gV` and the values' gradients `w`:
    /// `Cᵢⱼ = δᵢⱼwᵢ + skew(X + Y)ᵢⱼ/(sⱼ − sᵢ) + skew(X − Y)ᵢⱼ/(sᵢ + sⱼ)`, and `d = 1/s`.
    Triplets,
    /// Of `U diag(w) Vᴴ` for signs `w`, from `X = Uᴴ G V`:
    /// `Cᵢⱼ = herm(X)ᵢⱼ·(wᵢ − wⱼ)/(sᵢ − sⱼ) + skew(X)ᵢⱼ·(wᵢ + wⱼ)/(sᵢ + sⱼ)`, and `d = w/s`.
    Signs,
    /// The same with `w = 1`, which is not read.
    Ones,
    /// The same for the weights of [`Weighing::Inverse`]. There `w/s` may overflow, so `d = w`, to be applied twice.
    Inverse,
    /// Of `V S Vᴴ`, from `X = Vᴴ herm(G) V`: `Cᵢⱼ = 2sᵢXᵢⱼ/(sᵢ + sⱼ)`, and `d = 2`.
    Modulus,
}

/// A [`Core`], in which a quotient is zero across one of these ties, and where its divisor is only rounding.
#[derive(Clone, Copy, Debug)]
pub struct CoreRule {
    pub core: Core,
    pub ties: Ties,
}
