//! The product `C = A·B`, whose gradients `gA = gC·Bᴴ` and `gB = Aᴴ·gC` are products too.

use super::{Op, Role};
use crate::engine::{Dtype, Engine, Form, Product};

impl Product {
    /// The product of plain operands, from what [`product_dims`](crate::types::misuse::product_dims) gives.
    pub(crate) fn plain(batch: &[usize], [rows, depth, cols]: [usize; 3], dtype: Dtype) -> Self {
        Self {
            count: batch.iter().product(),
            rows,
            cols,
            depth,
            dtype,
            left: Form::Plain,
            right: Form::Plain,
        }
    }

    /// The entries of the largest of its three tensors.
    pub(crate) fn entries(self) -> usize {
        self.count * (self.rows * self.cols).max(self.depth * self.rows.max(self.cols))
    }

    pub(crate) fn is_empty(self) -> bool {
        [self.count, self.rows, self.cols, self.depth].contains(&0)
    }

    /// For plain operands, the product of `gC` and `B` that gives `gA`.
    pub(crate) fn left_gradient(self) -> Self {
        Self { cols: self.depth, depth: self.cols, right: Form::Adjoint, ..self }
    }

    /// For plain operands, the product of `A` and `gC` that gives `gB`.
    pub(crate) fn right_gradient(self) -> Self {
        Self { rows: self.depth, depth: self.rows, left: Form::Adjoint, ..self }
    }

    fn role(self, (rows, cols): (usize, usize)) -> Role {
        Role::Matrices { rows, cols, dtype: self.dtype }
    }
}

impl Op<2, 1> for Product {
    fn inputs(&self) -> [Role; 2] {
        [self.left.stored(self.rows, self.depth), self.right.stored(self.depth, self.cols)]
            .map(|dims| self.role(dims))
    }

    fn outputs(&self) -> [Role; 1] {
        [self.role((self.rows, self.cols))]
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [left, right]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 1] {
        [engine.matmul(*self, &left, &right)]
    }
}
