//! The backward pass of `A = V diag(w) Vᴴ`. The forward pass is [`Engine::eigh`].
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

use crate::engine::Form::{Adjoint, Plain};
use crate::engine::{Batch, Core, Engine};

/// Eigenvalues within this many ε of each other, relative to the largest, count as tied by default.
const TIE_EPSILONS: f64 = 16.0;

/// `gA` when the loss sees only the eigenvalues.
pub(crate) fn values_backward<E: Engine>(
    engine: &E,
    batch: Batch,
    vectors: &E::Buffer<'_>,
    codes: &E::Buffer<'_>,
    value_grads: E::Buffer<'_>,
) -> E::Buffer<'static> {
    engine.congruence(batch, vectors, Core::Diagonal(value_grads), codes)
}

/// One buffer for each float output: the outputs themselves, or their gradients.
pub(crate) struct Outputs<B> {
    pub values: B,
    pub vectors: B,
}

/// `gA` when the loss sees the eigenvectors too.
///
/// Between tied eigenvalues `F` is set to zero. That is exact for a loss that sees a cluster only
/// through its projector and symmetric functions of its eigenvalues, and finite for any other.
pub(crate) fn backward<E: Engine>(
    engine: &E,
    batch: Batch,
    outputs: &Outputs<E::Buffer<'_>>,
    codes: &E::Buffer<'_>,
    grads: &Outputs<E::Buffer<'_>>,
    tie_tolerance: Option<f64>,
) -> E::Buffer<'static> {
    let mut k = engine.matmul(batch.product(Adjoint, Plain), &outputs.vectors, &grads.vectors);
    if batch.dtype.complex {
        // `dV` above leaves each column's phase free. Keeping its largest entry real turns it.
        k = engine.pin_phases(batch, k, &outputs.vectors);
    }
    let tie_tolerance = tie_tolerance.unwrap_or(TIE_EPSILONS * batch.dtype.precision.epsilon());
    let core = engine.divide_by_gaps(batch, k, &outputs.values, &grads.values, tie_tolerance);
    engine.congruence(batch, &outputs.vectors, Core::Full(core), codes)
}
