//! The search for a pivot among several cubes, each of which holds some rows of a panel.
//!
//! In each *turn*, a cube [sends](super::grid_exchange) its best entry, and some entries of that row in case it wins. So one
//! exchange both finds the pivot and brings what its step needs.
//!
//! The cubes must all be running at once. If one polls in vain, the host starts again with one cube for each matrix.

use std::cell::OnceCell;

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::grid_exchange::{Exchange, Stall, resident_cubes, words_of};
use super::lanes::LaneGroup;
use super::max_entry::MaxEntry;
use crate::device::{Gpu, cube_pos};
use crate::scalar::*;

/// The entries that a cube may send in a turn, beside its best.
const ROW_ENTRIES: usize = 32;
/// A unit polls for each cube.
pub(crate) const MOST_CUBES: usize = 96;

/// The host's side, for all the panels of one factorisation.
pub(crate) struct PivotSearch {
    /// Only panels that are spread need it.
    stall: OnceCell<Stall>,
    /// For each matrix.
    pub most_cubes: usize,
}

impl PivotSearch {
    /// Runs a factorisation of `count` matrices, and runs it again if its cubes missed each other. If any panel was spread, this
    /// synchronises with the device. None is while launches are being captured.
    pub fn with_retry<T>(gpu: &Gpu, count: usize, factor: impl Fn(&Self) -> T) -> T {
        let search = |most_cubes| Self { stall: OnceCell::new(), most_cubes };
        let can_spread = gpu.limits.spins > 0 && gpu.can_read();
        let resident = if can_spread { resident_cubes(&gpu.limits) / count } else { 1 };
        let first = search(resident.clamp(1, MOST_CUBES));
        let output = factor(&first);
        if !first.stall.get().is_some_and(|stall| stall.happened(gpu)) {
            return output;
        }
        drop(output);
        factor(&search(1))
    }

    /// For one launch of so many `turns`, with so many `cubes` for each of `count` matrices.
    pub fn arg(
        &self,
        gpu: &Gpu,
        (count, dtype): (usize, Dtype),
        cubes: usize,
        turns: usize,
    ) -> PivotExchangeLaunch {
        assert!(cubes <= self.most_cubes);
        let words = if cubes > 1 {
            let message = message_len(dtype.entry_bytes() / size_of::<u32>()) * size_of::<u32>();
            self.stall
                .get_or_init(|| Stall::new(gpu))
                .exchange(gpu, count * turns * cubes * message)
        } else {
            Exchange::unused(gpu)
        };
        PivotExchangeLaunch::new(words, cubes, turns)
    }
}

/// A size, a key and the row, with so many words in each entry.
fn message_len(words_per_entry: usize) -> usize {
    1 + (1 + ROW_ENTRIES) * words_per_entry
}

/// The kernels' side of a [`PivotSearch`]. With one cube for each matrix, nothing may be sent or received.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct PivotExchange {
    words: Exchange,
    pub cubes: usize,
    turns: usize,
}

#[cube]
impl PivotExchange {
    pub fn matrix(&self) -> usize {
        cube_pos() / self.cubes
    }

    /// This cube's number among those of its matrix.
    pub fn rank(&self) -> usize {
        cube_pos() % self.cubes
    }

    fn message(&self, turn: usize, rank: usize, #[comptime] words: usize) -> usize {
        ((self.matrix() * self.turns + turn) * self.cubes + rank) * comptime![message_len(words)]
    }

    /// The row follows the size and the key.
    fn row_entry(&self, turn: usize, rank: usize, j: usize, #[comptime] words: usize) -> usize {
        self.message(turn, rank, words) + 1 + (1 + j) * words
    }

    /// Entry `j` of this cube's row.
    pub fn send_entry<F: Real, N: Size>(&mut self, turn: usize, j: usize, x: Entry<F, N>) {
        let at = self.row_entry(turn, self.rank(), j, words_of::<F, N>());
        self.words.send(at, x);
    }

    /// One unit of the cube sends its `best`.
    pub fn send_best<F: Real, N: Size>(&mut self, turn: usize, best: &MaxEntry<F>) {
        let words = words_of::<F, N>();
        let at = self.message(turn, self.rank(), words);
        self.words.send(at, from_real::<F, N>(best.size));
        self.words.send_word(at + words, best.key);
    }

    /// Entry `j` of the row that the cube of this `rank` sent.
    pub fn receive_entry<F: Real, N: Size>(
        &mut self,
        turn: usize,
        rank: usize,
        j: usize,
    ) -> Entry<F, N> {
        let at = self.row_entry(turn, rank, j, words_of::<F, N>());
        self.words.receive::<F, N>(at)
    }
}

/// Where a cube gathers the best entries of all.
#[derive(CubeType)]
pub(crate) struct Candidates<F: Real> {
    sizes: Shared<[F]>,
    keys: Shared<[u32]>,
    #[cube(comptime)]
    plane: usize,
}

#[cube]
impl<F: Real> Candidates<F> {
    pub fn new(#[comptime] plane: usize) -> Candidates<F> {
        Candidates::<F> {
            sizes: Shared::<[F]>::new_slice(MOST_CUBES),
            keys: Shared::<[u32]>::new_slice(MOST_CUBES),
            plane,
        }
    }

    /// The first units poll. A barrier must come before, since no unit may spin until its own cube has sent.
    pub fn receive<N: Size>(&mut self, exchange: &mut PivotExchange, turn: usize) {
        let unit = UNIT_POS as usize;
        if unit < exchange.cubes {
            let words = words_of::<F, N>();
            let at = exchange.message(turn, unit, words);
            let inbox = exchange.words.wait(at, comptime![words + 1]);
            self.sizes[unit] = re(inbox.entry::<F, N>(0usize));
            self.keys[unit] = inbox.word(words);
        }
    }

    /// The best of those that were received from so many `cubes`. It begins with a barrier.
    pub fn best(&self, cubes: usize) -> MaxEntry<F> {
        sync_cube();
        let group = LaneGroup::full_plane(self.plane);
        let mut best = MaxEntry::<F> { size: self.sizes[0], key: self.keys[0] };
        for rank in range_stepped(group.lane, cubes, self.plane) {
            best.merge(self.sizes[rank], self.keys[rank]);
        }
        best.reduce(&group);
        best
    }
}
