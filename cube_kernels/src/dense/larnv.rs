//! Pseudo-random matrices, as from LAPACK's `?larnv`.

use cubecl::prelude::*;
use eigencube_base::Shape;

use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Dense, and real in value. Each matrix holds the same pseudo-random numbers, from the `first` on.
pub fn larnv(gpu: &Gpu, shape: Shape, first: u32) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, shape: Shape, first: u32) -> Matrices {
        let output = Matrices::alloc(gpu, shape);
        // SAFETY: the output was just allocated.
        unsafe {
            fill_random::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                output.arg(),
                first as usize,
            );
        }
        output
    }
    with_precision!(shape.dtype.precision, run(gpu, shape, first))
}

#[cube(launch_unchecked)]
fn fill_random<F: Real, N: Size>(output: &mut Operand<F, N>, first: usize) {
    let (matrix, row, col) = output.locate(flat_pos());
    if matrix < output.count {
        output.entries[flat_pos()] = from_real::<F, N>(probe::<F>(first + row * output.cols + col));
    }
}
