//! The choice of a pivot, which is LAPACK's in `?sytrf` and `?hetrf`.

use cubecl::prelude::*;
use eigencube_base::ldl::ALPHA;

use super::form::Form;
use crate::group::LaneGroup;
use crate::scalar::*;

/// The largest entry of a row or column, off its diagonal.
#[derive(CubeType)]
pub struct MaxEntry<F: Real> {
    pub size: F,
    /// The caller's index of the entry in the high half, so that the lowest wins a tie, and its origin in the low half.
    pub key: u32,
}

#[cube]
impl<F: Real> MaxEntry<F> {
    pub fn none() -> MaxEntry<F> {
        MaxEntry::<F> { size: F::new(0.0), key: 0u32.runtime() }
    }

    /// Considers the entry at the logical index `position`. A tier that postpones its interchanges still holds it at `origin`.
    pub fn offer<N: Size>(&mut self, form: &Form, x: Entry<F, N>, position: usize, origin: usize) {
        self.merge(l1_size(x), ((form.reindex(position) << 16) | origin) as u32);
    }

    /// NaN never wins, so a size above zero always belongs to an entry that was offered.
    pub fn merge(&mut self, size: F, key: u32) {
        let wins = size > self.size || (size == self.size && key < self.key);
        self.size = select(wins, size, self.size);
        self.key = select(wins, key, self.key);
    }

    pub fn reduce(&mut self, group: &LaneGroup) {
        let size = group.greatest::<F>(self.size);
        self.key = group.least::<u32>(select(self.size == size, self.key, u32::MAX));
        self.size = size;
    }

    pub fn position(&self, form: &Form) -> usize {
        form.reindex(self.key as usize >> 16)
    }

    pub fn origin(&self) -> usize {
        self.key as usize % 0x1_0000usize
    }
}

/// Whether a `diagonal` entry is so small beside the largest in its `column` that another pivot must be considered.
#[cube]
pub fn is_small<F: Real, N: Size>(diagonal: Entry<F, N>, column: F) -> bool {
    // The product may be flushed to zero.
    l1_size(diagonal) < constant::<F>(ALPHA) * column || (is_zero(diagonal) && column > F::new(0.0))
}

/// For a small `diagonal` entry, given the `candidate` one in the row of its column's largest entry, and the largest in that
/// `row`: whether the candidate is moved up, and whether the two then form a pair.
#[cube]
pub fn choose_pivot<F: Real, N: Size>(
    diagonal: Entry<F, N>,
    candidate: Entry<F, N>,
    column: F,
    row: F,
) -> (bool, bool) {
    let (size, alpha) = (l1_size(diagonal), constant::<F>(ALPHA));
    // The bound may underflow, and must not let a zero through.
    let ratio = divided(from_real::<F, Const<1>>(column), from_real::<F, Const<1>>(row));
    let suffices = size > F::new(0.0) && size >= alpha * column * re(ratio);
    (!suffices, !suffices && is_small(candidate, row))
}

/// An entry of `L` under a single pivot. Under a zero pivot the whole column is zero.
#[cube]
pub fn multiplier<F: Real, N: Size>(x: Entry<F, N>, pivot: Entry<F, N>) -> Entry<F, N> {
    select(is_zero(pivot), x, divided(x, pivot))
}
