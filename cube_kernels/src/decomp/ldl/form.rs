//! The [stored form](eigencube_base::ldl) of a factorisation, as kernels read and write it.

use cubecl::prelude::*;
use eigencube_base::ldl::{Kind, Pivot, Spec};

use crate::scalar::*;
use crate::view::View;

/// Two indices fit one word.
pub(super) const MAX_ORDER: usize = 1 << 15;

// Each `Kind`, as kernels compare it.
pub(super) const SINGLE: u32 = Kind::Single as u32;
pub(super) const FIRST_OF_PAIR: u32 = Kind::FirstOfPair as u32;
pub(super) const SECOND_OF_PAIR: u32 = Kind::SecondOfPair as u32;
pub(super) const NOT_ELIMINATED: u32 = Kind::NotEliminated as u32;

/// The kernels' side of [`Pivot::word`].
#[cube]
pub(super) fn pivot(partner: usize, kind: u32) -> u32 {
    partner as u32 * Pivot::KINDS + kind
}

#[cube]
pub(super) fn kind_of(pivot: u32) -> u32 {
    pivot % Pivot::KINDS
}

#[cube]
pub(super) fn partner_of(pivot: u32) -> usize {
    pivot as usize / comptime![Pivot::KINDS as usize]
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

/// The kernels' side of a [`Spec`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Form {
    pub count: usize,
    pub n: usize,
    pub hermitian: u32,
    pub upper: u32,
    /// The [`magnitude`] of the largest number that a result may hold.
    pub largest: u32,
}

impl Form {
    pub fn of(Spec { batch, hermitian, upper, largest_value }: Spec) -> FormLaunch {
        let largest = batch.dtype.precision.magnitude_of(largest_value);
        FormLaunch::new(batch.count, batch.order, u32::from(hermitian), u32::from(upper), largest)
    }
}

#[cube]
impl Form {
    /// From a logical index to the caller's, or back.
    pub fn reindex(&self, i: usize) -> usize {
        select(self.upper != 0, self.n - 1 - i, i)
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
        self.completed(view.read(a, self.reindex(max(i, j)), self.reindex(min(i, j))), i, j)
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
