//! `A X + X B = C` through the Schur forms of `A` and `B`, and its backward pass.
//!
//! ```text
//! B gCᴴ + gCᴴ A = gXᴴ,   gA = −gC Xᴴ,   gB = −Xᴴ gC.
//! ```
//!
//! The first is an equation of the same kind, on the same forms.
//!
//! Eigenvalues that are defective or ill-conditioned can hide a singular equation, so it is judged by the growth of a
//! solution instead. Two solves, the second with the adjoint, estimate the norm of the inverse: Byers, "A LINPACK-style
//! condition estimator for the equation AX − XBᵀ = C", IEEE Trans. Automat. Control 29 (1984). Each entry is scaled by
//! the scales of its eigenvalues, so that a stiff equation is not taken for a singular one.

use eigencube_base::schur::Domain;
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::algebra::{Algebra, norm};
use super::operand::{Answer, Square, broadcast, check_further, unchanged};
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::{Exponents, Term};
use crate::engine::lapack::{Balanced, SchurProblem};
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::status::Failure;

/// An equation is singular if it is within this many roundings of one that is.
const SINGULAR_EPSILONS: f64 = 4.0;

/// Without `b`, the Lyapunov equation, in which `B = Aᴴ`.
pub(crate) fn solve_sylvester<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    b: Option<Operand<F::Tensor>>,
    c: Operand<F::Tensor>,
) -> Answer<F> {
    let square @ Square { batch: own, arithmetic } = Square::of::<F>(&a)?;
    let operands = [&a, b.as_ref().unwrap_or(&a), &c];
    operands[1..].iter().try_for_each(|further| check_further::<F>(&a, further))?;
    let shapes = operands.map(|operand| F::dims(&operand.re));
    let shapes = misuse::of_one_rank(shapes.each_ref().map(Vec::as_slice))?;
    let (rows, cols) = (own.order, misuse::order(&shapes[1])?);
    let batch = misuse::common_batch(&shapes, [[rows; 2], [cols; 2], [rows, cols]])
        .ok_or(Misuse::NotSylvester(shapes))?;
    let shape = Shape { count: batch.iter().product(), rows, cols, dtype: own.dtype };
    arithmetic.check_size::<F>(&a.re, shape.count * rows.max(cols).pow(2))?;
    if shape.entries() == 0 {
        return unchanged::<F>(c.try_map(|part| broadcast::<F>(part, &batch))?);
    }
    let op = Sylvester { shape, is_lyapunov: b.is_none(), problem: square.schur_problem() };
    let pack = |operand| broadcast::<F>(arithmetic.pack(f, operand)?, &batch);
    let a = pack(a)?;
    let [x, .., status] = f.apply(op, [a.clone(), b.map_or(Ok(a), pack)?, pack(c)?])?;
    Ok((arithmetic.unpack(f, x)?, status))
}

/// From `A`, `B` and `C` to `X`, the `T`, `Z` and balance exponents of `A` and of `B`, and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sylvester {
    /// That of `X`.
    shape: Shape,
    /// The operand in the place of `B` is `A` again, and enters as its adjoint.
    is_lyapunov: bool,
    problem: SchurProblem,
}

impl Sylvester {
    /// Of its inputs, and of its outputs.
    fn roles(self) -> ([Role; 3], [Role; 8]) {
        let ([a, b], x) = (batches(self.shape).map(Role::matrices), Role::matrices(self.shape));
        // A Lyapunov equation has no balance of `B`, and puts the status of `A` in its place.
        let right = if self.is_lyapunov { Role::Status } else { Role::Integers(self.shape.cols) };
        ([a, b, x], [x, a, a, Role::Integers(self.shape.rows), b, b, right, Role::Status])
    }
}

/// Those of `A` and `B`, from the shape of `X`.
fn batches(Shape { count, rows, cols, dtype }: Shape) -> [Batch; 2] {
    [rows, cols].map(|order| Batch { count, order, dtype })
}

/// A balanced Schur form.
struct Side<'a, B> {
    batch: Batch,
    t: &'a B,
    z: &'a B,
    /// With the factor that makes them log₂ of its balance.
    exponents: Exponents<'a, B>,
}

fn tolerance(shape: Shape) -> f64 {
    SINGULAR_EPSILONS * shape.dtype.precision.epsilon()
}

/// The solution for a right-hand side that enters in its `form`.
fn solve<E: Engine>(
    engine: &E,
    [left, right]: [Side<E::Buffer<'_>>; 2],
    status: &E::Buffer<'_>,
    form: Form,
    c: &E::Buffer<'_>,
) -> E::Buffer<'static> {
    let shape = Shape { cols: right.batch.order, ..left.batch.into() };
    let rescale = |form, m: &E::Buffer<'_>, sign: i32| {
        let ((rows, row_sign), (cols, col_sign)) = (left.exponents, right.exponents);
        engine.rescale(shape, form, m, [(rows, sign * row_sign), (cols, -sign * col_sign)])
    };
    let transform = |forms: [Form; 2], m: E::Buffer<'static>| {
        let m = engine.gemm(shape.product(shape.rows), [forms[0], Plain], left.z, &m);
        engine.gemm(shape.product(shape.cols), [Plain, forms[1]], &m, right.z)
    };
    let c = transform([Adjoint, Plain], rescale(form, c, -1));
    let [x, _] = engine.trsyl([(left.batch, left.t), (right.batch, right.t)], [status; 2], c, 0.0);
    rescale(Plain, &transform([Plain, Adjoint], x), 1)
}

/// The status of an equation between two triangular `forms` whose solution has this `shape`, given their own `status` and their `scales`.
pub(super) fn separation_status<E: Engine>(
    engine: &E,
    shape: Shape,
    forms: [&E::Buffer<'static>; 2],
    scales: [&E::Buffer<'static>; 2],
    status: [&E::Buffer<'static>; 2],
) -> E::Buffer<'static> {
    let [left, right] = batches(shape);
    let (adjoint, tolerance) = (shape.transposed(), tolerance(shape));
    let probe = engine.scale_by_eigenvalues(shape, None, scales);
    let [x, status] = engine.trsyl([(left, forms[0]), (right, forms[1])], status, probe, tolerance);
    let first = engine.scale_by_eigenvalues(shape, Some(&x), scales);
    drop(x);

    let scales = [scales[1], scales[0]];
    let transposed = engine.geam(adjoint, None, &[Term::new(&first, Adjoint, adjoint)]);
    let probe = engine.scale_by_eigenvalues(adjoint, Some(&transposed), scales);
    let [y, _] =
        engine.trsyl([(right, forms[1]), (left, forms[0])], [&status; 2], probe, tolerance);
    let second = engine.scale_by_eigenvalues(adjoint, Some(&y), scales);
    engine.check_growth(
        shape,
        [&norm(engine, shape, &first), &norm(engine, adjoint, &second)],
        &status,
        tolerance.recip(),
        Failure::Singular,
    )
}

impl Sylvester {
    /// From the `T`, `Z` and exponents of `A` and then of `B`.
    fn sides<B>(self, [s, u, left_exponents, t, v, right_exponents]: [&B; 6]) -> [Side<'_, B>; 2] {
        let [left, right] = batches(self.shape);
        let right_exponents =
            if self.is_lyapunov { (left_exponents, -1) } else { (right_exponents, 1) };
        [
            Side { batch: left, t: s, z: u, exponents: (left_exponents, 1) },
            Side { batch: right, t, z: v, exponents: right_exponents },
        ]
    }
}

impl Op<3, 8> for Sylvester {
    fn signature(&self) -> Signature<3, 8> {
        let (inputs, outputs) = self.roles();
        Signature::new(inputs, outputs).differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, b, c]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 8] {
        let [left, right] = batches(self.shape);
        let schur = |batch, m| {
            engine.balanced_gees(
                SchurProblem { batch, ..self.problem.intermediate() },
                m,
                Domain::Everywhere,
            )
        };
        let (first, left_status) = schur(left, &a);
        let (second, status) = if self.is_lyapunov {
            let on = Algebra { engine, batch: left };
            let (t, z, scales) = (
                on.reversed_adjoint(&first.t),
                on.reversed_columns(&first.z),
                on.reversed_row(&first.scales),
            );
            let status = separation_status(
                engine,
                self.shape,
                [&first.t, &t],
                [&first.scales, &scales],
                [&left_status; 2],
            );
            (Balanced { t, z, exponents: left_status, scales }, status)
        } else {
            let (second, right_status) = schur(right, &b);
            let (forms, scales) = ([&first.t, &second.t], [&first.scales, &second.scales]);
            let status =
                separation_status(engine, self.shape, forms, scales, [&left_status, &right_status]);
            (second, status)
        };
        let sides = self.sides([
            &first.t,
            &first.z,
            &first.exponents,
            &second.t,
            &second.z,
            &second.exponents,
        ]);
        let x = solve(engine, sides, &status, Plain, &c);
        let [x, status] =
            engine.check_output(self.shape, x, Some(&status), self.problem.largest_value);
        [x, first.t, first.z, first.exponents, second.t, second.z, second.exponents, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<3, 8>) -> [Option<Value>; 3] {
        let inputs = std::array::from_fn(|slot| *pass.outputs.get(slot).unwrap_or(&pass.grads[0]));
        graph.apply(Gradient(*self), inputs).map(Some)
    }
}

/// From those outputs and `gX` to the gradients of the three operands.
#[derive(Serialize, Deserialize)]
struct Gradient(Sylvester);

impl Op<9, 3> for Gradient {
    fn signature(&self) -> Signature<9, 3> {
        let (inputs, outputs) = self.0.roles();
        Signature::new(std::array::from_fn(|slot| outputs[slot % outputs.len()]), inputs)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 9],
    ) -> [E::Buffer<'static>; 3] {
        let [x, forms @ .., status, grads] = inputs;
        let ([left, right], shape) = (batches(self.0.shape), self.0.shape);
        let [first, second] = self.0.sides(forms.each_ref());
        let adjoint = solve(engine, [second, first], &status, Adjoint, &grads);
        let term = || Term::new(&adjoint, Adjoint, shape);
        let (c_grads, negated) =
            (engine.geam(shape, None, &[term()]), engine.geam(shape, None, &[term().negated()]));
        let a_grads = engine.gemm(left.shape().product(shape.cols), [Plain, Adjoint], &negated, &x);
        let (product, forms) = (right.shape().product(shape.rows), [Adjoint, Plain]);
        let b_grads = if self.0.is_lyapunov {
            engine.gemm(product, forms, &negated, &x)
        } else {
            engine.gemm(product, forms, &x, &negated)
        };
        [(left.into(), a_grads), (right.into(), b_grads), (shape, c_grads)]
            .map(|(shape, gradient)| engine.zero_failed(shape, gradient, &status))
    }
}

register!(Sylvester, Gradient);
