//! What the kernels of a product take.

use cubecl::prelude::*;
use eigencube_base::{GemmShape, Shape};

use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// What becomes of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Update {
    Overwrite,
    Subtract,
    /// The same on and below the diagonal. What lies above may change too.
    SubtractLower,
}

/// What the error of each entry of a product must be small against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accuracy {
    /// That entry of `|A||B|`.
    Componentwise,
    /// The norms of its row of `A` and its column of `B`. That is enough for a unitary transformation.
    Normwise,
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct Operands<A: Real, B: Real, C: Real, N: Size> {
    pub a: Operand<A, N>,
    pub b: Operand<B, N>,
    pub c: Operand<C, N>,
    /// If the inner dimension is split, each product has a matrix of `c` for every so many steps.
    pub chunk: usize,
    #[cube(comptime)]
    pub is_split: bool,
    #[cube(comptime)]
    pub update: Update,
}

#[cube]
impl<A: Real, B: Real, C: Real, N: Size> Operands<A, B, C, N> {
    /// The parts of `a` and `b` that make this `matrix` of `c`, and their inner dimension.
    pub fn factors(&self, matrix: usize) -> (View, View, usize) {
        let mut source = matrix;
        let mut first = 0usize;
        if comptime![self.is_split] {
            let chunks = self.c.count / self.a.count;
            source = matrix / chunks;
            first = matrix % chunks * self.chunk;
        }
        (
            self.a.view.matrix(source).block(0usize, first),
            self.b.view.matrix(source).block(first, 0usize),
            min(self.chunk, self.a.cols - first),
        )
    }
}

/// The host's side of [`Operands`].
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub operands: [&'a Matrices; 3],
    pub chunk: usize,
    pub update: Update,
    pub accuracy: Accuracy,
}

impl Product<'_> {
    /// Of the products that are launched, which are summed in `F`. Panics unless the operands fit.
    pub fn shape<F: Real>(self) -> GemmShape {
        let [a, b, c] = self.operands.map(|x| x.shape().in_precision(F::PRECISION));
        let whole = Shape { count: a.count, ..c }.product(a.cols);
        assert_eq!(
            (a, b, c.count),
            (whole.left(), whole.right(), a.count * a.cols.div_ceil(self.chunk))
        );
        c.product(self.chunk)
    }

    pub fn arg<A: Real, B: Real, C: Real, N: Size>(self) -> OperandsLaunch<A, B, C, N> {
        let Self { operands: [a, b, c], chunk, update, .. } = self;
        OperandsLaunch::new(a.arg(), b.arg(), c.arg(), chunk, chunk < a.shape().cols, update)
    }
}

#[cube]
pub(super) fn store<F: Real, N: Size>(
    c: &mut [Entry<F, N>],
    index: usize,
    product: Entry<F, N>,
    #[comptime] update: Update,
) {
    if comptime![update != Update::Overwrite] {
        c[index] -= product;
    } else {
        c[index] = product;
    }
}
