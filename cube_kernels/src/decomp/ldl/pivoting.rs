//! The choice of a pivot, which is LAPACK's in `?sytrf` and `?hetrf`.

use cubecl::prelude::*;
use eigencube_base::ldl::ALPHA;

use super::form::Form;
use crate::scalar::*;

/// The [key](crate::group::MaxEntry::key) of the entry at the logical index `position`, which a tier that postpones its
/// interchanges still holds at `origin`. The caller's index is in the high half, so that the lowest wins a tie.
#[cube]
pub fn key_of(form: &Form, position: usize, origin: usize) -> u32 {
    ((form.reindex(position) << 16) | origin) as u32
}

#[cube]
pub fn position_of(form: &Form, key: u32) -> usize {
    form.reindex(key as usize >> 16)
}

#[cube]
pub fn origin_of(key: u32) -> usize {
    key as usize % 0x1_0000usize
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
