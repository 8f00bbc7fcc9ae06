//! The determinant and its logarithm, and their backward passes.
//!
//! ```text
//! det A:           gA = g·adj(A)ᴴ
//! s, log |det A|:  gA = proj((g + i·Im(s̄ gs)) A⁻ᴴ)
//! ```

use eigencube_base::Shape;
use eigencube_base::solve::{Method, System};
use serde::{Deserialize, Serialize};

use super::solver::in_form;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::Sides;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Arithmetic, constant, empty_determinant};
use crate::ops::solve::Solver;
use crate::types::factorization::Triangles;
use crate::types::matrix::Operand;

pub(crate) fn det<F: Framework>(f: &F, factors: &Triangles<F::Tensor>) -> Answer<F> {
    let (system, arithmetic) = (factors.spec, arithmetic(factors));
    if system.batch.is_empty() {
        return Ok((empty_determinant::<F>(arithmetic, &factors.source)?, factors.status.clone()));
    }
    let [det, status] = f.apply(Determinant(system, factors.stored.largest()), factors.inputs())?;
    Ok((arithmetic.unpack(f, det)?, status))
}

/// The sign, and log |det|.
pub(crate) fn slogdet<F: Framework>(
    f: &F,
    factors: &Triangles<F::Tensor>,
) -> Answer<F, (Operand<F::Tensor>, F::Tensor)> {
    let (system, arithmetic) = (factors.spec, arithmetic(factors));
    let results = if system.batch.is_empty() {
        let log = constant::<F>(0, Role::Row(1), Some(factors.stored), &factors.source)?;
        (empty_determinant::<F>(arithmetic, &factors.source)?, log)
    } else {
        let [sign, log] = f.apply(Logarithm(system), factors.inputs())?;
        (arithmetic.unpack(f, sign)?, arithmetic.round::<F>(log)?)
    };
    Ok((results, factors.status.clone()))
}

fn arithmetic<T>(factors: &Triangles<T>) -> Arithmetic {
    Arithmetic { stored: factors.stored, dtype: factors.spec.batch.dtype }
}

/// An entry per matrix.
fn scalars(system: System) -> Shape {
    Shape { rows: 1, cols: 1, ..system.batch.into() }
}

fn inputs(system: System) -> [Role; 4] {
    let [entries, pivots, status] = system.roles();
    [entries, pivots, status, Role::Source]
}

/// From the factors and `A` to the determinant and its status. One beyond the number counts as overflow.
#[derive(Serialize, Deserialize)]
struct Determinant(System, f64);

impl Op<4, 2> for Determinant {
    fn signature(&self) -> Signature<4, 2> {
        Signature::new(inputs(self.0), [Role::matrices(scalars(self.0)), Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let [factors @ .., status, _] = inputs.each_ref();
        let [det, ..] = engine.product_of_pivots(self.0, factors, status);
        engine.check_output(scalars(self.0), det, None, self.1)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 2>) -> [Option<Value>; 4] {
        let Pass { inputs: [entries, pivots, ..], outputs: [_, status], grads: [grads, _] } = pass;
        let [gradient] = graph.apply(Adjugate(self.0), [entries, pivots, status, grads]);
        [None, None, None, Some(gradient)]
    }
}

/// From the factors, with the status of the determinant, and its gradient to `gA`.
#[derive(Serialize, Deserialize)]
struct Adjugate(System);

impl Op<4, 1> for Adjugate {
    fn signature(&self) -> Signature<4, 1> {
        let [entries, pivots, status] = self.0.roles();
        Signature::new([entries, pivots, status, Role::matrices(scalars(self.0))], [entries])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let ([factors @ .., status, grads], batch) = (inputs.each_ref(), self.0.batch);
        [engine.zero_failed(batch.into(), engine.det_gradient(batch, factors, grads), status)]
    }
}

/// From the factors and `A` to the sign and the logarithm.
#[derive(Serialize, Deserialize)]
struct Logarithm(System);

impl Logarithm {
    fn outputs(&self) -> [Role; 2] {
        [scalars(self.0), scalars(self.0).real()].map(Role::matrices)
    }

    /// Otherwise the sign is a constant, and its gradient is not read.
    fn has_phase(&self) -> bool {
        self.0.batch.dtype.complex && self.0.method == Method::Lu
    }
}

impl Op<4, 2> for Logarithm {
    fn signature(&self) -> Signature<4, 2> {
        Signature::new(inputs(self.0), self.outputs()).differentiable(2)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let [factors @ .., status, _] = inputs.each_ref();
        let [_, sign, log] = engine.product_of_pivots(self.0, factors, status);
        [sign, log]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 2>) -> [Option<Value>; 4] {
        let Pass { inputs: [entries, pivots, status, _], grads: [of_sign, of_log], .. } = pass;
        let of_sign = if self.has_phase() { of_sign } else { of_log };
        let [gradient] =
            graph.apply(LogGradient(Self(self.0)), [entries, pivots, status, of_sign, of_log]);
        [None, None, None, Some(gradient)]
    }
}

/// From the factors and the gradients of those two to `gA`.
#[derive(Serialize, Deserialize)]
struct LogGradient(Logarithm);

impl Op<5, 1> for LogGradient {
    fn signature(&self) -> Signature<5, 1> {
        let ([entries, pivots, status], [signs, logs]) = (self.0.0.roles(), self.0.outputs());
        let signs = if self.0.has_phase() { signs } else { Role::Source };
        Signature::new([entries, pivots, status, signs, logs], [entries])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let ([factors @ .., status, of_sign, of_log], system @ System { batch, .. }) =
            (inputs.each_ref(), self.0.0);
        let (on, mut seed) =
            (Algebra { engine, batch }, engine.determinant_seed(batch, of_log, None));
        if self.0.has_phase() {
            let [_, signs, _] = engine.product_of_pivots(system, factors, status);
            let of_phase = engine.determinant_seed(batch, of_sign, Some(signs));
            seed = on.sum(&[on.term(Plain, &seed), on.term(Plain, &of_phase)]);
        }
        let gradient = engine.getrs(in_form(system, Adjoint), factors, Sides::Diagonal(&seed));
        [engine.zero_failed(batch.into(), system.project(engine, gradient, status), status)]
    }
}

register!(Determinant, Adjugate, Logarithm, LogGradient);
