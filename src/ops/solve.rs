//! `X = A⁻¹B` from the factors of [LDL](super::ldl), and its backward pass.
//!
//! ```text
//! gB = A⁻ᴴ gX,   gA = proj(−gB Xᴴ).
//! ```
//!
//! A matrix that is broadcast is never copied. Its right-hand sides form a *group*, which a front end
//! [stacks](Stacking) into one tall matrix. They are solved side by side, and each keeps its own code.

use super::ldl::factors;
use super::{Op, Role};
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::{Extents, Piece};
use crate::engine::ldl::{Factors, Spec};
use crate::engine::{Engine, Product};
use crate::types::misuse::{
    Misuse, {self},
};

/// How a batch of right-hand sides is rearranged into groups: broadcast, permuted and reshaped.
pub(crate) struct Stacking {
    /// The batch dimensions of the result.
    batch: Vec<usize>,
    /// Those of the factors.
    own: Vec<usize>,
    /// The axes along which the factors are broadcast come last but for the rows and columns.
    pub axes: Vec<usize>,
    /// The size of each group.
    pub group: usize,
}

impl Stacking {
    /// The shape of the result, for matrices with the last two of these `dims`.
    pub fn broadcast(&self, dims: &[usize]) -> Vec<usize> {
        [&self.batch, &dims[dims.len() - 2..]].concat()
    }

    /// That shape, permuted.
    pub fn permuted(&self, dims: &[usize]) -> Vec<usize> {
        let shape = self.broadcast(dims);
        self.axes.iter().map(|&axis| shape[axis]).collect()
    }

    /// The shape with `times` such matrices stacked for each factorisation.
    pub fn stacked(&self, dims: &[usize], times: usize) -> Vec<usize> {
        [&self.own[..], &[times * dims[dims.len() - 2], dims[dims.len() - 1]]].concat()
    }

    /// The axes that undo the permutation.
    pub fn inverse_axes(&self) -> Vec<usize> {
        let mut inverse: Vec<_> = (0..self.axes.len()).collect();
        inverse.sort_by_key(|&place| self.axes[place]);
        inverse
    }
}

/// From a factorisation, its code for each of a group, and `B`, to `X` and its own codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solve {
    spec: Spec,
    cols: usize,
    group: usize,
}

impl Solve {
    /// For factors of shape `factors` and right-hand sides of shape `b`, which have one rank.
    pub fn new(spec: Spec, factors: &[usize], b: &[usize]) -> Result<(Self, Stacking), Misuse> {
        let (batch, [.., cols]) = misuse::product_dims(factors, b)?;
        let own = factors[..batch.len()].to_vec();
        let (kept, broadcast): (Vec<_>, Vec<_>) =
            (0..batch.len()).partition(|&axis| own[axis] == batch[axis]);
        let group = broadcast.iter().map(|&axis| batch[axis]).product();
        let axes = [kept, broadcast, vec![batch.len(), batch.len() + 1]].concat();
        Ok((Self { spec, cols, group }, Stacking { batch, own, axes, group }))
    }

    /// The product that the backward pass takes, which has the largest of its tensors.
    pub fn outer_product(self) -> Product {
        Product { depth: self.group * self.cols, ..self.spec.batch.product(Plain, Adjoint) }
    }

    /// Of the right-hand sides, each on its own.
    fn apart(self) -> Extents {
        Extents {
            count: self.spec.batch.count * self.group,
            cols: self.cols,
            ..self.spec.batch.into()
        }
    }

    fn stacked(self) -> Extents {
        Extents {
            rows: self.group * self.spec.batch.order,
            cols: self.cols,
            ..self.spec.batch.into()
        }
    }

    fn sides(self) -> Role {
        let Extents { rows, cols, dtype, .. } = self.stacked();
        Role::Matrices { rows, cols, dtype }
    }

    fn codes(self) -> Role {
        Role::Integers(self.group)
    }

    fn solve<E: Engine>(
        self,
        engine: &E,
        factors: Factors<E::Buffer<'_>>,
        b: &E::Buffer<'_>,
        adjoint: bool,
    ) -> E::Buffer<'static> {
        if self.group == 1 {
            return engine.solve(self.spec, factors, b, self.cols, adjoint);
        }
        let b = engine.interleave_rows(self.stacked(), b, self.group);
        let x = engine.solve(self.spec, factors, &b, self.group * self.cols, adjoint);
        drop(b);
        engine.interleave_rows(self.stacked(), &x, self.spec.batch.order)
    }
}

impl Op<5, 2> for Solve {
    fn inputs(&self) -> [Role; 5] {
        let [entries, pivots, codes] = self.spec.roles();
        [entries, pivots, codes, self.codes(), self.sides()]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.sides(), self.codes()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 5]) -> [E::Buffer<'static>; 2] {
        let [stored @ .., codes, b] = inputs.each_ref();
        let x = self.solve(engine, factors(stored), b, false);
        engine.screen_results(self.apart(), x, Some(codes), self.spec.largest_value)
    }
}

/// From a factorisation, the codes of `X` and `gX` to `gB`.
pub(crate) struct SidesBackward(pub Solve);

impl Op<5, 1> for SidesBackward {
    fn inputs(&self) -> [Role; 5] {
        self.0.inputs()
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.sides()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 5]) -> [E::Buffer<'static>; 1] {
        let [stored @ .., codes, grads] = inputs.each_ref();
        if self.0.group == 1 {
            return [self.0.solve(engine, Factors { codes, ..factors(stored) }, grads, true)];
        }
        [engine.zero_failed(
            self.0.apart(),
            self.0.solve(engine, factors(stored), grads, true),
            codes,
        )]
    }
}

/// From `X`, `gB`, the codes of the factorisation and those of `X` to `gA`.
pub(crate) struct MatrixBackward(pub Solve);

impl Op<4, 1> for MatrixBackward {
    fn inputs(&self) -> [Role; 4] {
        [self.0.sides(), self.0.sides(), Role::Codes, self.0.codes()]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.spec.matrices()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 4]) -> [E::Buffer<'static>; 1] {
        let ([x, b_grads, matrix_codes, codes], call) = (inputs, self.0);
        if call.group == 1 {
            let outer = engine.matmul(call.outer_product(), &b_grads, &x);
            return [engine.project(call.spec, outer, -1.0, &codes)];
        }
        // A solution that failed is NaN, which must not reach the sum over its group.
        let stacked = call.stacked();
        let x = engine.collage(stacked, None, &[Piece::new(&x, Plain, stacked)]);
        let x = engine.interleave_rows(
            stacked,
            &engine.zero_failed(call.apart(), x, &codes),
            call.group,
        );
        let b_grads = engine.interleave_rows(stacked, &b_grads, call.group);
        let outer = engine.matmul(call.outer_product(), &b_grads, &x);
        [engine.project(call.spec, outer, -1.0, &matrix_codes)]
    }
}
