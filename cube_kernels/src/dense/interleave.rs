//! Sets matrices side by side, or apart again.

use cubecl::prelude::*;

use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Each matrix of `x` is `groups` groups of rows. The dense result has the first row of each group, then the second of
/// each, and so on. So read in rows that are `groups` times as long, it holds the groups side by side.
pub fn interleave_rows(gpu: &Gpu, x: &Matrices, groups: usize) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, groups: usize) -> Matrices {
        let shape = x.shape();
        assert!(shape.rows.is_multiple_of(groups));
        let output = Matrices::alloc(gpu, shape);
        // SAFETY: the output has the shape of `x`, whose rows are only permuted.
        unsafe {
            interleave::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                x.arg(),
                output.buffer().arg::<F>(),
                groups,
            );
        }
        output
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, groups))
}

#[cube(launch_unchecked)]
fn interleave<F: Real, N: Size>(x: Operand<F, N>, output: &mut [Entry<F, N>], groups: usize) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let source = row % groups * (x.rows / groups) + row / groups;
        output[flat_pos()] = x.read(matrix, source, col);
    }
}
