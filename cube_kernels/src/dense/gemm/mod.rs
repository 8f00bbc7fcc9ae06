//! Batched matrix products, real and complex.
//!
//! Products run on the ordinary multiply-add units. The tensor-core routines that Burn selects
//! round f32 operands to TF32, which would leave three digits.

mod direct;
mod operands;
mod split;
mod thin;
pub(crate) mod tiled;

use eigencube_base::{GemmShape, Shape};

use self::operands::Product;
pub(crate) use self::operands::Update;
use crate::device::Gpu;
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// `A·B`, dense.
pub fn product(gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
        mixed_product::<F, F, F, F>(gpu, a, b)
    }
    with_precision!(a.shape().dtype.precision, run(gpu, a, b))
}

/// The same for operands and a result in precisions of their own, with sums in `F`.
pub(crate) fn mixed_product<F: Real, A: Real, B: Real, C: Real>(
    gpu: &Gpu,
    a: &Matrices,
    b: &Matrices,
) -> Matrices {
    let (shape, depth) =
        (Shape { cols: b.shape().cols, ..a.shape() }.in_precision(C::PRECISION), a.shape().cols);
    let chunk = split::chunk(shape.product(depth));
    let c = Matrices::alloc(gpu, Shape { count: shape.count * depth.div_ceil(chunk), ..shape });
    launch::<F, A, B, C>(gpu, Product { operands: [a, b, &c], chunk, update: Update::Overwrite });
    if chunk < depth { split::sum(gpu, &c, shape) } else { c }
}

/// `C = A·B` or `C −= A·B`, on any views. `C` must not share entries with an operand.
pub(crate) fn gemm(gpu: &Gpu, a: &Matrices, b: &Matrices, c: &Matrices, update: Update) {
    fn run<F: Real>(gpu: &Gpu, operands: [&Matrices; 3], update: Update) {
        launch::<F, F, F, F>(gpu, Product { operands, chunk: operands[0].shape().cols, update });
    }
    // The kernels store along rows.
    let flips = c.strides().row < c.strides().col && update != Update::SubtractLower;
    let transposed = [b, a, c].map(Matrices::transposed);
    let operands = if flips { transposed.each_ref() } else { [a, b, c] };
    with_precision!(c.shape().dtype.precision, run(gpu, operands, update));
}

fn launch<F: Real, A: Real, B: Real, C: Real>(gpu: &Gpu, product: Product) {
    /// Up to this many rows and columns, even the smallest tile would be mostly padding.
    const DIRECT_SIDE: usize = 8;

    let Shape { rows, cols, .. } = product.operands[2].shape();
    if rows.max(cols) <= DIRECT_SIDE {
        direct::launch::<F, A, B, C>(gpu, product);
    } else if thin::suits(product.shape::<F>()) {
        thin::launch::<F, A, B, C>(gpu, product);
    } else {
        in_strips(gpu, product, product.shape::<F>(), tiled::launch::<F, A, B, C>);
    }
}

/// Gives `launch` as many rows at a time as a display's watchdog allows.
fn in_strips(gpu: &Gpu, product: Product, shape: GemmShape, launch: fn(&Gpu, Product)) {
    /// Whole tiles of any size.
    const STRIP: usize = 128;

    let GemmShape { count, rows, cols, depth, dtype } = shape;
    let flops = [2 * STRIP, count, cols, depth].iter().map(|&factor| factor as u64).product();
    let height = gpu.limits.tasks_per_launch(flops, dtype).max(1).saturating_mul(STRIP);
    // A strip has another diagonal. Those updates are only a few panels deep.
    if rows <= height || product.update == Update::SubtractLower {
        return launch(gpu, product);
    }
    let [a, b, c] = product.operands;
    for first in (0..rows).step_by(height) {
        let [a, c] = [a, c].map(|x| x.block(first..rows.min(first + height), 0..x.shape().cols));
        launch(gpu, Product { operands: [&a, b, &c], ..product });
        gpu.end_piece();
    }
}
