//! Splits the inner dimension of a product that has few tiles for its depth.
//!
//! Those would leave the device idle. And in `XᴴX` of a tall `X`, a running sum over a million rows loses three digits.

use cubecl::prelude::*;
use eigencube_base::{GemmShape, Shape};

use super::{halves, thin};
use crate::device::{Gpu, Limits};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// A shorter one saves less than adding the partial results takes.
const LEAST_CHUNK: usize = 256;

/// The steps of the inner dimension that are summed in one run.
pub(super) fn chunk(
    limits: &Limits,
    shape @ GemmShape { rows, cols, depth, .. }: GemmShape,
) -> usize {
    let is_deep = depth >= 8 * rows.max(cols).max(LEAST_CHUNK);
    // The partial results take no more memory than an operand, and both sums are about as long.
    let chunk = LEAST_CHUNK.max(rows.min(cols)).max(depth.isqrt() / 2);
    // Tensor cores sum in two steps already.
    let has_short_sums = halves::suits(limits, shape) && depth <= chunk * halves::SLAB;
    if is_deep && !has_short_sums { chunk } else { depth.div_ceil(pieces(limits, shape)) }
}

/// How many it takes to fill the device, and to keep each sum short. A cube waits for each slab of its operands, which only other cubes can
/// hide.
fn pieces(limits: &Limits, shape @ GemmShape { count, rows, cols, depth, .. }: GemmShape) -> usize {
    const TILE: usize = 64;
    const CUBES_PER_MULTIPROCESSOR: usize = 4;
    /// The rounding error of a sum grows with the root of its length.
    const SHORT_PIECE: usize = 512;

    let tiles = count * rows.div_ceil(TILE) * cols.div_ceil(TILE);
    let to_fill = CUBES_PER_MULTIPROCESSOR * limits.multiprocessors / tiles;
    // Together, these take no more memory than an operand.
    let most = depth / LEAST_CHUNK.max(rows.min(cols));
    let pieces = to_fill.max(depth / SHORT_PIECE.max(2 * rows.min(cols))).min(most);
    let is_tiled = !halves::suits(limits, shape) && !thin::suits(shape);
    if is_tiled && pieces > 2 { 1 << pieces.ilog2() } else { 1 }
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
