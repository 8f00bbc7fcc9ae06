//! The whole factorisation in one launch, on a packed triangle in shared memory.
//!
//! Every plane searches for the pivot by itself, so a step takes three barriers and no broadcast.

use cubecl::prelude::*;

use super::Spec;
use super::blocks::Pair;
use super::form::*;
use super::pivoting::{Peak, is_doubtful, multiplier, settle};
use crate::device::gpu::{cube_dim, cube_pos, unit_by_plane};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Buffer, Dtype, Gpu, Matrices, status};

/// `width` units work on each matrix of up to `capacity` rows. Narrow crews share a cube of one plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Crew {
    pub(super) capacity: usize,
    pub(super) width: usize,
    pub(super) plane: usize,
}

impl Crew {
    fn units(self) -> usize {
        self.width.max(self.plane)
    }

    /// Matrices per cube.
    fn teams(self) -> usize {
        self.units() / self.width
    }

    fn vectors_len(self) -> usize {
        self.teams() * self.capacity
    }

    fn triangles_len(self) -> usize {
        self.vectors_len() * (self.capacity + 1) / 2
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        (self.triangles_len() + 2 * self.vectors_len()) * dtype.entry_bytes()
            + (self.vectors_len() + self.units()) * size_of::<u32>()
    }
}

pub(super) fn factor<F: Real>(
    gpu: &Gpu,
    crew: Crew,
    spec: Spec,
    a: &Matrices,
    columns: usize,
) -> [Buffer; 3] {
    let batch = spec.batch;
    let entries = gpu.alloc::<F>(batch.scalars());
    let [pivots, status] = [batch.lines(), batch.count].map(|len| gpu.alloc::<u32>(len));
    // SAFETY: `factor` checked `a` against `batch`, and that `crew` holds its order. The outputs were
    // just allocated for it.
    unsafe {
        ldl_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(crew.teams())),
            cube_dim(crew.units()),
            batch.dtype.parts(),
            a.buffer.arg::<F>(),
            a.view(),
            spec.form(),
            entries.arg::<F>(),
            pivots.arg::<u32>(),
            status.arg::<u32>(),
            columns,
            crew,
        );
    }
    [entries, pivots, status]
}

/// A crew's matrix. The arrays of a cube's crews interleave entry by entry.
#[derive(CubeType)]
struct Triangle<F: Real, N: Size> {
    /// Column by column.
    cells: Shared<[Entry<F, N>]>,
    /// The two columns of `L·D` that the next update takes, starred.
    firsts: Shared<[Entry<F, N>]>,
    seconds: Shared<[Entry<F, N>]>,
    pivots: Shared<[u32]>,
    /// The part of the crew that is in this plane.
    team: Team,
    /// This unit's number in its crew.
    unit: usize,
    #[cube(comptime)]
    crew: Crew,
}

#[cube]
impl<F: Real, N: Size> Triangle<F, N> {
    fn new(#[comptime] crew: Crew) -> Triangle<F, N> {
        Triangle::<F, N> {
            cells: Shared::<[Entry<F, N>]>::new_slice(crew.triangles_len()),
            firsts: Shared::<[Entry<F, N>]>::new_slice(crew.vectors_len()),
            seconds: Shared::<[Entry<F, N>]>::new_slice(crew.vectors_len()),
            pivots: Shared::<[u32]>::new_slice(crew.vectors_len()),
            team: Team::new(comptime![crew.width.min(crew.plane)].runtime(), crew.plane),
            unit: unit_by_plane(crew.plane) / crew.teams(),
            crew,
        }
    }

    fn at(&self, i: usize) -> usize {
        i * comptime![self.crew.teams()] + self.team.index
    }

    /// For `i` ≥ `j`.
    fn cell(&self, i: usize, j: usize) -> usize {
        self.at(j * (comptime![2 * self.crew.capacity - 1] - j) / 2 + i)
    }

    fn get(&self, form: &Form, i: usize, j: usize) -> Entry<F, N> {
        form.completed(self.cells[self.cell(max(i, j), min(i, j))], i, j)
    }

    fn set(&mut self, form: &Form, i: usize, j: usize, x: Entry<F, N>) {
        let cell = self.cell(max(i, j), min(i, j));
        self.cells[cell] = select(i >= j, x, form.star(x));
    }

    /// Of `line`, among the lines from `first` on.
    fn peak(&self, form: &Form, line: usize, first: usize) -> Peak<F> {
        let mut peak = Peak::<F>::none();
        for i in range_stepped(first + self.team.lane, form.n, self.team.lanes) {
            let x = self.cells[self.cell(max(i, line), min(i, line))];
            peak.offer(form, select(i == line, zero::<F, N>(), x), i, 0usize);
        }
        peak.share(&self.team);
        peak
    }
}

#[cube(launch_unchecked)]
fn ldl_on_chip<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    form: Form,
    entries: &mut [Entry<F, N>],
    pivots: &mut [u32],
    codes: &mut [u32],
    columns: usize,
    #[comptime] crew: Crew,
) {
    let mut triangle = Triangle::<F, N>::new(crew);
    let n = form.n;
    // Surplus crews repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = cube_pos() * crew.teams() + triangle.team.index;
    load(&mut triangle, &form, a, &view.matrix(min(matrix, form.count - 1)));

    let mut k = 0usize;
    let mut is_singular = false;
    while triangle.team.any_in_plane(k < columns) {
        let is_active = k < columns;
        let (partner, is_pair) = choose(&triangle, &form, min(k, n - 1), is_active);
        is_singular = is_singular
            || (is_active && !is_pair && is_zero(triangle.get(&form, partner, partner)));
        eliminate(&mut triangle, &form, min(k, n - 1), partner, is_pair, is_active);
        if is_active {
            let top = k + 1 + usize::cast_from(is_pair);
            update(&mut triangle, k, top, n);
            k = top;
        }
        sync_cube();
    }

    let mut largest = 0u32;
    for position in range_stepped(triangle.unit, n * crew.capacity, crew.width) {
        let (row, col) = (position / crew.capacity, position % crew.capacity);
        if col < n && matrix < form.count {
            let (i, j) = (max(row, col), min(row, col));
            let x = triangle.get(&form, i, j);
            largest = max(largest, entry_magnitude(x));
            let is_across = couples_pair(triangle.pivots[triangle.at(j)], i, j);
            let is_kept = select(is_across, row > col, row <= col);
            entries[(matrix * n + row) * n + col] = select(is_kept, x, zero::<F, N>());
        }
    }
    // NaN and infinity move, but never vanish, so the factors show those of the input too.
    let mut of_units = Shared::<[u32]>::new_slice(crew.units());
    of_units[unit_by_plane(crew.plane)] = largest;
    sync_cube();
    for unit in range_stepped(triangle.team.lane, crew.width, triangle.team.lanes) {
        largest = max(largest, of_units[triangle.at(unit)]);
    }
    let is_finite = triangle.team.greatest::<u32>(largest) <= form.largest;
    if matrix < form.count {
        for i in range_stepped(triangle.unit, n, crew.width) {
            pivots[matrix * n + i] = triangle.pivots[triangle.at(i)];
        }
        if triangle.unit == 0 {
            let code = select(is_singular, status::SINGULAR, status::OK);
            codes[matrix] = select(is_finite, code, status::NON_FINITE);
        }
    }
}

#[cube]
fn load<F: Real, N: Size>(
    triangle: &mut Triangle<F, N>,
    form: &Form,
    a: &[Entry<F, N>],
    view: &View,
) {
    let crew = comptime![triangle.crew];
    let burst = 4usize;
    for first in range_stepped(triangle.unit, form.n * crew.capacity, burst * crew.width) {
        let mut fetched = Array::<Entry<F, N>>::new(burst);
        #[unroll]
        for round in 0..burst {
            let position = first + round * crew.width;
            let i = min(position / crew.capacity, form.n - 1);
            fetched[round] = form.given(a, view, i, min(position % crew.capacity, i));
        }
        #[unroll]
        for round in 0..burst {
            let position = first + round * crew.width;
            let (i, j) = (position / crew.capacity, position % crew.capacity);
            if j <= i && i < form.n {
                let cell = triangle.cell(i, j);
                triangle.cells[cell] = fetched[round];
            }
        }
    }
    for i in range_stepped(triangle.unit, form.n, crew.width) {
        let at = triangle.at(i);
        triangle.pivots[at] = pivot(i, NOT_ELIMINATED);
    }
    sync_cube();
}

/// The line to bring up, and whether it goes beside line `k` and not in its place.
#[cube]
fn choose<F: Real, N: Size>(
    triangle: &Triangle<F, N>,
    form: &Form,
    k: usize,
    is_active: bool,
) -> (usize, bool) {
    let diagonal = triangle.get(form, k, k);
    let column = triangle.peak(form, k, k + 1);
    let is_doubtful = is_active && is_doubtful(diagonal, column.size);
    let mut partner = k;
    let mut is_pair = false;
    if triangle.team.any_in_plane(is_doubtful) {
        let rival = select(is_doubtful, column.position(form), k);
        let row = triangle.peak(form, rival, k);
        let (moves, pairs) =
            settle(diagonal, triangle.get(form, rival, rival), column.size, row.size);
        partner = select(moves, rival, k);
        is_pair = is_doubtful && pairs;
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
    for i in range_stepped(triangle.unit, rows, comptime![triangle.crew.width]) {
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
    let rows = comptime![triangle.crew.width.min(32)];
    let slices = comptime![triangle.crew.width / rows];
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
