//! Sets matrices side by side, or apart again.

use cubecl::prelude::*;

use crate::dense::parts::Extents;
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate_in, with_precision};
use crate::{Buffer, Dtype, Gpu, Matrices};

/// Each matrix of `x` is `groups` groups of rows. The dense result has the first row of each group, then the second of
/// each, and so on. So read in rows that are `groups` times as long, it holds the groups side by side.
pub fn interleave_rows(
    gpu: &Gpu,
    extents: Extents,
    complex: bool,
    x: &Matrices,
    groups: usize,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        Extents { count, rows, cols, .. }: Extents,
        dtype: Dtype,
        x: &Matrices,
        groups: usize,
    ) -> Buffer {
        assert!(rows.is_multiple_of(groups));
        x.assert_covers(count, rows, cols, dtype);
        let output = gpu.alloc::<F>(count * rows * cols * dtype.parts());
        // SAFETY: each buffer was just checked or allocated for these extents, and the rows are only permuted.
        unsafe {
            interleave::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * rows * cols),
                gpu.flat_dim(),
                dtype.parts(),
                x.buffer.arg::<F>(),
                x.view(),
                output.arg::<F>(),
                count,
                rows,
                cols,
                groups,
            );
        }
        output
    }
    let dtype = Dtype { precision: extents.precision, complex };
    with_precision!(dtype.precision, run(gpu, extents, dtype, x, groups))
}

#[cube(launch_unchecked)]
fn interleave<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: View,
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
    groups: usize,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let source = row % groups * (rows / groups) + row / groups;
        output[flat_pos()] = view.matrix(matrix).read(x, source, col);
    }
}
