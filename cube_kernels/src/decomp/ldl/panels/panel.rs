//! One cube eliminates the columns of a panel, and updates only those that it must look at.
//!
//! Units may not exchange data through global memory. So nothing is moved here: each row and column stays at
//! its *origin*, the index at which the panel found it, and only its *position* changes. A unit owns the rows at
//! some origins, and alone reads and writes their entries in every column.

use cubecl::prelude::*;

use super::super::blocks::Pair;
use super::super::form::*;
use super::super::pivoting::{MaxEntry, choose_pivot, is_small, multiplier};
use super::workspace::{Bounds, PANEL, Round, Workspace};
use crate::device::{Gpu, cube_dim, cube_pos};
use crate::group::LaneGroup;
use crate::scalar::*;

/// The most rows, and the columns of the panel, whose loads a unit has under way together.
const MOST_ROWS: usize = 4;
const DEPTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PanelConfig {
    units: usize,
    plane: usize,
    /// How many rows a unit loads together.
    rows: usize,
    /// How many entries of the products shared memory can hold.
    cells: usize,
}

pub(super) fn eliminate<F: Real>(gpu: &Gpu, work: &Workspace, round: &Round, columns: usize) {
    const MOST_UNITS: usize = 512;
    /// Covers the rest of a [`CubeState`].
    const RESERVED_BYTES: usize = 8 << 10;
    let batch = work.spec.batch;
    let wanted = (PANEL * batch.order).next_power_of_two();
    let config = PanelConfig {
        units: MOST_UNITS.min(gpu.limits.units),
        plane: gpu.limits.plane,
        rows: (batch.order / (2 * MOST_UNITS)).next_power_of_two().min(MOST_ROWS),
        cells: wanted.min((gpu.limits.shared_bytes - RESERVED_BYTES) / batch.dtype.entry_bytes()),
    };
    // SAFETY: every buffer was allocated for `batch`. Pivoting only picks rows that it was offered.
    unsafe {
        ldl_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count),
            cube_dim(config.units),
            batch.dtype.parts(),
            EliminationLaunch::new(
                Form::of(work.spec),
                work.entries.buffer().arg::<F>(),
                work.products.buffer().arg::<F>(),
                work.positions.arg::<u32>(),
                work.pivots.arg::<u32>(),
                work.moves.arg::<u32>(),
                columns,
            ),
            round.arg(),
            config,
        );
    }
}

/// The kernel's side of the [`Workspace`], and how many columns all rounds together must eliminate.
#[derive(CubeType, CubeLaunch)]
struct Elimination<F: Real, N: Size> {
    form: Form,
    entries: Box<[Entry<F, N>]>,
    products: Box<[Entry<F, N>]>,
    positions: Box<[u32]>,
    pivots: Box<[u32]>,
    moves: Box<[u32]>,
    columns: usize,
}

/// What the cube shares, and where its matrix lies.
#[derive(CubeType)]
struct CubeState<F: Real, N: Size> {
    /// The origin of the column at each position from `start` on.
    origins: Shared<[u32]>,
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
    /// The first row of this matrix among all.
    first_row: usize,
    #[cube(comptime)]
    config: PanelConfig,
}

#[cube]
impl<F: Real, N: Size> CubeState<F, N> {
    /// Where entry `i` of the column whose origin is `origin` lies.
    fn entry(&self, origin: usize, i: usize) -> usize {
        (self.first_row + origin) * self.n + i
    }

    fn product(&self, slot: usize, i: usize) -> usize {
        self.first_row * PANEL + slot * self.n + i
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

    fn origin(&self, slot: usize) -> usize {
        self.origins[slot] as usize
    }

    fn first_own(&self) -> usize {
        self.start + UNIT_POS as usize
    }

    /// This unit's `r`-th row from `first`, or `first` again if there is none.
    fn own_row(&self, first: usize, #[comptime] r: usize) -> usize {
        let row = first + comptime![r * self.config.units];
        select(row < self.n, row, first)
    }

    /// Writes the column at `origin`, less the `done` columns of the panel, to `slot` of the products.
    /// Returns its largest entry off the diagonal.
    fn update_column(
        &mut self,
        work: &mut Elimination<F, N>,
        origin: usize,
        done: usize,
        slot: usize,
    ) -> MaxEntry<F> {
        let units = comptime![self.config.units];
        let plane = comptime![self.config.plane];
        if (origin - self.start) % units == UNIT_POS as usize {
            for earliest in range_stepped(0usize, done, PANEL / 2) {
                let mut fetched = Array::<Entry<F, N>>::new(PANEL / 2);
                #[unroll]
                for j in 0..PANEL / 2 {
                    fetched[j] =
                        work.entries[self.entry(self.origin(min(earliest + j, done - 1)), origin)];
                }
                #[unroll]
                for j in 0..PANEL / 2 {
                    self.weights[earliest + j] = work.form.star(fetched[j]);
                }
            }
            let coupling = work.products[self.product(done, origin)];
            self.corner[1] = coupling;
        }
        sync_cube();

        let mut largest = MaxEntry::<F>::none();
        let rows = comptime![self.config.rows];
        for first in range_stepped(self.first_own(), self.n, rows * units) {
            let mut places = Array::<u32>::new(rows);
            let mut xs = Array::<Entry<F, N>>::new(rows);
            #[unroll]
            for r in 0..rows {
                let i = self.own_row(first, r);
                places[r] = work.positions[self.first_row + i];
                xs[r] = work.entries[self.entry(origin, i)];
            }
            let copied = min(done, self.kept);
            for j in 0..copied {
                #[unroll]
                for r in 0..rows {
                    let product = self.copies[self.copy(j, self.own_row(first, r))];
                    xs[r] = mul_add(-product, self.weights[j], xs[r]);
                }
            }
            for earliest in range_stepped(copied, done, DEPTH) {
                let mut fetched = Array::<Entry<F, N>>::new(DEPTH * rows);
                #[unroll]
                for at in 0..DEPTH * rows {
                    fetched[at] = work.products[self.product(
                        min(earliest + at / rows, done - 1),
                        self.own_row(first, at % rows),
                    )];
                }
                #[unroll]
                for at in 0..DEPTH * rows {
                    let j = earliest + at / rows;
                    let x = mul_add(-fetched[at], self.weights[min(j, done - 1)], xs[at % rows]);
                    xs[at % rows] = select(j < done, x, xs[at % rows]);
                }
            }
            #[unroll]
            for r in 0..rows {
                let (i, position) = (first + r * units, places[r] as usize);
                if i < self.n && position >= self.start + done {
                    let x = select(i == origin, work.form.diagonal(xs[r]), xs[r]);
                    if i == origin {
                        self.corner[0] = x;
                    } else {
                        largest.offer(&work.form, x, position, i);
                    }
                    self.put_product(&mut work.products, slot, i, x);
                }
            }
        }
        let group = LaneGroup::full_plane(plane);
        largest.reduce(&group);
        if group.leads() {
            self.sizes[group.cube_index()] = largest.size;
            self.keys[group.cube_index()] = largest.key;
        }
        sync_cube();
        for other in 0..units / plane {
            largest.merge(self.sizes[other], self.keys[other]);
        }
        largest
    }
}

#[cube(launch_unchecked)]
fn ldl_panel<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    round: &mut Bounds,
    #[comptime] config: PanelConfig,
) {
    let units = comptime![config.units];
    let plane = comptime![config.plane];
    let rows = comptime![config.rows];
    let cells = comptime![config.cells];
    let matrix = cube_pos();
    if matrix >= work.form.count {
        terminate!();
    }
    let (n, unit, start) = (work.form.n, UNIT_POS as usize, round.starts[matrix] as usize);
    let mut state = CubeState::<F, N> {
        origins: Shared::<[u32]>::new_slice(PANEL),
        weights: Shared::<[Entry<F, N>]>::new_slice(PANEL),
        corner: Shared::<[Entry<F, N>]>::new_slice(2usize),
        sizes: Shared::<[F]>::new_slice(units / plane),
        keys: Shared::<[u32]>::new_slice(units / plane),
        copies: Shared::<[Entry<F, N>]>::new_slice(cells),
        kept: cells / max(n - start, 1usize),
        start,
        n,
        first_row: matrix * n,
        config,
    };
    for i in range_stepped(state.first_own(), n, units) {
        work.positions[matrix * n + i] = i as u32;
    }
    if unit < PANEL {
        state.origins[unit] = (start + unit) as u32;
    }
    sync_cube();

    let mut done = 0usize;
    while done + 1 < PANEL && start + done < work.columns {
        let (k, origin) = (start + done, state.origin(done));
        let column = state.update_column(work, origin, done, done);
        let diagonal = state.corner[0];
        // The column that is brought up: its position, its origin and its diagonal entry.
        let mut partner = k;
        let mut partner_origin = origin;
        let mut last_diagonal = diagonal;
        let mut is_pair = false;
        if is_small(diagonal, column.size) {
            let candidate = column.origin();
            let row = state.update_column(work, candidate, done, done + 1);
            let (is_moved, pairs) = choose_pivot(diagonal, state.corner[0], column.size, row.size);
            if is_moved {
                partner = column.position(&work.form);
                partner_origin = candidate;
                last_diagonal = state.corner[0];
                is_pair = pairs;
            }
        }
        let last = done + usize::cast_from(is_pair);
        let (displaced_origin, coupling) = (state.origin(last), state.corner[1]);
        let partner_slot = done + usize::cast_from(partner != k);

        let pair = Pair::<F, N>::new(&work.form, diagonal, coupling, last_diagonal);
        for burst in range_stepped(state.first_own(), n, rows * units) {
            let mut places = Array::<u32>::new(rows);
            let mut fetched = Array::<Entry<F, N>>::new(2 * rows);
            #[unroll]
            for r in 0..rows {
                let i = state.own_row(burst, r);
                places[r] = work.positions[matrix * n + i];
                fetched[r] = work.products[state.product(done, i)];
                fetched[rows + r] = work.products[state.product(partner_slot, i)];
            }
            #[unroll]
            for r in 0..rows {
                let (i, in_last) = (burst + r * units, fetched[rows + r]);
                if i < n && places[r] as usize >= k {
                    if is_pair {
                        let (first, second) = pair.solve_row(fetched[r], in_last);
                        let first = select(i == partner_origin, zero::<F, N>(), first);
                        let second = select(i == partner_origin, last_diagonal, second);
                        work.entries[state.entry(origin, i)] = select(i == origin, diagonal, first);
                        work.entries[state.entry(partner_origin, i)] =
                            select(i == origin, coupling, second);
                    } else {
                        state.put_product(&mut work.products, done, i, in_last);
                        work.entries[state.entry(partner_origin, i)] = select(
                            i == partner_origin,
                            in_last,
                            multiplier(in_last, last_diagonal),
                        );
                    }
                    if i == partner_origin {
                        work.positions[matrix * n + i] = (start + last) as u32;
                    } else if i == displaced_origin {
                        work.positions[matrix * n + i] = partner as u32;
                    }
                }
            }
        }
        sync_cube();
        if unit == 0 {
            if partner - start < PANEL {
                state.origins[partner - start] = displaced_origin as u32;
            }
            state.origins[last] = partner_origin as u32;
            work.pivots[matrix * n + k] = pivot(k, FIRST_OF_PAIR);
            work.pivots[matrix * n + start + last] =
                pivot(partner, select(is_pair, SECOND_OF_PAIR, SINGLE));
        }
        sync_cube();
        done = last + 1;
    }

    if unit < done {
        work.moves[matrix * 2 * PANEL + unit] = state.origins[unit];
        work.moves[(matrix * 2 + 1) * PANEL + unit] = work.positions[matrix * n + start + unit];
    }
    if unit == 0 {
        round.ends[matrix] = (start + done) as u32;
    }
}
