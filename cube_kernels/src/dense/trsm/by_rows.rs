//! Substitution with a unit for each row, and a few columns in each group.

use cubecl::prelude::*;
use eigencube_base::solve::Triangle;
use eigencube_base::{Dtype, Shape};

use super::triangular::Triangular;
use crate::dense::substitution::{Known, Square, TriangleRow, chunk_for, known_len};
use crate::device::{Gpu, Limits};
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// How one launch substitutes: in up to `side` rows, and for `chunk` columns in each group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Block {
    group: RowGroupConfig,
    pub side: usize,
    chunk: usize,
}

impl Block {
    const SIDES: [usize; 4] = [4, 16, 32, 64];

    /// The smallest that holds the order, or else the largest that fits the device.
    pub fn choose(limits: &Limits, Shape { rows, cols, dtype, .. }: Shape) -> Self {
        let blocks = Self::SIDES.map(|side| Self {
            group: RowGroupConfig::new(limits, side),
            side,
            chunk: chunk_for(cols, dtype),
        });
        let fitting = || blocks.into_iter().filter(|block| block.fits(limits, dtype));
        fitting().find(|block| rows <= block.side).or(fitting().next_back()).unwrap_or(blocks[0])
    }

    fn fits(self, limits: &Limits, dtype: Dtype) -> bool {
        let Self { group, side, chunk } = self;
        group.fits(
            limits,
            (group.squares_len(side) + known_len(group, side, chunk)) * dtype.entry_bytes(),
        )
    }
}

pub(super) fn launch<F: Real>(gpu: &Gpu, triangle: Triangle, [a, b]: [&Matrices; 2], block: Block) {
    let Shape { count, cols, dtype, .. } = b.shape();
    // SAFETY: `trsm` checked that `a` is square and has the rows of `b`, and the block holds those.
    unsafe {
        substitute_block::launch_unchecked::<F>(
            &gpu.client,
            block.group.cubes(gpu, count * cols.div_ceil(block.chunk)),
            block.group.dim(),
            dtype.parts(),
            Triangular::of(a, triangle),
            b.arg(),
            block,
        );
    }
}

/// A group for each chunk of columns.
#[cube(launch_unchecked)]
fn substitute_block<F: Real, N: Size>(
    a: Triangular<F, N>,
    b: &mut Operand<F, N>,
    #[comptime] block: Block,
) {
    let group = RowGroup::new(block.group);
    let (size, chunks) = (b.rows, (b.cols + block.chunk - 1) / block.chunk);
    // Surplus units repeat the last row or task, to keep pace with the barriers, and write nothing.
    let (task, row) = (min(group.task(), b.count * chunks - 1), min(group.row, size - 1));
    let (matrix, first) = (task / chunks, task % chunks * block.chunk);
    let view = b.view.matrix(matrix);
    let mut x = Array::<Entry<F, N>>::new(block.chunk);
    #[unroll]
    for col in 0..block.chunk {
        x[col] = b.entries[view.index(row, min(first + col, b.cols - 1))];
    }

    let mut square = Square::<F, N>::new(&group, block.side);
    square.load(&group, &a.matrices.entries, &a.matrices.view.matrix(matrix), size);
    let own = TriangleRow {
        row: group.row,
        start: square.view.index(row, 0usize),
        stride: square.view.col_stride,
        size,
        is_upper: a.is_upper != 0,
        is_unit: a.is_unit != 0,
    };
    let mut known = Known::<F, N>::new(&group, block.side, block.chunk);
    known.substitute(&square.cells, &own, &mut x);

    if task == group.task() && row == group.row {
        #[unroll]
        for col in 0..block.chunk {
            if first + col < b.cols {
                b.entries[view.index(row, first + col)] = x[col];
            }
        }
    }
}
