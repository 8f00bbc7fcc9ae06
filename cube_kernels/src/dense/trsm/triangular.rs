//! How a kernel takes a triangle.

use cubecl::prelude::*;
use eigencube_base::solve::Triangle;

use crate::scalar::*;
use crate::view::{Matrices, Operand};

#[derive(CubeType, CubeLaunch)]
pub(in crate::dense) struct Triangular<F: Real, N: Size> {
    pub matrices: Operand<F, N>,
    pub is_upper: u32,
    pub is_unit: u32,
}

impl<F: Real, N: Size> Triangular<F, N> {
    pub fn of(a: &Matrices, triangle: Triangle) -> TriangularLaunch<F, N> {
        TriangularLaunch::new(a.arg(), triangle.upper.into(), triangle.unit.into())
    }
}

#[cube]
impl<F: Real, N: Size> Triangular<F, N> {
    /// The row that is solved for in this `step`. Steps beyond the triangle repeat the last.
    pub fn row_of(&self, step: usize) -> usize {
        let last = self.matrices.rows - 1;
        select(self.is_upper != 0, last - min(step, last), min(step, last))
    }

    /// The entry in the row of one step and the column of another.
    pub fn by_steps(&self, matrix: usize, row: usize, col: usize) -> Entry<F, N> {
        self.matrices.read(matrix, self.row_of(row), self.row_of(col))
    }

    /// Whether neighbouring units should load from neighbouring rows.
    pub fn is_column_major(&self) -> bool {
        self.matrices.view.col_stride > self.matrices.view.row_stride
    }
}
