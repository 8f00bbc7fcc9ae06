//! Products of a triangle with a few vectors.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::solve::Triangle;

use super::trsm::Triangular;
use crate::device::Gpu;
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The dense `A·B`, for a `triangle` of `a`: BLAS's `?trmm` from the left. It reads `a` once for each column of `b`.
pub(crate) fn trmm<F: Real>(gpu: &Gpu, triangle: Triangle, a: &Matrices, b: &Matrices) -> Matrices {
    let shape = b.shape();
    assert_eq!(a.shape(), Shape { cols: shape.rows, ..shape });
    let (product, lanes) = (Matrices::alloc(gpu, shape), gpu.limits.plane.min(8));
    // SAFETY: `a` was just checked against `b`, whose shape the product has.
    unsafe {
        multiply_triangle::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries() * lanes),
            gpu.flat_dim(),
            shape.dtype.parts(),
            Triangular::of(a, triangle),
            b.arg(),
            product.buffer().arg::<F>(),
            LaneConfig::of(gpu, lanes),
        );
    }
    product
}

/// A lane group per entry.
#[cube(launch_unchecked)]
fn multiply_triangle<F: Real, N: Size>(
    a: Triangular<F, N>,
    b: Operand<F, N>,
    product: &mut [Entry<F, N>],
    lanes: LaneConfig,
) {
    let (group, entries) = (lanes.group(), b.count * b.rows * b.cols);
    let (matrix, row, col) = b.locate(min(group.flat_index(), entries - 1));
    let gap = a.is_unit as usize;
    let (first, end) = (
        select(a.is_upper != 0, row + gap, 0usize),
        select(a.is_upper != 0, b.rows, row + 1 - gap),
    );
    let mut sum = select(a.is_unit != 0 && group.leads(), b.read(matrix, row, col), zero::<F, N>());
    for k in range_stepped(first + group.lane, end, group.lanes) {
        sum = mul_add(a.matrices.read(matrix, row, k), b.read(matrix, k, col), sum);
    }
    let total = group.loose_sum(sum);
    if group.leads() && group.flat_index() < entries {
        product[group.flat_index()] = total;
    }
}
