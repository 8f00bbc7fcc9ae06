//! The 2-norms of columns.

use cubecl::prelude::*;

use crate::device::Gpu;
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// A dense row, with a real number for each column of `x`.
pub fn column_norms(gpu: &Gpu, x: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices) -> Matrices {
        let row = x.shape().real_row();
        let (output, lanes) = (Matrices::alloc(gpu, row), gpu.limits.lanes_per_task(row.entries()));
        // SAFETY: the output has a number for each column of `x`.
        unsafe {
            norm_each_column::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(row.entries() * lanes),
                gpu.flat_dim(),
                x.shape().dtype.parts(),
                x.arg(),
                output.buffer().arg::<F>(),
                LaneConfig::of(gpu, lanes),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x))
}

/// A lane group per column.
#[cube(launch_unchecked)]
fn norm_each_column<F: Real, N: Size>(x: Operand<F, N>, output: &mut [F], lanes: LaneConfig) {
    let (group, columns) = (lanes.group(), x.count * x.cols);
    let column = min(group.flat_index(), columns - 1);
    let norm =
        column_norm(&x.entries, &x.view.matrix(column / x.cols), column % x.cols, x.rows, &group);
    if group.leads() && group.flat_index() < columns {
        output[column] = norm;
    }
}

/// The column is scaled first, so that no square overflows.
#[cube]
pub(crate) fn column_norm<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: &View,
    col: usize,
    rows: usize,
    group: &LaneGroup,
) -> F {
    let mut largest = 0u32;
    for row in range_stepped(group.lane, rows, group.lanes) {
        largest = max(largest, entry_magnitude(x[view.index(row, col)]));
    }
    let (down, up) = unit_scales::<F>(group.greatest::<u32>(largest));
    let mut sum = F::new(0.0);
    for row in range_stepped(group.lane, rows, group.lanes) {
        sum += norm_sqr(scaled(x[view.index(row, col)], down));
    }
    group.sum::<F>(sum).sqrt() * up
}
