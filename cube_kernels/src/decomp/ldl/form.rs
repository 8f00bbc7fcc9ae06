//! How a factorisation is stored.
//!
//! Indices are *logical*: elimination starts from 0, and `L` is lower triangular. For the upper
//! triangle they are the caller's indices in reverse.
//!
//! `L(i, j)` and `D(j, j)` are in row `j` and column `i` of the stored matrix, so that a column of `L`
//! is contiguous. Every interchange has been applied to all of `L`. The off-diagonal entry of a 2×2
//! block is in the other triangle, so the stored triangle is `L` as it stands. Columns that were not
//! eliminated hold the Schur complement, and count as one last block of `D`.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::View;

/// Two indices fit one word.
pub(super) const MAX_ORDER: usize = 1 << 15;

// What a line is to `D`.
pub const SINGLE: u32 = 0;
pub const FIRST_OF_PAIR: u32 = 1;
pub const SECOND_OF_PAIR: u32 = 2;
pub const NOT_ELIMINATED: u32 = 3;

/// The word of a line that was interchanged with `partner`, which is itself or a later one.
#[cube]
pub fn pivot(partner: usize, kind: u32) -> u32 {
    partner as u32 * 4 + kind
}

#[cube]
pub(super) fn kind_of(pivot: u32) -> u32 {
    pivot % 4
}

#[cube]
pub(super) fn partner_of(pivot: u32) -> usize {
    pivot as usize / 4
}

/// Whether (`i`, `j`), with `i` ≥ `j`, is the off-diagonal entry of a pair, given column `j`'s pivot.
#[cube]
pub(super) fn couples_pair(pivot: u32, i: usize, j: usize) -> bool {
    i == j + 1 && kind_of(pivot) == FIRST_OF_PAIR
}

/// Whether (`i`, `j`), with `i` ≥ `j`, belongs to `D` and not to `L`.
#[cube]
pub(super) fn is_in_d(pivot: u32, i: usize, j: usize) -> bool {
    i == j || couples_pair(pivot, i, j) || kind_of(pivot) == NOT_ELIMINATED
}

/// The kernels' side of a [`Spec`](super::Spec).
#[derive(CubeType, CubeLaunch)]
pub(super) struct Form {
    pub count: usize,
    pub n: usize,
    pub hermitian: u32,
    pub mirrored: u32,
    /// The [`magnitude`] of the largest number that a result may hold.
    pub largest: u32,
}

#[cube]
impl Form {
    /// From a logical index to the caller's, or back.
    pub fn mirror(&self, i: usize) -> usize {
        select(self.mirrored != 0, self.n - 1 - i, i)
    }

    /// The entry across the diagonal from `x`.
    pub fn star<F: Real, N: Size>(&self, x: Entry<F, N>) -> Entry<F, N> {
        select(self.hermitian != 0, conj(x), x)
    }

    /// `x` as a diagonal entry, which is real in a Hermitian matrix.
    pub fn diagonal<F: Real, N: Size>(&self, x: Entry<F, N>) -> Entry<F, N> {
        select(self.hermitian != 0, real_part(x), x)
    }

    /// Any entry of a matrix, from `lower`, the entry at or below the diagonal that defines it.
    pub fn completed<F: Real, N: Size>(
        &self,
        lower: Entry<F, N>,
        i: usize,
        j: usize,
    ) -> Entry<F, N> {
        select(i == j, self.diagonal(lower), select(i > j, lower, self.star(lower)))
    }

    /// Any entry of the caller's matrix, from the triangle that is read.
    pub fn given<F: Real, N: Size>(
        &self,
        a: &[Entry<F, N>],
        view: &View,
        i: usize,
        j: usize,
    ) -> Entry<F, N> {
        self.completed(view.read(a, self.mirror(max(i, j)), self.mirror(min(i, j))), i, j)
    }

    /// Entry (`i`, `j`) of `L` or `D`, with `i` ≥ `j`, given column `j`'s pivot.
    pub fn stored<F: Real, N: Size>(
        &self,
        entries: &[Entry<F, N>],
        view: &View,
        pivot: u32,
        i: usize,
        j: usize,
    ) -> Entry<F, N> {
        let across = couples_pair(pivot, i, j);
        self.completed(entries[view.index(select(across, i, j), select(across, j, i))], i, j)
    }
}
