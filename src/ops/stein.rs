//! The discrete Lyapunov equation `A X Aᴴ − X + Q = 0`, which is also called Stein's, and its backward pass.
//!
//! With the Schur form `A = Z T Zᴴ`, `P = (T + I)⁻¹` and `S = I − 2P`, the equation is `S Y + Y Sᴴ = −2 P C Pᴴ` in that basis.
//! Transforming `T`, and not `A`, leaves each eigenvalue its own accuracy. One step of refinement then undoes what an
//! ill-conditioned `P` has cost. The backward pass solves the same equation for `Aᴴ`:
//!
//! ```text
//! Aᴴ gQ A − gQ + gX = 0,   gA = gQ A Xᴴ + gQᴴ A X.
//! ```

use eigencube_base::schur::Domain;
use eigencube_base::solve::MAX_ERROR;
use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use super::algebra::{Algebra, norm};
use super::factored::inverse;
use super::operand::{Answer, Square, broadcast, check_further, unchanged};
use super::sylvester::separation_status;
use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::{Exponents, Lines, Term};
use crate::engine::lapack::{Balanced, SchurProblem};
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::status::Failure;

pub(crate) fn solve_discrete_lyapunov<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    q: Operand<F::Tensor>,
) -> Answer<F> {
    let square @ Square { batch: own, arithmetic } = Square::of::<F>(&a)?;
    check_further::<F>(&a, &q)?;
    let shapes = misuse::of_one_rank([&F::dims(&a.re), &F::dims(&q.re)])?;
    let dims =
        misuse::common_batch(&shapes, [[own.order; 2]; 2]).ok_or(Misuse::NotTwoSquares(shapes))?;
    let batch = Batch { count: dims.iter().product(), ..own };
    arithmetic.check_size::<F>(&a.re, batch.entries())?;
    if batch.is_empty() {
        return unchanged::<F>(q.try_map(|part| broadcast::<F>(part, &dims))?);
    }
    let pack = |operand| broadcast::<F>(arithmetic.pack(f, operand)?, &dims);
    let [x, .., status] =
        f.apply(Stein(SchurProblem { batch, ..square.schur_problem() }), [pack(a)?, pack(q)?])?;
    Ok((arithmetic.unpack(f, x)?, status))
}

/// `Z`, `P` and `S` of one matrix.
struct Transform<B> {
    z: B,
    p: B,
    s: B,
}

/// Those of `A` and of `Aᴴ`.
fn transforms<E: Engine>(
    on: &Algebra<E>,
    z: E::Buffer<'static>,
    p: E::Buffer<'static>,
) -> [Transform<E::Buffer<'static>>; 2] {
    let adjoint = (on.reversed_columns(&z), on.reversed_adjoint(&p));
    [(z, p), adjoint].map(|(z, p)| Transform {
        s: on.plus_identity(&[on.term(Plain, &p).times(-2.0)]),
        z,
        p,
    })
}

/// The solution and its last correction, where `A` enters in its form. The transforms and the balance are of `A` as it enters.
fn solve<E: Engine>(
    on: &Algebra<E>,
    (form, a): (Form, &E::Buffer<'_>),
    [left, right]: [&Transform<E::Buffer<'static>>; 2],
    (exponents, sign): Exponents<E::Buffer<'_>>,
    status: &E::Buffer<'_>,
    q: &E::Buffer<'static>,
) -> [E::Buffer<'static>; 2] {
    let (engine, batch) = (on.engine, on.batch);
    let between =
        |forms: [Form; 2], [left, right]: [&E::Buffer<'static>; 2], m: E::Buffer<'static>| {
            on.product([Plain, forms[1]], &on.product([forms[0], Plain], left, &m), right)
        };
    let roughly = |q: &E::Buffer<'static>| {
        let c = engine.rescale(
            batch.into(),
            Plain,
            &on.sum(&[on.term(Plain, q).times(-2.0)]),
            [(exponents, -sign); 2],
        );
        let c = between(
            [Plain; 2],
            [&left.p, &right.p],
            between([Adjoint, Plain], [&left.z, &right.z], c),
        );
        let [y, _] = engine.trsyl([(batch, &left.s), (batch, &right.s)], [status; 2], c, 0.0);
        engine.rescale(
            batch.into(),
            Plain,
            &between([Plain, Adjoint], [&left.z, &right.z], y),
            [(exponents, sign); 2],
        )
    };
    let x = roughly(q);
    let moved = on.product([Plain, form.adjoint()], &on.product([form, Plain], a, &x), a);
    let correction = roughly(&on.sum(&[
        on.term(Plain, &moved),
        on.term(Plain, &x).negated(),
        on.term(Plain, q),
    ]));
    [on.sum(&[on.term(Plain, &x), on.term(Plain, &correction)]), correction]
}

/// From `A` and `Q` to `X`, `Z`, `P`, the balance exponents and the status.
#[derive(Serialize, Deserialize)]
struct Stein(SchurProblem);

impl Op<2, 5> for Stein {
    fn signature(&self) -> Signature<2, 5> {
        let (matrices, exponents) =
            (Role::matrices(self.0.batch), Role::Integers(self.0.batch.order));
        Signature::new([matrices; 2], [matrices, matrices, matrices, exponents, Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, q]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 5] {
        let (batch, largest_value) = (self.0.batch, self.0.largest_value);
        let (on, square, row) =
            (Algebra { engine, batch }, Shape::from(batch), batch.shape().real_row());
        let (Balanced { t, z, exponents, scales }, of_form) =
            engine.balanced_gees(self.0.intermediate(), &a, Domain::Everywhere);
        let [p, of_inverse] = inverse(engine, batch, &on.plus_identity(&[on.term(Plain, &t)]));

        // An eigenvalue of `S` moves by `2|p|²` times as much as that of `T`.
        let moduli = engine.moduli(batch, &p);
        let doubled = engine.geam(row, None, &[Term::new(&scales, Plain, row).times(2.0)]);
        let times_moduli =
            |row_of: &E::Buffer<'static>| engine.dgmm(row, row_of, Lines::Columns, &moduli);
        let scales = times_moduli(&times_moduli(&doubled));
        let [own, adjoint] = transforms(&on, z, p);
        let status = separation_status(
            engine,
            square,
            [&own.s, &adjoint.s],
            [&scales, &on.reversed_row(&scales)],
            [&of_form, &of_inverse],
        );

        let [x, correction] = solve(
            &on,
            (Plain, &a),
            [&own, &adjoint],
            (&exponents, 1),
            &status,
            &on.copy(Plain, &q),
        );
        let [x, status] = engine.check_output(square, x, Some(&status), largest_value);
        // Forming `S` rounds even the eigenvalues that `T` has exactly, which their scales do not say.
        let norms = [&x, &correction].map(|m| norm(engine, square, m));
        let status =
            engine.check_growth(square, norms.each_ref(), &status, MAX_ERROR, Failure::Singular);
        let [x, status] = engine.check_output(square, x, Some(&status), largest_value);
        [x, own.z, own.p, exponents, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<2, 5>) -> [Option<Value>; 2] {
        let Pass { inputs: [a, _], outputs: [x, z, p, exponents, status], grads: [grads, ..] } =
            pass;
        graph.apply(Gradient(self.0.batch), [a, x, z, p, exponents, status, grads]).map(Some)
    }
}

/// From `A`, those outputs and `gX` to `gA` and `gQ`.
#[derive(Serialize, Deserialize)]
struct Gradient(Batch);

impl Op<7, 2> for Gradient {
    fn signature(&self) -> Signature<7, 2> {
        let (m, exponents) = (Role::matrices(self.0), Role::Integers(self.0.order));
        Signature::new([m, m, m, m, exponents, Role::Status, m], [m; 2])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 7],
    ) -> [E::Buffer<'static>; 2] {
        let ([a, x, z, p, exponents, status, grads], on) =
            (inputs, Algebra { engine, batch: self.0 });
        let [own, adjoint] = transforms(&on, on.copy(Plain, &z), on.copy(Plain, &p));
        let [of_q, _] = solve(
            &on,
            (Adjoint, &a),
            [&adjoint, &own],
            (&exponents, -1),
            &status,
            &on.copy(Plain, &grads),
        );
        let [first, second] = [Plain, Adjoint].map(|form| {
            on.product([form, Plain], &of_q, &on.product([Plain, form.adjoint()], &a, &x))
        });
        let of_a = on.sum(&[on.term(Plain, &first), on.term(Plain, &second)]);
        [of_a, of_q].map(|gradient| engine.zero_failed(self.0.into(), gradient, &status))
    }
}

register!(Stein, Gradient);
