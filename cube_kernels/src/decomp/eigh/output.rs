//! From eigenpairs in any order to the output: sorted, scaled back, oriented, and with a status.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use super::pivot::{group_pivot, oriented, phase_or_nan, pivot_size};
use super::problem::Decomposition;
use super::tridiagonal::{MatrixState, Tridiagonal};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::locate;

/// Whether value `x` at index `i` sorts before `y` at `j`. Counting these gives distinct ranks.
#[cube]
pub(super) fn precedes<F: Real>(x: F, i: usize, y: F, j: usize) -> bool {
    x < y || (x == y && i < j)
}

/// A matrix's final status, given the largest |eigenvalue| of its normalised form.
#[cube]
pub(super) fn final_status<F: Real>(
    so_far: u32,
    largest_entry: u32,
    widest: F,
    largest_value: F,
) -> u32 {
    let finite = is_finite::<F>(largest_entry);
    let representable = denormalize::<F>(widest, largest_entry) <= largest_value;
    select(finite && representable, so_far, status::NON_FINITE)
}

/// Writes the sorted values and the status. Returns each value's rank.
pub(super) fn sort_values<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    largest_value: f64,
    tridiagonal: &Tridiagonal,
    unsorted: &Buffer,
    output: &Decomposition,
) -> Buffer {
    let ranks = gpu.alloc::<u32>(batch.total_rows());
    let lanes = gpu.limits.lanes_per_task(batch.total_rows());
    // SAFETY: every buffer holds one item per matrix or per row of `batch`, as the kernel uses it.
    unsafe {
        write_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * lanes),
            gpu.flat_dim(),
            UnsortedLaunch::new(
                unsorted.arg::<F>(),
                tridiagonal.state_arg(),
                batch.total_rows(),
                batch.order,
            ),
            SortedLaunch::new(
                output.values.arg::<F>(),
                ranks.arg::<u32>(),
                output.status.arg::<u32>(),
                F::from_f64(largest_value),
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
    ranks
}

/// The eigenvalues of the normalised matrices: `n` for each, and `total` in all.
#[derive(CubeType, CubeLaunch)]
struct Unsorted<F: Real> {
    values: Box<[F]>,
    state: MatrixState,
    total: usize,
    n: usize,
}

#[derive(CubeType, CubeLaunch)]
struct Sorted<F: Real> {
    values: Box<[F]>,
    ranks: Box<[u32]>,
    status: Box<[u32]>,
    largest_value: F,
}

/// A lane group per eigenvalue.
#[cube(launch_unchecked)]
fn write_values<F: Real>(unsorted: Unsorted<F>, output: &mut Sorted<F>, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), unsorted.n);
    let index = min(group.flat_index(), unsorted.total - 1);
    let matrix = index / n;
    let first = matrix * n;
    let value = unsorted.values[index];
    let mut rank = 0u32;
    let mut widest = F::new(0.0);
    let mut largest_magnitude = 0u32;
    for other in range_stepped(first + group.lane, first + n, group.lanes) {
        rank += u32::cast_from(precedes::<F>(unsorted.values[other], other, value, index));
        widest = max(widest, unsorted.values[other].abs());
        largest_magnitude = max(largest_magnitude, magnitude::<F>(unsorted.values[other]));
    }
    let rank = group.sum::<u32>(rank);
    // A NaN has no rank, and must not pass for a result.
    let finite = is_finite::<F>(group.greatest::<u32>(largest_magnitude));
    let reached = select(finite, unsorted.state.status[matrix], status::NO_CONVERGENCE);
    let word = final_status::<F>(
        reached,
        unsorted.state.largest[matrix],
        group.greatest::<F>(widest),
        output.largest_value,
    );
    if group.leads() && group.flat_index() < unsorted.total {
        output.ranks[index] = rank;
        if word == status::OK {
            output.values[first + rank as usize] =
                denormalize::<F>(value, unsorted.state.largest[matrix]);
        } else {
            output.values[index] = nan::<F>();
        }
        if index == first {
            output.status[matrix] = word;
        }
    }
}

/// The real eigenvectors of the tridiagonals as dense columns in no order, and where each belongs.
#[derive(CubeType, CubeLaunch)]
pub(super) struct RankedColumns<F: Real> {
    pub entries: Box<[F]>,
    pub ranks: Box<[u32]>,
    pub count: usize,
    pub n: usize,
}

impl<F: Real> RankedColumns<F> {
    pub fn of(batch: Batch, unsorted: &Buffer, ranks: &Buffer) -> RankedColumnsLaunch<F> {
        RankedColumnsLaunch::new(unsorted.arg::<F>(), ranks.arg::<u32>(), batch.count, batch.order)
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
            RankedColumns::<F>::of(batch, &unsorted, ranks),
            vectors.arg::<F>(),
        );
    }
}

#[cube(launch_unchecked)]
fn scatter_columns<F: Real, N: Size>(columns: RankedColumns<F>, vectors: &mut [Entry<F, N>]) {
    let n = columns.n;
    let (matrix, _row, col) = locate(flat_pos(), n);
    if matrix < columns.count {
        vectors[flat_pos() - col + columns.ranks[matrix * n + col] as usize] =
            from_real::<F, N>(columns.entries[flat_pos()]);
    }
}

/// The eigenvectors of a [`Decomposition`] whose status is known: `total` columns of `n` entries.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Eigenvectors<F: Real, N: Size> {
    pub entries: Box<[Entry<F, N>]>,
    pub status: Box<[u32]>,
    total: usize,
    n: usize,
}

impl Decomposition {
    pub(super) fn vectors_arg<F: Real, N: Size>(&self, batch: Batch) -> EigenvectorsLaunch<F, N> {
        EigenvectorsLaunch::new(
            self.vectors.arg::<F>(),
            self.status.arg::<u32>(),
            batch.total_rows(),
            batch.order,
        )
    }
}

/// Gives each column the conventional phase, or NaN if its matrix failed.
pub(super) fn orient_columns<F: Real>(gpu: &Gpu, batch: Batch, output: &Decomposition) {
    /// Wider lane groups would leave too few neighbouring columns in a plane to fill a memory sector.
    const MAX_LANES: usize = 8;

    let lanes = gpu.limits.lanes_per_task(batch.total_rows()).min(MAX_LANES);
    // SAFETY: the caller allocated `output` for `batch`.
    unsafe {
        orient::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * lanes),
            gpu.flat_dim(),
            batch.dtype.parts(),
            output.vectors_arg(batch),
            LaneConfig::of(gpu, lanes),
        );
    }
}

/// Entries that a lane loads before it uses any, since each load is a trip to memory.
const BURST: usize = 8;

/// A lane group per column. Each lane rewrites only the entries that it read.
#[cube(launch_unchecked)]
fn orient<F: Real, N: Size>(vectors: &mut Eigenvectors<F, N>, config: LaneConfig) {
    let (group, lanes, n) = (config.group(), config.lanes, vectors.n);
    let column = min(group.flat_index(), vectors.total - 1);
    let rows = select(group.flat_index() < vectors.total, n, 0usize);
    let matrix = column / n;
    let top = matrix * n * n + column % n;

    let mut best = zero::<F, N>();
    let mut best_row = n;
    let mut entries = Array::<Entry<F, N>>::new(BURST);
    for first in range_stepped(group.lane, rows, BURST * lanes) {
        load_burst(&vectors.entries, &mut entries, top, first, lanes, n);
        #[unroll]
        for step in 0..BURST {
            let larger = pivot_size(entries[step]) > pivot_size(best);
            best = select(larger, entries[step], best);
            best_row = select(larger, first + step * lanes, best_row);
        }
    }
    let (pivot, pivot_row) = group_pivot(&group, best, best_row);

    let succeeded = vectors.status[matrix] == status::OK;
    let phase = phase_or_nan(pivot, succeeded);
    for first in range_stepped(group.lane, rows, BURST * lanes) {
        load_burst(&vectors.entries, &mut entries, top, first, lanes, n);
        #[unroll]
        for step in 0..BURST {
            let row = first + step * lanes;
            if row < n {
                vectors.entries[top + row * n] =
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
