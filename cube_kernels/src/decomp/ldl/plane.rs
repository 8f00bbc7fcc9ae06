//! The whole factorisation in one launch, with a column in the registers of each lane.
//!
//! No column moves: a lane only tracks where its own has got to, and the interchanges are made on the
//! way out. Lanes copy their columns to shared memory, where any can be read by a run-time index.
//! Once a column is eliminated, its place there holds its column of the factors.

use cubecl::prelude::*;
use eigencube_base::{Dtype, status};

use super::blocks::Pair;
use super::form::*;
use super::pivoting::{choose_pivot, is_small, key_of, multiplier, origin_of, position_of};
use super::problem::{Input, Output, Problem};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos, unit_by_plane};
use crate::group::{LaneGroup, MaxEntry};
use crate::scalar::*;

/// A cube is one plane, which gives `capacity` lanes to each matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    capacity: usize,
    plane: usize,
    /// The padding spreads the lanes' wide stores over the banks.
    pitch: usize,
}

impl Lanes {
    pub(super) fn new(capacity: usize, plane: usize, dtype: Dtype) -> Self {
        Self { capacity, plane, pitch: capacity + 16 / dtype.entry_bytes() }
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        self.plane * (self.pitch * dtype.entry_bytes() + size_of::<u32>())
    }

    fn groups(self) -> usize {
        self.plane / self.capacity
    }
}

pub(super) fn factor<F: Real>(gpu: &Gpu, lanes: Lanes, problem: Problem) -> [Buffer; 3] {
    let (batch, output) = (problem.batch(), problem.alloc_output::<F>(gpu));
    // SAFETY: `factor` checked the problem against `batch`, and that `lanes` holds its order. The output was
    // just allocated for it.
    unsafe {
        ldl_in_plane::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(lanes.groups())),
            cube_dim(lanes.plane),
            batch.dtype.parts(),
            problem.arg(),
            Output::of(&output),
            lanes,
        );
    }
    output
}

/// Where one of a lane group's columns starts in shared memory.
#[cube]
fn start(group: &LaneGroup, col: usize, #[comptime] lanes: Lanes) -> usize {
    (col * lanes.groups() + group.index) * lanes.pitch
}

#[cube(launch_unchecked)]
fn ldl_in_plane<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] lanes: Lanes,
) {
    let group = LaneGroup::new(lanes.capacity, lanes.plane);
    let (count, n, columns) = (input.form.count, input.form.n, input.columns);
    let (col, nothing) = (group.lane, zero::<F, N>());
    let mut copies =
        Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![lanes.plane * lanes.pitch], 16usize);
    let mut col_at = Shared::<[u32]>::new_slice(lanes.plane);
    // Surplus groups repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = cube_pos() * lanes.groups() + group.index;
    let view = input.a.view.matrix(min(matrix, count - 1));

    let own = start(&group, col, lanes);
    let mut column = Array::<Entry<F, N>>::new(lanes.capacity);
    #[unroll]
    for i in 0..lanes.capacity {
        column[i] = input.form.given(&input.a.entries, &view, min(n - 1, i), min(col, n - 1));
    }
    #[unroll]
    for i in 0..lanes.capacity {
        copies[own + i] = column[i];
    }
    col_at[unit_by_plane(lanes.plane)] = col as u32;
    sync_cube();

    let mut position = col;
    // Of the column that ends up at this lane's number.
    let mut word = pivot(col, NOT_ELIMINATED);
    let mut k = 0usize;
    let mut is_singular = false;
    while group.any_in_plane(k < columns) {
        let is_active = k < columns;
        let is_open = position >= k && col < n;
        let first = col_at[min(k, n - 1) * lanes.groups() + group.index] as usize;
        let first_start = start(&group, first, lanes);
        let (in_first, diagonal) =
            (copies[first_start + col], input.form.diagonal(copies[first_start + first]));
        let mut max_entry = MaxEntry::<F>::none();
        max_entry.merge(
            l1_size(select(is_open && col != first, in_first, nothing)),
            key_of(&input.form, min(position, n - 1), col),
        );
        max_entry.reduce(&group);

        let searches = is_active && is_small(diagonal, max_entry.size);
        let candidate = select(searches, origin_of(max_entry.key), first);
        let candidate_start = start(&group, candidate, lanes);
        let (in_candidate, candidate_diagonal) = (
            copies[candidate_start + col],
            input.form.diagonal(copies[candidate_start + candidate]),
        );
        // The two triangles round apart, but both columns share the first one's largest entry.
        // NaN must not reach the reduction, where lanes could then disagree.
        let is_larger =
            is_open && col != candidate && col != first && l1_size(in_candidate) > max_entry.size;
        let size = select(is_larger, l1_size(in_candidate), max_entry.size);
        let (moves, pairs) =
            choose_pivot(diagonal, candidate_diagonal, max_entry.size, group.greatest::<F>(size));
        let (moves, is_pair) = (searches && moves, searches && pairs);

        let last = select(moves, candidate, first);
        let last_start = select(moves, candidate_start, first_start);
        let last_diagonal = select(moves, candidate_diagonal, diagonal);
        let (partner, last_position) = (
            select(moves, position_of(&input.form, max_entry.key), k),
            k + usize::cast_from(is_pair),
        );
        let coupling = copies[first_start + last];
        let mut of_first = nothing;
        let mut of_last = select(moves, in_candidate, in_first);
        if is_pair {
            let (left, right) = Pair::<F, N>::new(&input.form, diagonal, coupling, last_diagonal)
                .solve_row(in_first, of_last);
            of_first = left;
            of_last = right;
        } else {
            of_last = multiplier(of_last, last_diagonal);
        }
        let (first_factor, last_factor) = (-input.form.star(of_first), -input.form.star(of_last));
        #[unroll]
        for i in 0..lanes.capacity {
            let updated = mul_add(copies[first_start + i], first_factor, column[i]);
            column[i] = mul_add(copies[last_start + i], last_factor, updated);
        }
        sync_cube();

        if is_active {
            is_singular = is_singular || (!is_pair && is_zero(last_diagonal));
            position = select(
                col == last,
                last_position,
                select(position == last_position, partner, position),
            );
            col_at[position * lanes.groups() + group.index] = col as u32;
            let is_below = position > last_position;
            if is_below {
                #[unroll]
                for i in 0..lanes.capacity {
                    copies[own + i] = column[i];
                }
            }
            let above = select(is_pair && col == first, coupling, nothing);
            copies[last_start + col] =
                select(is_below, of_last, select(col == last, last_diagonal, above));
            if is_pair {
                copies[first_start + col] =
                    select(is_below, of_first, select(col == first, diagonal, nothing));
            }
            let kind = select(is_pair, SECOND_OF_PAIR, SINGLE);
            word = select(
                col == last_position,
                pivot(partner, kind),
                select(col == k, pivot(k, FIRST_OF_PAIR), word),
            );
            k = last_position + 1;
        }
        sync_cube();
    }

    // NaN and infinity move, but never vanish, so the factors show those of the input too.
    let mut largest = 0u32;
    let is_real = col < n && matrix < count;
    if is_real {
        for row in 0..n {
            let x = copies
                [start(&group, col_at[row * lanes.groups() + group.index] as usize, lanes) + col];
            let x = select(
                row < k || position > row,
                x,
                select(position == row, input.form.diagonal(x), nothing),
            );
            largest = max(largest, entry_magnitude(x));
            output.entries[(matrix * n + row) * n + position] = x;
        }
        output.pivots[matrix * n + col] = word;
    }
    let is_finite = group.greatest::<u32>(largest) <= input.form.largest;
    if is_real && group.leads() {
        output.status[matrix] = select(
            is_finite,
            select(is_singular, status::SINGULAR, status::OK),
            status::NON_FINITE,
        );
    }
}
