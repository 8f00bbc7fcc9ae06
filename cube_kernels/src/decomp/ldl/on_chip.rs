//! The whole factorisation in one launch, on a packed triangle in shared memory.
//!
//! Every plane searches for the pivot by itself, so a step takes three barriers and no broadcast.

use cubecl::prelude::*;
use eigencube_base::{Dtype, status};

use super::blocks::Pair;
use super::form::*;
use super::pivoting::{choose_pivot, is_small, key_of, multiplier, position_of};
use super::problem::{Input, Output, Problem};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos, unit_by_plane};
use crate::group::{LaneGroup, MaxEntry};
use crate::scalar::*;

/// A group of `width` units works on each matrix of up to `capacity` rows. Narrow groups share a cube of one plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnChipConfig {
    pub(super) capacity: usize,
    pub(super) width: usize,
    pub(super) plane: usize,
}

impl OnChipConfig {
    fn units(self) -> usize {
        self.width.max(self.plane)
    }

    /// Matrices per cube.
    fn groups(self) -> usize {
        self.units() / self.width
    }

    fn vectors_len(self) -> usize {
        self.groups() * self.capacity
    }

    fn triangles_len(self) -> usize {
        self.vectors_len() * (self.capacity + 1) / 2
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        (self.triangles_len() + 2 * self.vectors_len()) * dtype.entry_bytes()
            + (self.vectors_len() + self.units()) * size_of::<u32>()
    }
}

pub(super) fn factor<F: Real>(gpu: &Gpu, config: OnChipConfig, problem: Problem) -> [Buffer; 3] {
    let (batch, output) = (problem.batch(), problem.alloc_output::<F>(gpu));
    // SAFETY: `factor` checked the problem against `batch`, and that `config` holds its order. The output was
    // just allocated for it.
    unsafe {
        ldl_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(config.groups())),
            cube_dim(config.units()),
            batch.dtype.parts(),
            problem.arg(),
            Output::of(&output),
            config,
        );
    }
    output
}

/// A unit group's matrix. The arrays of a cube's groups interleave entry by entry.
#[derive(CubeType)]
struct Triangle<F: Real, N: Size> {
    /// Column by column.
    cells: Shared<[Entry<F, N>]>,
    /// The two columns of `L·D` that the next update takes, starred.
    firsts: Shared<[Entry<F, N>]>,
    seconds: Shared<[Entry<F, N>]>,
    pivots: Shared<[u32]>,
    /// The part of the unit group that is in this plane.
    lane_group: LaneGroup,
    /// This unit's number in its unit group.
    unit: usize,
    #[cube(comptime)]
    config: OnChipConfig,
}

#[cube]
impl<F: Real, N: Size> Triangle<F, N> {
    fn new(#[comptime] config: OnChipConfig) -> Triangle<F, N> {
        Triangle::<F, N> {
            cells: Shared::<[Entry<F, N>]>::new_slice(config.triangles_len()),
            firsts: Shared::<[Entry<F, N>]>::new_slice(config.vectors_len()),
            seconds: Shared::<[Entry<F, N>]>::new_slice(config.vectors_len()),
            pivots: Shared::<[u32]>::new_slice(config.vectors_len()),
            lane_group: LaneGroup::new(
                comptime![config.width.min(config.plane)].runtime(),
                config.plane,
            ),
            unit: unit_by_plane(config.plane) / config.groups(),
            config,
        }
    }

    fn at(&self, i: usize) -> usize {
        i * comptime![self.config.groups()] + self.lane_group.index
    }

    /// For `i` ≥ `j`.
    fn cell(&self, i: usize, j: usize) -> usize {
        self.at(j * (comptime![2 * self.config.capacity - 1] - j) / 2 + i)
    }

    fn get(&self, form: &Form, i: usize, j: usize) -> Entry<F, N> {
        form.completed(self.cells[self.cell(max(i, j), min(i, j))], i, j)
    }

    fn set(&mut self, form: &Form, i: usize, j: usize, x: Entry<F, N>) {
        let cell = self.cell(max(i, j), min(i, j));
        self.cells[cell] = select(i >= j, x, form.star(x));
    }

    /// Of column `col`, among the rows from `first` on.
    fn max_entry(&self, form: &Form, col: usize, first: usize) -> MaxEntry<F> {
        let mut largest = MaxEntry::<F>::none();
        for i in range_stepped(first + self.lane_group.lane, form.n, self.lane_group.lanes) {
            let x = self.cells[self.cell(max(i, col), min(i, col))];
            largest.merge(l1_size(select(i == col, zero::<F, N>(), x)), key_of(form, i, 0usize));
        }
        largest.reduce(&self.lane_group);
        largest
    }
}

#[cube(launch_unchecked)]
fn ldl_on_chip<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: OnChipConfig,
) {
    let mut triangle = Triangle::<F, N>::new(config);
    let (count, n, columns) = (input.form.count, input.form.n, input.columns);
    // Surplus groups repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = cube_pos() * config.groups() + triangle.lane_group.index;
    load(&mut triangle, &input, min(matrix, count - 1));

    let mut k = 0usize;
    let mut is_singular = false;
    while triangle.lane_group.any_in_plane(k < columns) {
        let is_active = k < columns;
        let (partner, is_pair) = choose(&triangle, &input.form, min(k, n - 1), is_active);
        is_singular = is_singular
            || (is_active && !is_pair && is_zero(triangle.get(&input.form, partner, partner)));
        eliminate(&mut triangle, &input.form, min(k, n - 1), partner, is_pair, is_active);
        if is_active {
            let top = k + 1 + usize::cast_from(is_pair);
            update(&mut triangle, k, top, n);
            k = top;
        }
        sync_cube();
    }

    let mut largest = 0u32;
    for position in range_stepped(triangle.unit, n * config.capacity, config.width) {
        let (row, col) = (position / config.capacity, position % config.capacity);
        if col < n && matrix < count {
            let (i, j) = (max(row, col), min(row, col));
            let x = triangle.get(&input.form, i, j);
            largest = max(largest, entry_magnitude(x));
            let is_across = couples_pair(triangle.pivots[triangle.at(j)], i, j);
            let is_kept = select(is_across, row > col, row <= col);
            output.entries[(matrix * n + row) * n + col] = select(is_kept, x, zero::<F, N>());
        }
    }
    // NaN and infinity move, but never vanish, so the factors show those of the input too.
    let mut of_units = Shared::<[u32]>::new_slice(config.units());
    of_units[unit_by_plane(config.plane)] = largest;
    sync_cube();
    for unit in range_stepped(triangle.lane_group.lane, config.width, triangle.lane_group.lanes) {
        largest = max(largest, of_units[triangle.at(unit)]);
    }
    let is_finite = triangle.lane_group.greatest::<u32>(largest) <= input.form.largest;
    if matrix < count {
        for i in range_stepped(triangle.unit, n, config.width) {
            output.pivots[matrix * n + i] = triangle.pivots[triangle.at(i)];
        }
        if triangle.unit == 0 {
            let word = select(is_singular, status::SINGULAR, status::OK);
            output.status[matrix] = select(is_finite, word, status::NON_FINITE);
        }
    }
}

#[cube]
fn load<F: Real, N: Size>(triangle: &mut Triangle<F, N>, input: &Input<F, N>, matrix: usize) {
    let (view, n) = (input.a.view.matrix(matrix), input.form.n);
    let config = comptime![triangle.config];
    let burst = 4usize;
    for first in range_stepped(triangle.unit, n * config.capacity, burst * config.width) {
        let mut fetched = Array::<Entry<F, N>>::new(burst);
        #[unroll]
        for round in 0..burst {
            let position = first + round * config.width;
            let i = min(position / config.capacity, n - 1);
            fetched[round] =
                input.form.given(&input.a.entries, &view, i, min(position % config.capacity, i));
        }
        #[unroll]
        for round in 0..burst {
            let position = first + round * config.width;
            let (i, j) = (position / config.capacity, position % config.capacity);
            if j <= i && i < n {
                let cell = triangle.cell(i, j);
                triangle.cells[cell] = fetched[round];
            }
        }
    }
    for i in range_stepped(triangle.unit, n, config.width) {
        let at = triangle.at(i);
        triangle.pivots[at] = pivot(i, NOT_ELIMINATED);
    }
    sync_cube();
}

/// The column to bring up, and whether it goes beside column `k` and not in its place.
#[cube]
fn choose<F: Real, N: Size>(
    triangle: &Triangle<F, N>,
    form: &Form,
    k: usize,
    is_active: bool,
) -> (usize, bool) {
    let diagonal = triangle.get(form, k, k);
    let column = triangle.max_entry(form, k, k + 1);
    let searches = is_active && is_small(diagonal, column.size);
    let mut partner = k;
    let mut is_pair = false;
    if triangle.lane_group.any_in_plane(searches) {
        let candidate = select(searches, position_of(form, column.key), k);
        let row = triangle.max_entry(form, candidate, k);
        let (moves, pairs) =
            choose_pivot(diagonal, triangle.get(form, candidate, candidate), column.size, row.size);
        partner = select(moves, candidate, k);
        is_pair = searches && pairs;
    }
    (partner, is_pair)
}

/// Makes the interchange and the columns of `L`. Each unit touches only the entries of its own rows,
/// so what it needs from others is read before the first barrier.
#[cube]
fn eliminate<F: Real, N: Size>(
    triangle: &mut Triangle<F, N>,
    form: &Form,
    k: usize,
    partner: usize,
    is_pair: bool,
    is_active: bool,
) {
    let last = k + usize::cast_from(is_pair);
    let last_diagonal = triangle.get(form, partner, partner);
    let coupling = triangle.get(form, partner, k);
    let displaced = triangle.get(form, last, k);
    let first_diagonal = triangle.get(form, k, k);
    sync_cube();

    let rows = select(is_active, form.n, 0usize);
    for i in range_stepped(triangle.unit, rows, comptime![triangle.config.width]) {
        let at = triangle.at(i);
        if i < k {
            let (own, other) = (triangle.get(form, last, i), triangle.get(form, partner, i));
            triangle.set(form, last, i, other);
            triangle.set(form, partner, i, own);
        } else if i == last {
            let own = triangle.get(form, last, last);
            triangle.set(form, partner, partner, own);
            triangle.set(form, last, last, last_diagonal);
            triangle.pivots[at] = pivot(partner, select(is_pair, SECOND_OF_PAIR, SINGLE));
            if is_pair {
                triangle.set(form, last, k, coupling);
            }
        } else if i == k {
            triangle.pivots[at] = pivot(k, FIRST_OF_PAIR);
        } else {
            let own = triangle.get(form, i, last);
            let mut in_last = form.star(own);
            if i != partner {
                in_last = triangle.get(form, i, partner);
                triangle.set(form, i, partner, own);
            }
            if is_pair {
                let in_first = select(i == partner, displaced, triangle.get(form, i, k));
                let pair = Pair::<F, N>::new(form, first_diagonal, coupling, last_diagonal);
                let (first, second) = pair.solve_row(in_first, in_last);
                triangle.set(form, i, k, first);
                triangle.set(form, i, last, second);
                triangle.firsts[at] = form.star(in_first);
                triangle.seconds[at] = form.star(in_last);
            } else {
                triangle.set(form, i, k, multiplier(in_last, last_diagonal));
                triangle.firsts[at] = form.star(in_last);
                triangle.seconds[at] = zero::<F, N>();
            }
        }
    }
    sync_cube();
}

/// Subtracts the columns from `k` to `top` from the rest. Neighbouring units take neighbouring rows.
#[cube]
fn update<F: Real, N: Size>(triangle: &mut Triangle<F, N>, k: usize, top: usize, n: usize) {
    let rows = comptime![triangle.config.width.min(32)];
    let slices = comptime![triangle.config.width / rows];
    for i in range_stepped(top + triangle.unit % rows, n, rows) {
        let first = -triangle.cells[triangle.cell(i, k)];
        let second = -triangle.cells[triangle.cell(i, top - 1)];
        for j in range_stepped(top + triangle.unit / rows, i + 1, slices) {
            let (cell, at) = (triangle.cell(i, j), triangle.at(j));
            let updated = mul_add(first, triangle.firsts[at], triangle.cells[cell]);
            triangle.cells[cell] = mul_add(second, triangle.seconds[at], updated);
        }
    }
}
