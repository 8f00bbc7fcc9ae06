//! `P A = L U` with LAPACK's pivots, and the backward pass of `L` and `U`.
//!
//! With the pivots held fixed, `L⁻¹ P dA U⁻¹ = L⁻¹dL + dU U⁻¹`, whose terms lie below the diagonal and in the rest. So
//!
//! ```text
//! gA = Pᵀ L⁻ᴴ (below(Lᴴ gL) + rest(gU Uᴴ)) U⁻ᴴ.
//! ```
//!
//! That holds for the leading squares. The further rows of a tall matrix are `L₂ = A₂U⁻¹`, so their gradient is `gL₂U⁻ᴴ`, and
//! `gU Uᴴ` loses `L₂ᴴgL₂`. The further columns `U₂ = L⁻¹A₂` of a wide one have `L⁻ᴴgU₂`, and `Lᴴ gL` loses `gU₂U₂ᴴ`.

use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Arithmetic, empty_matrices};
use crate::types::lu::Elimination;
use crate::types::matrix::Operand;

/// `L` and `U`, and the origins of their rows as `[..., 1, m]`.
type Parts<T> = ([Operand<T>; 2], T);

pub(crate) fn unpack<F: Framework>(
    f: &F,
    Elimination { factors, shape, dims }: &Elimination<F::Tensor>,
) -> Answer<F, Parts<F::Tensor>> {
    let op = Unpack { shape: *shape, largest_value: factors.stored.largest() };
    if shape.entries() == 0 {
        let a = Operand::repeated(factors.source.clone(), shape.dtype);
        let [l, u] = op.shapes().map(|shape| empty_matrices::<F>(a.clone(), shape));
        let rows = (0..shape.rows as i32).cycle().take(shape.count * shape.rows).collect();
        let origins = F::upload(rows, &Role::Integers(shape.rows).dims(dims), None, &a.re)?;
        return Ok((([l?, u?], origins), factors.status.clone()));
    }
    let [l, u, origins, _, status] = f.apply(op, [factors.source.clone()])?;
    let arithmetic = Arithmetic { stored: factors.stored, dtype: shape.dtype };
    Ok((([arithmetic.unpack(f, l)?, arithmetic.unpack(f, u)?], origins), status))
}

/// From `A` to `L`, `U`, the origins, the status of the elimination and that of the results, which may be singular.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Unpack {
    pub shape: Shape,
    pub largest_value: f64,
}

impl Unpack {
    fn shapes(self) -> [Shape; 2] {
        let steps = self.shape.rows.min(self.shape.cols);
        [Shape { cols: steps, ..self.shape }, Shape { rows: steps, ..self.shape }]
    }

    fn outputs(self) -> [Role; 5] {
        let [l, u] = self.shapes().map(Role::matrices);
        [l, u, Role::Integers(self.shape.rows), Role::Status, Role::Status]
    }
}

impl Op<1, 5> for Unpack {
    fn signature(&self) -> Signature<1, 5> {
        Signature::new([Role::matrices(self.shape)], self.outputs()).differentiable(2)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        let ([l, u, origins, of_elimination], [of_l, of_u]) =
            (engine.getrf_parts(self.shape, &a), self.shapes());
        let [u, status] = engine.check_output(of_u, u, None, self.largest_value);
        let [l, status] = engine.check_output(of_l, l, Some(&status), self.largest_value);
        [l, u, origins, of_elimination, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 5>) -> [Option<Value>; 1] {
        let Pass {
            outputs: [l, u, origins, of_elimination, status], grads: [of_l, of_u, ..], ..
        } = pass;
        graph.apply(Gradient(*self), [l, u, origins, of_elimination, status, of_l, of_u]).map(Some)
    }
}

/// From those, `gL` and `gU` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Unpack);

impl Op<7, 1> for Gradient {
    fn signature(&self) -> Signature<7, 1> {
        let [l, u, origins, status, _] = self.0.outputs();
        Signature::new([l, u, origins, status, status, l, u], [Role::matrices(self.0.shape)])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 1] {
        let [l, u, origins, of_elimination, status, of_l, of_u] = inputs.each_ref();
        let (shape @ Shape { count, rows, cols, dtype }, [l_shape, u_shape]) =
            (self.0.shape, self.0.shapes());
        let steps = rows.min(cols);
        let on = Algebra { engine, batch: Batch { count, order: steps, dtype } };
        let (below, rest) = (Weights::of(Triangle::UNIT_LOWER), Weights::of(Triangle::UPPER));
        let [l1, u1, of_l1, of_u1] = [(l, l_shape), (u, u_shape), (of_l, l_shape), (of_u, u_shape)]
            .map(|(x, shape)| on.sum(&[Term::new(x, Plain, shape)]));
        let mut lower = on.product([Adjoint, Plain], &l1, &on.triangles(&of_l1, below));
        let mut upper = on.product([Plain, Adjoint], &on.triangles(&of_u1, rest), &u1);
        let by_u = |shape, x: &E::Buffer<'static>, form| {
            engine.trsm(shape, Triangle::UPPER, [Plain, form], &u1, x)
        };
        let by_l = |shape, x: &E::Buffer<'static>, form| {
            engine.trsm(shape, Triangle::UNIT_LOWER.transposed(), [Adjoint, form], &l1, x)
        };

        // The further columns, or the adjoint of the further rows.
        let (further, edge) =
            (Shape { rows: steps, cols: rows.abs_diff(cols), ..shape }, steps.cast_signed());
        let (form, own, corner) = if rows > cols {
            (Adjoint, [l, of_l], [edge, 0])
        } else {
            (Plain, [u, of_u], [0, edge])
        };
        let of_further = (rows != cols).then(|| {
            let cut = |x| Term::new(x, form, form.stored(shape)).cut_left(steps);
            let [x, grads] = own.map(|x| engine.geam(further, None, &[cut(x)]));
            let lost =
                engine.gemm(on.batch.shape().product(further.cols), [Plain, Adjoint], &grads, &x);
            let loser = if rows > cols { &mut upper } else { &mut lower };
            *loser = on.sum(&[on.term(Plain, &*loser), on.term(form, &lost).negated()]);
            if rows > cols { by_u(further, &grads, Plain) } else { by_l(further, &grads, Plain) }
        });

        let m = on.sum(&[
            on.term(Plain, &on.triangles(&lower, below)),
            on.term(Plain, &on.triangles(&upper, rest)),
        ]);
        let m = by_l(on.batch.into(), &by_u(on.batch.into(), &m, Adjoint), Adjoint);
        let mut terms = vec![on.term(Plain, &m)];
        terms.extend(
            of_further.iter().map(|x| Term { corner, ..Term::new(x, form, form.stored(further)) }),
        );
        let m = engine.unpermute_rows(
            shape,
            &engine.geam(shape, None, &terms),
            origins,
            of_elimination,
        );
        [engine.zero_failed(shape, m, status)]
    }
}

register!(Unpack, Gradient);
