//! The backward pass of the gradient of `eigh`.
//!
//! That gradient is `gA = V M Vᴴ`, for the core `M` of `K = Vᴴ gV`. Let `P` be the Hermitian part of `Vᴴ H V`, and `V Ω` the
//! derivative of `V` along `H`. Then `⟨H, gA⟩` has these gradients:
//!
//! ```text
//! gV: V Ω,   gw: diag(P),   V: V (2 P M − K Ω),   diag(w): Ω M − M Ω.
//! ```
//!
//! Tied eigenvalues move as a Hermitian block, and not as numbers. So the last goes straight to `A`, with its entries at
//! ties. A loss whose `gw` depends on a tied eigenvalue needs a term that no backward pass is given. It gets NaN, through
//! the gradient of that entry of `gw`, which a loss that slices that eigenvalue away never reads.

use serde::{Deserialize, Serialize};

use super::call::Call;
use crate::engine::Engine;
use crate::engine::blas::Core;
use crate::engine::blas::Form::Plain;
use crate::engine::fused::second_order::Perturbation;
use crate::graph::{Op, Role, Signature, register};
use crate::ops::algebra::Algebra;

/// From `V`, `w`, the status, `gV`, `gw` and `H` to the gradients of `V`, `gV`, `gw` and `A`.
#[derive(Serialize, Deserialize)]
pub(super) struct SecondGradient {
    pub call: Call,
    /// Without them, `gV` is not read.
    pub has_vector_grads: bool,
}

impl Op<6, 4> for SecondGradient {
    fn signature(&self) -> Signature<6, 4> {
        let [matrices, values] = self.call.roles();
        let vector_grads = if self.has_vector_grads { matrices } else { Role::Source };
        Signature::new(
            [matrices, values, Role::Status, vector_grads, values, matrices],
            [matrices, matrices, values, matrices],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 4] {
        let ([v, w, status, gv, gw, h], call, batch) = (inputs, self.call, self.call.batch());
        let on = Algebra { engine, batch };
        let times = |x: &E::Buffer<'_>, y: &E::Buffer<'static>| on.product([Plain; 2], x, y);
        let scales = engine.eigenvalue_scales(batch, &v, &w);
        let perturb = |p: &E::Buffer<'static>| {
            engine.perturb_eigh(batch, p, &v, [&w, E::shortened(&scales)], call.gaps())
        };

        let zeros = (!self.has_vector_grads).then(|| on.sum(&[]));
        let gv = zeros.as_ref().map_or(&gv, E::shortened);
        let [k, m] = call.core(engine, [&v, gv], [&w, &gw, E::shortened(&scales)]);
        let p = on.hermitian_part(&on.to_basis(&v, Plain, &h));
        let Perturbation { rotation, values, .. } = perturb(&p);

        let (outer, inner) = (times(&p, &m), times(&k, &rotation));
        let of_v = times(
            &v,
            &on.sum(&[on.term(Plain, &outer).times(2.0), on.term(Plain, &inner).negated()]),
        );
        // `Ω` is skew-Hermitian, so `ΩM − MΩ` is twice the Hermitian part of `ΩM`.
        let half = on.hermitian_part(&times(&rotation, &m));
        let blocks = perturb(&on.sum(&[on.term(Plain, &half).times(2.0)])).blocks;
        [
            engine.zero_failed(batch.into(), of_v, &status),
            engine.zero_failed(batch.into(), times(&v, &rotation), &status),
            engine.zero_failed(batch.shape().real_row(), values, &status),
            engine.congruence(batch, &v, Core::Full(blocks), &status),
        ]
    }
}

register!(SecondGradient);
