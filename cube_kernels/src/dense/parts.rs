//! Complex matrices, to and from their real and imaginary parts.

use cubecl::prelude::*;

use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate_in, with_precision};
use crate::{Buffer, Dtype, Gpu, MAX_ENTRIES, Matrices, Precision};

/// `count` matrices of `rows` by `cols` entries, all at least 1.
#[derive(Clone, Copy, Debug)]
pub struct Extents {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub precision: Precision,
}

impl Extents {
    fn entries(self) -> usize {
        self.count * self.rows * self.cols
    }

    fn assert_held_by(self, matrices: &Matrices, complex: bool) {
        assert!(self.entries() <= MAX_ENTRIES, "{self:?} is too large to index");
        let dtype = Dtype { precision: self.precision, complex };
        matrices.assert_covers(self.count, self.rows, self.cols, dtype);
    }
}

/// Dense complex matrices.
pub fn join(gpu: &Gpu, extents: Extents, re: &Matrices, im: &Matrices) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, extents: Extents, re: &Matrices, im: &Matrices) -> Buffer {
        extents.assert_held_by(re, false);
        extents.assert_held_by(im, false);
        let output = gpu.alloc::<F>(2 * extents.entries());
        // SAFETY: each buffer was just checked or allocated for `extents`.
        unsafe {
            join_parts::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(extents.entries()),
                gpu.flat_dim(),
                2,
                re.buffer.arg::<F>(),
                re.view(),
                im.buffer.arg::<F>(),
                im.view(),
                output.arg::<F>(),
                extents.count,
                extents.rows,
                extents.cols,
            );
        }
        output
    }
    with_precision!(extents.precision, run(gpu, extents, re, im))
}

/// The dense real and imaginary parts.
pub fn split(gpu: &Gpu, extents: Extents, complex: &Matrices) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, extents: Extents, complex: &Matrices) -> [Buffer; 2] {
        extents.assert_held_by(complex, true);
        let [re, im] = [(); 2].map(|()| gpu.alloc::<F>(extents.entries()));
        // SAFETY: each buffer was just checked or allocated for `extents`.
        unsafe {
            split_parts::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(extents.entries()),
                gpu.flat_dim(),
                2,
                complex.buffer.arg::<F>(),
                complex.view(),
                re.arg::<F>(),
                im.arg::<F>(),
                extents.count,
                extents.rows,
                extents.cols,
            );
        }
        [re, im]
    }
    with_precision!(extents.precision, run(gpu, extents, complex))
}

#[cube(launch_unchecked)]
fn join_parts<F: Real, N: Size>(
    real: &[F],
    real_view: View,
    imaginary: &[F],
    imaginary_view: View,
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        output[flat_pos()] = entry::<F, N>(
            real[real_view.matrix(matrix).index(row, col)],
            imaginary[imaginary_view.matrix(matrix).index(row, col)],
        );
    }
}

#[cube(launch_unchecked)]
fn split_parts<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    real: &mut [F],
    imaginary: &mut [F],
    count: usize,
    rows: usize,
    cols: usize,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let entry = view.matrix(matrix).read(input, row, col);
        real[flat_pos()] = re(entry);
        imaginary[flat_pos()] = im(entry);
    }
}
