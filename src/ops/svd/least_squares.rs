//! `X = A⁺B`, the least-squares solution of least norm, without forming `A⁺`.
//!
//! `gB = A⁺ᴴ gX`, and `gA` is the gradient of the [pseudo-inverse](super::function) for `gX Bᴴ`.

use eigencube_base::Shape;
use eigencube_base::svd::{Core, Cutoff, Weighing};
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::pull_back::Basis;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Lines;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::operand::{Answer, all_ok, broadcast, check_further, constant, on_vectors};
use crate::ops::solve::grouping::{Grouping, Stack};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::svd::Truncated;

pub(crate) fn lstsq<F: Framework>(
    f: &F,
    view: Truncated<Operand<F::Tensor>>,
    b: Operand<F::Tensor>,
) -> Answer<F> {
    if F::dims(&b.re).len() == 1 {
        return on_vectors::<F>(b, |b| lstsq(f, view, b));
    }
    let call = Call::thin::<F>(&view.matrix)?;
    let (cutoff, arithmetic) = (call.cutoff(&view)?, call.arithmetic);
    check_further::<F>(&view.matrix, &b)?;
    let given = [&view.matrix.re, &b.re].map(F::dims);
    let [mut own, sides] = misuse::of_one_rank([&given[0], &given[1]])?;
    let rank = own.len();
    own.swap(rank - 2, rank - 1);
    let (batch, [unknowns, _, cols]) =
        misuse::product_dims(&own, &sides).map_err(|_| Misuse::NotLeastSquares(given))?;
    own.truncate(batch.len());
    let grouping = Grouping::new(own, batch);
    let op = Solve { call, cutoff, cols, group: grouping.group };
    arithmetic
        .check_size::<F>(&b.re, op.sides().tall().entries().max(op.solutions().tall().entries()))?;
    if call.is_empty() || op.sides().tall().entries() == 0 {
        let like = broadcast::<F>(b.re, &grouping.batch)?;
        let zeros = constant::<F>(
            0,
            Role::Matrices { rows: unknowns, cols, dtype: arithmetic.dtype.real() },
            Some(arithmetic.stored),
            &like,
        )?;
        return Ok((Operand::repeated(zeros, arithmetic.dtype), all_ok::<F>(&like)?));
    }

    let a = view.matrix.try_map(|part| broadcast::<F>(part, &grouping.own))?;
    let [u, values, vh, scales, status, a] = call.factor(f, a)?;
    let [side_status, b] = [status.clone(), arithmetic.pack(f, b)?].map(|x| grouping.stack::<F>(x));
    let [x, _, status] = f.apply(op, [u, values, vh, scales, status, side_status?, b?, a])?;
    let x = grouping.unstack::<F>(x, &[unknowns, cols * arithmetic.dtype.parts()])?;
    Ok((arithmetic.unpack(f, x)?, grouping.unstack::<F>(status, &[1, 1])?))
}

/// From the [roles](Call::roles), that status for each right-hand side, those and `A` to `X`, the weights and the status of
/// each solution.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Solve {
    call: Call,
    cutoff: Cutoff,
    cols: usize,
    group: usize,
}

impl Solve {
    fn stack(self, rows: usize) -> Stack {
        Stack { shape: Shape { rows, cols: self.cols, ..self.call.shape() }, group: self.group }
    }

    fn sides(self) -> Stack {
        self.stack(self.call.shape().rows)
    }

    fn solutions(self) -> Stack {
        self.stack(self.call.shape().cols)
    }

    /// Of the right-hand sides, the solutions, and a status word for each.
    fn roles(self) -> [Role; 3] {
        [
            Role::matrices(self.sides().tall()),
            Role::matrices(self.solutions().tall()),
            Role::Integers(self.group),
        ]
    }

    /// `A⁺x`, where `A⁺` enters in its `form`.
    fn multiply<E: Engine>(
        self,
        engine: &E,
        form: Form,
        [u, weights, vh]: [&E::Buffer<'_>; 3],
        x: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let (mut steps, inner) =
            ([(u, self.sides()), (vh, self.solutions())], self.stack(self.call.sizes.depth).wide());
        if form == Adjoint {
            steps.reverse();
        }
        let ([(first, from), (second, to)], forms) = (steps, [form.adjoint(), Plain]);
        from.map(engine, x, to, |x| {
            let along = engine.gemm(inner.product(from.shape.rows), forms, first, x);
            engine.gemm(
                to.wide().product(inner.rows),
                forms,
                second,
                &engine.dgmm(inner, &along, Lines::Rows, weights),
            )
        })
    }
}

impl Op<8, 3> for Solve {
    fn signature(&self) -> Signature<8, 3> {
        let ([u, row, vh, _, status], [b, x, side_status]) = (self.call.roles(), self.roles());
        Signature::new(
            [u, row, vh, row, status, side_status, b, Role::Source],
            [x, row, side_status],
        )
        .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 8],
    ) -> [E::Buffer<'static>; 3] {
        let [u, values, vh, scales, status, side_status, b, _] = inputs.each_ref();
        let [weights, ..] = engine.weigh_values(
            self.call.sizes.core(),
            Weighing::Inverse,
            self.cutoff,
            [values, scales, status],
        );
        let x = self.multiply(engine, Plain, [u, E::shortened(&weights), vh], b);
        let [x, status] = engine.check_output(
            self.solutions().apart(),
            x,
            Some(side_status),
            self.call.largest_value(),
        );
        [x, weights, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<8, 3>) -> [Option<Value>; 8] {
        let Pass {
            inputs: [u, values, vh, scales, status, _, b, _],
            outputs: [_, weights, side_status],
            grads: [grads, ..],
        } = pass;
        let [of_b] = graph.apply(SideGradient(*self), [u, weights, vh, side_status, grads]);
        let [of_a] = graph.apply(
            MatrixGradient(*self),
            [u, values, vh, scales, status, weights, side_status, b, grads],
        );
        [None, None, None, None, None, None, Some(of_b), Some(of_a)]
    }
}

/// From `U`, the weights, `Vᴴ`, the status of each solution and `gX` to `gB`.
#[derive(Serialize, Deserialize)]
struct SideGradient(Solve);

impl Op<5, 1> for SideGradient {
    fn signature(&self) -> Signature<5, 1> {
        let ([u, row, vh, ..], [b, x, side_status]) = (self.0.call.roles(), self.0.roles());
        Signature::new([u, row, vh, side_status, x], [b])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let [factors @ .., status, grads] = inputs.each_ref();
        [engine.zero_failed(
            self.0.sides().apart(),
            self.0.multiply(engine, Adjoint, factors, grads),
            status,
        )]
    }
}

/// From the [roles](Call::roles), the weights, the status of each solution, `B` and `gX` to `gA`, without the solutions that
/// failed.
#[derive(Serialize, Deserialize)]
struct MatrixGradient(Solve);

impl Op<9, 1> for MatrixGradient {
    fn signature(&self) -> Signature<9, 1> {
        let ([u, row, vh, _, status], [b, x, side_status]) = (self.0.call.roles(), self.0.roles());
        Signature::new(
            [u, row, vh, row, status, row, side_status, b, x],
            [Role::matrices(self.0.call.shape())],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 9],
    ) -> [E::Buffer<'static>; 1] {
        let ([triplets @ .., status, weights, side_status, b, grads], solve) =
            (inputs.each_ref(), self.0);
        let [b, grads] = [(solve.sides(), b), (solve.solutions(), grads)]
            .map(|(stack, x)| stack.side_by_side(engine, x, 1.0, side_status));
        let outer = engine.gemm(
            solve.call.shape().product(solve.sides().wide().cols),
            [Plain, Adjoint],
            &b,
            &grads,
        );
        [Basis::new(engine, solve.call, triplets).of_function(
            Core::Inverse,
            weights,
            (Plain, &outer),
            status,
        )]
    }
}

register!(Solve, SideGradient, MatrixGradient);
