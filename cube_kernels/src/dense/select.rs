//! Takes each matrix from one of two batches.

use cubecl::prelude::*;
use eigencube_base::status;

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

/// Whether one of `count` status words may be a failure. It synchronises with the device, unless launches are being captured.
pub fn may_have_failed(gpu: &Gpu, status: &Buffer, count: usize) -> bool {
    const { assert!(status::OK == 0) };
    gpu.is_capturing() || gpu.any(status, count)
}

/// For each of `count` matrices, its `words` of `first`, or of `second` if its `status` is a failure. They may be of any type.
pub fn replace_failed(
    gpu: &Gpu,
    [count, words]: [usize; 2],
    [first, second]: [&Buffer; 2],
    status: &Buffer,
) -> Buffer {
    let len = count * words;
    assert!(first.len::<u32>().min(second.len::<u32>()) >= len && status.len::<u32>() >= count);
    let output = gpu.alloc::<u32>(len);
    // SAFETY: each buffer was just checked or allocated for those sizes.
    unsafe {
        copy_words::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(len),
            gpu.flat_dim(),
            status.arg::<u32>(),
            first.arg::<u32>(),
            second.arg::<u32>(),
            output.arg::<u32>(),
            count,
            words,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn copy_words(
    statuses: &[u32],
    first: &[u32],
    second: &[u32],
    output: &mut [u32],
    count: usize,
    words: usize,
) {
    let (at, matrix) = (flat_pos(), flat_pos() / words);
    if matrix < count {
        output[at] = select(statuses[matrix] == status::OK, first[at], second[at]);
    }
}
