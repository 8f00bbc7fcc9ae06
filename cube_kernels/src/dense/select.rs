//! Takes each matrix from one of two batches.

use cubecl::prelude::*;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Dense: the matrix in `chosen` where its word in `flags` is not zero, and otherwise that in `other`.
pub(crate) fn select_matrices<F: Real>(
    gpu: &Gpu,
    flags: &Buffer,
    chosen: &Matrices,
    other: &Matrices,
) -> Matrices {
    let (shape, output) = (chosen.shape(), Matrices::alloc(gpu, chosen.shape()));
    assert!(other.shape() == shape && flags.len::<u32>() >= shape.count);
    // SAFETY: each buffer was just checked or allocated for that shape.
    unsafe {
        copy_either::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            flags.arg::<u32>(),
            chosen.arg(),
            other.arg(),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn copy_either<F: Real, N: Size>(
    flags: &[u32],
    chosen: Operand<F, N>,
    other: Operand<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = chosen.locate(flat_pos());
    if matrix < chosen.count {
        output[flat_pos()] = if flags[matrix] != 0 {
            chosen.read(matrix, row, col)
        } else {
            other.read(matrix, row, col)
        };
    }
}
