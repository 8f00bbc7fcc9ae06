//! `f(A) = D Z f(T) Zᴴ D⁻¹` for a balance `D`, and its backward pass.
//!
//! `gA = Df(A, Gᴴ)ᴴ`, and the derivative `Df(T, E)` is the upper right block of `f([[T, E], [0, T]])`. That matrix
//! is a Schur form too, so one method gives every function and its gradient, at repeated and defective
//! eigenvalues as elsewhere. Mathias, "A chain rule for matrix functions and applications", SIMAX 17 (1996).
//!
//! A root has no derivative within the null space. With the spectral projector `P` on that, the part `P E P` is left out of the
//! direction, and likewise of the derivative. What remains is exact along matrices of the same rank.

use eigencube_base::function::Named;
use eigencube_base::schur::Domain;
use eigencube_base::ties::Ties;
use serde::{Deserialize, Serialize};

use super::algebra::Algebra;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::fused::triangular::{self, Analytic};
use crate::engine::lapack::SchurProblem;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};

/// From `A` to `f(A)`, `T`, `Z`, the balance exponents and the status.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SchurFunction {
    pub problem: SchurProblem,
    /// Not the exponential, and not an integer power.
    pub function: Analytic,
    pub is_tracked: bool,
}

impl SchurFunction {
    fn calls_closure(&self) -> bool {
        matches!(self.function, Analytic::Sampled(_))
    }

    fn domain(&self) -> Domain {
        match self.function {
            Analytic::Sampled(_) => Domain::Everywhere,
            Analytic::Named(Named::Sign) => Domain::Sign,
            Analytic::Named(Named::Sqrt | Named::Pow(0.0..)) => Domain::Root,
            Analytic::Named(_) => Domain::Logarithm,
        }
    }
}

impl Op<1, 5> for SchurFunction {
    fn signature(&self) -> Signature<1, 5> {
        let (matrices, exponents) =
            (Role::matrices(self.problem.batch), Role::Integers(self.problem.batch.order));
        Signature::new([matrices], [matrices, matrices, matrices, exponents, Role::Status])
            .differentiable(1)
            .calls_closure(self.calls_closure())
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        let batch = self.problem.batch;
        let (form, status) = engine.balanced_gees(self.problem.intermediate(), &a, self.domain());
        let pass = if self.is_tracked {
            triangular::Pass::DifferentiableValue
        } else {
            triangular::Pass::Value
        };
        let [value, status] = engine.function(batch, &form.t, &status, &self.function, pass);
        let [value, status] = engine.similarity(self.problem, &form, value, &status);
        [value, form.t, form.z, form.exponents, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 5>) -> [Option<Value>; 1] {
        let [_, t, z, exponents, status] = pass.outputs;
        graph.apply(Gradient(self.clone()), [t, z, exponents, status, pass.grads[0]]).map(Some)
    }
}

/// From `T`, `Z`, the balance exponents, the status and `G` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(SchurFunction);

impl Op<5, 1> for Gradient {
    fn signature(&self) -> Signature<5, 1> {
        let batch = self.0.problem.batch;
        let (matrices, exponents) = (Role::matrices(batch), Role::Integers(batch.order));
        Signature::new([matrices, matrices, exponents, Role::Status, matrices], [matrices])
            .calls_closure(self.0.calls_closure())
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [t, z, exponents, status, grads]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let batch = self.0.problem.batch;
        let on = Algebra { engine, batch };
        let null = (self.0.domain() == Domain::Root).then(|| null_projector(&on, &t));
        let off_null_space = |m: E::Buffer<'static>| match &null {
            Some(null) => {
                let within = on.product([Plain; 2], &on.product([Plain; 2], null, &m), null);
                on.sum(&[on.term(Plain, &m), on.term(Plain, &within).negated()])
            }
            None => m,
        };
        let direction =
            off_null_space(on.to_basis(&z, Adjoint, &on.rescale(&exponents, 1, &grads)));
        let doubled = on.block_triangle(&t, E::shortened(&direction));
        let [value, status] = engine.function(
            on.doubled(),
            &doubled,
            &status,
            &self.0.function,
            triangular::Pass::Derivative,
        );
        let derivative = on.sum(&[on.block(&value, [0, 1])]);
        let gradient =
            on.rescale(&exponents, -1, &on.out_of_basis(&z, Adjoint, off_null_space(derivative)));
        [engine.zero_failed(batch.into(), gradient, &status)]
    }
}

/// For a form whose last rows are those of its zero eigenvalues, and vanish. The projector commutes with `T`, which
/// gives the part above its diagonal.
fn null_projector<E: Engine>(on: &Algebra<E>, t: &E::Buffer<'_>) -> E::Buffer<'static> {
    let (engine, batch) = (on.engine, on.batch);
    let diagonal = engine.null_diagonal(batch, t);
    let columns = on.product([Plain; 2], t, E::shortened(&diagonal));
    let above = engine.commutator(batch, t, columns, &engine.moduli(batch, t), Ties::default());
    on.sum(&[on.term(Plain, &diagonal), on.term(Plain, &above)])
}

register!(SchurFunction, Gradient);
