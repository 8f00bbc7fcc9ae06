//! Passes entries between the cubes of one launch, without a barrier or a fence.
//!
//! Every word starts as [`EMPTY`], is written once and atomically, and is read atomically until it has arrived. So
//! a word orders nothing but itself, and costs one trip through the cache. A reader polls only so often, because
//! nothing promises that the writer's cube has started.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, filled_words};
use crate::scalar::*;

/// It is sent as the word below: another NaN if it is a high word, and one ulp less if a low one.
const EMPTY: u32 = u32::MAX;

pub(crate) fn empty_words(gpu: &Gpu, len: usize) -> Buffer {
    filled_words(gpu, len, EMPTY)
}

/// Per entry.
#[cube]
pub(crate) fn words_of<F: Real, N: Size>() -> comptime_type!(usize) {
    let parts = N::value();
    comptime![parts * (1 + usize::from(F::DOUBLE))]
}

/// Writes the words of `x`, `gap` apart.
#[cube]
pub(crate) fn send<F: Real, N: Size>(
    words: &mut [Atomic<u32>],
    at: usize,
    gap: usize,
    x: Entry<F, N>,
) {
    let parts = N::value();
    #[unroll]
    for part in 0..parts {
        let scalar = x.extract(part);
        words[at + part * gap].store(min(high_word::<F>(scalar), EMPTY - 1));
        if F::DOUBLE {
            words[at + (parts + part) * gap]
                .store(min(u32::cast_from(u64::reinterpret(scalar)), EMPTY - 1));
        }
    }
}

/// What [`send`] wrote, and whether all of it has arrived.
#[cube]
pub(crate) fn peek<F: Real, N: Size>(
    words: &[Atomic<u32>],
    at: usize,
    gap: usize,
) -> (Entry<F, N>, bool) {
    let parts = N::value();
    let mut x = zero::<F, N>();
    let mut largest = 0u32;
    #[unroll]
    for part in 0..parts {
        let high = words[at + part * gap].load();
        if F::DOUBLE {
            let low = words[at + (parts + part) * gap].load();
            largest = max(largest, low);
            x.insert(part, F::reinterpret(u64::cast_from(high) << 32 | u64::cast_from(low)));
        } else {
            x.insert(part, F::reinterpret(high));
        }
        largest = max(largest, high);
    }
    (x, largest != EMPTY)
}
