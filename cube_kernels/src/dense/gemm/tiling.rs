//! How a product is divided into tiles, and a tile among the units of a cube.

use cubecl::prelude::*;
use eigencube_base::{Dtype, GemmShape, Precision};

use crate::device::{Limits, TensorCores, cube_pos, place_in_square};
use crate::scalar::*;
use crate::view::View;

/// Steps of the inner dimension that are staged in shared memory at once.
pub(super) const SLAB: usize = 8;
/// What a unit reads from a slab in one wide load.
const RUN_BYTES: usize = 16;

/// How a cube covers its tile: `units` by `units` units, each with `block` by `block` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub units: usize,
    pub block: usize,
    /// Consecutive entries of a block.
    pub run: usize,
    /// Each plane is then 8 by 4 units, as tensor cores hold their sums.
    pub(super) on_tensor_cores: bool,
}

impl Tiling {
    /// Units and blocks, from the most reuse per load to the least padding.
    const CHOICES: [(usize, usize); 4] = [(16, 8), (16, 4), (8, 4), (8, 2)];
    /// The most scalars that a unit's sums may have. A complex product already reuses each load.
    const BLOCK_SCALARS: usize = 64;
    /// Up to this depth, as in a panel's update, a product is mostly bound by the latency of its output. Small blocks leave
    /// registers for more cubes, which hide it.
    const SHALLOW: usize = 64;

    /// For operands in [halves](super::halves), with a `block` of 4 or 8.
    pub(super) const fn of_halves(block: usize) -> Self {
        Self { units: 16, block, run: 4, on_tensor_cores: true }
    }

    /// The largest tiling that fits the device, nearly fills it, and is not mostly padding.
    pub(crate) fn choose(limits: &Limits, shape: GemmShape) -> Self {
        Self::largest(limits, shape.dtype, |tiling| {
            let tiles = tiling.tiles(shape.rows, shape.cols);
            (tiling.block <= 4 || shape.depth > Self::SHALLOW)
                && 2 * tiles * tiling.side().pow(2) <= 3 * shape.rows * shape.cols
                && 16 * shape.count * tiles >= 15 * limits.multiprocessors
        })
    }

    /// The largest that fits the device and `suits`, or else the smallest.
    pub(crate) fn largest(limits: &Limits, dtype: Dtype, suits: impl Fn(Self) -> bool) -> Self {
        let fits = |tiling: &Self| {
            tiling.block.pow(2) * dtype.parts() <= Self::BLOCK_SCALARS
                && tiling.cube_units() <= limits.units
                && tiling.shared_bytes(dtype.entry_bytes()) <= limits.shared_bytes
        };
        let choices @ [.., smallest] = Self::CHOICES.map(|(units, block)| Self {
            units,
            block,
            run: block.min(RUN_BYTES / dtype.entry_bytes()),
            on_tensor_cores: limits.tensor_cores >= TensorCores::F64
                && dtype.precision == Precision::Double
                && !dtype.complex,
        });
        choices.into_iter().filter(fits).find(|&tiling| suits(tiling)).unwrap_or(smallest)
    }

    pub(crate) fn side(self) -> usize {
        self.units * self.block
    }

    pub(crate) fn cube_units(self) -> usize {
        self.units * self.units
    }

    pub(crate) fn tiles(self, rows: usize, cols: usize) -> usize {
        rows.div_ceil(self.side()) * cols.div_ceil(self.side())
    }

    /// Where a unit's `i`-th row or column is staged, from its first. Neighbouring units take neighbouring
    /// runs, so that their wide loads fall in different banks.
    pub(crate) fn offset(self, i: usize) -> usize {
        i / self.run * self.run * self.units + i % self.run
    }

    /// The padding spreads a transposing store over the banks, and keeps runs aligned. For tensor cores it also spreads
    /// the four steps that a plane reads at once.
    pub(super) fn pitch(self) -> usize {
        self.side() + if self.on_tensor_cores { 4 } else { self.run }
    }

    pub(super) fn slab_len(self) -> usize {
        SLAB * self.pitch()
    }

    pub(crate) fn shared_bytes(self, entry_bytes: usize) -> usize {
        4 * self.slab_len() * entry_bytes
    }

    /// Entries of each slab that one unit fetches.
    pub(super) fn fetches(self) -> usize {
        SLAB * self.side() / self.cube_units()
    }
}

/// Which product this cube works on, and the corner of its tile, when each takes `rows` by `cols`.
#[cube]
pub(crate) fn locate_tile(
    rows: usize,
    cols: usize,
    #[comptime] tiling: Tiling,
) -> (usize, usize, usize) {
    let side = tiling.side();
    let across = (cols + side - 1) / side;
    let down = (rows + side - 1) / side;
    let band = cube_pos() / across;
    (band / down, band % down * side, cube_pos() % across * side)
}

/// A tile's corner, and the extents of the product that it belongs to.
#[derive(CubeType)]
pub(crate) struct Tile {
    pub top: usize,
    pub left: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

#[cube]
impl Tile {
    /// The `i`-th row of this unit's block. It may lie beyond the product.
    pub fn row(&self, #[comptime] i: usize, #[comptime] tiling: Tiling) -> usize {
        let (row, _col) = block_place(tiling);
        self.top + row + comptime![i * tiling.units]
    }

    pub fn col(&self, #[comptime] j: usize, #[comptime] tiling: Tiling) -> usize {
        let (_row, col) = block_place(tiling);
        self.left + col + comptime![j * tiling.units]
    }

    /// Row `i` of this unit's block in a matrix of the product's shape. Entries beyond it repeat its edge.
    pub fn read_row<F: Real, N: Size>(
        &self,
        matrix: &[Entry<F, N>],
        view: &View,
        #[comptime] i: usize,
        #[comptime] tiling: Tiling,
    ) -> Array<Entry<F, N>> {
        let row = min(self.row(i, tiling), self.rows - 1);
        let mut entries = Array::<Entry<F, N>>::new(tiling.block);
        #[unroll]
        for j in 0..tiling.block {
            entries[j] = matrix[view.index(row, min(self.col(j, tiling), self.cols - 1))];
        }
        entries
    }

    /// All the rows, which follow each other in `entries`.
    pub fn write_block<F: Real, N: Size>(
        &self,
        matrix: &mut [Entry<F, N>],
        view: &View,
        entries: &Array<Entry<F, N>>,
        #[comptime] tiling: Tiling,
    ) {
        #[unroll]
        for i in 0..tiling.block {
            let mut row = Array::<Entry<F, N>>::new(tiling.block);
            #[unroll]
            for j in 0..tiling.block {
                row[j] = entries[i * tiling.block + j];
            }
            self.write_row(matrix, view, &row, i, tiling);
        }
    }

    pub fn write_row<F: Real, N: Size>(
        &self,
        matrix: &mut [Entry<F, N>],
        view: &View,
        entries: &Array<Entry<F, N>>,
        #[comptime] i: usize,
        #[comptime] tiling: Tiling,
    ) {
        let row = self.row(i, tiling);
        #[unroll]
        for j in 0..tiling.block {
            let col = self.col(j, tiling);
            if row < self.rows && col < self.cols {
                matrix[view.index(row, col)] = entries[j];
            }
        }
    }
}

/// The row or column of a tile that is staged in this `place`.
///
/// Neighbouring units hold neighbouring columns, so that together they write whole sectors of the result. Yet each reads its own
/// from shared memory in runs.
#[cube]
pub(super) fn staged_line(place: usize, #[comptime] tiling: Tiling) -> usize {
    let span = comptime![tiling.run * tiling.units];
    place / span * span + place % tiling.run * tiling.units + place % span / tiling.run
}

/// This unit's first row and column in its tile.
#[cube]
fn block_place(#[comptime] tiling: Tiling) -> (usize, usize) {
    let unit = UNIT_POS as usize;
    if comptime![tiling.on_tensor_cores] {
        let (plane, across) = (unit / 32, comptime![tiling.units / 4]);
        (plane / across * 8 + unit / 4 % 8, plane % across * 4 + unit % 4)
    } else {
        place_in_square(unit, tiling.units)
    }
}

/// Where those are staged.
#[cube]
pub(super) fn block_corner(#[comptime] tiling: Tiling) -> (usize, usize) {
    let (row, col) = block_place(tiling);
    (row * tiling.run, col * tiling.run)
}

/// The first row and column that this unit supplies to [tensor cores](crate::device::mma), and its `t`. An instruction
/// gives the sums of two rows by two columns of each block.
#[cube]
pub(super) fn supplied_lines(#[comptime] tiling: Tiling) -> (usize, usize, usize) {
    let (row, col) = block_corner(tiling);
    let (g, t) = (UNIT_POS as usize / 4 % 8, UNIT_POS as usize % 4);
    (row, col - t * tiling.run + g / 2 * tiling.run + g % 2, t)
}
