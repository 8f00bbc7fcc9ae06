//! The sizes of each matrix's entries, and the exponents that [`balance`] it.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::expm::MAX_BALANCE_SWEEPS;

use super::super::balance::{self, Scaling};
use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand};

// The words of a summary. Each is the largest over a row, or over a matrix.
const LARGEST: usize = 0;
const MAX_LOG2: usize = 1;
const MAX_EXPONENT: usize = 2;
const MOVED: usize = 3;
/// Only a matrix has this one.
const MOST_SQUARINGS: usize = 4;
const ROW_WORDS: usize = 4;
const MATRIX_WORDS: usize = 5;
/// The entries of a row whose loads a lane has under way together.
const BURST: usize = 8;

pub struct BalanceStats {
    batch: Batch,
    summaries: Buffer,
    /// One per row. They are written, and used, only if some matrix is balanced.
    exponents: Buffer,
    /// If not, no matrix is balanced.
    pub has_moved: bool,
}

impl BalanceStats {
    /// Sweeps until no exponent changes, and synchronises with the device after each sweep. Also returns what `begin` makes of the
    /// result, and a number of squarings that no matrix exceeds.
    ///
    /// Most matrices need no balance, so `begin` is first called before that is known, and keeps the device busy meanwhile.
    /// While launches are being captured, this takes every sweep and knows no such number.
    pub fn balancing<F: Real, T>(
        gpu: &Gpu,
        a: &Matrices,
        begin: impl Fn(&Self) -> T,
    ) -> (Self, T, Option<usize>) {
        let mut stats = Self::alloc(gpu, a.batch());
        let mut sweeps = 0;
        loop {
            let next = stats.sweep::<F>(gpu, a);
            let read = (!gpu.is_capturing()).then(|| gpu.start_read(&stats.summaries));
            let begun = (sweeps == 0 && read.is_some()).then(|| begin(&stats));
            let words = read.map(|wait| wait());
            let most = |word| {
                let own = words.as_ref()?.iter().skip(word).step_by(MATRIX_WORDS);
                Some(own.copied().fold(0, u32::max) as usize)
            };
            if most(MOVED) == Some(0) || sweeps == MAX_BALANCE_SWEEPS {
                let begun = begun.unwrap_or_else(|| begin(&stats));
                return (stats, begun, most(MOST_SQUARINGS));
            }
            (stats.exponents, stats.has_moved) = (next, true);
            sweeps += 1;
        }
    }

    pub fn arg(&self) -> StatsLaunch {
        StatsLaunch::new(
            self.summaries.arg::<u32>(),
            self.exponents.arg::<i32>(),
            self.order_octaves(),
            Dims::of(self.batch),
        )
    }

    fn alloc(gpu: &Gpu, batch: Batch) -> Self {
        Self {
            batch,
            summaries: gpu.alloc::<u32>(batch.count * MATRIX_WORDS),
            exponents: gpu.alloc::<i32>(batch.total_rows()),
            has_moved: false,
        }
    }

    fn order_octaves(&self) -> i32 {
        self.batch.order.next_power_of_two().ilog2() as i32
    }

    /// Summarises the matrices under the present exponents, and returns the next ones.
    fn sweep<F: Real>(&self, gpu: &Gpu, a: &Matrices) -> Buffer {
        /// With these, a plane reads whole sectors along rows and along columns alike.
        const LEAST_LANES: usize = 4;

        let (batch, plane) = (self.batch, gpu.limits.plane);
        let lanes = gpu.limits.lanes_per_task(batch.total_rows()).max(LEAST_LANES).min(plane);
        let next = gpu.alloc::<i32>(batch.total_rows());
        let of_rows = gpu.alloc::<u32>(batch.total_rows() * ROW_WORDS);
        // SAFETY: every buffer was allocated for the batch of `a`.
        unsafe {
            sweep_indices::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * lanes),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.arg(),
                SweepLaunch::new(
                    self.exponents.arg::<i32>(),
                    next.arg::<i32>(),
                    of_rows.arg::<u32>(),
                    u32::from(!self.has_moved),
                ),
                LaneConfig::of(gpu, lanes),
            );
            summarize::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * plane),
                gpu.flat_dim(),
                SummariesLaunch::new(
                    of_rows.arg::<u32>(),
                    self.summaries.arg::<u32>(),
                    self.order_octaves(),
                ),
                Dims::of(batch),
                plane,
            );
        }
        next
    }
}

/// The kernels' side of a [`BalanceStats`].
#[derive(CubeType, CubeLaunch)]
pub struct Stats {
    summaries: Box<[u32]>,
    exponents: Box<[i32]>,
    order_octaves: i32,
    pub dims: Dims,
}

#[cube]
impl Stats {
    pub fn scaling<F: Real>(&self, matrix: usize) -> Scaling {
        let first = matrix * MATRIX_WORDS;
        Scaling::new::<F>(
            self.summaries[first + LARGEST],
            self.summaries[first + MAX_LOG2],
            self.summaries[first + MAX_EXPONENT],
            self.order_octaves,
        )
    }

    /// The [`balance_exponent`](Scaling::balance_exponent) of an entry, in the matrix whose rows start at `first`.
    pub fn balance_exponent(&self, scaling: &Scaling, first: usize, row: usize, col: usize) -> i32 {
        let mut shift = 0i32;
        if scaling.balanced {
            shift =
                scaling.balance_exponent(self.exponents[first + row], self.exponents[first + col]);
        }
        shift
    }
}

/// What a sweep reads and writes for each row of the batch.
#[derive(CubeType, CubeLaunch)]
struct Sweep {
    /// The first sweep does not read them, and takes them as zeros.
    exponents: Box<[i32]>,
    next: Box<[i32]>,
    summaries: Box<[u32]>,
    is_first: u32,
}

/// A lane group per row, which reads the column of the same index too.
#[cube(launch_unchecked)]
fn sweep_indices<F: Real, N: Size>(a: Operand<F, N>, sweep: &mut Sweep, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), a.rows);
    let total_rows = a.count * n;
    let batch_row = min(group.flat_index(), total_rows - 1);
    let view = a.view.matrix(batch_row / n);
    let first = batch_row - batch_row % n;
    let mut own = 0i32;
    let mut largest = 0u32;
    let mut row_max = 0u32;
    let mut col_max = 0u32;
    if sweep.is_first != 0 {
        // Without exponents, the largest entry has the largest logarithm.
        let mut col_largest = 0u32;
        for start in range_stepped(group.lane, n, BURST * group.lanes) {
            #[unroll]
            for step in 0..BURST {
                let other = min(start + step * group.lanes, n - 1);
                let (in_row, in_col) =
                    balance::row_and_col_magnitudes(&a.entries, &view, batch_row - first, other);
                largest = max(largest, in_row);
                col_largest = max(col_largest, in_col);
            }
        }
        row_max = balance::clamped_log2::<F>(largest, own, own);
        col_max = balance::clamped_log2::<F>(col_largest, own, own);
    } else {
        own = sweep.exponents[batch_row];
        for other in range_stepped(group.lane, n, group.lanes) {
            let theirs = sweep.exponents[first + other];
            let (in_row, in_col) =
                balance::row_and_col_magnitudes(&a.entries, &view, batch_row - first, other);
            largest = max(largest, in_row);
            row_max = max(row_max, balance::clamped_log2::<F>(in_row, own, theirs));
            col_max = max(col_max, balance::clamped_log2::<F>(in_col, theirs, own));
        }
    }
    let largest = group.greatest::<u32>(largest);
    let row_max = group.greatest::<u32>(row_max);
    let next = balance::next_exponent::<F>(own, row_max, group.greatest::<u32>(col_max));
    if group.leads() && group.flat_index() < total_rows {
        sweep.next[batch_row] = next;
        sweep.summaries[batch_row * ROW_WORDS + LARGEST] = largest;
        sweep.summaries[batch_row * ROW_WORDS + MAX_LOG2] = row_max;
        sweep.summaries[batch_row * ROW_WORDS + MAX_EXPONENT] = max(own, -own) as u32;
        sweep.summaries[batch_row * ROW_WORDS + MOVED] = u32::cast_from(next != own);
    }
}

#[derive(CubeType, CubeLaunch)]
struct Summaries {
    of_rows: Box<[u32]>,
    of_matrices: Box<[u32]>,
    order_octaves: i32,
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn summarize<F: Real>(summaries: &mut Summaries, dims: Dims, #[comptime] plane: usize) {
    let (count, n) = (dims.count, dims.n);
    let group = LaneGroup::full_plane(plane);
    let matrix = min(group.flat_index(), count - 1);
    let mut words = Array::<u32>::new(ROW_WORDS);
    group.greatest_of_records::<u32>(&summaries.of_rows, matrix * n, n, &mut words, ROW_WORDS);
    if group.leads() && group.flat_index() < count {
        #[unroll]
        for word in 0..ROW_WORDS {
            summaries.of_matrices[matrix * MATRIX_WORDS + word] = words[word];
        }
        let scaling = Scaling::new::<F>(
            words[LARGEST],
            words[MAX_LOG2],
            words[MAX_EXPONENT],
            summaries.order_octaves,
        );
        summaries.of_matrices[matrix * MATRIX_WORDS + MOST_SQUARINGS] = scaling.most_squarings();
    }
}
