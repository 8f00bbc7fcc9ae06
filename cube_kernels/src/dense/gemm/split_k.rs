//! Splits the inner dimension of a product that is far deeper than it is wide, such as `XᴴX` of a tall `X`.
//!
//! Its few tiles would leave the device idle, and a running sum over a million rows loses three digits.

use cubecl::prelude::*;
use eigencube_base::{GemmShape, Shape};

use super::halves;
use crate::device::{Gpu, Limits};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The steps of the inner dimension that are summed in one run.
pub(super) fn chunk(
    limits: &Limits,
    shape @ GemmShape { rows, cols, depth, .. }: GemmShape,
) -> usize {
    const LEAST_CHUNK: usize = 256;
    let is_deep = depth >= 8 * rows.max(cols).max(LEAST_CHUNK);
    // The partial results take no more memory than an operand, and both sums are about as long.
    let chunk = LEAST_CHUNK.max(rows.min(cols)).max(depth.isqrt() / 2);
    // Tensor cores sum in two steps already.
    let has_short_sums = halves::suits(limits, shape) && depth <= chunk * halves::SLAB;
    if is_deep && !has_short_sums { chunk } else { depth }
}

/// Dense matrices of this `shape`, each the sum of as many consecutive `partial` ones.
pub(super) fn sum(gpu: &Gpu, partial: &Matrices, shape: Shape) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, partial: &Matrices, shape: Shape) -> Matrices {
        assert_eq!(partial.shape(), Shape { count: partial.shape().count, ..shape });
        let (output, lanes) =
            (Matrices::alloc(gpu, shape), gpu.limits.lanes_per_task(shape.entries()));
        // SAFETY: the matrices are of one size, and the kernel derives the number of terms from their counts.
        unsafe {
            sum_chunks::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries() * lanes),
                gpu.flat_dim(),
                shape.dtype.parts(),
                partial.arg(),
                output.arg(),
                LaneConfig::of(gpu, lanes),
            );
        }
        output
    }
    with_precision!(shape.dtype.precision, run(gpu, partial, shape))
}

/// A lane group per entry.
#[cube(launch_unchecked)]
fn sum_chunks<F: Real, N: Size>(
    partial: Operand<F, N>,
    output: &mut Operand<F, N>,
    lanes: LaneConfig,
) {
    let (group, entries) = (lanes.group(), output.count * output.rows * output.cols);
    let (matrix, row, col) = output.locate(min(group.flat_index(), entries - 1));
    let chunks = partial.count / output.count;
    let mut sum = zero::<F, N>();
    for chunk in range_stepped(group.lane, chunks, group.lanes) {
        sum += partial.read(matrix * chunks + chunk, row, col);
    }
    let total = group.loose_sum(sum);
    if group.leads() && group.flat_index() < entries {
        output.entries[group.flat_index()] = total;
    }
}
