//! `X = exp(A)`, and its backward pass.
//!
//! The Fréchet derivative is `L(A, E) = ∫₀¹ exp(tA) E exp((1 − t)A) dt`, whose adjoint is `L(Aᴴ, ·)`.
//! So `gA = L(Aᴴ, gX)`, which needs nothing from the forward pass but `A` and the status.
//!
//! For a second derivative along `H`, `⟨H, gA⟩ = ⟨gX, L(A, H)⟩`, and `L(A, H)` is a block of `exp([[A, H], [0, A]])`. So
//! the gradient of `A` comes from the same backward pass at twice the order. Higham and Relton, "Higher order Fréchet
//! derivatives of matrix functions and the level-2 condition number", SIMAX 35 (2014).

use eigencube_base::Batch;
use serde::{Deserialize, Serialize};

use super::algebra::Algebra;
use super::operand::Square;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};

/// From `A` to `X` and the status.
#[derive(Serialize, Deserialize)]
pub(super) struct Exponential(pub Square);

impl Op<1, 2> for Exponential {
    fn signature(&self) -> Signature<1, 2> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices], [matrices, Role::Status]).twice_differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        engine.expm(self.0.batch, &a, self.0.stored().largest())
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 2>) -> [Option<Value>; 1] {
        let Pass { inputs: [a], outputs: [_, status], grads: [grads, _] } = pass;
        graph.apply(Gradient(self.0.batch), [a, status, grads]).map(Some)
    }
}

/// From `A`, the status and `gX` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Batch);

impl Op<3, 1> for Gradient {
    fn signature(&self) -> Signature<3, 1> {
        let matrices = Role::matrices(self.0);
        Signature::new([matrices, Role::Status, matrices], [matrices]).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, status, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        [engine.expm_gradient(self.0, &a, &status, &grads)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<3, 1>) -> [Option<Value>; 3] {
        let Pass { inputs: [a, status, grads], grads: [h], .. } = pass;
        let [of_a, of_grads] = graph.apply(SecondGradient(self.0), [a, status, grads, h]);
        [Some(of_a), None, Some(of_grads)]
    }
}

/// From those and `H` to the gradients of `A` and of `gX`.
#[derive(Serialize, Deserialize)]
struct SecondGradient(Batch);

impl Op<4, 2> for SecondGradient {
    fn signature(&self) -> Signature<4, 2> {
        let matrices = Role::matrices(self.0);
        Signature::new([matrices, Role::Status, matrices, matrices], [matrices; 2])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, status, grads, h]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let on = Algebra { engine, batch: self.0 };
        let corner = engine.geam(on.doubled().into(), None, &[on.term(Plain, &grads).moved(0, 1)]);
        let blocks =
            engine.expm_gradient(on.doubled(), &on.block_triangle(&a, &h), &status, &corner);
        let of_grads = engine.expm_gradient(self.0, &on.copy(Adjoint, &a), &status, &h);
        // An engine may take a block matrix that is not finite for zero. The last term passes on the NaN of such an `H`.
        let nan = on.term(Plain, &of_grads).times(0.0);
        [on.sum(&[on.block(&blocks, [0, 0]), on.block(&blocks, [1, 1]), nan]), of_grads]
    }
}

register!(Exponential, Gradient, SecondGradient);
