//! Passes entries between the cubes of one launch, without a barrier or a fence.
//!
//! Every word starts as [`EMPTY`], is written once and atomically, and is read atomically until it has arrived. So
//! a word orders nothing but itself, and costs one trip through the cache. A reader polls only so often, because
//! nothing promises that the writer's cube has started.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, Limits, Vendor, filled_words};
use crate::scalar::*;

const EMPTY: u32 = u32::MAX;
/// An f64 whose low word is [`EMPTY`] is sent as this, and then its high word. Both are the high words of NaNs, for which another NaN is
/// sent, so every number arrives exactly.
const ESCAPE: u32 = EMPTY - 1;

pub(crate) fn empty_words(gpu: &Gpu, len: usize) -> Buffer {
    filled_words(gpu, len, EMPTY)
}

/// How many cubes that each fill a multiprocessor can be expected to run at once.
pub(crate) fn resident_cubes(limits: &Limits) -> usize {
    // The shader engines of AMD's CDNA cards differ in size. This is ROCm's count for a cooperative launch on gfx90a.
    if limits.vendor == Vendor::Amd && limits.plane == 64 {
        (limits.multiprocessors / 8).saturating_sub(1) * 8
    } else {
        limits.multiprocessors
    }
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
        let high = min(high_word::<F>(scalar), ESCAPE - 1);
        if F::DOUBLE {
            let low = low_word::<F>(scalar);
            words[at + part * gap].store(select(low == EMPTY, ESCAPE, high));
            words[at + (parts + part) * gap].store(select(low == EMPTY, high, low));
        } else {
            words[at + part * gap].store(high);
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

    pub fn word(&self, #[comptime] word: usize) -> u32 {
        self.words[word]
    }

    pub fn entry<F: Real, N: Size>(&self, #[comptime] entry: usize) -> Entry<F, N> {
        let (parts, first) = (N::value(), comptime![entry * self.words_per_entry]);
        let mut x = zero::<F, N>();
        #[unroll]
        for part in 0..parts {
            let high = self.words[first + part];
            if F::DOUBLE {
                let second = self.words[first + parts + part];
                let low = select(high == ESCAPE, EMPTY, second);
                let high = select(high == ESCAPE, second, high);
                x.insert(part, F::reinterpret(u64::cast_from(high) << 32 | u64::cast_from(low)));
            } else {
                x.insert(part, F::reinterpret(high));
            }
        }
        x
    }
}

/// Whether a cube has polled in vain, in any of the launches that share this.
pub(crate) struct Stall(Buffer);

impl Stall {
    pub fn new(gpu: &Gpu) -> Self {
        Self(empty_words(gpu, 1))
    }

    /// One word, which a cube that gives up sets to zero.
    pub fn arg(&self) -> BufferArg {
        self.0.arg::<u32>()
    }

    /// For one launch, whose cubes send so many `bytes` in all.
    pub fn exchange(&self, gpu: &Gpu, bytes: usize) -> ExchangeLaunch {
        let words = empty_words(gpu, bytes / size_of::<u32>());
        ExchangeLaunch::new(words.arg::<u32>(), self.arg(), gpu.limits.spins)
    }

    /// It synchronises with the device.
    pub fn happened(&self, gpu: &Gpu) -> bool {
        gpu.read(&self.0).first() == Some(&0)
    }
}

/// The words of one launch. Once any cube has [stalled](Stall), none waits any more, and what is missing counts as zero. So the
/// launches end soon and stay within their buffers, but their results are void.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Exchange {
    words: Box<[Atomic<u32>]>,
    stalled: Box<[Atomic<u32>]>,
    spins: usize,
}

impl Exchange {
    /// For a launch that sends nothing.
    pub fn unused(gpu: &Gpu) -> ExchangeLaunch {
        let [words, stalled] = [(); 2].map(|()| gpu.alloc::<u32>(1).arg::<u32>());
        ExchangeLaunch::new(words, stalled, 0)
    }
}

#[cube]
impl Exchange {
    /// Any but `u32::MAX`.
    pub fn send_word(&mut self, at: usize, word: u32) {
        self.words[at].store(word);
    }

    /// In consecutive words.
    pub fn send<F: Real, N: Size>(&mut self, at: usize, x: Entry<F, N>) {
        send(&mut self.words, at, 1usize, x);
    }

    /// Gives `len` consecutive words as one entry. A barrier must come before, since no unit may spin until its own cube has sent.
    pub fn wait(&mut self, at: usize, #[comptime] len: usize) -> Inbox {
        let mut inbox = Inbox::new(1usize, len);
        inbox.expect(0usize, true);
        let mut spins = self.spins;
        while inbox.lacks_any() && spins > 0 {
            inbox.poll(0usize, &self.words, at, 1usize);
            spins -= 1;
            // Seldom, since every cube reads this one word.
            if spins % 64 == 0 {
                spins = select(self.stalled[0].load() == 0, 0usize, spins);
            }
        }
        if inbox.lacks_any() {
            self.stalled[0].store(0u32);
            inbox.expect(0usize, false);
        }
        inbox
    }

    /// [Waits](Self::wait) for one entry.
    pub fn receive<F: Real, N: Size>(&mut self, at: usize) -> Entry<F, N> {
        let inbox = self.wait(at, words_of::<F, N>());
        inbox.entry::<F, N>(0usize)
    }
}
