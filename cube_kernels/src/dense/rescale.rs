//! Multiplies rows and columns by powers of two, which applies or undoes a balance.

use cubecl::prelude::*;

use crate::dense::parts::Extents;
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate_in, with_precision};
use crate::{Buffer, Dtype, Gpu, Matrices};

/// An integer for each row or column, and the factor of 1, 0 or −1 that it is taken with.
pub type Exponents<'a> = (&'a Buffer, i32);

/// The dense `Xᵢⱼ·2^(rᵢ + cⱼ)`, for these exponents of the rows and of the columns.
pub fn rescale(
    gpu: &Gpu,
    extents: Extents,
    complex: bool,
    x: &Matrices,
    exponents: [Exponents; 2],
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        Extents { count, rows, cols, .. }: Extents,
        dtype: Dtype,
        x: &Matrices,
        [(of_rows, row_sign), (of_cols, col_sign)]: [Exponents; 2],
    ) -> Buffer {
        x.assert_covers(count, rows, cols, dtype);
        assert!(of_rows.len::<i32>() >= count * rows && of_cols.len::<i32>() >= count * cols);
        let output = gpu.alloc::<F>(count * rows * cols * dtype.parts());
        // SAFETY: each buffer was just checked or allocated for these extents.
        unsafe {
            shift_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * rows * cols),
                gpu.flat_dim(),
                dtype.parts(),
                x.buffer.arg::<F>(),
                x.view(),
                of_rows.arg::<i32>(),
                of_cols.arg::<i32>(),
                output.arg::<F>(),
                count,
                rows,
                cols,
                row_sign,
                col_sign,
            );
        }
        output
    }
    let dtype = Dtype { precision: extents.precision, complex };
    with_precision!(dtype.precision, run(gpu, extents, dtype, x, exponents))
}

#[cube(launch_unchecked)]
fn shift_entries<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: View,
    of_rows: &[i32],
    of_cols: &[i32],
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
    row_sign: i32,
    col_sign: i32,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let power =
            row_sign * of_rows[matrix * rows + row] + col_sign * of_cols[matrix * cols + col];
        output[flat_pos()] = shifted(view.matrix(matrix).read(x, row, col), power);
    }
}
