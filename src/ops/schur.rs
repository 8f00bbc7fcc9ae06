//! `A = Z T Zᴴ`, its reordering, and their backward pass.
//!
//! With `dZ = Z Ω` and `P = Zᴴ dA Z`, `dT = P + TΩ − ΩT`. That must vanish below the diagonal blocks, which fixes
//! `Ω` between blocks. Its adjoint is
//!
//! ```text
//! C = Zᴴ gZ + Tᴴ gT − gT Tᴴ,   W T − T W = Cᴴ − C above the blocks,   gA = Z (gT − Wᴴ) Zᴴ.
//! ```
//!
//! Within a block, `Ω` is fixed by our conventions. A real pair turns so as to keep its diagonal equal, which
//! adds a diagonal term to `gT`. A complex column turns so as to keep its largest entry real, which adds to `C`.

use eigencube_base::Shape;
use eigencube_base::schur::Region;
use serde::{Deserialize, Serialize};

use super::algebra::Algebra;
use super::operand::{Answer, Arithmetic, Square, all_ok, constant, same_kind};
use super::ties;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::Term;
use crate::engine::fused::schur::Skew;
use crate::engine::lapack::SchurProblem;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse, same};
use crate::types::schur::{SchurForm, Sorted};

pub(crate) fn schur<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
) -> Result<SchurForm<F::Tensor>, F::Error> {
    let square = Square::of::<F>(&a)?;
    if square.batch.is_empty() {
        return Ok(SchurForm {
            status: all_ok::<F>(&a.re)?,
            source: a.re.clone(),
            t: a.clone(),
            z: a,
        });
    }
    let source = square.arithmetic.pack(f, a)?;
    unpack(
        f,
        square.arithmetic,
        f.apply(Triangularize(square.schur_problem()), [source.clone()])?,
        source,
    )
}

/// `T` and `Z` with the eigenvalues in the `region` first, and their number.
pub(crate) fn sorted_schur<F: Framework>(
    f: &F,
    a: Operand<F::Tensor>,
    region: Region,
) -> Answer<F, Sorted<F::Tensor>> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&a)?;
    check_windows::<F>(square, &a.re)?;
    if batch.is_empty() {
        let (count, status) =
            (constant::<F>(0, Role::Integers(1), None, &a.re)?, all_ok::<F>(&a.re)?);
        return Ok((([a.clone(), a], count), status));
    }
    let [t, z, count, status] =
        f.apply(Sort(square.schur_problem(), region), [arithmetic.pack(f, a)?])?;
    Ok((([arithmetic.unpack(f, t)?, arithmetic.unpack(f, z)?], count), status))
}

/// The windows that reordering works in are wider than a small matrix.
fn check_windows<F: Framework>(
    Square { batch, arithmetic }: Square,
    matrices: &F::Tensor,
) -> Result<(), Misuse> {
    let window = (2 * batch.order).clamp(16, 96).max(batch.order);
    arithmetic.check_size::<F>(matrices, batch.count * window.pow(2))
}

/// `chosen` is `[..., n]`, and `as_words` makes an engine's integers of it unless it is empty.
pub(crate) fn reorder<F: Framework>(
    f: &F,
    form: SchurForm<F::Tensor>,
    chosen: F::Tensor,
    as_words: impl FnOnce(F::Tensor) -> Result<F::Tensor, F::Error>,
) -> Result<SchurForm<F::Tensor>, F::Error> {
    let square @ Square { batch, arithmetic } = Square::of::<F>(&form.t)?;
    let (t, dims, what) = (&form.t.re, F::dims(&form.t.re), "eigenvalues and a mask");
    Arithmetic::of::<F>(&form.z)?;
    misuse::of_one_form(&F::dims(&form.status), [&dims, &F::dims(&form.z.re)])?;
    same_kind::<F>("factors", [t, &form.z.re])?;
    same(what, "shape", &dims[..dims.len() - 1], &F::dims(&chosen))?;
    F::same_device(what, [t, &chosen])?;
    F::same_device("factors and their status", [t, &form.status])?;
    check_windows::<F>(square, t)?;
    if batch.is_empty() {
        return Ok(form);
    }
    let words = F::reshape(as_words(chosen)?, &Role::Integers(batch.order).dims(&dims))?;
    let SchurForm { t, z, status, source } = form;
    let inputs = [arithmetic.pack(f, t)?, arithmetic.pack(f, z)?, status, words, source.clone()];
    unpack(f, arithmetic, f.apply(Reorder(square.schur_problem()), inputs)?, source)
}

fn unpack<F: Framework>(
    f: &F,
    arithmetic: Arithmetic,
    [t, z, status]: [F::Tensor; 3],
    source: F::Tensor,
) -> Result<SchurForm<F::Tensor>, F::Error> {
    Ok(SchurForm { t: arithmetic.unpack(f, t)?, z: arithmetic.unpack(f, z)?, status, source })
}

/// From `A` to `T`, `Z` and the status.
#[derive(Serialize, Deserialize)]
struct Triangularize(SchurProblem);

impl Op<1, 3> for Triangularize {
    fn signature(&self) -> Signature<1, 3> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices], [matrices, matrices, Role::Status]).differentiable(2)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.gees(self.0, &a)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 3>) -> [Option<Value>; 1] {
        [Some(gradient(self.0, graph, pass))]
    }
}

/// From those, a word for each row and `A` to another form, which is a function of `A` with the same backward pass.
#[derive(Serialize, Deserialize)]
struct Reorder(SchurProblem);

impl Op<5, 3> for Reorder {
    fn signature(&self) -> Signature<5, 3> {
        let (matrices, chosen) = (Role::matrices(self.0.batch), Role::Integers(self.0.batch.order));
        Signature::new(
            [matrices, matrices, Role::Status, chosen, Role::Source],
            [matrices, matrices, Role::Status],
        )
        .differentiable(2)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [t, z, status, chosen, _]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 3] {
        engine.trsen(self.0, [&t, &z, &status], &chosen)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<5, 3>) -> [Option<Value>; 5] {
        [None, None, None, None, Some(gradient(self.0, graph, pass))]
    }
}

/// From `A` to the `T` and `Z` whose eigenvalues in a region come first, their number and the status.
#[derive(Serialize, Deserialize)]
struct Sort(SchurProblem, Region);

impl Op<1, 4> for Sort {
    fn signature(&self) -> Signature<1, 4> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices], [matrices, matrices, Role::Integers(1), Role::Status])
            .differentiable(2)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let form = engine.gees(self.0.intermediate(), &a);
        let [chosen, count] = engine.choose(self.0.batch, &form[0], self.1);
        let [t, z, status] = engine.trsen(self.0, form.each_ref(), &chosen);
        [t, z, count, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 4>) -> [Option<Value>; 1] {
        [Some(gradient(self.0, graph, pass))]
    }
}

/// For an op whose outputs start with `T` and `Z`.
fn gradient<const IN: usize, const OUT: usize>(
    problem: SchurProblem,
    graph: &mut Graph,
    pass: Pass<IN, OUT>,
) -> Value {
    let Pass { outputs, grads, .. } = pass;
    let [gradient] = graph
        .apply(Gradient(problem), [outputs[0], outputs[1], outputs[OUT - 1], grads[0], grads[1]]);
    gradient
}

/// From `T`, `Z`, the status, `gT` and `gZ` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(SchurProblem);

impl Op<5, 1> for Gradient {
    fn signature(&self) -> Signature<5, 1> {
        let matrices = Role::matrices(self.0.batch);
        Signature::new([matrices, matrices, Role::Status, matrices, matrices], [matrices])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [t, z, status, t_grads, z_grads]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let (batch, ties) = (self.0.batch, ties::of_schur(self.0.batch, self.0.stored_epsilon));
        let (on, square) = (Algebra { engine, batch }, Shape::from(batch));
        let scales = engine.eigenvalue_scales(batch, &z, &engine.moduli(batch, &t));
        let k = on.product([Adjoint, Plain], &z, &z_grads);
        let k_norms = engine.column_norms(square, Plain, &k);
        // `Cᴴ − C`.
        let skew_part = |t_grads: &E::Buffer<'static>| {
            let (left, right) = (
                on.product([Adjoint, Plain], &t, t_grads),
                on.product([Plain, Adjoint], t_grads, &t),
            );
            let [left_norms, right_norms] =
                [&left, &right].map(|term| engine.column_norms(square, Plain, term));
            let norms = [&k_norms, &left_norms, &right_norms]
                .map(|norms| Term::new(norms, Plain, square.real_row()));
            let levels = engine.geam(square.real_row(), None, &norms);
            let mut c = on.sum(&[
                on.term(Plain, &k),
                on.term(Plain, &left),
                on.term(Plain, &right).negated(),
            ]);
            if batch.dtype.complex {
                c = engine.pin_phases(batch, c, &z);
            }
            engine.skew(batch, &t, [&c, &scales], ties, Skew::WithoutNoise { levels: &levels })
        };
        let mut t_grads = on.copy(Plain, &t_grads);
        if !batch.dtype.complex {
            let rotations =
                engine.skew(batch, &t, [&skew_part(&t_grads), &scales], ties, Skew::BlockRotations);
            t_grads = on.sum(&[on.term(Plain, &t_grads), on.term(Plain, &rotations)]);
        }
        let w = engine.commutator(batch, &t, skew_part(&t_grads), &scales, ties);
        let core = on.sum(&[on.term(Plain, &t_grads), on.term(Adjoint, &w).negated()]);
        [engine.zero_failed(batch.into(), on.out_of_basis(&z, Plain, core), &status)]
    }
}

register!(Triangularize, Reorder, Sort, Gradient);
