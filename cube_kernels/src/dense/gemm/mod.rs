//! Batched matrix products, real and complex.
//!
//! Products run on the ordinary multiply-add units. The tensor-core routines that Burn selects
//! round f32 operands to TF32, which would leave three digits.

mod direct;
mod operands;
pub(crate) mod tiled;

use eigencube_base::Shape;

pub(crate) use self::operands::Update;
use crate::device::Gpu;
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// `A·B`, dense.
pub fn product(gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
    let c = Matrices::alloc(gpu, Shape { cols: b.shape().cols, ..a.shape() });
    gemm(gpu, a, b, &c, Update::Overwrite);
    c
}

/// `C = A·B` or `C −= A·B`, on any views. `C` must not share entries with an operand.
pub(crate) fn gemm(gpu: &Gpu, a: &Matrices, b: &Matrices, c: &Matrices, update: Update) {
    /// Up to this many rows and columns, even the smallest tile would be mostly padding.
    const DIRECT_SIDE: usize = 8;

    fn launch<F: Real>(gpu: &Gpu, operands @ [a, b, c]: [&Matrices; 3], update: Update) {
        let shape = c.shape().product(a.shape().cols);
        assert_eq!((a.shape(), b.shape()), (shape.left(), shape.right()));
        if shape.rows.max(shape.cols) <= DIRECT_SIDE {
            direct::launch::<F>(gpu, shape, operands, update);
        } else {
            tiled::launch::<F>(gpu, shape, operands, update);
        }
    }
    with_precision!(c.shape().dtype.precision, launch(gpu, [a, b, c], update));
}
