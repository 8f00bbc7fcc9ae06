//! One number for each matrix: its rank, its condition number, or a norm. A gradient is `g·U diag(∂/∂s) Vᴴ`.

use eigencube_base::Shape;
use eigencube_base::svd::{Cutoff, Problem, Weighing};
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::function::of_source;
use super::pull_back::Basis;
use crate::engine::Engine;
use crate::engine::blas::Form::Plain;
use crate::engine::blas::Lines;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Answer, all_ok, constant};
use crate::types::matrix::Operand;
use crate::types::svd::Truncated;

/// As integers.
pub(crate) fn matrix_rank<F: Framework>(
    f: &F,
    view: Truncated<Operand<F::Tensor>>,
) -> Answer<F, F::Tensor> {
    let call = Call::thin::<F>(&view.matrix)?;
    let (op, a) = (Rank(call, call.cutoff(&view)?), view.matrix);
    if call.is_empty() {
        return Ok((constant::<F>(0, Role::Integers(1), None, &a.re)?, all_ok::<F>(&a.re)?));
    }
    let [rank, status] = f.apply(op, call.factor(f, a)?)?;
    Ok((rank, status))
}

/// The condition number or a norm. For empty matrices it is zero.
pub(crate) fn scalar<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    kind: Weighing,
) -> Answer<F, F::Tensor> {
    let call = Call::thin::<F>(&a)?;
    if call.is_empty() {
        return Ok((
            constant::<F>(0, Role::Row(1), Some(call.arithmetic.stored), &a.re)?,
            all_ok::<F>(&a.re)?,
        ));
    }
    let (op, is_tracked) = (
        Scalar { call, kind },
        [Some(&a.re), a.im.as_ref()].into_iter().flatten().any(F::is_tracked),
    );
    // Only the scales tell a small value from rounding.
    let [number, status] = if is_tracked || kind == Weighing::Condition {
        let [number, _, status] = f.apply(op, call.factor(f, a)?)?;
        [number, status]
    } else {
        f.apply(Norm(op), [call.arithmetic.pack(f, a)?])?
    };
    Ok((call.arithmetic.round::<F>(number)?, status))
}

/// From the [inputs](Call::inputs) to the rank and the status.
#[derive(Serialize, Deserialize)]
struct Rank(Call, Cutoff);

impl Op<6, 2> for Rank {
    fn signature(&self) -> Signature<6, 2> {
        Signature::new(self.0.inputs(), [Role::Integers(1), Role::Status])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [_, values, _, scales, status, _]: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let [_, rank, status] = engine.weigh_values(
            self.0.sizes.core(),
            Weighing::Inverse,
            self.1,
            [&values, &scales, &status],
        );
        [rank, status]
    }
}

/// From the same to the number, its derivatives by the values, and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Scalar {
    call: Call,
    kind: Weighing,
}

impl Scalar {
    fn of<E: Engine>(
        self,
        engine: &E,
        values_scales_and_status: [&E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 3] {
        let [weights, number, status] = engine.weigh_values(
            self.call.sizes.core(),
            self.kind,
            Cutoff { relative: self.call.largest_value().recip(), ..Cutoff::default() },
            values_scales_and_status,
        );
        // An infinite condition number is a result. The cut-off has made one that would overflow singular.
        if self.kind == Weighing::Condition {
            return [number, weights, status];
        }
        let shape = Shape { cols: 1, ..self.call.sizes.values() };
        let [number, status] =
            engine.check_output(shape, number, Some(&status), self.call.largest_value());
        [number, weights, status]
    }
}

impl Op<6, 3> for Scalar {
    fn signature(&self) -> Signature<6, 3> {
        Signature::new(self.call.inputs(), [Role::Row(1), self.call.roles()[1], Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [_, values, _, scales, status, _]: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 3] {
        self.of(engine, [&values, &scales, &status])
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 3>) -> [Option<Value>; 6] {
        let Pass { inputs: [u, _, vh, ..], outputs: [_, weights, status], grads: [grads, ..] } =
            pass;
        of_source(graph.apply(Gradient(self.call), [u, weights, vh, status, grads]))
    }
}

/// From `A` to a norm and its status, without the vectors.
#[derive(Serialize, Deserialize)]
struct Norm(Scalar);

impl Op<1, 2> for Norm {
    fn signature(&self) -> Signature<1, 2> {
        Signature::new([Role::matrices(self.0.call.shape())], [Role::Row(1), Role::Status])
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let call = self.0.call;
        let output = engine.gesvd(
            Problem {
                shape: call.shape(),
                with_vectors: false,
                largest_value: call.largest_value(),
            },
            &a,
        );
        let [number, _, status] =
            self.0.of(engine, [&output.values, &output.values, &output.status]);
        [number, status]
    }
}

/// From `U`, the derivatives, `Vᴴ`, the status and `g` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Call);

impl Op<5, 1> for Gradient {
    fn signature(&self) -> Signature<5, 1> {
        let [u, row, vh, _, status] = self.0.roles();
        Signature::new([u, row, vh, status, Role::Row(1)], [Role::matrices(self.0.shape())])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let [u, weights, vh, status, grads] = inputs.each_ref();
        let of_values = engine.dgmm(self.0.sizes.values(), weights, Lines::Rows, grads);
        let gradient =
            Basis::new(engine, self.0, [u, weights, vh, weights]).weighted(Plain, &of_values);
        [engine.zero_failed(self.0.shape(), gradient, status)]
    }
}

register!(Rank, Scalar, Norm, Gradient);
