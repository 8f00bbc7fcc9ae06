//! `X = exp(A)`, and its backward pass.
//!
//! The Fréchet derivative is `L(A, E) = ∫₀¹ exp(tA) E exp((1 − t)A) dt`, whose adjoint is `L(Aᴴ, ·)`.
//! So `gA = L(Aᴴ, gX)`, which needs nothing from the forward pass but `A` and the codes.

use super::{Op, Role, Square};
use crate::engine::Engine;

/// From `A` to `X` and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exponential(pub Square);

impl Op<1, 2> for Exponential {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.0.batch)]
    }

    fn outputs(&self) -> [Role; 2] {
        [Role::square(self.0.batch), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        engine.expm(self.0.batch, &a, self.0.stored.largest())
    }
}

/// From `A`, the codes and `gX` to `gA`.
pub(crate) struct ExponentialBackward(pub Exponential);

impl Op<3, 1> for ExponentialBackward {
    fn inputs(&self) -> [Role; 3] {
        let [matrices] = self.0.inputs();
        [matrices, Role::Codes, matrices]
    }

    fn outputs(&self) -> [Role; 1] {
        self.0.inputs()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [a, codes, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        [engine.expm_gradient(self.0.0.batch, &a, &codes, &grads)]
    }
}
