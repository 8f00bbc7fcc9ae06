//! The steps that compute from [triangular factors](eigencube_base::solve).
//!
//! `factors` are the entries and LU's indices. Another method never reads the second.

use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape};

use crate::engine::Buffers;
use crate::engine::lapack::Sides;

/// `A⁻¹B`, NaN where it failed, and its status.
pub(crate) struct Solution<B> {
    pub x: B,
    pub status: B,
    /// LU's entries and indices. They mean nothing unless they were asked for.
    pub factors: [B; 2],
}

pub(crate) trait FactoredSteps: Buffers {
    /// LU, a solve and its checks in one step, if the engine has one for these matrices.
    fn fused_gesv(
        &self,
        _batch: Batch,
        _a: &Self::Buffer<'_>,
        _b: Sides<Self::Buffer<'_>>,
        _largest_value: f64,
        _keeps_factors: bool,
    ) -> Option<Solution<Self::Buffer<'static>>> {
        None
    }

    /// The `status` of the factors, if they have one, with what the rounds of the error estimate that need no solution add.
    fn condition(
        &self,
        system: System,
        factors: [&Self::Buffer<'_>; 2],
        status: Option<&Self::Buffer<'_>>,
    ) -> Self::Buffer<'static>;

    /// False only if no matrix is [marginal](eigencube_base::solve::MARGINAL), so that its solutions keep its condition.
    fn may_be_marginal(&self, _batch: Batch, _conditions: &Self::Buffer<'_>) -> bool {
        true
    }

    /// The status of each solution `x`, from the condition of its matrix. Consecutive ones may share their factors.
    fn solution_status(
        &self,
        system: System,
        factors: [&Self::Buffer<'_>; 2],
        x: (Shape, &Self::Buffer<'_>),
        conditions: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The determinant and its sign, as entries, and the real log of its modulus. They are 0, 0 and −∞ if LU's factors are
    /// singular, and NaN for any other failure.
    fn product_of_pivots(
        &self,
        system: System,
        factors: [&Self::Buffer<'_>; 2],
        status: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 3];

    /// A multiple of the identity. With `signs`, `grads` has an entry `g` per sign `s`, and the multiple
    /// is `i·Im(s̄g)`. Without, it is the real `g`.
    fn determinant_seed(
        &self,
        batch: Batch,
        grads: &Self::Buffer<'_>,
        signs: Option<Self::Buffer<'static>>,
    ) -> Self::Buffer<'static>;

    /// `g·adj(A)ᴴ`, from LU's factors and an entry `g` per matrix.
    fn det_gradient(
        &self,
        batch: Batch,
        factors: [&Self::Buffer<'_>; 2],
        grads: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// `‖X‖₁/n`, which cannot overflow.
    fn mean_norm(&self, batch: Batch, x: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    /// `1/(n‖X‖₁)` for an inverse `X` whose factors have this `status`, and the status of its gradient. It is zero if they
    /// are singular or `X` has overflowed, and NaN if they are not finite.
    fn reciprocal_norm(
        &self,
        batch: Batch,
        x: &Self::Buffer<'_>,
        status: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 2];

    /// The gradient of `g·r·log‖X‖₁`, for a real `g` and `r` per matrix.
    fn norm_gradient(
        &self,
        batch: Batch,
        x: &Self::Buffer<'_>,
        g_and_r: [&Self::Buffer<'_>; 2],
    ) -> Self::Buffer<'static>;

    /// The triangle of a QR factorisation, with zero for each diagonal entry that is [only rounding](eigencube_base::qr).
    fn drop_negligible_diagonal(
        &self,
        batch: Batch,
        r: Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;
}
