//! Whether a solve has a correct digit, measured inside a kernel. [`eigencube_base::solve`] describes the rounds.

use cubecl::prelude::*;
use eigencube_base::solve::{
    CLEAR_ERROR, MARGINAL, MAX_ERROR, PROBE_SETS, PROBES, SIZING_ROUND, SOLUTION_ROUND,
};
use eigencube_base::status;

use crate::dense::substitution::{Known, Square, TriangleRow};
use crate::group::RowGroup;
use crate::scalar::*;
use crate::view::View;

/// What a [`Factor`]'s diagonal is. A system with one triangle lacks the other.
pub const ABSENT: u32 = 0;
pub const UNIT: u32 = 1;
pub const STORED: u32 = 2;

/// Where a triangle lies.
#[derive(CubeType, CubeLaunch)]
pub struct Factor {
    pub view: View,
    pub diagonal: u32,
}

/// Whether a matrix whose status is `word` takes part in a `round`.
#[cube]
pub fn takes_round(word: u32, round: u32) -> bool {
    word == MARGINAL || (word == status::OK && round == 0)
}

/// Its status after that round, from the magnitude of its `worst` relative error.
#[cube]
pub fn after_round<F: Real>(word: u32, round: u32, worst: u32) -> u32 {
    let bound = select(round == 0, constant::<F>(CLEAR_ERROR), constant::<F>(MAX_ERROR));
    let passed = select(round == 0 || round == SOLUTION_ROUND, status::OK, MARGINAL);
    let failed = select(round <= SIZING_ROUND, MARGINAL, status::SINGULAR);
    select(takes_round(word, round), select(worst <= magnitude::<F>(bound), passed, failed), word)
}

/// One entry of a probe, for an unknown of this `size`.
#[cube]
pub fn probe_entry<F: Real, N: Size>(
    row: usize,
    number: usize,
    round: u32,
    size: F,
) -> Entry<F, N> {
    from_real::<F, N>(
        size * probe::<F>((row * PROBE_SETS as usize + round as usize) * PROBES + number),
    )
}

/// What is solved for in a `round`, from that entry of the `product`.
#[cube]
pub fn side_entry<F: Real, N: Size>(
    product: Entry<F, N>,
    row: usize,
    number: usize,
    round: u32,
) -> Entry<F, N> {
    let mut side = product;
    if round == SIZING_ROUND {
        side = mul(product, probe_entry::<F, N>(row, number, PROBE_SETS - 1, F::new(1.0)));
    }
    side
}

/// The magnitude of the error in that entry of a probe that was `solved` for again, or in the sizing round its own.
#[cube]
pub fn error_of<F: Real, N: Size>(
    solved: Entry<F, N>,
    row: usize,
    number: usize,
    round: u32,
    size: F,
) -> u32 {
    entry_magnitude(
        solved
            - probe_entry::<F, N>(
                row,
                number,
                round,
                select(round == SIZING_ROUND, F::new(0.0), size),
            ),
    )
}

/// A magnitude of the solution, with the `largest` of its column brought near 1, since each column has units of its own.
#[cube]
pub fn size_in_column<F: Real>(own: u32, largest: u32) -> u32 {
    let (down, _up) = unit_scales::<F>(largest);
    magnitude::<F>(from_high_word::<F>(own) * down)
}

/// The size of an unknown in the last round: its part of the solution, over the `largest` magnitude of any. That
/// round passes a solution that is zero or not finite, whose status is settled elsewhere.
#[cube]
pub fn relative_size<F: Real>(own: u32, largest: u32) -> F {
    let ratio = from_high_word::<F>(own) / from_high_word::<F>(largest);
    select(largest != 0 && is_finite::<F>(largest), ratio, F::new(0.0))
}

/// The magnitude of an unknown's relative error in a `round`, and its size for the next.
#[cube]
pub fn assess<F: Real>(error: u32, size: F, round: u32) -> (u32, F) {
    let error = from_high_word::<F>(error);
    (
        magnitude::<F>(select(round == SOLUTION_ROUND, error, error / size)),
        select(round == SIZING_ROUND, max(size, error), size),
    )
}

/// How the rows are spread over a group's units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    /// Rows per unit, which lie the group's width apart.
    pub slots: usize,
    /// The columns that are taken in one step. If a unit has several rows, it divides the width.
    pub tile: usize,
    /// The loads that a unit has under way.
    pub burst: usize,
    /// Whether the factors are in global memory, so that each diagonal tile is copied for its substitution. Otherwise they are one tile.
    pub is_global: bool,
}

#[derive(CubeType)]
pub struct Estimate<F: Real, N: Size> {
    lower: Factor,
    upper: Factor,
    n: usize,
    /// This unit's first.
    row: usize,
    /// For each of this unit's rows: the size of its unknown, and the largest [size](size_in_column) of the solution there.
    pub sizes: Array<F>,
    pub solution: Array<u32>,
    probes: Array<Entry<F, N>>,
    known: Known<F, N>,
    tile: Square<F, N>,
    #[cube(comptime)]
    spread: Spread,
    #[cube(comptime)]
    width: usize,
}

#[cube]
impl<F: Real, N: Size> Estimate<F, N> {
    /// The caller then sets the [`sizes`](Self::sizes) or the [`solution`](Self::solution), as its rounds need them.
    pub fn new(
        group: &RowGroup,
        lower: Factor,
        upper: Factor,
        n: usize,
        row: usize,
        #[comptime] spread: Spread,
    ) -> Estimate<F, N> {
        Estimate::<F, N> {
            lower,
            upper,
            n,
            row,
            sizes: Array::<F>::new(spread.slots),
            solution: Array::<u32>::new(spread.slots),
            probes: Array::<Entry<F, N>>::new(comptime![spread.slots * PROBES]),
            known: Known::<F, N>::new(group, spread.tile, PROBES),
            tile: Square::<F, N>::new(
                group,
                comptime![if spread.is_global { spread.tile } else { 1 }],
            ),
            spread,
            width: comptime![group.config.width],
        }
    }

    /// The status of a matrix that enters these rounds with the status `word`. The whole cube calls it.
    pub fn run(
        &mut self,
        group: &mut RowGroup,
        entries: &[Entry<F, N>],
        word: u32,
        first: u32,
        end: u32,
    ) -> u32 {
        let slots = comptime![self.spread.slots];
        let single = comptime![slots == 1];
        let mut word = word;
        let mut round = first;
        while group.any_in_cube(round < end && takes_round(word, round)) {
            if round == SOLUTION_ROUND {
                let mut largest = 0u32;
                #[unroll(single)]
                for slot in 0..slots {
                    largest =
                        max(largest, select(self.row_of(slot) < self.n, self.solution[slot], 0u32));
                }
                let largest = group.greatest(largest);
                #[unroll(single)]
                for slot in 0..slots {
                    self.sizes[slot] = relative_size::<F>(self.solution[slot], largest);
                }
            }
            #[unroll(single)]
            for slot in 0..slots {
                #[unroll]
                for number in 0..PROBES {
                    let entry =
                        probe_entry::<F, N>(self.row_of(slot), number, round, self.sizes[slot]);
                    self.probes[slot * PROBES + number] = entry;
                }
            }

            let is_on_chip = comptime![!self.spread.is_global];
            #[unroll(is_on_chip)]
            for pass in 0..4usize {
                if comptime![self.spread.is_global] {
                    if pass == 2 && round == 0 {
                        word = self.after_products(group, word);
                    }
                }
                if pass == 2 {
                    #[unroll(single)]
                    for at in 0..comptime![slots * PROBES] {
                        self.probes[at] = side_entry(
                            self.probes[at],
                            self.row_of(at / PROBES),
                            at % PROBES,
                            round,
                        );
                    }
                }
                self.apply(&*group, entries, pass);
            }

            word = self.judge(group, word, round);
            round += 1;
        }
        word
    }

    /// The status after a `round` whose probes have been solved for again.
    fn judge(&mut self, group: &mut RowGroup, word: u32, round: u32) -> u32 {
        let slots = comptime![self.spread.slots];
        let single = comptime![slots == 1];
        let mut worst = 0u32;
        #[unroll(single)]
        for slot in 0..slots {
            let mut error = 0u32;
            #[unroll]
            for number in 0..PROBES {
                let (solved, row) = (self.probes[slot * PROBES + number], self.row_of(slot));
                error = max(error, error_of(solved, row, number, round, self.sizes[slot]));
            }
            let (relative, size) = assess::<F>(error, self.sizes[slot], round);
            self.sizes[slot] = size;
            worst = max(worst, select(self.row_of(slot) < self.n, relative, 0u32));
        }
        after_round::<F>(word, round, group.greatest(worst))
    }

    pub fn row_of(&self, slot: usize) -> usize {
        self.row + slot * comptime![self.width]
    }

    /// Only a caller's own triangle has not been checked for NaN, which shows in its products.
    fn after_products(&self, group: &mut RowGroup, word: u32) -> u32 {
        let mut largest = 0u32;
        let single = comptime![self.spread.slots == 1];
        #[unroll(single)]
        for at in 0..comptime![self.spread.slots * PROBES] {
            let is_real = self.row_of(at / PROBES) < self.n;
            largest = max(largest, select(is_real, entry_magnitude(self.probes[at]), 0u32));
        }
        let is_finite = is_finite::<F>(group.greatest(largest));
        select(word == status::OK && !is_finite, status::NON_FINITE, word)
    }

    /// The passes multiply the probes by the upper triangle and by the lower, and then solve by the lower and by the upper.
    /// Each takes its tiles in the order that lets it work in place.
    fn apply(&mut self, group: &RowGroup, entries: &[Entry<F, N>], pass: usize) {
        let (multiplies, is_upper) = (pass < 2, pass % 3 == 0);
        let view = View::either(is_upper, &self.upper.view, &self.lower.view);
        let diagonal = select(is_upper, self.upper.diagonal, self.lower.diagonal);
        let (side, slots) = (comptime![self.spread.tile], comptime![self.spread.slots]);
        let single = comptime![slots == 1];
        let tiles = if comptime![self.spread.is_global] {
            select(diagonal == ABSENT, 0usize, (self.n + side - 1) / side)
        } else {
            1usize.runtime()
        };
        for step in 0..tiles {
            let first = side * select(pass % 2 == 0, step, tiles - 1 - step);
            let size = min(self.n - first, side);
            let own_slot =
                if comptime![single] { 0usize.runtime() } else { first / comptime![self.width] };
            let is_in_tile = first <= self.row_of(own_slot) && self.row_of(own_slot) < first + size;
            let local = select(is_in_tile, max(self.row_of(own_slot), first) - first, size);
            let mut x = self.load(own_slot);
            if multiplies {
                if is_in_tile {
                    self.known.post(local, &x);
                }
                #[unroll]
                for number in 0..PROBES {
                    x[number] = select(diagonal == UNIT, x[number], zero::<F, N>());
                }
                sync_cube();
            } else if comptime![self.spread.is_global] {
                self.tile.load(group, entries, &view.block(first, first), size);
                let own = triangle_row(&self.tile.view, local, size, is_upper, diagonal);
                self.known.substitute(&self.tile.cells, &own, &mut x);
            } else {
                self.known.substitute(
                    entries,
                    &triangle_row(&view, local, size, is_upper, diagonal),
                    &mut x,
                );
            }
            if is_in_tile {
                self.store(own_slot, &x);
            }

            // A substitution has finished the rows of its own tile.
            let gap = usize::cast_from(diagonal == UNIT);
            #[unroll(single)]
            for slot in 0..slots {
                let row = self.row_of(slot);
                let begin = select(is_upper, max(first, row + gap), first);
                let end = select(is_upper, first + size, min(first + size, row + 1 - gap));
                if row < self.n && begin < end && (multiplies || !is_in_tile || slot != own_slot) {
                    let sums = self.row_products(
                        entries,
                        &view.block(row, first),
                        begin - first,
                        end - first,
                        size,
                    );
                    #[unroll]
                    for number in 0..PROBES {
                        self.probes[slot * PROBES + number] +=
                            select(multiplies, sums[number], -sums[number]);
                    }
                }
            }
            sync_cube();
        }
    }

    /// The first row of `view`, from column `begin` to `end`, times those of the `size` rows of the known entries.
    fn row_products(
        &self,
        entries: &[Entry<F, N>],
        view: &View,
        begin: usize,
        end: usize,
        size: usize,
    ) -> Array<Entry<F, N>> {
        let burst = comptime![self.spread.burst];
        let mut sums = Array::<Entry<F, N>>::new(PROBES);
        #[unroll]
        for number in 0..PROBES {
            sums[number] = zero::<F, N>();
        }
        // All units start at zero, so that they read the same column at once.
        for first in range_stepped(0usize, end, burst) {
            let mut weights = Array::<Entry<F, N>>::new(burst);
            #[unroll]
            for i in 0..burst {
                weights[i] = view.read(entries, 0usize, min(first + i, size - 1));
            }
            #[unroll]
            for i in 0..burst {
                // Without a branch, the loads of all terms overlap.
                let weight =
                    select(begin <= first + i && first + i < end, weights[i], zero::<F, N>());
                self.known.add_to(&mut sums, weight, min(first + i, size - 1));
            }
        }
        sums
    }

    fn load(&self, slot: usize) -> Array<Entry<F, N>> {
        let mut x = Array::<Entry<F, N>>::new(PROBES);
        #[unroll]
        for number in 0..PROBES {
            x[number] = self.probes[slot * PROBES + number];
        }
        x
    }

    fn store(&mut self, slot: usize, x: &Array<Entry<F, N>>) {
        #[unroll]
        for number in 0..PROBES {
            self.probes[slot * PROBES + number] = x[number];
        }
    }
}

#[cube]
pub fn triangle_row(
    view: &View,
    row: usize,
    size: usize,
    is_upper: bool,
    diagonal: u32,
) -> TriangleRow {
    TriangleRow {
        row,
        start: view.index(min(row, size - 1), 0usize),
        stride: view.col_stride,
        size,
        is_upper,
        is_unit: diagonal == UNIT,
    }
}
