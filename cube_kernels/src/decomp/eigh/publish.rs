//! From eigenpairs in any order to the output: sorted, scaled back, oriented, and with a status.

use cubecl::prelude::*;

use super::pivot::{oriented, phase_or_nan, pivot_size, team_pivot};
use super::tridiagonal::Tridiagonal;
use super::{Decomposition, Problem};
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::locate;
use crate::{Batch, Buffer, Gpu, status};

/// Whether value `x` at index `i` sorts before `y` at `j`. Counting these gives distinct ranks.
#[cube]
pub(super) fn precedes<F: Real>(x: F, i: usize, y: F, j: usize) -> bool {
    x < y || (x == y && i < j)
}

/// A matrix's final status, given the largest |eigenvalue| of its normalised form.
#[cube]
pub(super) fn verdict<F: Real>(
    progress: u32,
    largest_entry: u32,
    widest: F,
    largest_value: F,
) -> u32 {
    let finite = is_finite::<F>(largest_entry);
    let representable = denormalize::<F>(widest, largest_entry) <= largest_value;
    select(finite && representable, progress, status::NON_FINITE)
}

/// Writes the sorted values and the status. Returns each value's rank.
pub(super) fn values<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    tridiagonal: &Tridiagonal,
    unsorted: &Buffer,
    output: &Decomposition,
) -> Buffer {
    let batch = problem.batch;
    let ranks = gpu.alloc::<u32>(batch.lines());
    let lanes = gpu.limits.lanes_per_task(batch.lines());
    // SAFETY: every buffer holds one item per matrix or per line of `batch`, as the kernel uses it.
    unsafe {
        publish_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * lanes),
            gpu.flat_dim(),
            unsorted.arg::<F>(),
            tridiagonal.largest.arg::<u32>(),
            tridiagonal.progress.arg::<u32>(),
            output.values.arg::<F>(),
            ranks.arg::<u32>(),
            output.status.arg::<u32>(),
            batch.lines(),
            batch.order,
            lanes,
            F::from_f64(problem.largest_value),
            gpu.limits.plane,
        );
    }
    ranks
}

#[cube(launch_unchecked)]
fn publish_values<F: Real>(
    unsorted: &[F],
    largest: &[u32],
    progress: &[u32],
    values: &mut [F],
    ranks: &mut [u32],
    codes: &mut [u32],
    lines: usize,
    n: usize,
    lanes: usize,
    largest_value: F,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), lines - 1);
    let matrix = line / n;
    let first = matrix * n;
    let value = unsorted[line];
    let mut rank = 0u32;
    let mut widest = F::new(0.0);
    let mut largest_magnitude = 0u32;
    for other in range_stepped(first + team.lane, first + n, lanes) {
        rank += u32::cast_from(precedes::<F>(unsorted[other], other, value, line));
        widest = max(widest, unsorted[other].abs());
        largest_magnitude = max(largest_magnitude, magnitude::<F>(unsorted[other]));
    }
    let rank = team.sum::<u32>(rank);
    // A NaN has no rank, and must not pass for a result.
    let finite = is_finite::<F>(team.greatest::<u32>(largest_magnitude));
    let reached = select(finite, progress[matrix], status::NO_CONVERGENCE);
    let code = verdict::<F>(reached, largest[matrix], team.greatest::<F>(widest), largest_value);
    if team.leads() && team.flat_index() < lines {
        ranks[line] = rank;
        if code == status::OK {
            values[first + rank as usize] = denormalize::<F>(value, largest[matrix]);
        } else {
            values[line] = nan::<F>();
        }
        if line == first {
            codes[matrix] = code;
        }
    }
}

/// Moves each column of the real `unsorted` to its rank in `vectors`, and frees `unsorted`.
pub(super) fn sort_columns<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    unsorted: Buffer,
    ranks: &Buffer,
    vectors: &Buffer,
) {
    // SAFETY: both matrices cover `batch`. A rank counts other columns, so it is below the order.
    unsafe {
        scatter_columns::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            unsorted.arg::<F>(),
            ranks.arg::<u32>(),
            vectors.arg::<F>(),
            batch.count,
            batch.order,
        );
    }
}

#[cube(launch_unchecked)]
fn scatter_columns<F: Real, N: Size>(
    unsorted: &[F],
    ranks: &[u32],
    vectors: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, _row, col) = locate(flat_pos(), n);
    if matrix < count {
        vectors[flat_pos() - col + ranks[matrix * n + col] as usize] =
            from_real::<F, N>(unsorted[flat_pos()]);
    }
}

/// Gives each column the conventional phase, or NaN if its matrix failed.
pub(super) fn orient_columns<F: Real>(gpu: &Gpu, batch: Batch, output: &Decomposition) {
    /// Wider teams would leave too few neighbouring columns in a plane to fill a memory sector.
    const MAX_LANES: usize = 8;

    let lanes = gpu.limits.lanes_per_task(batch.lines()).min(MAX_LANES);
    // SAFETY: `eigh_with` allocated `output` for `batch`.
    unsafe {
        orient::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * lanes),
            gpu.flat_dim(),
            batch.dtype.parts(),
            output.status.arg::<u32>(),
            output.vectors.arg::<F>(),
            batch.lines(),
            batch.order,
            lanes,
            gpu.limits.plane,
        );
    }
}

/// Entries that a lane loads before it uses any, since each load is a trip to memory.
const BURST: usize = 8;

/// A team per column. Each lane rewrites only the entries that it read.
#[cube(launch_unchecked)]
fn orient<F: Real, N: Size>(
    codes: &[u32],
    vectors: &mut [Entry<F, N>],
    lines: usize,
    n: usize,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), lines - 1);
    let rows = select(team.flat_index() < lines, n, 0usize);
    let matrix = line / n;
    let top = matrix * n * n + line % n;

    let mut best = zero::<F, N>();
    let mut best_row = n;
    let mut entries = Array::<Entry<F, N>>::new(BURST);
    for first in range_stepped(team.lane, rows, BURST * lanes) {
        load_burst(&*vectors, &mut entries, top, first, lanes, n);
        #[unroll]
        for step in 0..BURST {
            let larger = pivot_size(entries[step]) > pivot_size(best);
            best = select(larger, entries[step], best);
            best_row = select(larger, first + step * lanes, best_row);
        }
    }
    let (pivot, pivot_row) = team_pivot(&team, best, best_row);

    let succeeded = codes[matrix] == status::OK;
    let phase = phase_or_nan(pivot, succeeded);
    for first in range_stepped(team.lane, rows, BURST * lanes) {
        load_burst(&*vectors, &mut entries, top, first, lanes, n);
        #[unroll]
        for step in 0..BURST {
            let row = first + step * lanes;
            if row < n {
                vectors[top + row * n] =
                    oriented(entries[step], phase, succeeded && row == pivot_row);
            }
        }
    }
}

/// Every `lanes`-th row of a column from the `first`, which stands in for those past the end.
#[cube]
fn load_burst<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    entries: &mut Array<Entry<F, N>>,
    top: usize,
    first: usize,
    lanes: usize,
    n: usize,
) {
    #[unroll]
    for step in 0..BURST {
        let row = first + step * lanes;
        entries[step] = vectors[top + select(row < n, row, first) * n];
    }
}
