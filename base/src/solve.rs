//! Solves by triangles: those of LU, those of Cholesky's method, or one that the caller gives.
//!
//! # Whether a solve has a correct digit
//!
//! The error is measured, and not bounded. A few pseudo-random vectors `z` are multiplied by the triangles and solved for
//! again, which rounds as the factorisation and a real solve do, growth included. Kenney and Laub, "Small-sample
//! statistical condition estimates for general matrix functions", SISC 15 (1994). It takes up to five rounds:
//!
//! 0. If each unknown of `z` comes back to within [`CLEAR_ERROR`] of its size, every solve is accurate. Most matrices
//!    stop here.
//! 1. Otherwise the unknowns may only be in other units. So each entry of the products is multiplied by a further probe, and
//!    the unknowns take the sizes of that solution. This is a step of the power method towards the best scaling.
//! 2. If an error still exceeds [`MAX_ERROR`] of its size, the matrix is singular.
//! 3. The same with other probes, since a singular matrix passes with each probe about one time in twelve.
//! 4. The matrix is [`MARGINAL`]: regular, but some right-hand sides lose every digit. So each solution gives the sizes
//!    for a round of its own, in which the largest error is compared with the largest unknown. Each column of the solution is
//!    first divided by its own largest entry, so that a huge one hides no other.

use serde::{Deserialize, Serialize};

use crate::{Batch, status};

/// The vectors of each round.
pub const PROBES: usize = 4;
pub const CLEAR_ERROR: f64 = 1.0 / 64.0;
/// The largest relative error of a solve that leaves a digit.
pub const MAX_ERROR: f64 = 0.125;
/// The numbers of the round that finds the sizes, and of the one that depends on the solution.
pub const SIZING_ROUND: u32 = 1;
pub const SOLUTION_ROUND: u32 = 4;
/// Each round has its own probes, and the last set is the further one.
pub const PROBE_SETS: u32 = SOLUTION_ROUND + 2;
/// The status of a matrix that needs the last round. No caller sees it.
pub const MARGINAL: u32 = status::ILL_CONDITIONED;

/// What a matrix of factors holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// The [stored form](crate::lu) of LU, which comes with its indices.
    Lu,
    /// `L`, for `A = L Lᴴ`.
    Cholesky,
    /// `A` itself.
    Triangular(Triangle),
}

/// The part of a matrix that is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Triangle {
    pub upper: bool,
    /// Whether the diagonal is taken to hold ones.
    pub unit: bool,
}

impl Triangle {
    pub const LOWER: Self = Self { upper: false, unit: false };
    pub const UPPER: Self = Self { upper: true, unit: false };
    pub const UNIT_LOWER: Self = Self { upper: false, unit: true };

    pub fn transposed(self) -> Self {
        Self { upper: !self.upper, ..self }
    }
}

/// `A X = B`, or `Aᴴ X = B` if it is the `adjoint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct System {
    pub batch: Batch,
    pub method: Method,
    pub adjoint: bool,
}

/// A triangle of the stored matrix, or of its `adjoint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub triangle: Triangle,
    pub adjoint: bool,
}

impl System {
    pub const fn lu(batch: Batch) -> Self {
        Self { batch, method: Method::Lu, adjoint: false }
    }

    /// The lower and the upper factor, whose product is the system's matrix but for LU's indices.
    pub fn factors(self) -> [Option<Factor>; 2] {
        let plain = |triangle| Some(Factor { triangle, adjoint: false });
        let [lower, upper] = match self.method {
            Method::Lu => [Triangle::UNIT_LOWER, Triangle::UPPER].map(plain),
            Method::Cholesky => {
                [plain(Triangle::LOWER), Some(Factor { triangle: Triangle::UPPER, adjoint: true })]
            }
            Method::Triangular(triangle) if triangle.upper => [None, plain(triangle)],
            Method::Triangular(triangle) => [plain(triangle), None],
        };
        let adjoint = |Factor { triangle, adjoint }| Factor {
            triangle: triangle.transposed(),
            adjoint: !adjoint,
        };
        if self.adjoint { [upper, lower].map(|factor| factor.map(adjoint)) } else { [lower, upper] }
    }
}

/// The weights of the entries below, on and above the diagonal, in a matrix and in its adjoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    pub own: [f64; 3],
    pub adjoint: [f64; 3],
}

impl Weights {
    /// `(M + Mᴴ)/2`.
    pub const HERMITIAN_PART: Self = Self { own: [0.5; 3], adjoint: [0.5; 3] };
    /// The Hermitian matrix that the lower triangle defines.
    pub const FROM_LOWER: Self = Self { own: [1.0, 0.5, 0.0], adjoint: [0.0, 0.5, 1.0] };

    pub const fn own(own: [f64; 3]) -> Self {
        Self { own, adjoint: [0.0; 3] }
    }

    /// Keeps the entries of a `triangle` that are read.
    pub fn of(Triangle { upper, unit }: Triangle) -> Self {
        Self::own([!upper, !unit, upper].map(f64::from))
    }

    pub fn times(self, factor: f64) -> Self {
        let [own, adjoint] = [self.own, self.adjoint].map(|weights| weights.map(|w| w * factor));
        Self { own, adjoint }
    }
}
