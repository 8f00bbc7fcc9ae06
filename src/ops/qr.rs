//! `A = Q R`, and its backward pass.
//!
//! Let `sym(M)` be the Hermitian matrix that has the lower triangle of `M`. For a matrix that is not wide,
//!
//! ```text
//! gA = (gQ + Q·sym(R gRᴴ − gQᴴ Q)) R⁻ᴴ.
//! ```
//!
//! Seeger, Hetzel, Dai, Meissner and Lawrence, "Auto-differentiating linear algebra", arXiv:1710.08717. A wide `A = [X Y]` has
//! `R = [R₁ QᴴY]`, so `gY = Q gR₂`, and `gX` follows that rule with `gQ + Y gR₂ᴴ`.
//! A full `Q` is a [completion](super::completion).
//!
//! A column that depends on those before it has no derivative. There `1/Rᵢᵢ` counts as zero.

use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::algebra::Algebra;
use super::completion::leading_gradient;
use super::operand::{Answer, Rectangle, all_ok, diagonal_matrices, empty_matrices};
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::types::matrix::Operand;
use crate::types::misuse;

/// `Q` and `R`. The `Q` of a `full` one is square.
pub(crate) fn qr<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    full: bool,
) -> Answer<F, [Operand<F::Tensor>; 2]> {
    let Rectangle { shape, arithmetic } = Rectangle::of::<F>(&a)?;
    let depth = misuse::order(&[if full { shape.rows } else { shape.rows.min(shape.cols) }; 2])?;
    let op = Decompose { shape, depth, largest_value: arithmetic.stored.largest() };
    let [of_q, of_r] = op.shapes();
    F::check_size(&a.re, of_q.entries(), shape.dtype)?;
    if shape.entries() > 0 {
        let [q, r, status] = f.apply(op, [arithmetic.pack(f, a)?])?;
        return Ok(([arithmetic.unpack(f, q)?, arithmetic.unpack(f, r)?], status));
    }
    let q = diagonal_matrices::<F>(arithmetic, &a, of_q, 1)?;
    Ok(([q, empty_matrices::<F>(a.clone(), of_r)?], all_ok::<F>(&a.re)?))
}

/// From `A` to `Q` with `depth` columns, `R` and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Decompose {
    shape: Shape,
    depth: usize,
    largest_value: f64,
}

impl Decompose {
    fn shapes(self) -> [Shape; 2] {
        [Shape { cols: self.depth, ..self.shape }, Shape { rows: self.depth, ..self.shape }]
    }
}

impl Op<1, 3> for Decompose {
    fn signature(&self) -> Signature<1, 3> {
        let [q, r] = self.shapes().map(Role::matrices);
        Signature::new([Role::matrices(self.shape)], [q, r, Role::Status]).differentiable(2)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.geqrf(self.shape, &a, self.depth, self.largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 3>) -> [Option<Value>; 1] {
        let Pass { outputs: [q, r, status], grads: [of_q, of_r, _], .. } = pass;
        graph.apply(Gradient(*self), [q, r, status, of_q, of_r]).map(Some)
    }
}

/// From `Q`, `R`, the status, `gQ` and `gR` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Decompose);

impl Op<5, 1> for Gradient {
    fn signature(&self) -> Signature<5, 1> {
        let [q, r] = self.0.shapes().map(Role::matrices);
        Signature::new([q, r, Role::Status, q, r], [Role::matrices(self.0.shape)])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let (shape @ Shape { count, rows, cols, dtype }, [q_shape, r_shape]) =
            (self.0.shape, self.0.shapes());
        let ([all_q, all_r, status, all_of_q, all_of_r], k) = (inputs.each_ref(), rows.min(cols));
        let (on, thin) = (
            Algebra { engine, batch: Batch { count, order: k, dtype } },
            Shape { cols: k, ..shape },
        );
        // The block of this `shape` that starts at column `left` of matrices of the shape `own`.
        let block = |x, own: Shape, left: usize, shape: Shape| {
            engine.geam(shape, None, &[Term::new(x, Plain, own).cut_left(left)])
        };
        let plus = |x: &E::Buffer<'static>, weight: f64, y: &E::Buffer<'static>| {
            engine.geam(
                thin,
                None,
                &[Term::new(x, Plain, thin), Term::new(y, Plain, thin).times(weight)],
            )
        };
        let [q, mut of_q] = [all_q, all_of_q].map(|x| block(x, q_shape, 0, thin));
        let [r, of_r] = [all_r, all_of_r].map(|x| block(x, r_shape, 0, on.batch.into()));

        let mut of_rest = None;
        if cols > k {
            let rest = Shape { cols: cols - k, ..shape };
            let [r_rest, of_r_rest] = [all_r, all_of_r].map(|x| block(x, r_shape, k, rest));
            let inner = engine.gemm(thin.product(rest.cols), [Plain, Adjoint], &r_rest, &of_r_rest);
            of_q = plus(&of_q, 1.0, &on.product([Plain; 2], &q, &inner));
            let gradient = engine.gemm(rest.product(k), [Plain; 2], &q, &of_r_rest);
            of_rest = Some((gradient, rest));
        } else if q_shape.cols > k {
            of_q = leading_gradient(engine, thin, Plain, [all_q, all_of_q]);
        }

        // The zeros of `R` are constants, whatever gradient a loss gives them.
        let outer =
            on.product([Plain, Adjoint], &r, &on.triangles(&of_r, Weights::of(Triangle::UPPER)));
        let inner = engine.gemm(on.batch.shape().product(rows), [Adjoint, Plain], &of_q, &q);
        let core = on.triangles(
            &on.sum(&[on.term(Plain, &outer), on.term(Plain, &inner).negated()]),
            Weights::FROM_LOWER,
        );
        let numerator = plus(&of_q, 1.0, &engine.gemm(thin.product(k), [Plain; 2], &q, &core));
        drop((q, of_q));
        let divisor = engine.drop_negligible_diagonal(on.batch, r);
        let adjoint =
            engine.trsm(thin.transposed(), Triangle::UPPER, [Plain, Adjoint], &divisor, &numerator);

        let mut terms = vec![Term::new(&adjoint, Adjoint, thin)];
        terms.extend(
            of_rest.iter().map(|(x, rest)| Term {
                corner: [0, k.cast_signed()],
                ..Term::new(x, Plain, *rest)
            }),
        );
        [engine.zero_failed(shape, engine.geam(shape, None, &terms), status)]
    }
}

register!(Decompose, Gradient);
