//! The steps that compute from [singular triplets](eigencube_base::svd).

use eigencube_base::svd::{CoreRule, Cutoff, Weighing};
use eigencube_base::{Batch, Shape};

use crate::engine::Buffers;
use crate::engine::blas::Form;

/// What a [core](eigencube_base::svd::Core) is made from. Any buffer that is as long can stand in for one that it does not read.
pub(crate) struct CoreOperands<'a, B> {
    /// `X` and `Y`.
    pub products: [&'a B; 2],
    pub values: &'a B,
    pub scales: &'a B,
    pub weights: &'a B,
    /// The norms of the columns of `gU` and of `gV`.
    pub levels: [&'a B; 2],
}

pub(crate) trait SvdSteps: Buffers {
    /// Makes the largest entry of each row real and positive.
    fn orient_rows(
        &self,
        shape: Shape,
        x: Self::Buffer<'static>,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The weights, the number and the status of each matrix of a `batch` of diagonals, from its values, their scales and its
    /// status. For [`Weighing::LastSign`], the signs take the place of the scales.
    fn weigh_values(
        &self,
        batch: Batch,
        kind: Weighing,
        cutoff: Cutoff,
        operands: [&Self::Buffer<'_>; 3],
    ) -> [Self::Buffer<'static>; 3];

    /// `C` and `d`.
    fn singular_core(
        &self,
        batch: Batch,
        rule: CoreRule,
        operands: CoreOperands<Self::Buffer<'_>>,
    ) -> [Self::Buffer<'static>; 2];

    /// The backward pass of squares in one step, if the engine has one for them. It takes `U`, the values, `Vᴴ` and the scales,
    /// and either `gU` and `gVᴴ` or twice the gradient of a function, which enter in their form.
    fn fused_singular_gradient(
        &self,
        _batch: Batch,
        _rule: CoreRule,
        _triplets: [&Self::Buffer<'_>; 4],
        _weights: &Self::Buffer<'_>,
        _grads: (Form, [&Self::Buffer<'_>; 2]),
        _status: &Self::Buffer<'_>,
    ) -> Option<Self::Buffer<'static>> {
        None
    }

    /// `gVᴴ` after `gVₚⱼ −= i·Im(X + Y)ⱼⱼ/Vₚⱼ`, where `Vₚⱼ` is the largest entry of its column.
    fn pin_singular_phases(
        &self,
        shape: Shape,
        vh_and_grads: [&Self::Buffer<'_>; 2],
        products: [&Self::Buffer<'_>; 2],
    ) -> Self::Buffer<'static>;
}
