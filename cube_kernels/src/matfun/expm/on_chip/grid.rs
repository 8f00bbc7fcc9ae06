//! A square of units per matrix, each with a block of it in registers.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::super::taylor::MEASURES;
use crate::device::{anchor, place_in_square};
use crate::scalar::*;

/// A cube has `groups` matrices, each on a group of `side` by `side` units with `block` by `block` entries.
///
/// A unit's *blocks* are an array of `layers` row-major blocks: that of a matrix, then that of its
/// derivative if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub(crate) side: usize,
    pub(crate) block: usize,
    pub(crate) layers: usize,
    pub(crate) groups: usize,
}

impl Grid {
    pub(super) fn capacity(self) -> usize {
        self.side * self.block
    }

    /// The rows of all the matrices in a cube, with their padding.
    pub(super) fn total_rows(self) -> usize {
        self.groups * self.capacity()
    }

    pub(super) fn group_units(self) -> usize {
        self.side * self.side
    }

    pub(crate) fn units(self) -> usize {
        self.groups * self.group_units()
    }

    pub(super) fn area(self) -> usize {
        self.block * self.block
    }

    /// The length of a unit's blocks.
    pub(crate) fn len(self) -> usize {
        self.layers * self.area()
    }

    /// Whether a unit has a whole matrix, so that it needs nothing from the others.
    pub(super) fn is_single_unit(self) -> bool {
        self.side == 1
    }

    /// From one band of `block` rows to the next in shared memory. The padding puts the bands in
    /// different banks, and keeps the rows of a block aligned for wide loads.
    fn band_pitch(self) -> usize {
        if self.is_single_unit() { self.area() | 1 } else { self.block * (self.capacity() + 1) }
    }

    /// A *tile* is the shared memory for one layer of one operand, of all groups.
    fn tile_len(self) -> usize {
        self.groups * self.side * self.band_pitch()
    }

    /// Both operands of a product, or just the result on its way out.
    pub(super) fn stage_len(self) -> usize {
        self.tile_len() * if self.is_single_unit() { 1 } else { 2 * self.layers }
    }

    pub(crate) fn shared_bytes(self, dtype: Dtype) -> usize {
        /// The words that all the calls of [`Cell::greatest`] take, per unit, rounded up.
        const MAXIMA: usize = 11;
        let rows = self.total_rows();
        let scalars = 2 * rows + MEASURES * (self.units() + self.groups * self.side);
        self.stage_len() * dtype.entry_bytes()
            + scalars * dtype.scalar_bytes()
            + (2 * rows + MAXIMA * self.units()) * size_of::<u32>()
    }
}

/// A unit's place in a [`Grid`]. Every unit of the cube must reach each method that exchanges values.
#[derive(CubeType)]
pub struct Cell {
    pub group: usize,
    /// This unit's number in its group.
    pub unit: usize,
    /// The row and column of its block among the group's blocks.
    pub row: usize,
    pub col: usize,
    #[cube(comptime)]
    pub grid: Grid,
}

#[cube]
impl Cell {
    pub fn new(#[comptime] grid: Grid) -> Cell {
        let unit = UNIT_POS as usize % grid.group_units();
        let group = UNIT_POS as usize / grid.group_units();
        let (row, col) = place_in_square(unit, grid.side);
        Cell { group, unit, row, col, grid }
    }

    /// The row in the matrix of entry `index` of this unit's blocks.
    pub fn row_of(&self, #[comptime] index: usize) -> usize {
        let block = comptime![self.grid.block];
        self.row * block + comptime![index / block % block]
    }

    pub fn col_of(&self, #[comptime] index: usize) -> usize {
        let block = comptime![self.grid.block];
        self.col * block + comptime![index % block]
    }

    pub fn on_diagonal(&self) -> bool {
        self.row == self.col
    }

    /// Where entry `index` of this group's vector lies in a shared array that interleaves those of all groups.
    pub fn vector_slot(&self, index: usize) -> usize {
        index * comptime![self.grid.groups] + self.group
    }

    /// Where this unit's word lies in a shared array that has each group's units row by row.
    fn slot(&self) -> usize {
        let side = comptime![self.grid.side];
        (self.group * side + self.row) * side + self.col
    }

    /// Synchronises with the other units of the group.
    pub fn sync(&self) {
        if comptime![!self.grid.is_single_unit()] {
            sync_cube();
        }
    }

    /// The group's largest `value`.
    pub fn greatest(&self, value: u32) -> u32 {
        let side = comptime![self.grid.side];
        let mut greatest = value;
        if comptime![side > 1] {
            let mut all = Shared::<[u32]>::new_slice(comptime![self.grid.units()]);
            let mut of_columns = Shared::<[u32]>::new_slice(comptime![self.grid.groups * side]);
            all[self.slot()] = value;
            sync_cube();
            if self.row == 0 {
                for row in 1..side {
                    greatest = max(greatest, all[self.slot() + row * side]);
                }
                of_columns[self.group * side + self.col] = greatest;
            }
            sync_cube();
            for col in 0..side {
                greatest = max(greatest, of_columns[self.group * side + col]);
            }
        }
        greatest
    }

    /// The largest of a number that each group agrees on, among the groups that share barriers.
    pub fn greatest_across_groups(&self, value: u32) -> u32 {
        let groups = comptime![self.grid.groups];
        let mut greatest = value;
        if comptime![groups > 1 && !self.grid.is_single_unit()] {
            let mut of_groups = Shared::<[u32]>::new_slice(groups);
            if self.unit == 0 {
                of_groups[self.group] = value;
            }
            sync_cube();
            for group in 0..groups {
                greatest = max(greatest, of_groups[group]);
            }
        }
        greatest
    }

    /// Replaces the 1-norms of blocks by the 1-norms of the matrices of those norms, which bound
    /// the 1-norms of the whole matrices.
    pub fn norms<F: Real>(&self, norms: &mut Array<F>) {
        let side = comptime![self.grid.side];
        let units = comptime![self.grid.units()];
        let columns = comptime![self.grid.groups * side];
        if comptime![side > 1] {
            let mut all = Shared::<[F]>::new_slice(MEASURES * units);
            let mut of_columns = Shared::<[F]>::new_slice(MEASURES * columns);
            #[unroll]
            for which in 0..MEASURES {
                all[self.slot() + which * units] = norms[which];
            }
            sync_cube();
            let top = self.group * comptime![side * side] + self.col;
            for which in range_stepped(self.row, MEASURES, side) {
                let mut sum = F::new(0.0);
                for row in 0..side {
                    sum += all[anchor(which * units + top) + row * side];
                }
                of_columns[which * columns + self.group * side + self.col] = sum;
            }
            sync_cube();
            for col in 0..side {
                #[unroll]
                for which in 0..MEASURES {
                    let sum = of_columns[self.group * side + col + which * columns];
                    norms[which] = max(norms[which], sum);
                }
            }
        }
    }

    /// Where a block of this group's matrix starts in a tile.
    fn corner(&self, row: usize, col: usize) -> usize {
        let grid = comptime![self.grid];
        let band = self.group * grid.side + row;
        if comptime![grid.is_single_unit()] {
            band * grid.band_pitch()
        } else {
            // No cube has so many blocks. In this form the compiler can see that a block's rows are
            // aligned, and that offsets from it do not wrap.
            (band * (grid.capacity() + 1) + col) % 0x1_0000usize * grid.block
        }
    }

    /// Writes the first `layers` of this unit's blocks to the tiles from `first_tile` on.
    pub fn stage<F: Real, N: Size>(
        &self,
        blocks: &Array<Entry<F, N>>,
        stage: &mut [Entry<F, N>],
        #[comptime] first_tile: usize,
        #[comptime] layers: usize,
    ) {
        let grid = comptime![self.grid];
        let corner = self.corner(self.row, self.col);
        #[unroll]
        for index in 0..layers * grid.area() {
            stage[corner + comptime![offset(grid, first_tile, index)]] = blocks[index];
        }
    }

    /// Adds the product of the operands that start at two tiles to `sums`.
    pub fn add_staged_product<F: Real, N: Size>(
        &self,
        stage: &[Entry<F, N>],
        #[comptime] left_tile: usize,
        #[comptime] right_tile: usize,
        sums: &mut Array<Entry<F, N>>,
        n: usize,
    ) {
        let grid = comptime![self.grid];
        let mut left = Array::<Entry<F, N>>::new(grid.len());
        let mut right = Array::<Entry<F, N>>::new(grid.len());
        for step in 0..(n + grid.block - 1) / grid.block {
            let left_corner = self.corner(self.row, step);
            let right_corner = self.corner(step, self.col);
            #[unroll]
            for index in 0..grid.len() {
                left[index] = stage[left_corner + comptime![offset(grid, left_tile, index)]];
                right[index] = stage[right_corner + comptime![offset(grid, right_tile, index)]];
            }
            add_block_product(&left, &right, sums, grid);
        }
    }
}

/// From a block's corner in the first tile to entry `index` of the blocks from `first_tile` on.
fn offset(grid: Grid, first_tile: usize, index: usize) -> usize {
    (first_tile + index / grid.area()) * grid.tile_len()
        + index / grid.block % grid.block * grid.capacity()
        + index % grid.block
}

/// Where an entry of a group's matrix lies in the first tile.
#[cube]
pub fn staged_at(group: usize, row: usize, col: usize, #[comptime] grid: Grid) -> usize {
    (group * grid.side + row / grid.block) * grid.band_pitch()
        + row % grid.block * grid.capacity()
        + col
}

/// `sums += left·right` on blocks. The second layer follows the product rule.
#[cube]
pub fn add_block_product<F: Real, N: Size>(
    left: &Array<Entry<F, N>>,
    right: &Array<Entry<F, N>>,
    sums: &mut Array<Entry<F, N>>,
    #[comptime] grid: Grid,
) {
    let block = grid.block;
    let area = grid.area();
    #[unroll]
    for k in 0..block {
        #[unroll]
        for index in 0..area {
            let from_left = comptime![index / block * block + k];
            let from_right = comptime![k * block + index % block];
            sums[index] = mul_add(left[from_left], right[from_right], sums[index]);
            if comptime![grid.layers > 1] {
                let sum = mul_add(left[from_left], right[area + from_right], sums[area + index]);
                sums[area + index] = mul_add(left[area + from_left], right[from_right], sum);
            }
        }
    }
}
