//! `A = V diag(w) Vᴴ`, and its backward pass.
//!
//! With `P = Vᴴ dA V`, first-order perturbation gives `dwᵢ = Pᵢᵢ` and `dV = V (F ∘ P)`, where
//! `Fᵢⱼ = 1/(wⱼ − wᵢ)` off the diagonal and zero on it. So, with `K = Vᴴ gV`,
//!
//! ```text
//! gA = V (diag(gw) + F ∘ (K − Kᴴ)/2) Vᴴ.
//! ```
//!
//! Giles, "An extended collection of matrix derivative results for forward and reverse mode
//! algorithmic differentiation", Oxford report NA-08/01 (2008), §3.1.

use super::{Op, Role, Square};
use crate::Hermitian;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::ties::{Gaps, Ties};
use crate::engine::{Core, EighProblem, Engine};
use crate::types::misuse::{
    Misuse, {self},
};

/// Everything about a call of `eigh` or `eigvalsh` but its tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EighCall {
    pub(super) problem: EighProblem,
    /// The caller's own.
    pub(super) tie_tolerance: Option<f64>,
    stored_epsilon: f64,
}

impl EighCall {
    pub fn new<M>(view: &Hermitian<M>, square: Square) -> Result<Self, Misuse> {
        let Square { batch, stored } = square;
        let tie_tolerance = view
            .tie_tolerance
            .map(|relative| misuse::at_least_zero("a tie tolerance", relative))
            .transpose()?;
        view.check_unfloored()?;
        let largest_value = stored.largest();
        Ok(Self {
            problem: EighProblem { batch, uplo: view.uplo, with_vectors: true, largest_value },
            tie_tolerance,
            stored_epsilon: stored.epsilon(),
        })
    }

    fn gaps(&self) -> Gaps {
        let ties = Ties::of_eigh(self.problem.batch, self.stored_epsilon);
        match self.tie_tolerance {
            None => Gaps { ties, tie_tolerance: 0.0 },
            Some(tie_tolerance) => {
                Gaps { ties: Ties { of_scale: 0.0, of_value: 0.0, ..ties }, tie_tolerance }
            }
        }
    }

    pub(super) fn matrices(&self) -> Role {
        Role::square(self.problem.batch)
    }

    pub(super) fn values(&self) -> Role {
        Role::Values(self.problem.batch.order)
    }

    /// `K`, and the core `diag(gw) + F ∘ (K − Kᴴ)/2`.
    pub(super) fn core<E: Engine>(
        &self,
        engine: &E,
        [vectors, vector_grads]: [&E::Buffer<'_>; 2],
        values_grads_and_scales: [&E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 2] {
        let batch = self.problem.batch;
        let mut k = engine.matmul(batch.product(Adjoint, Plain), vectors, vector_grads);
        if batch.dtype.complex {
            // `dV` above leaves each column's phase free. Keeping its largest entry real turns it.
            k = engine.pin_phases(batch, k, vectors);
        }
        let core = engine.divide_by_gaps(batch, &k, values_grads_and_scales, self.gaps());
        [k, core]
    }
}

/// From `A` to `w`, `V` and the codes.
pub(crate) struct Decompose(pub EighCall);

impl Op<1, 3> for Decompose {
    fn inputs(&self) -> [Role; 1] {
        [self.0.matrices()]
    }

    fn outputs(&self) -> [Role; 3] {
        [self.0.values(), self.0.matrices(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        let output = engine.eigh(self.0.problem, &a);
        [output.values, output.vectors.expect("vectors were asked for"), output.codes]
    }
}

/// From `A` to `w` and the codes.
pub(crate) struct ValuesOnly(pub EighCall);

impl Op<1, 2> for ValuesOnly {
    fn inputs(&self) -> [Role; 1] {
        [self.0.matrices()]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.values(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let output = engine.eigh(EighProblem { with_vectors: false, ..self.0.problem }, &a);
        [output.values, output.codes]
    }
}

/// From `V`, the codes and `gw` to `gA`, when the loss sees only the eigenvalues.
pub(crate) struct ValuesBackward(pub EighCall);

impl Op<3, 1> for ValuesBackward {
    fn inputs(&self) -> [Role; 3] {
        [self.0.matrices(), Role::Codes, self.0.values()]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.matrices()]
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [vectors, codes, value_grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        [engine.congruence(self.0.problem.batch, &vectors, Core::Diagonal(value_grads), &codes)]
    }
}

/// From `V`, `w`, the codes, `gV` and `gw` to `gA`.
///
/// Between [tied](super::ties) eigenvalues `F` is set to zero. That is exact for a loss that sees a cluster only
/// through its projector and symmetric functions of its eigenvalues, and finite for any other.
pub(crate) struct FullBackward(pub EighCall);

impl Op<5, 1> for FullBackward {
    fn inputs(&self) -> [Role; 5] {
        [self.0.matrices(), self.0.values(), Role::Codes, self.0.matrices(), self.0.values()]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.matrices()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 5]) -> [E::Buffer<'static>; 1] {
        let [vectors, values, codes, vector_grads, value_grads] = inputs;
        let (matrices, lines) = ([&vectors, &vector_grads], [&values, &value_grads]);
        let batch = self.0.problem.batch;
        let fused = engine.fused_eigh_gradient(batch, matrices, lines, &codes, self.0.gaps());
        [fused.unwrap_or_else(|| {
            let scales = engine.eigenvalue_scales(batch, &vectors, &values);
            let [k, core] =
                self.0.core(engine, matrices, [&values, &value_grads, E::shortened(&scales)]);
            drop(k);
            engine.congruence(batch, &vectors, Core::Full(core), &codes)
        })]
    }
}
