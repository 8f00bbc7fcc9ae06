//! Batched matrix products, real and complex.
//!
//! Products run on the ordinary multiply-add units. The tensor-core routines that Burn selects
//! round f32 operands to TF32, which would leave three digits.

mod direct;
mod operands;
mod split;
pub(crate) mod tiled;

use eigencube_base::Shape;

use self::operands::Product;
pub(crate) use self::operands::Update;
use crate::device::Gpu;
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// `A·B`, dense.
pub fn product(gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
    let (shape, depth) = (Shape { cols: b.shape().cols, ..a.shape() }, a.shape().cols);
    let chunk = split::chunk(shape.product(depth));
    let c = Matrices::alloc(gpu, Shape { count: shape.count * depth.div_ceil(chunk), ..shape });
    launch(gpu, Product { operands: [a, b, &c], chunk, update: Update::Overwrite });
    if chunk < depth { split::sum(gpu, &c, shape) } else { c }
}

/// `C = A·B` or `C −= A·B`, on any views. `C` must not share entries with an operand.
pub(crate) fn gemm(gpu: &Gpu, a: &Matrices, b: &Matrices, c: &Matrices, update: Update) {
    let chunk = a.shape().cols;
    // The kernels store along rows.
    if c.strides().row < c.strides().col && update != Update::SubtractLower {
        let operands = [b, a, c].map(Matrices::transposed);
        launch(gpu, Product { operands: operands.each_ref(), chunk, update });
    } else {
        launch(gpu, Product { operands: [a, b, c], chunk, update });
    }
}

fn launch(gpu: &Gpu, product: Product) {
    /// Up to this many rows and columns, even the smallest tile would be mostly padding.
    const DIRECT_SIDE: usize = 8;

    fn run<F: Real>(gpu: &Gpu, product: Product, side: usize) {
        if side <= DIRECT_SIDE {
            direct::launch::<F>(gpu, product);
        } else {
            tiled::launch::<F>(gpu, product);
        }
    }
    let Shape { rows, cols, dtype, .. } = product.operands[2].shape();
    with_precision!(dtype.precision, run(gpu, product, rows.max(cols)));
}
