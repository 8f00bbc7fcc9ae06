//! `X = A⁻¹` from the factors. Its backward pass, `gA = proj(−Xᴴ gX Xᴴ)`, needs only `X`.

use eigencube_base::solve::{Method, System, Weights};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::Sides;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Arithmetic, unchanged};
use crate::ops::solve::{Solver, condition};
use crate::types::factorization::Triangles;
use crate::types::matrix::Operand;

pub(crate) fn inv<F: Framework>(f: &F, factors: &Triangles<F::Tensor>) -> Answer<F> {
    let (system, source) = (factors.spec, factors.source.clone());
    if system.batch.is_empty() {
        return unchanged::<F>(Operand::repeated(source, system.batch.dtype));
    }
    let inputs = [factors.entries.clone(), factors.pivots.clone(), condition(f, factors)?, source];
    let [x, status] =
        f.apply(Invert { system, largest_value: factors.stored.largest() }, inputs)?;
    Ok((Arithmetic { stored: factors.stored, dtype: system.batch.dtype }.unpack(f, x)?, status))
}

/// From the entries, the pivots, the condition and `A` to `X` and its status.
#[derive(Serialize, Deserialize)]
struct Invert {
    system: System,
    largest_value: f64,
}

impl Op<4, 2> for Invert {
    fn signature(&self) -> Signature<4, 2> {
        let [entries, pivots, _] = self.system.roles();
        Signature::new([entries, pivots, Role::Status, Role::Source], [entries, Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 2] {
        let ([factors @ .., conditions, _], system @ System { batch, .. }) =
            (inputs.each_ref(), self.system);
        let mut x = engine.getrs(system, factors, Sides::Identity);
        if system.method == Method::Cholesky {
            x = Algebra { engine, batch }.hermitian_part(&x);
        }
        let status = engine.solution_status(system, factors, (batch.into(), &x), conditions);
        engine.check_output(batch.into(), x, Some(&status), self.largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<4, 2>) -> [Option<Value>; 4] {
        let Pass { outputs: [x, status], grads: [grads, _], .. } = pass;
        let [gradient] = graph.apply(InverseGradient(self.system), [x, status, grads]);
        [None, None, None, Some(gradient)]
    }
}

/// From `X`, its status and `gX` to `gA`.
#[derive(Serialize, Deserialize)]
pub(super) struct InverseGradient(pub System);

impl Op<3, 1> for InverseGradient {
    fn signature(&self) -> Signature<3, 1> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices, Role::Status, matrices], [matrices])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [x, status, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        let on = Algebra { engine, batch: self.0.batch };
        // The zeros of a triangular inverse are constants, whatever gradient a loss gives them.
        let read = match self.0.method {
            Method::Triangular(triangle) => Weights::of(triangle),
            _ => Weights::own([1.0; 3]),
        };
        let left = on.product([Adjoint, Plain], &x, &on.triangles(&grads, read.times(-1.0)));
        let gradient = self.0.project(engine, on.product([Plain, Adjoint], &left, &x), &status);
        [engine.zero_failed(on.batch.into(), gradient, &status)]
    }
}

register!(Invert, InverseGradient);
