//! Finds the scales of the rows and columns, and copies the matrices at those scales.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, Pivoting, ROWS};

use super::super::problem::{NO_EXPONENT, settled, shifted_exponent};
use super::workspace::{GREW, NOT_FINITE, REVERSED, Records, Workspace, ZERO_PIVOT};
use crate::device::{Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

pub(super) fn find_exponents<F: Real>(
    gpu: &Gpu,
    work: &Workspace,
    a: &Matrices,
    pivoting: Pivoting,
) {
    assert_eq!(a.shape(), work.lu.shape());
    for (axis, x) in [(ROWS, a.clone()), (COLS, a.transposed())] {
        let shape = x.shape();
        let (tasks, is_scaled) =
            (shape.count * shape.rows, axis == COLS || pivoting == Pivoting::Equilibrated);
        let lanes = gpu.limits.lanes_per_task(tasks);
        // SAFETY: the records were allocated for the shape of `a`, which was just checked.
        unsafe {
            largest_exponents::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(tasks * lanes),
                gpu.flat_dim(),
                shape.dtype.parts(),
                AxisLaunch::new(x.arg(), axis, is_scaled.into()),
                work.records(),
                LaneConfig::of(gpu, lanes),
            );
        }
    }
}

/// Matrices whose rows are the rows or the columns of `A`.
#[derive(CubeType, CubeLaunch)]
struct Axis<F: Real, N: Size> {
    x: Operand<F, N>,
    axis: usize,
    is_scaled: u32,
}

/// A lane group per row. Those of the columns start from the exponents of the rows.
#[cube(launch_unchecked)]
fn largest_exponents<F: Real, N: Size>(
    along: Axis<F, N>,
    records: &mut Records,
    lanes: LaneConfig,
) {
    let (group, tasks) = (lanes.group(), along.x.count * along.x.rows);
    let task = min(group.flat_index(), tasks - 1);
    let (matrix, row) = (task / along.x.rows, task % along.x.rows);
    let mut power = NO_EXPONENT.runtime();
    for col in
        range_stepped(group.lane, select(along.is_scaled != 0, along.x.cols, 0usize), group.lanes)
    {
        let mut shift = 0i32;
        if along.axis == COLS {
            shift = records.indices.exponent(matrix, ROWS, col);
        }
        power = max(power, shifted_exponent(along.x.read(matrix, row, col), shift));
    }
    let power = settled(group.greatest::<i32>(power));
    if group.leads() && group.flat_index() < tasks {
        records.indices.set_exponent(matrix, along.axis, row, power);
        if row == 0 {
            records.set(matrix, GREW, false);
        }
        if task == 0 {
            records.any_grew[0] = 0u32;
        }
    }
}

pub(super) fn copy<F: Real>(gpu: &Gpu, work: &Workspace, a: &Matrices) {
    let shape = work.lu.shape();
    assert_eq!(a.shape(), shape);
    // SAFETY: the workspace was allocated for the shape of `a`, which was just checked.
    unsafe {
        copy_scaled::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            a.transposed().arg(),
            work.records(),
            work.lu.transposed().buffer().arg::<F>(),
        );
    }
}

/// Both matrices are transposed.
#[cube(launch_unchecked)]
fn copy_scaled<F: Real, N: Size>(a: Operand<F, N>, records: &mut Records, lu: &mut [Entry<F, N>]) {
    let (matrix, col, row) = a.locate(flat_pos());
    if matrix < a.count {
        let is_reversed = records.has(matrix, GREW);
        let origin = select(is_reversed, a.rows - 1 - col, col);
        let power = records.indices.exponent(matrix, ROWS, row)
            + records.indices.exponent(matrix, COLS, origin);
        lu[flat_pos()] = shifted(a.read(matrix, origin, row), -power);
        if row == 0 {
            records.indices.set_origin(matrix, COLS, col, origin);
            if col == 0 {
                records.set(matrix, NOT_FINITE, false);
                records.set(matrix, ZERO_PIVOT, false);
                records.set(matrix, REVERSED, is_reversed);
            }
        }
    }
}
