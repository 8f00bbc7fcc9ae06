//! Substitution with a unit for each row, and a few columns in each group.

use cubecl::prelude::*;
use eigencube_base::solve::Triangle;
use eigencube_base::{Dtype, Shape};

use super::triangular::Triangular;
use crate::dense::substitution::{Known, Square, TriangleRow, chunk_for, known_len};
use crate::device::{Gpu, Limits};
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// How one launch substitutes: in up to `side` rows, and for `chunk` columns in each group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    group: RowGroupConfig,
    pub(super) side: usize,
    pub chunk: usize,
}

impl Block {
    const SIDES: [usize; 4] = [4, 16, 32, 64];

    /// The smallest that holds the order, or else the largest that fits the device.
    pub(super) fn choose(limits: &Limits, Shape { rows, cols, dtype, .. }: Shape) -> Self {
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

    /// For right-hand sides of this shape.
    pub fn launch_shape(self, gpu: &Gpu, Shape { count, cols, .. }: Shape) -> (CubeCount, CubeDim) {
        (self.group.cubes(gpu, count * cols.div_ceil(self.chunk)), self.group.dim())
    }
}

/// One unit's row of a chunk of right-hand sides.
#[derive(CubeType)]
pub(crate) struct Chunk<F: Real, N: Size> {
    pub matrix: usize,
    pub row: usize,
    pub left: usize,
    /// Surplus units repeat the last row or chunk, to keep pace with the barriers. They have no columns to write.
    pub cols: usize,
    pub x: Array<Entry<F, N>>,
    size: usize,
    group: RowGroup,
    square: Square<F, N>,
    known: Known<F, N>,
}

#[cube]
impl<F: Real, N: Size> Chunk<F, N> {
    /// The caller then fills `x`.
    pub fn new(b: &Operand<F, N>, #[comptime] block: Block) -> Chunk<F, N> {
        let (group, chunks) =
            (RowGroup::new(block.group), (b.cols + block.chunk - 1) / block.chunk);
        let (task, row) = (min(group.task(), b.count * chunks - 1), min(group.row, b.rows - 1));
        let (left, is_own) =
            (task % chunks * block.chunk, task == group.task() && row == group.row);
        let square = Square::<F, N>::new(&group, block.side);
        let known = Known::<F, N>::new(&group, block.side, block.chunk);
        Chunk::<F, N> {
            matrix: task / chunks,
            row,
            left,
            cols: select(is_own, b.cols - left, 0usize),
            x: Array::<Entry<F, N>>::new(block.chunk),
            size: b.rows,
            group,
            square,
            known,
        }
    }

    /// Solves with a triangle of the batch that `view` shows. The whole cube calls it.
    pub fn substitute(
        &mut self,
        entries: &[Entry<F, N>],
        view: &View,
        is_upper: bool,
        is_unit: bool,
    ) {
        self.square.load(&self.group, entries, &view.matrix(self.matrix), self.size);
        let own = TriangleRow {
            row: self.group.row,
            start: self.square.view.index(self.row, 0usize),
            stride: self.square.view.col_stride,
            size: self.size,
            is_upper,
            is_unit,
        };
        self.known.substitute(&self.square.cells, &own, &mut self.x);
    }
}

pub(super) fn launch<F: Real>(gpu: &Gpu, triangle: Triangle, [a, b]: [&Matrices; 2], block: Block) {
    let (cubes, dim) = block.launch_shape(gpu, b.shape());
    // SAFETY: `trsm` checked that `a` is square and has the rows of `b`, and the block holds those.
    unsafe {
        substitute_block::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            dim,
            b.shape().dtype.parts(),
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
    let mut own = Chunk::<F, N>::new(&*b, block);
    let view = b.view.matrix(own.matrix).block(own.row, own.left);
    #[unroll]
    for col in 0..block.chunk {
        own.x[col] = b.entries[view.index(0usize, min(b.cols - 1 - own.left, col))];
    }
    own.substitute(&a.matrices.entries, &a.matrices.view, a.is_upper != 0, a.is_unit != 0);
    #[unroll]
    for col in 0..block.chunk {
        if own.cols > col {
            b.entries[view.index(0usize, col)] = own.x[col];
        }
    }
}
