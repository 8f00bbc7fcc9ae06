//! `P A Pᵀ = L D L*`, where `*` is the transpose or the adjoint.
//!
//! Both engines store a factorisation alike. Indices are *logical*: elimination starts from 0, and `L` is lower
//! triangular. For the upper triangle they are the caller's indices in reverse.
//!
//! `L(i, j)` and `D(j, j)` are in row `j` and column `i` of the stored matrix, so that a column of `L` is contiguous.
//! Every interchange has been applied to all of `L`. The off-diagonal entry of a 2×2 block is in the other triangle, so
//! the stored triangle is `L` as it stands. Columns that were not eliminated hold the Schur complement, and count as one
//! last block of `D`.

use serde::{Deserialize, Serialize};

use crate::Batch;

/// (1 + √17)/8, which evens out the growth of two single steps and one double step.
pub const ALPHA: f64 = 0.640_388_203_202_207_6;

/// The right-hand sides with which the error of a solve is estimated.
pub const PROBES: usize = 8;

/// Which matrices are factored, and how.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spec {
    pub batch: Batch,
    /// Whether `*` conjugates.
    pub hermitian: bool,
    /// The upper triangle is read, and elimination starts from the last column.
    pub upper: bool,
    /// An entry beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Spec {
    /// For Hermitian matrices whose factors never reach the caller.
    pub fn intermediate(batch: Batch, upper: bool) -> Self {
        Self { batch, hermitian: true, upper, largest_value: batch.dtype.precision.largest() }
    }

    /// From a logical index to the caller's, or back.
    #[inline]
    pub fn reindex(self, i: usize) -> usize {
        if self.upper { self.batch.order - 1 - i } else { i }
    }

    /// The spec under which exports are in logical order.
    pub fn logical(self) -> Self {
        Self { upper: false, ..self }
    }
}

/// What a column is to `D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Single,
    FirstOfPair,
    SecondOfPair,
    NotEliminated,
}

/// A column of a factorisation, which was interchanged with `partner`: itself, or a later one.
#[derive(Clone, Copy, Debug)]
pub struct Pivot {
    pub partner: usize,
    pub kind: Kind,
}

impl Pivot {
    /// A pivot's word is its partner times this, plus its kind.
    pub const KINDS: u32 = 4;

    #[inline]
    pub fn word(self) -> u32 {
        self.partner as u32 * Self::KINDS + self.kind as u32
    }

    #[inline]
    pub fn from_word(word: u32) -> Self {
        let kinds = [Kind::Single, Kind::FirstOfPair, Kind::SecondOfPair, Kind::NotEliminated];
        Self { partner: (word / Self::KINDS) as usize, kind: kinds[(word % Self::KINDS) as usize] }
    }
}

/// Matrices that a factorisation can be exported to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// Unit triangular.
    L,
    /// Block diagonal, with both triangles.
    D,
    /// Both in one triangle, with each column of `L` as it was when it was eliminated.
    Lapack,
}

/// Integers for each matrix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Count {
    /// The positive, negative and zero eigenvalues of a real or Hermitian `D`. Those up to
    /// `tolerance` times the largest are zero. A matrix that is not finite has none.
    Inertia { tolerance: f64 },
    /// For each row of the exported factors, the caller's row that it came from.
    Permutation,
    /// LAPACK's signed, 1-based interchanges, and 0 for a column that was not eliminated.
    Ipiv,
    /// How many columns were eliminated.
    Eliminated,
    /// The 1-based column of the first zero pivot, or 0.
    Info,
    /// The status, or `SINGULAR` if rounding errors would leave a solve no correct digit.
    SolveStatus,
}

impl Count {
    /// How many integers each matrix of this order has.
    pub fn per_matrix(self, order: usize) -> usize {
        match self {
            Self::Inertia { .. } => 3,
            Self::Permutation | Self::Ipiv => order,
            Self::Eliminated | Self::Info | Self::SolveStatus => 1,
        }
    }
}
