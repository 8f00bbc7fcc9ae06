//! Triangular solves, by substitution within blocks of rows and products between them.

mod by_columns;
mod by_planes;
pub(crate) mod by_rows;
mod triangular;

use std::ops::Range;

use eigencube_base::Shape;
use eigencube_base::solve::Triangle;

pub(super) use self::triangular::Triangular;
use super::gemm::{self, Update};
use crate::device::{Gpu, Limits};
use crate::scalar::{Real, with_precision};
use crate::view::Matrices;

/// How one launch substitutes.
#[derive(Clone, Copy)]
enum Block {
    Rows(by_rows::Block),
    Planes(by_planes::Block),
    Columns,
}

impl Block {
    fn choose(limits: &Limits, b: &Matrices) -> Self {
        let by_rows = by_rows::Block::choose(limits, b.shape());
        match by_planes::Block::choose(limits, b.shape()) {
            Some(block) if by_rows.side < block.side.min(b.shape().rows) => Self::Planes(block),
            _ if by_columns::suits(limits, b) => Self::Columns,
            _ => Self::Rows(by_rows),
        }
    }

    /// The most rows that it takes.
    fn side(self) -> usize {
        match self {
            Self::Rows(block) => block.side,
            Self::Planes(block) => block.side,
            Self::Columns => by_columns::SIDE,
        }
    }
}

/// Overwrites `B` with `A⁻¹B`, for a `triangle` of `a`: BLAS's `?trsm` from the left. Its `transa` is a view of `a`, and a
/// solve from the right takes transposed views of both. They must not share entries. Where the diagonal is zero, so
/// is that row of the solution.
pub fn trsm(gpu: &Gpu, triangle: Triangle, a: &Matrices, b: &Matrices) {
    Solve::new(gpu, triangle, [a, b], false).rows(0..b.shape().rows);
}

/// The same for a square `B` that is zero outside that triangle, as the solution then is. It skips most of those zeros.
pub(crate) fn trsm_of_triangle(gpu: &Gpu, triangle: Triangle, a: &Matrices, b: &Matrices) {
    Solve::new(gpu, triangle, [a, b], true).rows(0..b.batch().order);
}

/// The block in which [`trsm`] would solve for all of `b`, if it does so by rows in one launch.
pub(crate) fn whole_block(limits: &Limits, b: &Matrices) -> Option<by_rows::Block> {
    match Block::choose(limits, b) {
        Block::Rows(block) if b.shape().rows <= block.side => Some(block),
        _ => None,
    }
}

struct Solve<'a> {
    gpu: &'a Gpu,
    triangle: Triangle,
    a: &'a Matrices,
    b: &'a Matrices,
    block: Block,
    is_b_triangular: bool,
}

impl<'a> Solve<'a> {
    fn new(
        gpu: &'a Gpu,
        triangle: Triangle,
        [a, b]: [&'a Matrices; 2],
        is_b_triangular: bool,
    ) -> Self {
        let shape = b.shape();
        assert_eq!(a.shape(), Shape { cols: shape.rows, ..shape });
        Self { gpu, triangle, a, b, block: Block::choose(&gpu.limits, b), is_b_triangular }
    }

    /// Those in which these `rows` of the solution may not be zero.
    fn columns(&self, rows: &Range<usize>) -> Range<usize> {
        match (self.is_b_triangular, self.triangle.upper) {
            (false, _) => 0..self.b.shape().cols,
            (true, false) => 0..rows.end,
            (true, true) => rows.start..self.b.shape().cols,
        }
    }

    /// Halving makes most of the work a few large products.
    fn rows(&self, rows: Range<usize>) {
        let &Self { gpu, triangle, a, b, block, .. } = self;
        if rows.len() <= block.side() {
            let (a, b) =
                (a.block(rows.clone(), rows.clone()), b.block(rows.clone(), self.columns(&rows)));
            return with_precision!(
                b.shape().dtype.precision,
                launch(gpu, triangle, [&a, &b], block)
            );
        }
        let middle = rows.start + rows.len().div_ceil(2).next_multiple_of(block.side());
        let (top, bottom) = (rows.start..middle, middle..rows.end);
        let (first, second) = if triangle.upper { (bottom, top) } else { (top, bottom) };
        self.rows(first.clone());
        let between = a.block(second.clone(), first.clone());
        let [solved, rest] =
            [&first, &second].map(|rows| b.block(rows.clone(), self.columns(&first)));
        gemm::gemm(gpu, &between, &solved, &rest, Update::Subtract);
        self.rows(second);
    }
}

fn launch<F: Real>(gpu: &Gpu, triangle: Triangle, operands: [&Matrices; 2], block: Block) {
    match block {
        Block::Rows(block) => by_rows::launch::<F>(gpu, triangle, operands, block),
        Block::Planes(block) => by_planes::launch::<F>(gpu, triangle, operands, block),
        Block::Columns => by_columns::launch::<F>(gpu, triangle, operands),
    }
}
