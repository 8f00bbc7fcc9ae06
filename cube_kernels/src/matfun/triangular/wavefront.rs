//! The order of a substitution in which an entry follows from those below it and to its left.
//!
//! The tiles of one antidiagonal are independent, and take one launch. A unit first sums its entry's terms
//! from the tiles that are finished. Its own tile then goes by antidiagonals too, with a barrier after each.

use cubecl::prelude::*;
use eigencube_base::Shape;

use crate::device::{Gpu, cube_pos};
use crate::scalar::*;
use crate::view::View;

pub(super) const UNITS: usize = 256;

/// The cubes and tiles of each launch, for an `X` of this shape. Unless it `is_full`, it is upper triangular.
pub(super) fn waves(
    gpu: &Gpu,
    Shape { count, rows, cols, .. }: Shape,
    is_full: bool,
) -> impl Iterator<Item = (CubeCount, WaveLaunch)> {
    let side = rows.max(cols).next_power_of_two().clamp(4, UNITS.isqrt());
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

/// The terms from `first` to `end` of entry (`i`, `j`) of a product.
#[cube]
#[allow(clippy::too_many_arguments)]
pub(super) fn dot<F: Real>(
    a: &[Point<F>],
    a_view: &View,
    b: &[Point<F>],
    b_view: &View,
    i: usize,
    j: usize,
    first: usize,
    end: usize,
) -> Point<F> {
    let mut sum = origin::<F>();
    for chunk in range_stepped(first, end, 4usize) {
        #[unroll]
        for step in 0..4usize {
            let k = min(chunk + step, end - 1);
            sum = select(
                chunk + step < end,
                mul_add(a[a_view.index(i, k)], b[b_view.index(k, j)], sum),
                sum,
            );
        }
    }
    sum
}
