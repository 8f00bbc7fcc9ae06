//! A solve or an inverse straight from the matrices, which small ones take in a single launch.

use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::factor::square_lu;
use super::inverse::InverseGradient;
use crate::engine::Engine;
use crate::engine::blas::Form::Plain;
use crate::engine::fused::factored::Solution;
use crate::engine::lapack::Sides;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Answer, Square, broadcast, on_vectors, unchanged};
use crate::ops::solve::{Call, Solver, System as Equations, solve};
use crate::types::matrix::Operand;

pub(crate) fn solve_directly<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    if F::dims(&b.re).len() == 1 {
        return on_vectors::<F>(b, |b| solve_directly(f, a, b));
    }
    let Square { batch, arithmetic } = Square::of::<F>(&a)?;
    let call = Call::new::<F>(System::lu(batch), arithmetic.stored, &a.re, &b)?;
    if call.system.group != 1 || call.system.outer_product().is_empty() {
        return solve(f, &square_lu(f, a)?, b);
    }
    let pack = |operand| broadcast::<F>(arithmetic.pack(f, operand)?, &call.grouping.batch);
    let operands = [pack(a)?, pack(b)?];
    let [x, status] = if operands.iter().any(F::is_tracked) {
        let [x, .., status] = f.apply(SolveKeepingFactors(call.system), operands)?;
        [x, status]
    } else {
        f.apply(Solve(call.system), operands)?
    };
    Ok((arithmetic.unpack(f, x)?, status))
}

pub(crate) fn inv_directly<F: Framework>(f: &F, a: Operand<F::Tensor>) -> Answer<F> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&a)?;
    if batch.is_empty() {
        return unchanged::<F>(a);
    }
    let [x, status] = f.apply(Invert(square), [arithmetic.pack(f, a)?])?;
    Ok((arithmetic.unpack(f, x)?, status))
}

/// `A⁻¹B` by LU, with its checks.
pub(in crate::ops) fn gesv<E: Engine>(
    engine: &E,
    batch: Batch,
    a: &E::Buffer<'_>,
    b: Sides<E::Buffer<'_>>,
    largest_value: f64,
    keeps_factors: bool,
) -> Solution<E::Buffer<'static>> {
    engine.fused_gesv(batch, a, b, largest_value, keeps_factors).unwrap_or_else(|| {
        let ([entries, indices, status], system) = (engine.getrf(batch, a), System::lu(batch));
        let (factors, shape) =
            ([&entries, &indices], Shape { cols: b.cols(batch), ..batch.into() });
        let conditions = engine.condition(system, factors, Some(&status));
        let x = engine.getrs(system, factors, b);
        let status = engine.solution_status(system, factors, (shape, &x), &conditions);
        let [x, status] = engine.check_output(shape, x, Some(&status), largest_value);
        Solution { x, status, factors: [entries, indices] }
    })
}

/// `A⁻¹` and its status, as an intermediate result.
pub(in crate::ops) fn inverse<E: Engine>(
    engine: &E,
    batch: Batch,
    a: &E::Buffer<'_>,
) -> [E::Buffer<'static>; 2] {
    let solution = gesv(engine, batch, a, Sides::Identity, batch.dtype.precision.largest(), false);
    [solution.x, solution.status]
}

fn solution<E: Engine>(
    own: Equations<System>,
    engine: &E,
    [a, b]: [E::Buffer<'_>; 2],
    keeps_factors: bool,
) -> Solution<E::Buffer<'static>> {
    gesv(engine, own.solver.batch, &a, Sides::Given(&b, own.cols), own.largest_value, keeps_factors)
}

/// From `A` and `B` to `X` and its status.
#[derive(Serialize, Deserialize)]
struct Solve(Equations<System>);

impl Op<2, 2> for Solve {
    fn signature(&self) -> Signature<2, 2> {
        let [matrices, sides, _] = self.0.roles();
        Signature::new([matrices, sides], [sides, Role::Status])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        operands: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 2] {
        let Solution { x, status, .. } = solution(self.0, engine, operands, false);
        [x, status]
    }
}

/// The same, with the entries and the indices between them, for a backward pass.
#[derive(Serialize, Deserialize)]
struct SolveKeepingFactors(Equations<System>);

impl Op<2, 4> for SolveKeepingFactors {
    fn signature(&self) -> Signature<2, 4> {
        let ([entries, indices, status], [matrices, sides, _]) =
            (self.0.solver.roles(), self.0.roles());
        Signature::new([matrices, sides], [sides, entries, indices, status]).twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        operands: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 4] {
        let Solution { x, status, factors: [entries, indices] } =
            solution(self.0, engine, operands, true);
        [x, entries, indices, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<2, 4>) -> [Option<Value>; 2] {
        let Pass { inputs: [a, b], outputs: [x, entries, indices, status], grads: [grads, ..] } =
            pass;
        let [of_b, of_a] =
            self.0.vjp(graph, Plain, [entries, indices, status, status, b, a], [x, grads]);
        [Some(of_a), Some(of_b)]
    }
}

/// From `A` to its inverse and the status.
#[derive(Serialize, Deserialize)]
struct Invert(Square);

impl Op<1, 2> for Invert {
    fn signature(&self) -> Signature<1, 2> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices], [matrices, Role::Status]).differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let Solution { x, status, .. } =
            gesv(engine, self.0.batch, &a, Sides::Identity, self.0.stored().largest(), false);
        [x, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 2>) -> [Option<Value>; 1] {
        let Pass { outputs: [x, status], grads: [grads, _], .. } = pass;
        graph.apply(InverseGradient(System::lu(self.0.batch)), [x, status, grads]).map(Some)
    }
}

register!(Solve, SolveKeepingFactors, Invert);
