//! Substitution within one square of shared memory, by a [`RowGroup`].

use cubecl::prelude::*;
use eigencube_base::Dtype;

use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::View;

/// The entries that a unit takes in one go: the right-hand sides in its row, or the loads that it has under way.
pub(crate) fn burst(dtype: Dtype) -> usize {
    64 / dtype.entry_bytes()
}

/// How many of `cols` right-hand sides to solve for at once. There are few choices, since each is compiled.
pub(crate) fn chunk_for(cols: usize, dtype: Dtype) -> usize {
    match cols {
        1 => 1,
        ..=8 => 4,
        _ => burst(dtype),
    }
}

/// A square of shared memory for each group of a cube, in which `size` rows and columns are in use.
#[derive(CubeType)]
pub(crate) struct Square<F: Real, N: Size> {
    pub cells: Shared<[Entry<F, N>]>,
    pub view: View,
    #[cube(comptime)]
    side: usize,
}

#[cube]
impl<F: Real, N: Size> Square<F, N> {
    pub fn new(group: &RowGroup, #[comptime] side: usize) -> Square<F, N> {
        Square::<F, N> {
            cells: Shared::<[Entry<F, N>]>::new_slice(comptime![group.config.squares_len(side)]),
            view: group.square(side),
            side,
        }
    }

    pub fn get(&self, row: usize, col: usize) -> Entry<F, N> {
        self.cells[self.view.index(row, col)]
    }

    pub fn set(&mut self, row: usize, col: usize, x: Entry<F, N>) {
        let at = self.view.index(row, col);
        self.cells[at] = x;
    }

    /// Copies `size` rows and columns in, in the order of memory. It ends with a barrier.
    pub fn load(&mut self, group: &RowGroup, entries: &[Entry<F, N>], source: &View, size: usize) {
        let side = comptime![self.side];
        let spread = comptime![(group.config.width / side).max(1)];
        let burst = comptime![side.div_ceil(spread).min((side / 4).max(8))];
        let flips = source.col_stride > source.row_stride;
        let (from, to) = (source.transposed_if(flips), self.view.transposed_if(flips));
        let (top, col) = (group.row / side, group.row % side);
        if col < size && top < spread {
            for first in range_stepped(top, size, burst * spread) {
                let mut loaded = Array::<Entry<F, N>>::new(burst);
                #[unroll]
                for i in 0..burst {
                    loaded[i] = from.read(entries, min(first + i * spread, size - 1), col);
                }
                #[unroll]
                for i in 0..burst {
                    if first + i * spread < size {
                        self.cells[to.index(first + i * spread, col)] = loaded[i];
                    }
                }
            }
        }
        sync_cube();
    }
}

/// One unit's row of a triangle of `size` rows.
#[derive(CubeType)]
pub(crate) struct TriangleRow {
    /// Its number, or at least `size` for a unit that has none.
    pub row: usize,
    /// Where its first column lies, and the distance to the next.
    pub start: usize,
    pub stride: usize,
    pub size: usize,
    pub is_upper: bool,
    pub is_unit: bool,
}

/// Rows of `chunk` entries, through which the units of each group pass on what they have solved.
#[derive(CubeType)]
pub(crate) struct Known<F: Real, N: Size> {
    entries: Shared<[Entry<F, N>]>,
    index: usize,
    #[cube(comptime)]
    groups: usize,
    #[cube(comptime)]
    rows: usize,
    #[cube(comptime)]
    chunk: usize,
}

/// Up to this many entries of a solution, the indices of a substitution would take longer than its arithmetic.
const MOST_UNROLLED: usize = 64;

/// The entries of a [`Known`].
pub(crate) fn known_len(config: RowGroupConfig, rows: usize, chunk: usize) -> usize {
    config.groups() * rows * chunk
}

#[cube]
impl<F: Real, N: Size> Known<F, N> {
    pub fn new(group: &RowGroup, #[comptime] rows: usize, #[comptime] chunk: usize) -> Known<F, N> {
        let len = comptime![known_len(group.config, rows, chunk)];
        Known::<F, N> {
            entries: Shared::<[Entry<F, N>]>::new_aligned_slice(len, 16usize),
            index: group.index,
            groups: comptime![group.config.groups()],
            rows,
            chunk,
        }
    }

    fn start(&self, row: usize) -> usize {
        (row * comptime![self.groups] + self.index) * comptime![self.chunk]
    }

    pub fn post(&mut self, row: usize, x: &Array<Entry<F, N>>) {
        let start = self.start(row);
        #[unroll]
        for col in 0..comptime![self.chunk] {
            self.entries[start + col] = x[col];
        }
    }

    /// Adds `weight` times a `row` to `x`.
    pub fn add_to(&self, x: &mut Array<Entry<F, N>>, weight: Entry<F, N>, row: usize) {
        let start = self.start(row);
        #[unroll]
        for col in 0..comptime![self.chunk] {
            x[col] = mul_add(weight, self.entries[start + col], x[col]);
        }
    }

    /// Overwrites `x`, this unit's row of the right-hand sides, with its row of the solution, and posts that. Where the
    /// diagonal is zero, so is the solution. It ends with a barrier.
    ///
    /// Inverting the triangle would be faster, but is not backward stable.
    pub fn substitute(
        &mut self,
        cells: &[Entry<F, N>],
        own: &TriangleRow,
        x: &mut Array<Entry<F, N>>,
    ) {
        let last = own.size - 1;
        let divisor = Divisor::<F, N>::pivot(cells[own.start + min(own.row, last) * own.stride]);
        let rows = comptime![self.rows];
        if comptime![self.rows * self.chunk <= MOST_UNROLLED] {
            #[unroll]
            for step in 0..rows {
                let j = select(own.is_upper, rows - 1 - step, step);
                if j <= last {
                    self.substitute_row(cells, own, &divisor, j, x);
                }
            }
        } else {
            for step in 0..own.size {
                self.substitute_row(
                    cells,
                    own,
                    &divisor,
                    select(own.is_upper, last - step, step),
                    x,
                );
            }
        }
        sync_cube();
    }

    /// Solves for row `j`, and takes it out of the rows that depend on it.
    fn substitute_row(
        &mut self,
        cells: &[Entry<F, N>],
        own: &TriangleRow,
        divisor: &Divisor<F, N>,
        j: usize,
        x: &mut Array<Entry<F, N>>,
    ) {
        let weight = cells[own.start + j * own.stride];
        if own.row == j {
            if !own.is_unit {
                #[unroll]
                for col in 0..comptime![self.chunk] {
                    x[col] = divisor.divide(x[col]);
                }
            }
            self.post(j, &*x);
        }
        sync_cube();
        if select(own.is_upper, own.row < j, own.row > j) {
            self.add_to(x, -weight, j);
        }
    }
}
