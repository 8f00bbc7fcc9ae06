//! The functions `U f(S) Vᴴ`: the polar factors, the nearest rotation and the pseudo-inverse.
//!
//! Their [gradients](super::pull_back) take divided differences of `f`, and so are exact at ties, where the vectors have none.
//! Higham, *Functions of Matrices* (2008), chapter 8, and Golub and Pereyra, "The differentiation of pseudo-inverses and nonlinear
//! least squares problems whose variables separate", SINUM 10 (1973).

use eigencube_base::solve::System;
use eigencube_base::svd::{Core, Cutoff, Weighing};
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::pull_back::Basis;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Lines;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square, all_ok, diagonal_matrices, empty_matrices, unchanged};
use crate::types::matrix::Operand;
use crate::types::svd::Truncated;

pub(crate) fn nearest_orthogonal<F: Framework>(f: &F, a: Operand<F::Tensor>) -> Answer<F> {
    let call = Call::thin::<F>(&a)?;
    if call.is_empty() {
        return unchanged::<F>(a);
    }
    let [u, .., status] = f.apply(NearestOrthogonal(call), [call.arithmetic.pack(f, a)?])?;
    Ok((call.arithmetic.unpack(f, u)?, status))
}

/// `U` and `P`.
pub(crate) fn polar<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
) -> Answer<F, [Operand<F::Tensor>; 2]> {
    let call = Call::thin::<F>(&a)?;
    let square = Hermitian(call).batch().shape();
    F::check_size(&a.re, square.entries(), square.dtype)?;
    if call.is_empty() {
        let (p, status) =
            (diagonal_matrices::<F>(call.arithmetic, &a, square, 0)?, all_ok::<F>(&a.re)?);
        return Ok(([a, p], status));
    }
    let mut factors = call.factor(f, a)?;
    let [p, status] = f.apply(Hermitian(call), factors.clone())?;
    factors[4] = status.clone();
    let [u] = f.apply(Unitary(call), factors)?;
    Ok(([call.arithmetic.unpack(f, u)?, call.arithmetic.unpack(f, p)?], status))
}

/// For real matrices.
pub(crate) fn nearest_rotation<F: Framework>(f: &F, a: Operand<F::Tensor>) -> Answer<F> {
    Square::of::<F>(&a)?;
    let call = Call::thin::<F>(&a)?;
    if call.is_empty() {
        unchanged::<F>(a)
    } else {
        weighted(f, Weighted { call, cutoff: None }, a)
    }
}

pub(crate) fn pinv<F: Framework>(f: &F, view: Truncated<Operand<F::Tensor>>) -> Answer<F> {
    let call = Call::thin::<F>(&view.matrix)?;
    let op = Weighted { call, cutoff: Some(call.cutoff(&view)?) };
    if call.is_empty() {
        return unchanged::<F>(empty_matrices::<F>(view.matrix, op.result())?);
    }
    weighted(f, op, view.matrix)
}

fn weighted<F: Framework>(f: &F, op: Weighted, a: Operand<F::Tensor>) -> Answer<F> {
    let [x, _, status] = f.apply(op, op.call.factor(f, a)?)?;
    Ok((op.call.arithmetic.unpack(f, x)?, status))
}

/// Of the [inputs](Call::inputs), only the last has one.
pub(super) fn of_source([gradient]: [Value; 1]) -> [Option<Value>; 6] {
    [None, None, None, None, None, Some(gradient)]
}

/// From the [inputs](Call::inputs) to `U Vᴴ`.
#[derive(Serialize, Deserialize)]
struct Unitary(Call);

impl Unitary {
    fn of<E: Engine>(
        &self,
        engine: &E,
        u: &E::Buffer<'_>,
        vh: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        engine.gemm(self.0.shape().product(self.0.sizes.depth), [Plain; 2], u, vh)
    }

    fn gradient(&self, graph: &mut Graph, triplets: [Value; 5], grads: Value) -> [Value; 1] {
        let [u, values, vh, scales, status] = triplets;
        graph.apply(Gradient(self.0, Core::Ones), [u, values, vh, scales, status, values, grads])
    }
}

impl Op<6, 1> for Unitary {
    fn signature(&self) -> Signature<6, 1> {
        Signature::new(self.0.inputs(), [Role::matrices(self.0.shape())]).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [u, _, vh, ..]: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        [self.of(engine, &u, &vh)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 1>) -> [Option<Value>; 6] {
        let Pass { inputs: [triplets @ .., _], grads: [grads], .. } = pass;
        of_source(self.gradient(graph, triplets, grads))
    }
}

/// From `A` to `U Vᴴ` and the [roles](Call::roles). Two ops would cost a batch of tiny matrices more time on the host.
#[derive(Serialize, Deserialize)]
struct NearestOrthogonal(Call);

impl Op<1, 6> for NearestOrthogonal {
    fn signature(&self) -> Signature<1, 6> {
        let (a, [u, values, vh, scales, status]) = (Role::matrices(self.0.shape()), self.0.roles());
        Signature::new([a], [a, u, values, vh, scales, status]).differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 6] {
        let [u, values, vh, scales, status] = self.0.triplets(engine, &a);
        [Unitary(self.0).of(engine, &u, &vh), u, values, vh, scales, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 6>) -> [Option<Value>; 1] {
        let Pass { outputs: [_, triplets @ ..], grads: [grads, ..], .. } = pass;
        Unitary(self.0).gradient(graph, triplets, grads).map(Some)
    }
}

/// From the [inputs](Call::inputs) to the pseudo-inverse, or without a `cutoff` the nearest rotation, and to its weights and its status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Weighted {
    call: Call,
    cutoff: Option<Cutoff>,
}

impl Weighted {
    fn core(self) -> Core {
        if self.cutoff.is_some() { Core::Inverse } else { Core::Signs }
    }

    fn result(self) -> Shape {
        Gradient(self.call, self.core()).of_result()
    }
}

impl Op<6, 3> for Weighted {
    fn signature(&self) -> Signature<6, 3> {
        Signature::new(
            self.call.inputs(),
            [Role::matrices(self.result()), self.call.roles()[1], Role::Status],
        )
        .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 3] {
        let ([u, values, vh, scales, status, _], batch) =
            (inputs.each_ref(), self.call.sizes.core());
        let basis = Basis::new(engine, self.call, [u, values, vh, scales]);
        let Some(cutoff) = self.cutoff else {
            // The sign of `det A` would be rounding error for a flat cloud of points.
            let [entries, indices, regular] =
                engine.getrf(batch, &Algebra { engine, batch }.product([Plain; 2], u, vh));
            let system = System::lu(batch);
            let [_, signs, _] = engine.product_of_pivots(system, [&entries, &indices], &regular);
            let [weights, _, status] = engine.weigh_values(
                batch,
                Weighing::LastSign,
                Cutoff::default(),
                [values, E::shortened(&signs), status],
            );
            return [basis.weighted(Plain, &weights), weights, status];
        };
        let [weights, ..] =
            engine.weigh_values(batch, Weighing::Inverse, cutoff, [values, scales, status]);
        let [x, status] = engine.check_output(
            self.result(),
            basis.weighted(Adjoint, &weights),
            Some(status),
            self.call.largest_value(),
        );
        [x, weights, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 3>) -> [Option<Value>; 6] {
        let Pass {
            inputs: [u, values, vh, scales, ..],
            outputs: [_, weights, status],
            grads: [grads, ..],
        } = pass;
        of_source(graph.apply(
            Gradient(self.call, self.core()),
            [u, values, vh, scales, status, weights, grads],
        ))
    }
}

/// From the [roles](Call::roles), the weights and the gradient of a function to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Call, Core);

impl Gradient {
    /// A pseudo-inverse is the adjoint of a function.
    fn form(&self) -> Form {
        if self.1 == Core::Inverse { Adjoint } else { Plain }
    }

    fn of_result(&self) -> Shape {
        self.form().stored(self.0.shape())
    }
}

impl Op<7, 1> for Gradient {
    fn signature(&self) -> Signature<7, 1> {
        let [u, row, vh, _, status] = self.0.roles();
        Signature::new(
            [u, row, vh, row, status, row, Role::matrices(self.of_result())],
            [Role::matrices(self.0.shape())],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 1] {
        let [triplets @ .., status, weights, grads] = inputs.each_ref();
        [Basis::new(engine, self.0, triplets).of_function(
            self.1,
            weights,
            (self.form(), grads),
            status,
        )]
    }
}

/// From the [inputs](Call::inputs) to `V S Vᴴ` and its status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Hermitian(Call);

impl Hermitian {
    fn batch(self) -> Batch {
        Batch { order: self.0.shape().cols, ..self.0.sizes.core() }
    }
}

impl Op<6, 2> for Hermitian {
    fn signature(&self) -> Signature<6, 2> {
        Signature::new(self.0.inputs(), [Role::matrices(self.batch()), Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [_, values, vh, _, status, _]: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let (sizes, batch) = (self.0.sizes, self.batch());
        let right = engine.dgmm(sizes.vh(), &vh, Lines::Rows, &values);
        let p = Algebra { engine, batch }.hermitian_part(&engine.gemm(
            batch.shape().product(sizes.depth),
            [Adjoint, Plain],
            &vh,
            &right,
        ));
        engine.check_output(batch.into(), p, Some(&status), self.0.largest_value())
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<6, 2>) -> [Option<Value>; 6] {
        let Pass { inputs: [u, values, vh, scales, ..], outputs: [_, status], grads: [grads, _] } =
            pass;
        of_source(graph.apply(HermitianGradient(*self), [u, values, vh, scales, status, grads]))
    }
}

/// From the [roles](Call::roles) and `gP` to `gA`.
#[derive(Serialize, Deserialize)]
struct HermitianGradient(Hermitian);

impl Op<6, 1> for HermitianGradient {
    fn signature(&self) -> Signature<6, 1> {
        let (Hermitian(call), [u, row, vh, _, status]) = (self.0, self.0.0.roles());
        Signature::new(
            [u, row, vh, row, status, Role::matrices(self.0.batch())],
            [Role::matrices(call.shape())],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 1] {
        let ([triplets @ .., status, grads], Hermitian(call), batch) =
            (inputs.each_ref(), self.0, self.0.batch());
        let basis = Basis::new(engine, call, triplets);
        let grads = Algebra { engine, batch }.hermitian_part(grads);
        let of_vh = engine.gemm(call.sizes.vh().product(batch.order), [Plain; 2], basis.vh, &grads);
        let x = basis.along_v(&of_vh);
        let [c, d] = basis.core(Core::Modulus, &x, basis.values);
        let right =
            (!basis.is_v_square()).then(|| basis.beyond_v(E::shortened(&of_vh), (Adjoint, &x), &d));
        [basis.assemble(&c, [None, right], status)]
    }
}

register!(Unitary, NearestOrthogonal, Weighted, Gradient, Hermitian, HermitianGradient);
