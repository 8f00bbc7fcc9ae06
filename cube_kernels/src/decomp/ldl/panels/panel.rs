//! One cube eliminates the columns of a panel, and updates only those that it must look at.
//!
//! Units may not exchange data through global memory. So nothing is moved here: each line stays at
//! its *home*, where the panel found it, and only its *position* changes. A unit owns some homes, and
//! alone reads and writes their entries in every column.

use cubecl::prelude::*;

use super::super::blocks::Pair;
use super::super::form::*;
use super::super::pivoting::{Peak, is_doubtful, multiplier, settle};
use super::super::plan::PANEL;
use super::{Round, Work};
use crate::Gpu;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::*;

/// The most lines, and the columns of the panel, whose loads a unit has under way together.
const MOST_LINES: usize = 4;
const DEPTH: usize = 4;

pub(super) fn eliminate<F: Real>(gpu: &Gpu, work: &Work, round: &Round, columns: usize) {
    const MOST_UNITS: usize = 512;
    /// Covers the rest of a [`Board`].
    const RESERVED_BYTES: usize = 8 << 10;
    let batch = work.spec.batch;
    let wanted = (PANEL * batch.order).next_power_of_two();
    let cells = wanted.min((gpu.limits.shared_bytes - RESERVED_BYTES) / batch.dtype.entry_bytes());
    // SAFETY: every buffer was allocated for `batch`. Pivoting only picks lines that it was offered.
    unsafe {
        ldl_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count),
            cube_dim(MOST_UNITS.min(gpu.limits.units)),
            batch.dtype.parts(),
            work.spec.form(),
            work.entries.arg::<F>(),
            work.products.arg::<F>(),
            work.positions.arg::<u32>(),
            work.pivots.arg::<u32>(),
            work.moves.arg::<u32>(),
            round.start.arg::<u32>(),
            round.end.arg::<u32>(),
            columns,
            MOST_UNITS.min(gpu.limits.units),
            gpu.limits.plane,
            (batch.order / (2 * MOST_UNITS)).next_power_of_two().min(MOST_LINES),
            cells,
        );
    }
}

/// What the cube shares, and where its matrix lies.
#[derive(CubeType)]
struct Board<F: Real, N: Size> {
    /// The home of the line at each position from `start` on.
    homes: Shared<[u32]>,
    /// The row of `L` that the column being updated takes, starred.
    weights: Shared<[Entry<F, N>]>,
    /// That column's diagonal entry, and its entry in the column before.
    corner: Shared<[Entry<F, N>]>,
    sizes: Shared<[F]>,
    keys: Shared<[u32]>,
    /// A copy of the first `kept` products, which every later column reads. One multiprocessor's path to
    /// global memory would bound a long panel.
    copies: Shared<[Entry<F, N>]>,
    kept: usize,
    start: usize,
    n: usize,
    /// The first line of this matrix among all.
    first_line: usize,
    #[cube(comptime)]
    units: usize,
    #[cube(comptime)]
    plane: usize,
    #[cube(comptime)]
    lines: usize,
}

#[cube]
impl<F: Real, N: Size> Board<F, N> {
    /// Where entry `i` of the column whose home is `home` lies.
    fn entry(&self, home: usize, i: usize) -> usize {
        (self.first_line + home) * self.n + i
    }

    fn product(&self, slot: usize, i: usize) -> usize {
        self.first_line * PANEL + slot * self.n + i
    }

    fn copy(&self, slot: usize, i: usize) -> usize {
        slot * (self.n - self.start) + i - self.start
    }

    fn put_product(&mut self, products: &mut [Entry<F, N>], slot: usize, i: usize, x: Entry<F, N>) {
        products[self.product(slot, i)] = x;
        if slot < self.kept {
            let at = self.copy(slot, i);
            self.copies[at] = x;
        }
    }

    fn home(&self, slot: usize) -> usize {
        self.homes[slot] as usize
    }

    fn first_own(&self) -> usize {
        self.start + UNIT_POS as usize
    }

    /// This unit's `r`-th line from `first`, or `first` again if there is none.
    fn own_line(&self, first: usize, #[comptime] r: usize) -> usize {
        let line = first + comptime![r * self.units];
        select(line < self.n, line, first)
    }

    /// Writes the column at `home`, less the `done` columns of the panel, to `slot` of the products.
    /// Returns its peak.
    #[allow(clippy::too_many_arguments)]
    fn update_column(
        &mut self,
        form: &Form,
        entries: &[Entry<F, N>],
        products: &mut [Entry<F, N>],
        positions: &[u32],
        home: usize,
        done: usize,
        slot: usize,
    ) -> Peak<F> {
        let units = comptime![self.units];
        let plane = comptime![self.plane];
        if (home - self.start) % units == UNIT_POS as usize {
            for earliest in range_stepped(0usize, done, PANEL / 2) {
                let mut fetched = Array::<Entry<F, N>>::new(PANEL / 2);
                #[unroll]
                for j in 0..PANEL / 2 {
                    fetched[j] = entries[self.entry(self.home(min(earliest + j, done - 1)), home)];
                }
                #[unroll]
                for j in 0..PANEL / 2 {
                    self.weights[earliest + j] = form.star(fetched[j]);
                }
            }
            let coupling = products[self.product(done, home)];
            self.corner[1] = coupling;
        }
        sync_cube();

        let mut peak = Peak::<F>::none();
        let lines = comptime![self.lines];
        for first in range_stepped(self.first_own(), self.n, lines * units) {
            let mut places = Array::<u32>::new(lines);
            let mut xs = Array::<Entry<F, N>>::new(lines);
            #[unroll]
            for r in 0..lines {
                let i = self.own_line(first, r);
                places[r] = positions[self.first_line + i];
                xs[r] = entries[self.entry(home, i)];
            }
            let copied = min(done, self.kept);
            for j in 0..copied {
                #[unroll]
                for r in 0..lines {
                    let product = self.copies[self.copy(j, self.own_line(first, r))];
                    xs[r] = mul_add(-product, self.weights[j], xs[r]);
                }
            }
            for earliest in range_stepped(copied, done, DEPTH) {
                let mut fetched = Array::<Entry<F, N>>::new(DEPTH * lines);
                #[unroll]
                for at in 0..DEPTH * lines {
                    fetched[at] = products[self.product(
                        min(earliest + at / lines, done - 1),
                        self.own_line(first, at % lines),
                    )];
                }
                #[unroll]
                for at in 0..DEPTH * lines {
                    let j = earliest + at / lines;
                    let x = mul_add(-fetched[at], self.weights[min(j, done - 1)], xs[at % lines]);
                    xs[at % lines] = select(j < done, x, xs[at % lines]);
                }
            }
            #[unroll]
            for r in 0..lines {
                let (i, position) = (first + r * units, places[r] as usize);
                if i < self.n && position >= self.start + done {
                    let x = select(i == home, form.diagonal(xs[r]), xs[r]);
                    if i == home {
                        self.corner[0] = x;
                    } else {
                        peak.offer(form, x, position, i);
                    }
                    self.put_product(products, slot, i, x);
                }
            }
        }
        let team = Team::whole_plane(plane);
        peak.share(&team);
        if team.leads() {
            self.sizes[team.cube_index()] = peak.size;
            self.keys[team.cube_index()] = peak.key;
        }
        sync_cube();
        for other in 0..units / plane {
            peak.merge(self.sizes[other], self.keys[other]);
        }
        peak
    }
}

#[cube(launch_unchecked)]
fn ldl_panel<F: Real, N: Size>(
    form: Form,
    entries: &mut [Entry<F, N>],
    products: &mut [Entry<F, N>],
    positions: &mut [u32],
    pivots: &mut [u32],
    moves: &mut [u32],
    starts: &[u32],
    ends: &mut [u32],
    columns: usize,
    #[comptime] units: usize,
    #[comptime] plane: usize,
    #[comptime] lines: usize,
    #[comptime] cells: usize,
) {
    let matrix = cube_pos();
    if matrix >= form.count {
        terminate!();
    }
    let (n, unit, start) = (form.n, UNIT_POS as usize, starts[matrix] as usize);
    let mut board = Board::<F, N> {
        homes: Shared::<[u32]>::new_slice(PANEL),
        weights: Shared::<[Entry<F, N>]>::new_slice(PANEL),
        corner: Shared::<[Entry<F, N>]>::new_slice(2usize),
        sizes: Shared::<[F]>::new_slice(units / plane),
        keys: Shared::<[u32]>::new_slice(units / plane),
        copies: Shared::<[Entry<F, N>]>::new_slice(cells),
        kept: cells / max(n - start, 1usize),
        start,
        n,
        first_line: matrix * n,
        units,
        plane,
        lines,
    };
    for i in range_stepped(board.first_own(), n, units) {
        positions[matrix * n + i] = i as u32;
    }
    if unit < PANEL {
        board.homes[unit] = (start + unit) as u32;
    }
    sync_cube();

    let mut done = 0usize;
    while done + 1 < PANEL && start + done < columns {
        let (k, home) = (start + done, board.home(done));
        let column = board.update_column(&form, &*entries, products, &*positions, home, done, done);
        let diagonal = board.corner[0];
        // The line that is brought up: its position, its home and its diagonal entry.
        let mut partner = k;
        let mut partner_home = home;
        let mut last_diagonal = diagonal;
        let mut is_pair = false;
        if is_doubtful(diagonal, column.size) {
            let rival = column.name();
            let row =
                board.update_column(&form, &*entries, products, &*positions, rival, done, done + 1);
            let (is_moved, pairs) = settle(diagonal, board.corner[0], column.size, row.size);
            if is_moved {
                partner = column.position(&form);
                partner_home = rival;
                last_diagonal = board.corner[0];
                is_pair = pairs;
            }
        }
        let last = done + usize::cast_from(is_pair);
        let (displaced_home, coupling) = (board.home(last), board.corner[1]);
        let partner_slot = done + usize::cast_from(partner != k);

        let pair = Pair::<F, N>::new(&form, diagonal, coupling, last_diagonal);
        for burst in range_stepped(board.first_own(), n, lines * units) {
            let mut places = Array::<u32>::new(lines);
            let mut fetched = Array::<Entry<F, N>>::new(2 * lines);
            #[unroll]
            for r in 0..lines {
                let i = board.own_line(burst, r);
                places[r] = positions[matrix * n + i];
                fetched[r] = products[board.product(done, i)];
                fetched[lines + r] = products[board.product(partner_slot, i)];
            }
            #[unroll]
            for r in 0..lines {
                let (i, in_last) = (burst + r * units, fetched[lines + r]);
                if i < n && places[r] as usize >= k {
                    if is_pair {
                        let (first, second) = pair.solve_row(fetched[r], in_last);
                        let first = select(i == partner_home, zero::<F, N>(), first);
                        let second = select(i == partner_home, last_diagonal, second);
                        entries[board.entry(home, i)] = select(i == home, diagonal, first);
                        entries[board.entry(partner_home, i)] = select(i == home, coupling, second);
                    } else {
                        board.put_product(products, done, i, in_last);
                        entries[board.entry(partner_home, i)] =
                            select(i == partner_home, in_last, multiplier(in_last, last_diagonal));
                    }
                    if i == partner_home {
                        positions[matrix * n + i] = (start + last) as u32;
                    } else if i == displaced_home {
                        positions[matrix * n + i] = partner as u32;
                    }
                }
            }
        }
        sync_cube();
        if unit == 0 {
            if partner - start < PANEL {
                board.homes[partner - start] = displaced_home as u32;
            }
            board.homes[last] = partner_home as u32;
            pivots[matrix * n + k] = pivot(k, FIRST_OF_PAIR);
            pivots[matrix * n + start + last] =
                pivot(partner, select(is_pair, SECOND_OF_PAIR, SINGLE));
        }
        sync_cube();
        done = last + 1;
    }

    if unit < done {
        moves[matrix * 2 * PANEL + unit] = board.homes[unit];
        moves[(matrix * 2 + 1) * PANEL + unit] = positions[matrix * n + start + unit];
    }
    if unit == 0 {
        ends[matrix] = (start + done) as u32;
    }
}
