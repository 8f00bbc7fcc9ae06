//! `Uᴴ A = diag(w) Uᴴ`, beside the right eigenvectors.
//!
//! The left vectors are the right ones of `Aᴴ`, whose Schur form is that of `A` with its eigenvalues in reverse. So both
//! passes share one form, and each left vector belongs to the value and the right vector of its column even at a tie.

use eigencube_base::schur::Request;
use eigencube_base::{Batch, Precision, Shape};
use serde::{Deserialize, Serialize};

use super::right::{Call, Form, checked, eig};
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::{Lines, Term};
use crate::engine::lapack::{Balanced, Eigen};
use crate::graph::{Framework, Graph, Op, Pass, Signature, Value, register};
use crate::ops::algebra::{Algebra, norm};
use crate::ops::operand::Answer;
use crate::types::matrix::Operand;
use crate::types::status::Failure;

/// The complex values, right vectors and left vectors.
pub(crate) fn eig_with_left<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    balances: bool,
) -> Answer<F, [Operand<F::Tensor>; 3]> {
    let square = checked::<F>(&a)?;
    if square.batch.is_empty() {
        let ([values, vectors], status) = eig(f, a, balances)?;
        return Ok(([values, vectors.clone(), vectors], status));
    }
    let op = Diagonalize(Call { problem: square.schur_problem(), balances });
    let [w_re, w_im, v_re, v_im, u_re, u_im, .., status] =
        f.apply(op, [square.arithmetic.pack(f, a)?])?;
    let round =
        |re, im| Operand::complex(re, im).try_map(|part| square.arithmetic.round::<F>(part));
    Ok(([round(w_re, w_im)?, round(v_re, v_im)?, round(u_re, u_im)?], status))
}

/// The largest residual of the left vectors, in units of the bound that the Schur form has on its own.
const MAX_LEFT_RESIDUAL: f64 = 40.0;

/// `U·diag(conj w)`, from the parts of both.
fn times_conjugates<E: Engine>(
    on: &Algebra<E>,
    [u_re, u_im]: [&E::Buffer<'static>; 2],
    [w_re, w_im]: [&E::Buffer<'static>; 2],
) -> E::Buffer<'static> {
    let (engine, part) = (on.engine, on.batch.shape().real());
    let [re, im] = [(u_re, u_im, 1.0), (u_im, u_re, -1.0)].map(|(first, second, sign)| {
        let [first, second] =
            [(first, w_re), (second, w_im)].map(|(u, w)| engine.dgmm(part, u, Lines::Columns, w));
        engine.geam(
            part,
            None,
            &[Term::new(&first, Plain, part), Term::new(&second, Plain, part).times(sign)],
        )
    });
    engine.join(on.batch.into(), &re, &im)
}

/// The outputs of [`Diagonalize`], with a failure for each matrix whose left vectors have a large residual.
fn attempt<E: Engine>(
    engine: &E,
    Call { problem, balances }: Call,
    a: &E::Buffer<'_>,
) -> [E::Buffer<'static>; 11] {
    let batch = Batch { dtype: problem.batch.dtype.complexified(), ..problem.batch };
    let (own, on, square) =
        (Algebra { engine, batch: problem.batch }, Algebra { engine, batch }, Shape::from(batch));
    let request = Request { balances, with_vectors: true, with_form: true };
    let Eigen { values: [w_re, w_im], vectors, form, status } = engine.geev(problem, a, request);
    let ([v_re, v_im], Balanced { t, z, exponents, scales }) =
        vectors.zip(form).expect("both were asked for");

    let request = Request { balances: false, with_vectors: true, with_form: false };
    let of_triangle = engine.geev(problem.intermediate(), &own.reversed_adjoint(&t), request);
    let [y_re, y_im] = of_triangle.vectors.expect("vectors were asked for");
    let complex = |m: E::Buffer<'static>| {
        if own.batch == batch { m } else { engine.join(square, &m, &own.sum(&[])) }
    };
    let u = on.product(
        [Plain; 2],
        &complex(own.reversed_columns(&z)),
        &engine.join(square, &y_re, &y_im),
    );
    let u = engine.rescale(
        square,
        Plain,
        &on.reversed_columns(&u),
        [(&exponents, -1), (&exponents, 0)],
    );
    let u = engine.orient(batch, u, true);

    let adjoint = complex(own.copy(Adjoint, a));
    let [u_re, u_im] = engine.split(square, &u);
    let stretched = times_conjugates(&on, [&u_re, &u_im], [&w_re, &w_im]);
    let residual = on.sum(&[
        on.term(Plain, &on.product([Plain; 2], &adjoint, &u)),
        on.term(Plain, &stretched).negated(),
    ]);
    let norms = [&adjoint, &residual].map(|m| norm(engine, square, m));
    let bound =
        MAX_LEFT_RESIDUAL * (4 * batch.order).max(50) as f64 * batch.dtype.precision.epsilon();
    let status =
        engine.check_growth(square, norms.each_ref(), &status, bound, Failure::IllConditioned);

    let blank = |shape, part| {
        let [part, _] = engine.check_output(shape, part, Some(&status), problem.largest_value);
        part
    };
    let [w_re, w_im] = [w_re, w_im].map(|part| blank(square.real_row(), part));
    let [v_re, v_im, u_re, u_im] = [v_re, v_im, u_re, u_im].map(|part| blank(square.real(), part));
    [w_re, w_im, v_re, v_im, u_re, u_im, t, z, exponents, scales, status]
}

/// From `A` to the parts of `w`, `V` and `U`, and then to the form and the status.
#[derive(Serialize, Deserialize)]
struct Diagonalize(Call);

impl Op<1, 11> for Diagonalize {
    fn signature(&self) -> Signature<1, 11> {
        let ([w, v], [t, z, exponents, scales, status]) = (self.0.parts(), self.0.form());
        Signature::new([t], [w, w, v, v, v, v, t, z, exponents, scales, status]).differentiable(6)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 11] {
        let (call, square) = (self.0, Shape::from(self.0.problem.batch));
        let first = attempt(engine, call, &a);
        let [.., status] = &first;
        if !call.balances || !engine.may_have_failed(square.count, status) {
            return first;
        }
        // `geev` drops a balance that spoils the right vectors. Very rarely one spoils the left vectors alone.
        let second = attempt(engine, Call { balances: false, ..call }, &a);
        let (w, v) = (square.real_row(), square.real());
        let integers = w.in_precision(Precision::Single);
        let shapes = [w, w, v, v, v, v, square, square, integers, w, Shape { cols: 1, ..integers }];
        std::array::from_fn(|at| {
            engine.replace_failed(shapes[at], [&first[at], &second[at]], status)
        })
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 11>) -> [Option<Value>; 1] {
        let Pass {
            outputs: [_, _, v_re, v_im, u_re, u_im, t, z, exponents, scales, status],
            grads,
            ..
        } = pass;
        let [gw_re, gw_im, gv_re, gv_im, gu_re, gu_im, ..] = grads;
        let inputs = [
            t, z, exponents, scales, status, gw_re, gw_im, v_re, v_im, gv_re, gv_im, u_re, u_im,
            gu_re, gu_im,
        ];
        graph.apply(Gradient(self.0), inputs).map(Some)
    }
}

/// From the form, the status, and the parts of `gw`, `V`, `gV`, `U` and `gU`, to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(Call);

impl Op<15, 1> for Gradient {
    fn signature(&self) -> Signature<15, 1> {
        let ([t, z, exponents, scales, status], [w, v]) = (self.0.form(), self.0.parts());
        Signature::new([t, z, exponents, scales, status, w, w, v, v, v, v, v, v, v, v], [t])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 15],
    ) -> [E::Buffer<'static>; 1] {
        let [t, z, exponents, scales, status, gw_re, gw_im, parts @ ..] = inputs;
        let own = Algebra { engine, batch: self.0.problem.batch };
        let on =
            Algebra { engine, batch: Batch { dtype: own.batch.dtype.complexified(), ..own.batch } };
        let (square, row) = (Shape::from(on.batch), Shape { rows: 1, ..on.batch.into() });
        let [v, gv, u, gu] = [0, 2, 4, 6].map(|at| engine.join(square, &parts[at], &parts[at + 1]));

        let [t, z] = engine.complex_form(own.batch, [&t, &z]);
        let reversed = on.reversed_row(&scales);
        let of_adjoint = Form {
            t: on.reversed_adjoint(&t),
            z: on.reversed_columns(&z),
            exponents: (&exponents, -1),
            scales: E::shortened(&reversed),
        };
        let vectors = Some([u, gu].map(|m| on.reversed_columns(&m)));
        let left =
            self.0.pull_back(engine, of_adjoint, &status, engine.geam(row, None, &[]), vectors);
        let form = Form { t, z, exponents: (&exponents, 1), scales: &scales };
        let right = self.0.pull_back(
            engine,
            form,
            &status,
            engine.join(row, &gw_re, &gw_im),
            Some([v, gv]),
        );
        [own.sum(&[own.term(Plain, &right), own.term(Adjoint, &left)])]
    }
}

register!(Diagonalize, Gradient);
