//! Passes entries between the cubes of one launch, without a barrier or a fence.
//!
//! Every word starts as [`EMPTY`], is written once and atomically, and is read atomically until it has arrived. So
//! a word orders nothing but itself, and costs one trip through the cache. A reader polls only so often, because
//! nothing promises that the writer's cube has started.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, Limits, Vendor, filled_words};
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

/// How long a reader should [`pause`] after its own cube has sent. Polls that come too early delay the words that they wait for.
pub(crate) fn pause_steps(limits: &Limits) -> usize {
    /// About as long as a word takes to arrive. No other maker's cards have been timed.
    const ON_NVIDIA: usize = 128;
    if limits.vendor == Vendor::Nvidia { ON_NVIDIA } else { 0 }
}

/// Gives zero after so many dependent `steps`, which are none or at least five. The `turn` keeps it from being computed once for all.
#[cube]
pub(crate) fn pause(steps: usize, turn: usize) -> usize {
    // Each squaring doubles the trailing zeros.
    let mut even = (2 * turn * steps) as u32;
    for _ in 0..steps {
        even *= even;
    }
    even as usize
}

/// The words of some entries that one unit is waiting for.
#[derive(CubeType)]
pub(crate) struct Inbox {
    words: Array<u32>,
    #[cube(comptime)]
    entries: usize,
    #[cube(comptime)]
    words_per_entry: usize,
}

#[cube]
impl Inbox {
    pub fn new(#[comptime] entries: usize, #[comptime] words_per_entry: usize) -> Inbox {
        Inbox { words: Array::<u32>::new(entries * words_per_entry), entries, words_per_entry }
    }

    /// An entry that is not wanted becomes zero.
    pub fn expect(&mut self, #[comptime] entry: usize, is_wanted: bool) {
        #[unroll]
        for word in 0..self.words_per_entry {
            self.words[entry * self.words_per_entry + word] = select(is_wanted, EMPTY, 0u32);
        }
    }

    /// Looks once for what [`send`] wrote. Only missing words are read, since the cache serves the readers of a word in turn.
    pub fn poll(&mut self, #[comptime] entry: usize, words: &[Atomic<u32>], at: usize, gap: usize) {
        #[unroll]
        for word in 0..self.words_per_entry {
            if self.words[entry * self.words_per_entry + word] == EMPTY {
                self.words[entry * self.words_per_entry + word] = words[at + word * gap].load();
            }
        }
    }

    pub fn lacks_any(&self) -> bool {
        let mut largest = 0u32;
        #[unroll]
        for word in 0..comptime![self.entries * self.words_per_entry] {
            largest = max(largest, self.words[word]);
        }
        largest == EMPTY
    }

    pub fn entry<F: Real, N: Size>(&self, #[comptime] entry: usize) -> Entry<F, N> {
        let (parts, first) = (N::value(), comptime![entry * self.words_per_entry]);
        let mut x = zero::<F, N>();
        #[unroll]
        for part in 0..parts {
            let high = self.words[first + part];
            if F::DOUBLE {
                let low = self.words[first + parts + part];
                x.insert(part, F::reinterpret(u64::cast_from(high) << 32 | u64::cast_from(low)));
            } else {
                x.insert(part, F::reinterpret(high));
            }
        }
        x
    }
}
