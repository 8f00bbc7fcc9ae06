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

use serde::{Deserialize, Serialize};

use super::call::{Call, Eigenpairs, no_eigenpairs};
use super::second_order::SecondGradient;
use crate::engine::Engine;
use crate::engine::blas::Core;
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Answer, Square, all_ok, no_values};
use crate::types::matrix::Operand;
use crate::types::view::Hermitian;

pub(crate) fn eigh<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
) -> Answer<F, Eigenpairs<F>> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    let call = Call::new(&view, square)?;
    if batch.is_empty() {
        return no_eigenpairs::<F>(view.matrix);
    }
    let [values, vectors, status] = f.apply(Decompose(call), [arithmetic.pack(f, view.matrix)?])?;
    Ok(((arithmetic.round::<F>(values)?, arithmetic.unpack(f, vectors)?), status))
}

pub(crate) fn eigvalsh<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
) -> Answer<F, F::Tensor> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    let call = Call::new(&view, square)?;
    if batch.is_empty() {
        return Ok((no_values::<F>(&view.matrix.re)?, all_ok::<F>(&view.matrix.re)?));
    }
    let a = arithmetic.pack(f, view.matrix)?;
    let [values, status] = if F::is_tracked(&a) {
        // The gradient is built from the eigenvectors.
        let [values, _, status] = f.apply(Decompose(call), [a])?;
        [values, status]
    } else {
        f.apply(ValuesOnly(call), [a])?
    };
    Ok((arithmetic.round::<F>(values)?, status))
}

/// From `A` to `w`, `V` and the status.
#[derive(Serialize, Deserialize)]
struct Decompose(Call);

impl Op<1, 3> for Decompose {
    fn signature(&self) -> Signature<1, 3> {
        let [matrices, values] = self.0.roles();
        Signature::new([matrices], [values, matrices, Role::Status]).twice_differentiable(2)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        let output = engine.heev(self.0.problem, &a);
        [output.values, output.vectors.expect("vectors were asked for"), output.status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 3>) -> [Option<Value>; 1] {
        let Pass { inputs: [a], outputs: [w, v, status], grads: [gw, gv, _] } = pass;
        let gradient = Gradient { call: self.0, has_vector_grads: !graph.is_zero(gv) };
        graph.apply(gradient, [v, w, status, gv, gw, a]).map(Some)
    }
}

/// From `A` to `w` and the status.
#[derive(Serialize, Deserialize)]
struct ValuesOnly(Call);

impl Op<1, 2> for ValuesOnly {
    fn signature(&self) -> Signature<1, 2> {
        let [matrices, values] = self.0.roles();
        Signature::new([matrices], [values, Role::Status])
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let output = engine.heev(EighProblem { with_vectors: false, ..self.0.problem }, &a);
        [output.values, output.status]
    }
}

/// From `V`, `w`, the status, `gV`, `gw` and `A` to `gA`.
///
/// Between [tied](crate::ops::ties) eigenvalues `F` is set to zero. That is exact for a loss that sees a cluster only
/// through its projector and symmetric functions of its eigenvalues, and finite for any other.
#[derive(Serialize, Deserialize)]
struct Gradient {
    call: Call,
    /// Without them, `gV` is not read.
    has_vector_grads: bool,
}

impl Op<6, 1> for Gradient {
    fn signature(&self) -> Signature<6, 1> {
        let [matrices, values] = self.call.roles();
        let vector_grads = if self.has_vector_grads { matrices } else { Role::Source };
        Signature::new(
            [matrices, values, Role::Status, vector_grads, values, Role::Source],
            [matrices],
        )
        .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        let ([v, w, status, gv, gw, _], call, batch) = (inputs, self.call, self.call.batch());
        if !self.has_vector_grads {
            return [engine.congruence(batch, &v, Core::Diagonal(gw), &status)];
        }
        let fused = engine.fused_eigh_gradient(batch, [&v, &gv], [&w, &gw], &status, call.gaps());
        [fused.unwrap_or_else(|| {
            let scales = engine.eigenvalue_scales(batch, &v, &w);
            let [k, core] = call.core(engine, [&v, &gv], [&w, &gw, E::shortened(&scales)]);
            drop(k);
            engine.congruence(batch, &v, Core::Full(core), &status)
        })]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 1>) -> [Option<Value>; 6] {
        let Pass { inputs: [v, w, status, gv, gw, _], grads: [h], .. } = pass;
        let Self { call, has_vector_grads } = *self;
        let [of_v, of_gv, of_gw, of_a] =
            graph.apply(SecondGradient { call, has_vector_grads }, [v, w, status, gv, gw, h]);
        [Some(of_v), None, None, has_vector_grads.then_some(of_gv), Some(of_gw), Some(of_a)]
    }
}

register!(Decompose, ValuesOnly, Gradient);
