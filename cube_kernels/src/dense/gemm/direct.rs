//! Products of tiny matrices: a unit per entry, with the cache in place of shared memory.

use cubecl::prelude::*;

use super::{Shape, Update};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::View;
use crate::{Gpu, Matrices};

pub(super) fn launch<F: Real>(gpu: &Gpu, shape: Shape, [a, b, c]: [&Matrices; 3], update: Update) {
    // SAFETY: `multiply` checked the three operands against `shape`.
    unsafe {
        gemm_direct::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.count * shape.rows * shape.cols),
            gpu.flat_dim(),
            shape.dtype.parts(),
            a.buffer.arg::<F>(),
            a.view(),
            b.buffer.arg::<F>(),
            b.view(),
            c.buffer.arg::<F>(),
            c.view(),
            shape.count,
            shape.depth,
            shape.rows,
            shape.cols,
            update,
        );
    }
}

#[cube(launch_unchecked)]
fn gemm_direct<F: Real, N: Size>(
    a: &[Entry<F, N>],
    a_view: View,
    b: &[Entry<F, N>],
    b_view: View,
    c: &mut [Entry<F, N>],
    c_view: View,
    count: usize,
    depth: usize,
    #[comptime] rows: usize,
    #[comptime] cols: usize,
    #[comptime] update: Update,
) {
    let matrix = flat_pos() / (rows * cols);
    if matrix < count {
        let row = flat_pos() / cols % rows;
        let col = flat_pos() % cols;
        let a_view = a_view.matrix(matrix);
        let b_view = b_view.matrix(matrix);
        let mut sum = zero::<F, N>();
        for k in 0..depth {
            sum = mul_add(a_view.read(a, row, k), b_view.read(b, k, col), sum);
        }
        store(c, c_view.matrix(matrix).index(row, col), sum, update);
    }
}

#[cube]
pub(super) fn store<F: Real, N: Size>(
    c: &mut [Entry<F, N>],
    index: usize,
    product: Entry<F, N>,
    #[comptime] update: Update,
) {
    if comptime![update == Update::Subtract] {
        c[index] -= product;
    } else {
        c[index] = product;
    }
}
