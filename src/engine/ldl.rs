//! The primitives of `P A Pᵀ = L D L*`, where `*` is the transpose or the adjoint.
//!
//! Both engines store a factorisation alike. Indices are *logical*: elimination starts from 0, and `L`
//! is lower triangular. For the upper triangle they are the caller's in reverse. `L(i, j)` and
//! `D(j, j)` are in row `j` and column `i`, with every interchange applied to all of `L`, and the
//! off-diagonal entry of a 2×2 block is in the other triangle. Columns that were not eliminated hold the
//! Schur complement, and count as one last block of `D`.

use super::{Batch, Buffers};
use crate::Uplo;

/// Which matrices are factored, and how.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spec {
    pub batch: Batch,
    /// Whether `*` conjugates.
    pub hermitian: bool,
    pub uplo: Uplo,
    /// The largest finite number of the dtype that the caller will round results to.
    pub largest_value: f64,
}

impl Spec {
    /// For Hermitian matrices whose factors never reach the caller.
    pub fn intermediate(batch: Batch, uplo: Uplo) -> Self {
        Self { batch, hermitian: true, uplo, largest_value: batch.dtype.precision.largest() }
    }

    /// From a logical index to the caller's, or back.
    pub fn mirror(self, i: usize) -> usize {
        match self.uplo {
            Uplo::Lower => i,
            Uplo::Upper => self.batch.order - 1 - i,
        }
    }

    /// The spec under which exports are in logical order.
    pub fn logical(self) -> Self {
        Self { uplo: Uplo::Lower, ..self }
    }
}

/// What a line is to `D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Single,
    FirstOfPair,
    SecondOfPair,
    NotEliminated,
}

/// A line of a factorisation, which was interchanged with `partner`: itself, or a later one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pivot {
    pub partner: usize,
    pub kind: Kind,
}

impl Pivot {
    pub fn word(self) -> i32 {
        self.partner as i32 * 4 + self.kind as i32
    }

    pub fn from_word(word: i32) -> Self {
        let kinds = [Kind::Single, Kind::FirstOfPair, Kind::SecondOfPair, Kind::NotEliminated];
        Self { partner: word as usize / 4, kind: kinds[word as usize % 4] }
    }
}

pub(crate) struct Factors<'a, B> {
    pub entries: &'a B,
    /// A [`Pivot::word`] per line.
    pub pivots: &'a B,
    pub codes: &'a B,
}

impl<B> Clone for Factors<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Factors<'_, B> {}

/// Matrices that a factorisation can be exported to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// Unit triangular.
    L,
    /// Block diagonal, with both triangles.
    D,
    /// Both in one triangle, with each column of `L` as it was when it was eliminated.
    Lapack,
}

/// Integers for each matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    /// The positive, negative and zero eigenvalues of a real or Hermitian `D`. Those up to
    /// `tolerance` times the largest are zero. A matrix that is not finite has none.
    Inertia { tolerance: f64 },
    /// For each line of the exported factors, the caller's line that it came from.
    Permutation,
    /// LAPACK's signed, 1-based interchanges, and 0 for a line that was not eliminated.
    Ipiv,
    /// How many columns were eliminated.
    Eliminated,
    /// The 1-based line of the first zero pivot, or 0.
    Info,
    /// The code, or `Singular` if rounding errors would leave a solve no correct digit.
    SolveCode,
}

pub(crate) trait LdlEngine: Buffers {
    /// Eliminates until at least `columns` columns are done. Returns the entries, pivots and codes.
    fn factor(
        &self,
        spec: Spec,
        a: &Self::Buffer<'_>,
        columns: usize,
    ) -> [Self::Buffer<'static>; 3];

    /// NaN for a matrix that is not finite.
    fn export(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        part: Part,
    ) -> Self::Buffer<'static>;

    /// Stored entries. It is the adjoint of [`export`](Self::export), and for LAPACK's form its inverse.
    fn import(
        &self,
        spec: Spec,
        input: &Self::Buffer<'_>,
        pivots: &Self::Buffer<'_>,
        part: Part,
    ) -> Self::Buffer<'static>;

    /// The codes of stored entries.
    fn screen(
        &self,
        spec: Spec,
        entries: &Self::Buffer<'_>,
        pivots: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    fn count(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        count: Count,
    ) -> Self::Buffer<'static>;

    /// The sign, as an entry, and the real log |det|.
    fn determinant(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
    ) -> [Self::Buffer<'static>; 2];

    /// `A⁻¹B`, or NaN for a failed matrix. The `adjoint` solve is `A⁻ᴴB`, and gives zero there.
    fn solve(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        b: &Self::Buffer<'_>,
        cols: usize,
        adjoint: bool,
    ) -> Self::Buffer<'static>;

    /// `Pᵀ L⁻ᴴ B`, or with `starred` `Pᵀ L⁻ᴴ B*`, for a square `B` and an `l` in logical order. Zero for
    /// a failed matrix.
    fn back_substitute(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        l: &Self::Buffer<'static>,
        b: Self::Buffer<'static>,
        starred: bool,
    ) -> Self::Buffer<'static>;

    /// `factor·(M + M*)/2`, or zero for a failed matrix.
    fn project(
        &self,
        spec: Spec,
        m: Self::Buffer<'static>,
        factor: f64,
        codes: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// A multiple of the identity. With `signs`, `grads` has an entry `g` per sign `s`, and the multiple
    /// is `i·Im(s̄g)`. Without, it is the real `g`.
    fn determinant_seed(
        &self,
        spec: Spec,
        grads: &Self::Buffer<'_>,
        signs: Option<Self::Buffer<'static>>,
    ) -> Self::Buffer<'static>;

    /// The lower triangle that has the stored `grads` in the blocks of `D`, and `H·D⁻ᴴ` under them.
    fn gradient_core(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        grads: Self::Buffer<'static>,
        h: Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;
}
