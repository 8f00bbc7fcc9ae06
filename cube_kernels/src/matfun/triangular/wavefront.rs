//! The order of a substitution in which an entry follows from those below it and to its left.
//!
//! The tiles of one antidiagonal are independent, and take one launch. A unit first sums its entry's terms
//! from the tiles that are finished. Its own tile then goes by antidiagonals too, with a barrier after each.

use cubecl::prelude::*;
use eigencube_base::Shape;

use crate::device::{Gpu, cube_pos};
use crate::scalar::*;
use crate::view::View;

pub(super) const UNITS: usize = SIDE * SIDE;
/// The side of a tile that fills a cube. A matrix of several tiles always has it.
const SIDE: usize = 16;

/// The cubes and tiles of each launch, for an `X` of this shape. Unless it `is_full`, it is upper triangular.
pub(super) fn waves(
    gpu: &Gpu,
    Shape { count, rows, cols, .. }: Shape,
    is_full: bool,
) -> impl Iterator<Item = (CubeCount, WaveLaunch)> {
    let side = rows.max(cols).next_power_of_two().clamp(4, SIDE);
    let (down, across) = (rows.div_ceil(side), cols.div_ceil(side));
    (if is_full { 0 } else { down - 1 }..down + across - 1).map(move |wave| {
        // The tile in column `j` of a wave is `wave − j` rows up from the last.
        let first = (wave + 1).saturating_sub(down);
        let tiles = across.min(wave + 1) - first;
        let cubes = gpu.cubes((count * tiles).div_ceil(UNITS / (side * side)));
        (cubes, WaveLaunch::new(count, rows, cols, tiles, down - 1 + first - wave, first, side))
    })
}

/// The tiles of one launch, which run down and to the right from the first.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Wave {
    count: usize,
    pub rows: usize,
    pub cols: usize,
    tiles: usize,
    first_row: usize,
    first_col: usize,
    /// Of a tile.
    #[cube(comptime)]
    pub side: usize,
}

/// The entry of a unit.
#[derive(CubeType)]
pub(super) struct Place {
    pub matrix: usize,
    /// The first row and column of its tile.
    pub top: usize,
    pub left: usize,
    /// These may lie beyond the matrix.
    pub row: usize,
    pub col: usize,
    /// Within the tile, counted from the lower left corner.
    pub antidiagonal: usize,
    /// False for the surplus of a launch.
    pub has_tile: bool,
}

#[cube]
impl Wave {
    pub fn place(&self) -> Place {
        let side = comptime![self.side];
        let area = comptime![side * side];
        let unit = UNIT_POS as usize;
        let task = cube_pos() * comptime![UNITS / area] + unit / area;
        let (matrix, tile) = (min(task / self.tiles, self.count - 1), task % self.tiles);
        let (top, left) = ((self.first_row + tile) * side, (self.first_col + tile) * side);
        let (row, col) = (top + unit % area / side, left + unit % side);
        let antidiagonal = top + side - 1 - row + (col - left);
        let has_tile = task < self.count * self.tiles;
        Place { matrix, top, left, row, col, antidiagonal, has_tile }
    }
}

/// `X`, with this unit's tile in shared memory.
#[derive(CubeType)]
pub(super) struct Unknown<F: Real> {
    view: View,
    pub tile: Shared<[Point<F>]>,
    top: usize,
    left: usize,
    start: usize,
    #[cube(comptime)]
    side: usize,
}

#[cube]
impl<F: Real> Unknown<F> {
    pub fn new(view: &View, top: usize, left: usize, #[comptime] side: usize) -> Unknown<F> {
        let area = comptime![side * side];
        Unknown::<F> {
            view: view.matrix(0usize),
            tile: Shared::<[Point<F>]>::new_slice(UNITS),
            top,
            left,
            start: UNIT_POS as usize / area * area,
            side,
        }
    }

    pub fn own(&self, i: usize, j: usize) -> Point<F> {
        self.tile[self.start + (i - self.top) * self.side + (j - self.left)]
    }

    /// For an entry that is not above the tile or to its right.
    pub fn get(&self, x: &[Point<F>], i: usize, j: usize) -> Point<F> {
        if i < self.top + self.side && j >= self.left {
            self.own(i, j)
        } else {
            x[self.view.index(i, j)]
        }
    }
}

/// Some of the terms of a product's entry.
#[derive(CubeType)]
pub(super) struct Terms {
    pub first: usize,
    pub end: usize,
}

/// Sums over the tiles that are finished, which pass through shared memory.
#[derive(CubeType)]
pub(super) struct Products<F: Real> {
    staged: Shared<[Point<F>]>,
    /// This unit's, cut to the matrix.
    row: usize,
    col: usize,
    #[cube(comptime)]
    side: usize,
}

#[cube]
impl<F: Real> Products<F> {
    pub fn new(wave: &Wave, place: &Place) -> Products<F> {
        let side = comptime![wave.side];
        Products::<F> {
            staged: Shared::<[Point<F>]>::new_slice(comptime![if side == SIDE {
                2 * UNITS
            } else {
                1
            }]),
            row: min(place.row, wave.rows - 1),
            col: min(place.col, wave.cols - 1),
            side,
        }
    }

    /// The `own` terms of this unit's entry of `A·B`. The whole cube must call it, with `all` the terms that any unit takes. The
    /// first of its own may depend on its row, and their end on its column.
    pub fn dot(
        &mut self,
        a: &[Point<F>],
        a_view: &View,
        b: &[Point<F>],
        b_view: &View,
        all: &Terms,
        own: &Terms,
    ) -> Point<F> {
        let mut sum = origin::<F>();
        if comptime![self.side == SIDE] {
            let unit = UNIT_POS as usize;
            let (down, across) = (unit / SIDE, unit % SIDE);
            let mut of_a = origin::<F>();
            let mut of_b = origin::<F>();
            // Each round fetches the tiles of the next, and the first does nothing else.
            let end = select(all.first < all.end, all.end + SIDE, 0usize);
            for start in range_stepped(all.first, end, SIDE) {
                if start > all.first {
                    sync_cube();
                    self.staged[unit] = of_a;
                    self.staged[UNITS + unit] = of_b;
                    sync_cube();
                }
                of_a = origin::<F>();
                of_b = origin::<F>();
                if start + across >= own.first && start + across < all.end {
                    of_a = a[a_view.index(self.row, start + across)];
                }
                if start + down < own.end {
                    of_b = b[b_view.index(start + down, self.col)];
                }
                if start > all.first {
                    #[unroll]
                    for k in 0..SIDE {
                        let right = self.staged[across + comptime![UNITS + k * SIDE]];
                        sum = mul_add(self.staged[down * SIDE + k], right, sum);
                    }
                }
            }
        }
        sum
    }
}
