//! `A V = B V diag(w)` with `Vᴴ B V = I`, and its backward pass.
//!
//! From `B = L Lᴴ`, the whitener `W = L⁻ᴴ` has `Wᴴ B W = I`, so the eigenvectors `U` of `Wᴴ A W` give `V = W U`. Martin and
//! Wilkinson, "Reduction of the symmetric eigenproblem Ax = λBx and related problems to standard form", Numer. Math. 11 (1968).
//!
//! With `P = Vᴴ dA V`, `Q = Vᴴ dB V` and `Rᵢⱼ = Pᵢⱼ − Qᵢⱼ·(wᵢ + wⱼ)/2`, first-order perturbation gives
//! `dwᵢ = Rᵢᵢ` and `dV = V (F ∘ R − Q/2)`. So, with the `F`, `K` and core `M` of [`eigh`](super::plain),
//!
//! ```text
//! gA = V M Vᴴ,   gB = V N Vᴴ,   Nᵢⱼ = −Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4.
//! ```
//!
//! A column's *growths* are `a = Σᵢ |Aᵢᵢ||xᵢ|²` and `b`, likewise. Rounding moves an eigenvalue by about
//! `ε·(a + |w|·b)`, which widens ties. It can also leave a singular `B` nothing but positive pivots. But `1/b` is
//! a Rayleigh quotient of `B` scaled to a unit diagonal, and for some column of `W` it is then near ε.

use eigencube_base::Batch;
use eigencube_base::solve::{Triangle, Weights};
use serde::{Deserialize, Serialize};

use super::call::{Call, Eigenpairs, no_eigenpairs};
use crate::engine::Engine;
use crate::engine::blas::Core;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::EighProblem;
use crate::graph::{Framework, Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;
use crate::ops::operand::{Answer, Square, broadcast, check_further};
use crate::types::matrix::Operand;
use crate::types::misuse::{self, Misuse};
use crate::types::view::{Hermitian, Uplo};

/// The error of an eigenvalue, in ε times its growths.
const ROUNDINGS: f64 = 16.0;

pub(crate) fn eigh_generalized<F: Framework>(
    f: &F,
    view: Hermitian<Operand<F::Tensor>>,
    b: Operand<F::Tensor>,
) -> Answer<F, Eigenpairs<F>> {
    let Square { batch: own, arithmetic } = Square::of::<F>(&view.matrix)?;
    check_further::<F>(&view.matrix, &b)?;
    let shapes = misuse::of_one_rank([&F::dims(&view.matrix.re), &F::dims(&b.re)])?;
    let dims =
        misuse::common_batch(&shapes, [[own.order; 2]; 2]).ok_or(Misuse::NotTwoSquares(shapes))?;
    let batch = Batch { count: dims.iter().product(), ..own };
    let call = Call::new(&view, Square { batch, arithmetic })?;
    arithmetic.check_size::<F>(&b.re, batch.entries())?;

    let broadcast = |operand: Operand<_>| operand.try_map(|part| broadcast::<F>(part, &dims));
    let (a, b) = (broadcast(view.matrix)?, broadcast(b)?);
    if batch.is_empty() {
        return no_eigenpairs::<F>(a);
    }
    let [values, vectors, _, status] =
        f.apply(Pencil(call), [arithmetic.pack(f, a)?, arithmetic.pack(f, b)?])?;
    Ok(((arithmetic.round::<F>(values)?, arithmetic.unpack(f, vectors)?), status))
}

/// From `A` and `B` to `w`, `V`, the growths of `V` and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pencil(Call);

impl Pencil {
    fn outputs(self) -> [Role; 4] {
        let [matrices, values] = self.0.roles();
        [values, matrices, Role::Values(2 * self.0.batch().order), Role::Status]
    }

    fn rounding(self) -> f64 {
        ROUNDINGS * self.0.problem.batch.dtype.precision.epsilon()
    }

    /// `W`, and the status of `B`.
    fn whitener<E: Engine>(self, engine: &E, b: &E::Buffer<'_>) -> [E::Buffer<'static>; 2] {
        let EighProblem { batch, uplo, .. } = self.0.problem;
        let ([l, status], identity) =
            (engine.potrf(batch, uplo, b), engine.geam(batch.into(), Some(0), &[]));
        [engine.trsm(batch.into(), Triangle::UPPER, [Adjoint, Plain], &l, &identity), status]
    }
}

impl Op<2, 4> for Pencil {
    fn signature(&self) -> Signature<2, 4> {
        let [matrices, _] = self.0.roles();
        Signature::new([matrices; 2], self.outputs()).differentiable(2)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, b]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 4] {
        let problem @ EighProblem { batch, largest_value, .. } = self.0.problem;
        let algebra = Algebra { engine, batch };
        let [w, status] = self.whitener(engine, &b);
        let completed =
            engine.combine_triangles(batch.into(), problem.uplo.into(), &a, Weights::FROM_LOWER);
        let reduced = algebra.to_basis(&w, Plain, &completed);
        drop(completed);
        let plain = engine.heev(EighProblem { uplo: Uplo::Lower, ..problem }, &reduced);
        drop(reduced);
        let v = algebra.product([Plain; 2], &w, &plain.vectors.expect("vectors were asked for"));

        let v = engine.orient(batch, v, false);
        let [of_w, growths] = [&w, &v].map(|x| engine.growths(batch, [&a, &b], x));
        let status =
            engine.first_failures(batch, status, of_w, self.rounding().recip(), plain.status);
        let [v, status] = engine.check_output(batch.into(), v, Some(&status), largest_value);
        let row = batch.shape().real_row();
        let [values, status] = engine.check_output(row, plain.values, Some(&status), largest_value);
        [values, v, growths, status]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<2, 4>) -> [Option<Value>; 2] {
        let Pass { outputs: [w, v, growths, status], grads: [gw, gv, ..], .. } = pass;
        graph.apply(Gradient(*self), [v, w, growths, status, gv, gw]).map(Some)
    }
}

/// From `V`, `w`, the growths, the status, `gV` and `gw` to `gA` and `gB`.
#[derive(Serialize, Deserialize)]
struct Gradient(Pencil);

impl Op<6, 2> for Gradient {
    fn signature(&self) -> Signature<6, 2> {
        let [values, matrices, growths, status] = self.0.outputs();
        Signature::new([matrices, values, growths, status, matrices, values], [matrices; 2])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; 6],
    ) -> [E::Buffer<'static>; 2] {
        let [vectors, values, growths, status, vector_grads, value_grads] = inputs;
        let Self(pencil @ Pencil(call)) = self;
        let batch = call.problem.batch;
        // The growths say what an eigenvalue's error is beyond its own rounding.
        let plain = call.core(engine, [&vectors, &vector_grads], [&values, &value_grads, &values]);
        let tolerance = call.tie_tolerance.unwrap_or(f64::INFINITY).min(pencil.rounding());
        let cores = engine.pencil_cores(batch, plain, [&values, &growths], tolerance);
        cores.map(|core| engine.congruence(batch, &vectors, Core::Full(core), &status))
    }
}

register!(Pencil, Gradient);
