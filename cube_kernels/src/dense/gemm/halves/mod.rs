//! Real f32 products on tensor cores, with each entry as two f16.
//!
//! Each line (a row of `A` or a column of `B`) is scaled to a largest entry in [2¹⁴, 2¹⁵). An entry is then `hi + 2⁻¹¹ lo`, and
//! a product is `hi·hi + 2⁻¹¹(lo·hi + hi·lo)`. Tensor cores truncate their sums, so they take only a slab of the inner dimension at
//! a time, and the slabs are added outside them: Ootomo and Yokota, "Recovering single precision accuracy from Tensor Cores
//! while surpassing the FP32 theoretical peak performance", IJHPCA 36 (2022).
//!
//! An entry far below the largest of its line loses digits. Those entries are counted, which bounds their effect on each result.
//! A tile in which that could exceed a rounding error, or which meets NaN or infinity, is summed again on the ordinary units.

mod split;
mod sum;

use eigencube_base::{GemmShape, Precision};

pub(crate) use self::split::{Halves, SLAB, split};
use self::sum::shared_bytes;
pub(crate) use self::sum::sum_split_tile;
use super::tiling::Tiling;
use crate::device::{Limits, TensorCores};

/// As [`Tiling::choose`], for a kernel that can take its operands in halves.
pub(crate) fn tiling(limits: &Limits, shape: GemmShape) -> Tiling {
    if !suits(limits, shape) {
        return Tiling::choose(limits, shape);
    }
    let large = Tiling::of_halves(8);
    let fills_device =
        4 * shape.count * large.tiles(shape.rows, shape.cols) >= 3 * limits.multiprocessors;
    if fills_device { large } else { Tiling::of_halves(4) }
}

/// Whether tensor cores save more time than splitting the operands takes.
pub(crate) fn suits(limits: &Limits, shape: GemmShape) -> bool {
    const LEAST_DEPTH: usize = 256;
    /// The least multiplications for each entry that is split.
    const LEAST_REUSE: usize = 192;
    /// Both operands are copied into one buffer, which must not outgrow an allocation.
    const MOST_ENTRIES: usize = 1 << 30;

    let GemmShape { count, rows, cols, depth, dtype } = shape;
    let tiling = Tiling::of_halves(8);
    limits.tensor_cores >= TensorCores::F16
        && dtype.precision == Precision::Single
        && !dtype.complex
        && depth >= LEAST_DEPTH
        && rows * cols >= LEAST_REUSE * (rows + cols)
        && 3 * count * tiling.tiles(rows, cols) >= limits.multiprocessors
        && count * (rows + cols) * depth.next_multiple_of(SLAB) <= MOST_ENTRIES
        && tiling.cube_units() <= limits.units
        && shared_bytes(tiling) <= limits.shared_bytes
}
