//! Batched matrix products, real and complex.
//!
//! Products run on the ordinary multiply-add units. The tensor-core routines that Burn selects
//! round f32 operands to TF32, which would leave three digits.

mod direct;
pub(crate) mod tiled;

use crate::scalar::Real;
use crate::view::with_precision;
use crate::{Batch, Buffer, Dtype, Gpu, Matrices};

/// `count` products of a `rows` by `depth` matrix and a `depth` by `cols` one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub count: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub dtype: Dtype,
}

impl Shape {
    pub(crate) fn square(Batch { count, order, dtype }: Batch) -> Self {
        Self { count, rows: order, cols: order, depth: order, dtype }
    }
}

/// What becomes of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Update {
    Overwrite,
    Subtract,
}

/// `A·B`, dense.
pub fn product(gpu: &Gpu, shape: Shape, a: &Matrices, b: &Matrices) -> Buffer {
    let output = gpu.alloc::<u8>(shape.count * shape.rows * shape.cols * shape.dtype.entry_bytes());
    let c = Matrices::dense(output.clone(), shape.rows, shape.cols);
    multiply(gpu, shape, [a, b, &c], Update::Overwrite);
    output
}

/// `C −= A·B`. `C` must not share memory with an operand.
pub(crate) fn subtract_product(gpu: &Gpu, shape: Shape, a: &Matrices, b: &Matrices, c: &Matrices) {
    multiply(gpu, shape, [a, b, c], Update::Subtract);
}

fn multiply(gpu: &Gpu, shape: Shape, operands: [&Matrices; 3], update: Update) {
    /// Up to this many rows and columns, even the smallest tile would be mostly padding.
    const DIRECT_SIDE: usize = 8;

    fn launch<F: Real>(gpu: &Gpu, shape: Shape, operands: [&Matrices; 3], update: Update) {
        let Shape { count, rows, cols, depth, dtype } = shape;
        let [a, b, c] = operands;
        a.assert_covers(count, rows, depth, dtype);
        b.assert_covers(count, depth, cols, dtype);
        c.assert_covers(count, rows, cols, dtype);
        if rows.max(cols) <= DIRECT_SIDE {
            direct::launch::<F>(gpu, shape, operands, update);
        } else {
            tiled::launch::<F>(gpu, shape, operands, update);
        }
    }
    with_precision!(shape.dtype.precision, launch(gpu, shape, operands, update));
}
