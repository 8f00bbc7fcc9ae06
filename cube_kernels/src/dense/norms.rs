//! The sizes of columns and of matrices.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// The 2-norms: a dense row, with a real number for each column of `x`.
pub fn column_norms(gpu: &Gpu, x: &Matrices) -> Matrices {
    measure(gpu, x, true)
}

/// The Frobenius norm of each matrix.
pub(crate) fn frobenius_norms(gpu: &Gpu, x: &Matrices) -> Buffer {
    column_norms(gpu, &column_norms(gpu, x).transposed()).into_buffer()
}

/// A number with the largest [magnitude] in each matrix.
pub(crate) fn largest_entries(gpu: &Gpu, x: &Matrices) -> Buffer {
    measure(gpu, &measure(gpu, x, false).transposed(), false).into_buffer()
}

fn measure(gpu: &Gpu, x: &Matrices, takes_norms: bool) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, takes_norms: bool) -> Matrices {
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
                takes_norms.into(),
                output.buffer().arg::<F>(),
                LaneConfig::of(gpu, lanes),
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, takes_norms))
}

/// A lane group per column.
#[cube(launch_unchecked)]
fn norm_each_column<F: Real, N: Size>(
    x: Operand<F, N>,
    takes_norms: u32,
    output: &mut [F],
    lanes: LaneConfig,
) {
    let (group, columns) = (lanes.group(), x.count * x.cols);
    let column = min(group.flat_index(), columns - 1);
    let (view, col) = (x.view.matrix(column / x.cols), column % x.cols);
    let norm = if takes_norms != 0 {
        column_norm(&x.entries, &view, col, x.rows, &group)
    } else {
        from_high_word::<F>(column_magnitude(&x.entries, &view, col, x.rows, &group))
    };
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
    let (down, up) = unit_scales::<F>(column_magnitude(x, view, col, rows, group));
    let mut sum = F::new(0.0);
    for row in range_stepped(group.lane, rows, group.lanes) {
        sum += norm_sqr(scaled(x[view.index(row, col)], down));
    }
    group.sum::<F>(sum).sqrt() * up
}

#[cube]
fn column_magnitude<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: &View,
    col: usize,
    rows: usize,
    group: &LaneGroup,
) -> u32 {
    let mut largest = 0u32;
    for row in range_stepped(group.lane, rows, group.lanes) {
        largest = max(largest, entry_magnitude(x[view.index(row, col)]));
    }
    group.greatest::<u32>(largest)
}
