//! The functions that the engines know.

use eigencube_base::Batch;
use eigencube_base::function::{DividedDifferences, Function, Named, ZeroBand};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Core;
use crate::engine::blas::Form::Plain;
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square, unchanged};
use crate::types::float::Float;
use crate::types::function::MatrixFn;
use crate::types::matrix::Operand;
use crate::types::view::Hermitian;

/// By default, an eigenvalue counts as zero within this many ε of its scale.
const ZERO_EPSILONS: f64 = 4.0;

pub(crate) fn matrix_fn<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
    function: MatrixFn,
) -> Answer<F> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&view.matrix)?;
    let (zero_tolerance, named) = (view.checked_zero_tolerance()?, function.named()?);
    if batch.is_empty() {
        return unchanged::<F>(view.matrix);
    }
    let zero_band = zero_tolerance.map_or_else(
        || default_band(square, named),
        |own| ZeroBand { below: own, above: own, is_uniform: true, least_below: 0.0 },
    );
    let function =
        Function { named, floor: view.floor, zero_band, largest_value: square.stored().largest() };
    let (problem, a) =
        (EighProblem::intermediate(batch, view.uplo), arithmetic.pack(f, view.matrix)?);
    let [value, status] = if F::is_tracked(&a) {
        let [value, .., status] = f.apply(ApplyKeepingFactors(problem, function), [a])?;
        [value, status]
    } else {
        f.apply(Apply(problem, function), [a])?
    };
    Ok((arithmetic.unpack(f, value)?, status))
}

fn default_band(square: Square, named: Named) -> ZeroBand {
    let Batch { order, dtype, .. } = square.batch;
    let (epsilon, above) = (dtype.precision.epsilon(), ZERO_EPSILONS * dtype.precision.epsilon());
    let takes_negatives = match named {
        Named::Exp | Named::Sign => true,
        Named::Log | Named::Sqrt => false,
        Named::Pow(p) => p.fract() == 0.0,
    };
    let rounding = (order.max(16) as f64 * epsilon).max(square.stored().epsilon());
    // A real matrix has no result for a negative eigenvalue, so it was meant to be semidefinite. It has often been
    // through a narrower type: f32 through a TF32 product, and f64 through f32.
    let narrower = 2f64.powi(if square.stored() == Float::F64 { -17 } else { -11 });
    let below = match (takes_negatives, dtype.complex) {
        (true, _) => above,
        (false, true) => rounding,
        (false, false) => rounding.max(narrower),
    };
    // The variance of a constant feature is all cancellation, so its own size says nothing of its error.
    let least_below = if takes_negatives || dtype.complex { 0.0 } else { rounding };
    ZeroBand { below, above, is_uniform: false, least_below }
}

/// From `A` to `Y` and the status.
#[derive(Serialize, Deserialize)]
struct Apply(EighProblem, Function);

impl Op<1, 2> for Apply {
    fn signature(&self) -> Signature<1, 2> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices], [matrices, Role::Status])
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let (value, factors) =
            engine.hermitian_function(EighProblem { with_vectors: false, ..self.0 }, &self.1, &a);
        [value, factors.status]
    }
}

/// From `A` to `Y`, and to the `V`, `w` and status that the backward pass takes.
#[derive(Serialize, Deserialize)]
struct ApplyKeepingFactors(EighProblem, Function);

impl Op<1, 4> for ApplyKeepingFactors {
    fn signature(&self) -> Signature<1, 4> {
        let (matrices, values) = (Role::matrices(self.0.batch), Role::Row(self.0.batch.order));
        Signature::new([matrices], [matrices, matrices, values, Role::Status])
            .twice_differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let (value, factors) = engine.hermitian_function(self.0, &self.1, &a);
        [value, factors.vectors.expect("vectors were asked for"), factors.values, factors.status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 4>) -> [Option<Value>; 1] {
        let Pass { inputs: [a], outputs: [_, v, w, status], grads: [grads, ..] } = pass;
        graph.apply(Gradient(self.0.batch, self.1), [v, w, status, grads, a]).map(Some)
    }
}

/// From `V`, `w`, the status, `gY` and `A` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Batch, Function);

impl Op<5, 1> for Gradient {
    fn signature(&self) -> Signature<5, 1> {
        let (matrices, values) = (Role::matrices(self.0), Role::Row(self.0.order));
        Signature::new([matrices, values, Role::Status, matrices, Role::Source], [matrices])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [v, w, status, grads, _]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let Self(batch, function) = *self;
        let k = Algebra { engine, batch }.to_basis(&v, Plain, &grads);
        let core = engine.loewner_product(batch, k, &w, DividedDifferences::Named(function));
        [engine.congruence(batch, &v, Core::Full(core), &status)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<5, 1>) -> [Option<Value>; 5] {
        let Pass { inputs: [v, w, status, grads, _], grads: [h], .. } = pass;
        let [of_grads, of_a] =
            graph.apply(SecondGradient(self.0, self.1), [v, w, status, grads, h]);
        [None, None, None, Some(of_grads), Some(of_a)]
    }
}

/// From `V`, `w`, the status, `gY` and the gradient `H` of `gA` to those of `gY` and `A`. Second divided differences make
/// it exact at repeated eigenvalues too.
#[derive(Serialize, Deserialize)]
struct SecondGradient(Batch, Function);

impl Op<5, 2> for SecondGradient {
    fn signature(&self) -> Signature<5, 2> {
        let (matrices, values) = (Role::matrices(self.0), Role::Row(self.0.order));
        Signature::new([matrices, values, Role::Status, matrices, matrices], [matrices; 2])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [v, w, status, grads, h]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 2] {
        let Self(batch, function) = *self;
        let on = Algebra { engine, batch };
        let (k, p) =
            (on.to_basis(&v, Plain, &grads), on.hermitian_part(&on.to_basis(&v, Plain, &h)));
        let [first, second] = engine.loewner_derivatives(batch, [&k, &p], &w, &function);
        [
            engine.zero_failed(batch.into(), on.out_of_basis(&v, Plain, first), &status),
            engine.congruence(batch, &v, Core::Full(on.hermitian_part(&second)), &status),
        ]
    }
}

register!(Apply, ApplyKeepingFactors, Gradient, SecondGradient);
