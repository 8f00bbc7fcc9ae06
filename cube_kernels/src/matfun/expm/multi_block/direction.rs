//! The [power of two](balance::direction_exponent) to take out of each direction, once it is balanced like its matrix.

use cubecl::prelude::*;

use super::super::balance;
use super::balance_stats::{BalanceStats, Stats};
use crate::device::{Buffer, Gpu};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Dims, Matrices, Operand};

/// An `i32` per matrix.
pub(super) fn exponents<F: Real>(gpu: &Gpu, direction: &Matrices, stats: &BalanceStats) -> Buffer {
    let (batch, plane) = (direction.batch(), gpu.limits.plane);
    let row_max = gpu.alloc::<u32>(batch.total_rows());
    let exponents = gpu.alloc::<i32>(batch.count);
    // SAFETY: the entry point checked that `direction` has the batch of `stats`, and the rest was allocated for it.
    unsafe {
        find_row_maxima::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            DirectionLaunch::new(direction.arg(), stats.arg()),
            row_max.arg::<u32>(),
            plane,
        );
        find_exponents::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * plane),
            gpu.flat_dim(),
            ReductionLaunch::new(row_max.arg::<u32>(), exponents.arg::<i32>()),
            Dims::of(batch),
            plane,
        );
    }
    exponents
}

/// Directions as given, with the balance of their matrices.
#[derive(CubeType, CubeLaunch)]
struct Direction<F: Real, N: Size> {
    given: Operand<F, N>,
    stats: Stats,
}

/// A plane per row, which finds its largest [`biased_log2`](balance::biased_log2).
#[cube(launch_unchecked)]
fn find_row_maxima<F: Real, N: Size>(
    direction: Direction<F, N>,
    row_max: &mut [u32],
    #[comptime] plane: usize,
) {
    let n = direction.given.rows;
    let total_rows = direction.given.count * n;
    let group = LaneGroup::full_plane(plane);
    let batch_row = min(group.flat_index(), total_rows - 1);
    let (matrix, row) = (batch_row / n, batch_row % n);
    let view = direction.given.view.matrix(matrix);
    let scaling = direction.stats.scaling::<F>(matrix);
    let mut largest = 0u32;
    for col in range_stepped(group.lane, n, group.lanes) {
        let shift = direction.stats.balance_exponent(&scaling, matrix * n, row, col);
        largest = max(
            largest,
            balance::biased_log2(direction.given.entries[view.index(row, col)], shift),
        );
    }
    let largest = group.greatest::<u32>(largest);
    if group.leads() && group.flat_index() < total_rows {
        row_max[batch_row] = largest;
    }
}

/// From a maximum per row to an exponent per matrix.
#[derive(CubeType, CubeLaunch)]
struct Reduction {
    row_max: Box<[u32]>,
    exponents: Box<[i32]>,
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn find_exponents<F: Real>(reduction: &mut Reduction, dims: Dims, #[comptime] plane: usize) {
    let (count, n) = (dims.count, dims.n);
    let group = LaneGroup::full_plane(plane);
    let matrix = min(group.flat_index(), count - 1);
    let mut largest = Array::<u32>::new(1usize);
    group.greatest_of_records::<u32>(&reduction.row_max, matrix * n, n, &mut largest, 1usize);
    if group.leads() && group.flat_index() < count {
        reduction.exponents[matrix] = balance::direction_exponent::<F>(largest[0]);
    }
}
