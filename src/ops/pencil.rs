//! `A V = B V diag(w)` with `Vᴴ B V = I`, and its backward pass.
//!
//! From `P B Pᵀ = L D Lᴴ`, the whitener `W = Pᵀ L⁻ᴴ D^(−1/2)` has `Wᴴ B W = I`, so the eigenvectors `U` of
//! `Wᴴ A W` give `V = W U`. Martin and Wilkinson, "Reduction of the symmetric eigenproblem Ax = λBx and
//! related problems to standard form", Numer. Math. 11 (1968). Bunch–Kaufman pivoting takes no 2×2 block
//! from a positive definite matrix, so it serves in place of Cholesky's method.
//!
//! With `P = Vᴴ dA V`, `Q = Vᴴ dB V` and `Rᵢⱼ = Pᵢⱼ − Qᵢⱼ·(wᵢ + wⱼ)/2`, first-order perturbation gives
//! `dwᵢ = Rᵢᵢ` and `dV = V (F ∘ R − Q/2)`. So, with the `F`, `K` and core `M` of [`eigh`](super::eigh),
//!
//! ```text
//! gA = V M Vᴴ,   gB = V N Vᴴ,   Nᵢⱼ = −Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4.
//! ```
//!
//! A column's *growths* are `a = Σᵢ |Aᵢᵢ||xᵢ|²` and `b`, likewise. Rounding moves an eigenvalue by about
//! `ε·(a + |w|·b)`, which widens ties. It can also leave a singular `B` nothing but positive pivots. But `1/b` is
//! a Rayleigh quotient of `B` scaled to a unit diagonal, and for some column of `W` it is then near ε.

use super::algebra::Algebra;
use super::eigh::EighCall;
use super::{Op, Role, Square};
use crate::engine::Form::Plain;
use crate::engine::dense::Extents;
use crate::engine::ldl::{Factors, Part, Spec};
use crate::engine::{Batch, Core, EighProblem, Engine};
use crate::types::misuse::{
    Misuse, {self},
};
use crate::{Hermitian, Uplo};

/// The error of an eigenvalue, in ε times its growths.
const ROUNDINGS: f64 = 16.0;

/// From `A` and `B` to `w`, `V`, the growths of `V` and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pencil(EighCall);

impl Pencil {
    /// For `shapes` of one rank, of which the first is `square`. Also returns the shape that both must be
    /// broadcast to.
    pub fn new<M>(
        view: &Hermitian<M>,
        square: Square,
        [a, b]: [&[usize]; 2],
    ) -> Result<(Self, Vec<usize>), Misuse> {
        let order = square.batch.order;
        let dims = match misuse::product_dims(a, b) {
            Ok((dims, [.., cols])) if cols == order => dims,
            _ => return Err(Misuse::NotPencil(a.into(), b.into())),
        };
        let batch = Batch { count: dims.iter().product(), ..square.batch };
        let call = EighCall::new(view, Square { batch, ..square })?;
        Ok((Self(call), [&dims[..], &[order; 2]].concat()))
    }

    fn spec(self) -> Spec {
        let EighProblem { batch, uplo, .. } = self.0.problem;
        Spec::intermediate(batch, uplo)
    }

    fn rounding(self) -> f64 {
        ROUNDINGS * self.0.problem.batch.dtype.precision.epsilon()
    }

    /// `W`, and the codes of `B`.
    fn whitener<E: Engine>(self, engine: &E, b: &E::Buffer<'_>) -> [E::Buffer<'static>; 2] {
        let spec @ Spec { batch, .. } = self.spec();
        let [entries, pivots, codes] = engine.factor(spec, b, batch.order);
        let factors = Factors { entries: &entries, pivots: &pivots, codes: &codes };
        let [l, d] = [Part::L, Part::D].map(|part| engine.export(spec.logical(), factors, part));
        let w = engine.back_substitute(spec, factors, &l, engine.inverse_root(batch, d), false);
        [w, codes]
    }

    /// Both triangles of `A`: with no column eliminated, `D` is the whole matrix.
    fn completed<E: Engine>(self, engine: &E, a: &E::Buffer<'_>) -> E::Buffer<'static> {
        let [entries, pivots, codes] = &engine.factor(self.spec(), a, 0);
        engine.export(self.spec(), Factors { entries, pivots, codes }, Part::D)
    }
}

impl Op<2, 4> for Pencil {
    fn inputs(&self) -> [Role; 2] {
        [self.0.matrices(); 2]
    }

    fn outputs(&self) -> [Role; 4] {
        let growths = Role::Values(2 * self.0.problem.batch.order);
        [self.0.values(), self.0.matrices(), growths, Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a, b]: [E::Buffer<'_>; 2]) -> [E::Buffer<'static>; 4] {
        let problem @ EighProblem { batch, largest_value, .. } = self.0.problem;
        let algebra = Algebra { engine, batch };
        let [w, codes] = self.whitener(engine, &b);
        let reduced = algebra.enter(&w, Plain, &self.completed(engine, &a));
        let plain = engine.eigh(EighProblem { uplo: Uplo::Lower, ..problem }, &reduced);
        drop(reduced);
        let v = algebra.product([Plain; 2], &w, &plain.vectors.expect("vectors were asked for"));

        let v = engine.orient(batch, v);
        let [of_w, growths] = [&w, &v].map(|x| engine.growths(batch, [&a, &b], x));
        let codes = engine.first_failures(batch, codes, of_w, self.rounding().recip(), plain.codes);
        let [v, codes] = engine.screen_results(batch.into(), v, Some(&codes), largest_value);
        let row = Extents::from(batch).real_row();
        let [values, codes] = engine.screen_results(row, plain.values, Some(&codes), largest_value);
        [values, v, growths, codes]
    }
}

/// From `V`, `w`, the growths, the codes, `gV` and `gw` to `gA` and `gB`.
pub(crate) struct PencilBackward(pub Pencil);

impl Op<6, 2> for PencilBackward {
    fn inputs(&self) -> [Role; 6] {
        let [values, vectors, growths, codes] = self.0.outputs();
        [vectors, values, growths, codes, vectors, values]
    }

    fn outputs(&self) -> [Role; 2] {
        self.0.inputs()
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 6]) -> [E::Buffer<'static>; 2] {
        let [vectors, values, growths, codes, vector_grads, value_grads] = inputs;
        let Self(pencil @ Pencil(call)) = self;
        let batch = call.problem.batch;
        // The growths judge what an eigenvalue's error is beyond its own rounding.
        let plain = call.core(engine, [&vectors, &vector_grads], [&values, &value_grads, &values]);
        let tolerance = call.tie_tolerance.unwrap_or(f64::INFINITY).min(pencil.rounding());
        let cores = engine.pencil_cores(batch, plain, [&values, &growths], tolerance);
        cores.map(|core| engine.congruence(batch, &vectors, Core::Full(core), &codes))
    }
}
