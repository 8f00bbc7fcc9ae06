//! A square of units per matrix, each with a block of it in registers.

use cubecl::prelude::*;

use super::super::taylor::MEASURES;
use crate::Dtype;
use crate::device::gpu::{anchor, place_in_square};
use crate::scalar::*;

/// A cube has `teams` matrices, each on `side` by `side` units with `block` by `block` entries.
///
/// A unit's *blocks* are an array of `layers` row-major blocks: that of a matrix, then that of its
/// derivative if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub(in super::super) side: usize,
    pub(in super::super) block: usize,
    pub(in super::super) layers: usize,
    pub(in super::super) teams: usize,
}

impl Grid {
    pub(super) fn capacity(self) -> usize {
        self.side * self.block
    }

    pub(super) fn team_units(self) -> usize {
        self.side * self.side
    }

    pub(crate) fn units(self) -> usize {
        self.teams * self.team_units()
    }

    pub(super) fn area(self) -> usize {
        self.block * self.block
    }

    /// The length of a unit's blocks.
    pub(crate) fn len(self) -> usize {
        self.layers * self.area()
    }

    /// Whether a unit has a whole matrix, so that it needs nothing from the others.
    pub(super) fn is_solo(self) -> bool {
        self.side == 1
    }

    /// From one band of `block` rows to the next in shared memory. The padding puts the bands in
    /// different banks, and keeps the rows of a block aligned for wide loads.
    fn band_pitch(self) -> usize {
        if self.is_solo() { self.area() | 1 } else { self.block * (self.capacity() + 1) }
    }

    /// The shared memory for one layer of one operand, of all teams.
    fn sheet_len(self) -> usize {
        self.teams * self.side * self.band_pitch()
    }

    /// Both operands of a product, or just the result on its way out.
    pub(super) fn stage_len(self) -> usize {
        self.sheet_len() * if self.is_solo() { 1 } else { 2 * self.layers }
    }

    pub(crate) fn shared_bytes(self, dtype: Dtype) -> usize {
        /// The words that all the calls of [`Cell::greatest`] take, per unit, rounded up.
        const MAXIMA: usize = 11;
        let lines = self.teams * self.capacity();
        let scalars = 2 * lines + MEASURES * (self.units() + self.teams * self.side);
        self.stage_len() * dtype.entry_bytes()
            + scalars * dtype.scalar_bytes()
            + (2 * lines + MAXIMA * self.units()) * size_of::<u32>()
    }
}

/// A unit's place in a [`Grid`]. Every unit of the cube must reach each method that exchanges values.
#[derive(CubeType)]
pub struct Cell {
    pub team: usize,
    /// This unit's number in its team.
    pub unit: usize,
    /// The row and column of its block among the team's blocks.
    pub row: usize,
    pub col: usize,
    #[cube(comptime)]
    pub grid: Grid,
}

#[cube]
impl Cell {
    pub fn new(#[comptime] grid: Grid) -> Cell {
        let unit = UNIT_POS as usize % grid.team_units();
        let team = UNIT_POS as usize / grid.team_units();
        let (row, col) = place_in_square(unit, grid.side);
        Cell { team, unit, row, col, grid }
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

    /// Where `line` lies in a shared array with a vector for each team.
    pub fn line(&self, line: usize) -> usize {
        line * comptime![self.grid.teams] + self.team
    }

    /// Where this unit's word lies in a shared array that has each team's units row by row.
    fn slot(&self) -> usize {
        let side = comptime![self.grid.side];
        (self.team * side + self.row) * side + self.col
    }

    /// Waits for the other units of the team.
    pub fn sync(&self) {
        if comptime![!self.grid.is_solo()] {
            sync_cube();
        }
    }

    /// The team's largest `value`.
    pub fn greatest(&self, value: u32) -> u32 {
        let side = comptime![self.grid.side];
        let mut greatest = value;
        if comptime![side > 1] {
            let mut all = Shared::<[u32]>::new_slice(comptime![self.grid.units()]);
            let mut of_columns = Shared::<[u32]>::new_slice(comptime![self.grid.teams * side]);
            all[self.slot()] = value;
            sync_cube();
            if self.row == 0 {
                for row in 1..side {
                    greatest = max(greatest, all[self.slot() + row * side]);
                }
                of_columns[self.team * side + self.col] = greatest;
            }
            sync_cube();
            for col in 0..side {
                greatest = max(greatest, of_columns[self.team * side + col]);
            }
        }
        greatest
    }

    /// The largest of a number that each team agrees on, among the teams that share barriers.
    pub fn pace(&self, value: u32) -> u32 {
        let teams = comptime![self.grid.teams];
        let mut greatest = value;
        if comptime![teams > 1 && !self.grid.is_solo()] {
            let mut of_teams = Shared::<[u32]>::new_slice(teams);
            if self.unit == 0 {
                of_teams[self.team] = value;
            }
            sync_cube();
            for team in 0..teams {
                greatest = max(greatest, of_teams[team]);
            }
        }
        greatest
    }

    /// Replaces the 1-norms of blocks by the 1-norms of the matrices of those norms, which bound
    /// the 1-norms of the whole matrices.
    pub fn norms<F: Real>(&self, norms: &mut Array<F>) {
        let side = comptime![self.grid.side];
        let units = comptime![self.grid.units()];
        let columns = comptime![self.grid.teams * side];
        if comptime![side > 1] {
            let mut all = Shared::<[F]>::new_slice(MEASURES * units);
            let mut of_columns = Shared::<[F]>::new_slice(MEASURES * columns);
            #[unroll]
            for which in 0..MEASURES {
                all[self.slot() + which * units] = norms[which];
            }
            sync_cube();
            let top = self.team * comptime![side * side] + self.col;
            for which in range_stepped(self.row, MEASURES, side) {
                let mut sum = F::new(0.0);
                for row in 0..side {
                    sum += all[anchor(which * units + top) + row * side];
                }
                of_columns[which * columns + self.team * side + self.col] = sum;
            }
            sync_cube();
            for col in 0..side {
                #[unroll]
                for which in 0..MEASURES {
                    let sum = of_columns[self.team * side + col + which * columns];
                    norms[which] = max(norms[which], sum);
                }
            }
        }
    }

    /// Where a block of this team's matrix starts in a sheet.
    fn corner(&self, row: usize, col: usize) -> usize {
        let grid = comptime![self.grid];
        let band = self.team * grid.side + row;
        if comptime![grid.is_solo()] {
            band * grid.band_pitch()
        } else {
            // No cube has so many blocks. In this form the compiler can see that a block's rows are
            // aligned, and that offsets from it do not wrap.
            (band * (grid.capacity() + 1) + col) % 0x1_0000usize * grid.block
        }
    }

    /// Writes the first `layers` of this unit's blocks to the sheets from `first_sheet` on.
    pub fn stage<F: Real, N: Size>(
        &self,
        blocks: &Array<Entry<F, N>>,
        stage: &mut [Entry<F, N>],
        #[comptime] first_sheet: usize,
        #[comptime] layers: usize,
    ) {
        let grid = comptime![self.grid];
        let corner = self.corner(self.row, self.col);
        #[unroll]
        for index in 0..layers * grid.area() {
            stage[corner + comptime![offset(grid, first_sheet, index)]] = blocks[index];
        }
    }

    /// Adds the product of the operands that start at two sheets to `sums`.
    pub fn add_staged_product<F: Real, N: Size>(
        &self,
        stage: &[Entry<F, N>],
        #[comptime] left_sheet: usize,
        #[comptime] right_sheet: usize,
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
                left[index] = stage[left_corner + comptime![offset(grid, left_sheet, index)]];
                right[index] = stage[right_corner + comptime![offset(grid, right_sheet, index)]];
            }
            add_block_product(&left, &right, sums, grid);
        }
    }
}

/// From a block's corner in the first sheet to entry `index` of the blocks from `first_sheet` on.
fn offset(grid: Grid, first_sheet: usize, index: usize) -> usize {
    (first_sheet + index / grid.area()) * grid.sheet_len()
        + index / grid.block % grid.block * grid.capacity()
        + index % grid.block
}

/// Where an entry of a team's matrix lies in the first sheet.
#[cube]
pub fn staged_at(team: usize, row: usize, col: usize, #[comptime] grid: Grid) -> usize {
    (team * grid.side + row / grid.block) * grid.band_pitch()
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
