//! Complex matrices, to and from their real and imaginary parts.

use cubecl::prelude::*;
use eigencube_base::{MAX_ENTRIES, Shape};

use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Dense complex matrices.
pub fn join(gpu: &Gpu, re: &Matrices, im: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, re: &Matrices, im: &Matrices) -> Matrices {
        let shape = re.shape();
        assert!(im.shape() == shape && !shape.dtype.complex && shape.entries() <= MAX_ENTRIES);
        let output = Matrices::alloc(gpu, Shape { dtype: shape.dtype.complexified(), ..shape });
        // SAFETY: all three have the same sizes.
        unsafe {
            join_parts::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                re.arg(),
                im.arg(),
                output.buffer().arg::<F>(),
            );
        }
        output
    }
    with_precision!(re.shape().dtype.precision, run(gpu, re, im))
}

/// The dense real and imaginary parts.
pub fn split(gpu: &Gpu, complex: &Matrices) -> [Matrices; 2] {
    fn run<F: Real>(gpu: &Gpu, complex: &Matrices) -> [Matrices; 2] {
        let shape = complex.shape();
        assert!(shape.dtype.complex && shape.entries() <= MAX_ENTRIES);
        let [re, im] = [(); 2].map(|()| Matrices::alloc(gpu, shape.real()));
        // SAFETY: all three have the same sizes.
        unsafe {
            split_parts::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                complex.arg(),
                re.buffer().arg::<F>(),
                im.buffer().arg::<F>(),
            );
        }
        [re, im]
    }
    with_precision!(complex.shape().dtype.precision, run(gpu, complex))
}

#[cube(launch_unchecked)]
fn join_parts<F: Real>(
    real: Operand<F, Const<1>>,
    imaginary: Operand<F, Const<1>>,
    output: &mut [Entry<F, Const<2>>],
) {
    let (matrix, row, col) = real.locate(flat_pos());
    if matrix < real.count {
        output[flat_pos()] = entry::<F, Const<2>>(
            re(real.read(matrix, row, col)),
            re(imaginary.read(matrix, row, col)),
        );
    }
}

#[cube(launch_unchecked)]
fn split_parts<F: Real>(complex: Operand<F, Const<2>>, real: &mut [F], imaginary: &mut [F]) {
    let (matrix, row, col) = complex.locate(flat_pos());
    if matrix < complex.count {
        let entry = complex.read(matrix, row, col);
        real[flat_pos()] = re(entry);
        imaginary[flat_pos()] = im(entry);
    }
}
