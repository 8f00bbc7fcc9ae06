//! Applies the [scaling](super::super::balance::Scaling) of each matrix before the products, and undoes it near their end.

use cubecl::prelude::*;

use super::super::balance::undo_step;
use super::balance_stats::{BalanceStats, Stats};
use super::entrywise::{self, ENTRIES, Share};
use crate::device::{Buffer, Gpu};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// `input` as `stats` scale it, dense. With [exponents](super::direction::exponents) of its own, it is a direction.
pub(super) fn apply<F: Real>(
    gpu: &Gpu,
    input: &Matrices,
    stats: &BalanceStats,
    direction_exponents: Option<&Buffer>,
) -> Matrices {
    let batch = input.batch();
    let output = Matrices::alloc(gpu, batch);
    // SAFETY: the entry points checked that `input` has the batch of `stats`. The rest was allocated for it, but for
    // exponents that are not read.
    unsafe {
        apply_scaling::launch_unchecked::<F>(
            &gpu.client,
            entrywise::cubes(gpu, batch),
            gpu.flat_dim(),
            batch.dtype.parts(),
            input.arg(),
            exponents_arg(gpu, stats, direction_exponents),
            output.buffer().arg::<F>(),
        );
    }
    output
}

/// Undoes [`apply`] in place, for the matrices whose [`undo_step`] is `step`.
pub(super) fn undo<F: Real>(
    gpu: &Gpu,
    layer: &Matrices,
    stats: &BalanceStats,
    direction_exponents: Option<&Buffer>,
    squarings: &Buffer,
    step: usize,
) {
    let batch = layer.batch();
    // SAFETY: every buffer was allocated for `batch`, but for exponents that are not read.
    unsafe {
        undo_scaling::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * gpu.limits.plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            LayerLaunch::new(layer.buffer().arg::<F>(), squarings.arg::<u32>(), step as u32),
            exponents_arg(gpu, stats, direction_exponents),
            gpu.limits.plane,
        );
    }
}

fn exponents_arg(
    gpu: &Gpu,
    stats: &BalanceStats,
    of_directions: Option<&Buffer>,
) -> ExponentsLaunch {
    let bound = of_directions.cloned().unwrap_or_else(|| gpu.alloc::<i32>(1));
    ExponentsLaunch::new(stats.arg(), bound.arg::<i32>(), of_directions.is_some())
}

/// The powers of two that scale one layer.
#[derive(CubeType, CubeLaunch)]
struct Exponents {
    stats: Stats,
    /// One per matrix, if the layer is a direction.
    of_directions: Box<[i32]>,
    #[cube(comptime)]
    is_direction: bool,
}

#[cube(launch_unchecked)]
fn apply_scaling<F: Real, N: Size>(
    input: Operand<F, N>,
    exponents: Exponents,
    output: &mut [Entry<F, N>],
) {
    let (n, share) = (input.rows, Share::new(input.rows));
    let (matrix, row) = (share.matrix, share.row);
    if matrix < input.count {
        let mut entries = Array::<Entry<F, N>>::new(ENTRIES);
        #[unroll]
        for i in 0..ENTRIES {
            entries[i] = input.read(matrix, row, share.col(i));
        }
        let scaling = exponents.stats.scaling::<F>(matrix);
        #[unroll]
        for i in 0..ENTRIES {
            let shift = exponents.stats.balance_exponent(&scaling, matrix * n, row, share.col(i));
            output[share.at(i)] = if comptime![exponents.is_direction] {
                shifted(entries[i], shift - exponents.of_directions[matrix])
            } else {
                scaling.apply(entries[i], shift)
            };
        }
    }
}

/// Dense matrices before squaring number `step`, and how many each takes.
#[derive(CubeType, CubeLaunch)]
struct Layer<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    squarings: Box<[u32]>,
    step: u32,
}

/// A plane per row, because most launches have nothing to do.
#[cube(launch_unchecked)]
fn undo_scaling<F: Real, N: Size>(
    layer: &mut Layer<F, N>,
    exponents: Exponents,
    #[comptime] plane: usize,
) {
    let (n, step) = (exponents.stats.dims.n, layer.step);
    let total_rows = exponents.stats.dims.count * n;
    let group = LaneGroup::full_plane(plane);
    let batch_row = group.flat_index();
    let matrix = min(batch_row, total_rows - 1) / n;
    let scaling = exponents.stats.scaling::<F>(matrix);
    let of_direction = if comptime![exponents.is_direction] {
        exponents.of_directions[matrix]
    } else {
        0i32.runtime()
    };
    if batch_row < total_rows
        && step == undo_step(layer.squarings[matrix])
        && (scaling.balanced || of_direction != 0)
    {
        for col in range_stepped(group.lane, n, group.lanes) {
            let shift = exponents.stats.balance_exponent(&scaling, matrix * n, batch_row % n, col);
            let at = batch_row * n + col;
            layer.entries[at] = shifted(layer.entries[at], of_direction - shift);
        }
    }
}
