//! The reciprocal condition number `r = 1/(‖A‖₁‖A⁻¹‖₁)`, and its backward pass.
//!
//! The inverse is solved for at the scale of `A`'s norm, so that it overflows only if `1/r` does. With `X` for any such multiple
//! of it, and `T(M)` for the gradient of `g·r·log‖M‖₁`,
//!
//! ```text
//! gA = A⁻ᴴ T(X) Xᴴ − T(A).
//! ```

use eigencube_base::Shape;
use eigencube_base::solve::System;
use serde::{Deserialize, Serialize};

use super::solver::in_form;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::Sides;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, constant};
use crate::ops::solve::Solver;
use crate::types::factorization::Triangles;

pub(crate) fn rcond<F: Framework>(f: &F, factors: &Triangles<F::Tensor>) -> Answer<F, F::Tensor> {
    if factors.spec.batch.is_empty() {
        return Ok((
            constant::<F>(1, Role::Row(1), Some(factors.stored), &factors.source)?,
            factors.status.clone(),
        ));
    }
    let [r, _, status] = f.apply(Reciprocal(factors.spec), factors.inputs())?;
    Ok((F::cast(r, factors.stored)?, status))
}

fn scaled_inverse<E: Engine>(
    engine: &E,
    system: System,
    factors: [&E::Buffer<'_>; 2],
    a: &E::Buffer<'_>,
) -> E::Buffer<'static> {
    let seed = engine.determinant_seed(system.batch, &engine.mean_norm(system.batch, a), None);
    engine.getrs(system, factors, Sides::Diagonal(&seed))
}

/// From the factors and `A` to `r`, the status of its gradient, and its own.
#[derive(Serialize, Deserialize)]
struct Reciprocal(System);

impl Op<4, 3> for Reciprocal {
    fn signature(&self) -> Signature<4, 3> {
        let [entries, pivots, status] = self.0.roles();
        Signature::new([entries, pivots, status, entries], [Role::Row(1), status, status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 3] {
        let ([factors @ .., status, a], batch) = (inputs.each_ref(), self.0.batch);
        let [r, of_gradient] =
            engine.reciprocal_norm(batch, &scaled_inverse(engine, self.0, factors, a), status);
        let scalars = Shape { rows: 1, cols: 1, ..batch.shape().real() };
        let [r, status] = engine.check_output(scalars, r, None, batch.dtype.precision.largest());
        [r, of_gradient, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 3>) -> [Option<Value>; 4] {
        let Pass { inputs: [entries, pivots, _, a], outputs: [r, status, _], grads: [grads, ..] } =
            pass;
        let [gradient] = graph.apply(Gradient(self.0), [entries, pivots, status, a, grads, r]);
        [None, None, None, Some(gradient)]
    }
}

/// From the factors, with the status of the gradient, `A`, `g` and `r` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(System);

impl Op<6, 1> for Gradient {
    fn signature(&self) -> Signature<6, 1> {
        let [entries, pivots, status] = self.0.roles();
        Signature::new([entries, pivots, status, entries, Role::Row(1), Role::Row(1)], [entries])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        let ([factors @ .., status, a, g, r], system @ System { batch, .. }) =
            (inputs.each_ref(), self.0);
        let (on, x) = (Algebra { engine, batch }, scaled_inverse(engine, system, factors, a));
        let inner = on.product([Plain, Adjoint], &engine.norm_gradient(batch, &x, [g, r]), &x);
        let of_inverse =
            engine.getrs(in_form(system, Adjoint), factors, Sides::Given(&inner, batch.order));
        let of_norm = engine.norm_gradient(batch, a, [g, r]);
        let gradient = on.sum(&[on.term(Plain, &of_inverse), on.term(Plain, &of_norm).negated()]);
        [engine.zero_failed(batch.into(), gradient, status)]
    }
}

register!(Reciprocal, Gradient);
