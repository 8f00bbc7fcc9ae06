//! Makes the largest entry of each row of `Vᴴ` real and positive, and turns the column of `U` with it.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use crate::decomp::eigh::pivot::{group_pivot, oriented, phase_or_nan, pivot_size};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Overwrites the dense rows, and those of a failed matrix with NaN. Returns the factor of each, as a column.
pub fn orient_rows(gpu: &Gpu, vh: &Matrices, status: &Buffer) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, vh: &Matrices, status: &Buffer) -> Matrices {
        let (shape, phases) = (vh.shape(), Matrices::alloc(gpu, Shape { cols: 1, ..vh.shape() }));
        assert!(status.len::<u32>() >= shape.count);
        let lanes = (shape.cols / 4).next_power_of_two().min(gpu.limits.plane);
        // SAFETY: each buffer was just checked or allocated for the shape of `vh`.
        unsafe {
            orient_each_row::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.count * shape.rows * lanes),
                gpu.flat_dim(),
                shape.dtype.parts(),
                vh.arg(),
                status.arg::<u32>(),
                phases.buffer().arg::<F>(),
                LaneConfig::of(gpu, lanes),
            );
        }
        phases
    }
    with_precision!(vh.shape().dtype.precision, run(gpu, vh, status))
}

/// Overwrites both.
pub(super) fn orient<F: Real>(gpu: &Gpu, [u, vh]: [&Matrices; 2], status: &Buffer) {
    let (shape, phases) = (u.shape(), orient_rows(gpu, vh, status));
    assert_eq!(phases.shape(), Shape { rows: shape.cols, cols: 1, ..shape });
    // SAFETY: there is a phase for each column of `u`, as was just checked.
    unsafe {
        turn_columns::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            u.arg(),
            phases.buffer().arg::<F>(),
        );
    }
}

/// A lane group per row. Each lane rewrites only the entries that it read.
#[cube(launch_unchecked)]
fn orient_each_row<F: Real, N: Size>(
    vh: &mut Operand<F, N>,
    status: &[u32],
    phases: &mut [Entry<F, N>],
    lanes: LaneConfig,
) {
    let group = lanes.group();
    let task = min(group.flat_index(), vh.count * vh.rows - 1);
    let (start, cols) = (
        vh.view.matrix(task / vh.rows).index(task % vh.rows, 0usize),
        select(group.flat_index() == task, vh.cols, 0usize),
    );
    let mut best = zero::<F, N>();
    let mut best_col = cols;
    for col in range_stepped(group.lane, cols, group.lanes) {
        let entry = vh.entries[start + col];
        best_col = select(pivot_size(entry) > pivot_size(best), col, best_col);
        best = select(pivot_size(entry) > pivot_size(best), entry, best);
    }
    let (pivot, pivot_col) = group_pivot(&group, best, best_col);
    let succeeded = status[task / vh.rows] == status::OK;
    let phase = phase_or_nan(pivot, succeeded);
    for col in range_stepped(group.lane, cols, group.lanes) {
        vh.entries[start + col] =
            oriented(vh.entries[start + col], phase, succeeded && col == pivot_col);
    }
    if group.leads() && group.flat_index() == task {
        phases[task] = phase;
    }
}

#[cube(launch_unchecked)]
fn turn_columns<F: Real, N: Size>(u: &mut Operand<F, N>, phases: &[Entry<F, N>]) {
    let (matrix, row, col) = u.locate(flat_pos());
    if matrix < u.count {
        let (phase, at) = (phases[matrix * u.cols + col], u.view.matrix(matrix).index(row, col));
        // Eigenvectors come oriented, so a tall `U` is mostly not even read.
        if !is_zero(phase - from_real::<F, N>(F::new(1.0))) {
            u.entries[at] = mul(u.entries[at], conj(phase));
        }
    }
}
