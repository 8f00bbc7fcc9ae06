//! Batched matrix products, real and complex.
//!
//! The tensor-core routines that Burn selects round f32 operands to TF32, which would leave three digits. Ours keep all of them.

mod direct;
pub(crate) mod halves;
mod operands;
mod split_k;
mod thin;
pub(crate) mod tile;
mod tiled;
pub(crate) mod tiling;

use eigencube_base::{GemmShape, Shape};

use self::operands::Product;
pub(crate) use self::operands::{Accuracy, Update};
use crate::device::Gpu;
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// `A·B`, dense.
pub fn product(gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
    product_to(Accuracy::Componentwise, gpu, a, b)
}

/// The same, to the given `accuracy`.
pub(crate) fn product_to(accuracy: Accuracy, gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
    fn run<F: Real>(accuracy: Accuracy, gpu: &Gpu, a: &Matrices, b: &Matrices) -> Matrices {
        new_product::<F, F, F, F>(accuracy, gpu, a, b)
    }
    with_precision!(a.shape().dtype.precision, run(accuracy, gpu, a, b))
}

/// `A·B` for operands and a result in precisions of their own, with sums in f64.
pub(crate) fn mixed_product<A: Real, B: Real, C: Real>(
    gpu: &Gpu,
    a: &Matrices,
    b: &Matrices,
) -> Matrices {
    new_product::<f64, A, B, C>(Accuracy::Componentwise, gpu, a, b)
}

fn new_product<F: Real, A: Real, B: Real, C: Real>(
    accuracy: Accuracy,
    gpu: &Gpu,
    a: &Matrices,
    b: &Matrices,
) -> Matrices {
    let (shape, depth) =
        (Shape { cols: b.shape().cols, ..a.shape() }.in_precision(C::PRECISION), a.shape().cols);
    let chunk = split_k::chunk(&gpu.limits, shape.in_precision(F::PRECISION).product(depth));
    let c = Matrices::alloc(gpu, Shape { count: shape.count * depth.div_ceil(chunk), ..shape });
    let update = Update::Overwrite;
    launch::<F, A, B, C>(gpu, Product { operands: [a, b, &c], chunk, update, accuracy });
    if chunk < depth { split_k::sum(gpu, &c, shape) } else { c }
}

/// `C = A·B` or `C −= A·B`, on any views. `C` must not share entries with an operand.
pub(crate) fn gemm(gpu: &Gpu, a: &Matrices, b: &Matrices, c: &Matrices, update: Update) {
    gemm_to(Accuracy::Componentwise, gpu, [a, b, c], update);
}

/// The same, to the given `accuracy`.
pub(crate) fn gemm_to(accuracy: Accuracy, gpu: &Gpu, [a, b, c]: [&Matrices; 3], update: Update) {
    fn run<F: Real>(gpu: &Gpu, product: Product) {
        launch::<F, F, F, F>(gpu, product);
    }
    // The kernels store along rows.
    let flips = c.strides().row < c.strides().col && update != Update::SubtractLower;
    let transposed = [b, a, c].map(Matrices::transposed);
    let operands = if flips { transposed.each_ref() } else { [a, b, c] };
    let product = Product { operands, chunk: a.shape().cols, update, accuracy };
    with_precision!(c.shape().dtype.precision, run(gpu, product));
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
    // A strip has another diagonal. The caller bounds the depth of those updates.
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
