//! `A V = V diag(w)`, and its backward pass.
//!
//! `V` may be singular where the loss still has a gradient, so the backward pass starts from the Schur form
//! `A = D Z T Zᴴ D⁻¹`. It [decouples](crate::engine::triangular::TriangularEngine::decouple) only the eigenvalues that the
//! loss tells apart, as `T X = X S`. With the basis `Q = D Z X`, and `gV` made orthogonal to `V` column by column,
//!
//! ```text
//! diag(w) Y − Y S = gVᴴ Q,   gAᴴ = (Q diag(conj gw) + V Y) Q⁻¹.
//! ```
//!
//! Where `S` is diagonal, this is the formula of Boeddeker, Hanebrink, Drude, Heymann and Haeb-Umbach, "On the
//! computation of complex-valued gradients with application to statistically optimum beamforming", arXiv:1701.00392 (2017).

use super::algebra::Algebra;
use super::{Op, Role};
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::Extents;
use crate::engine::schur::{Balanced, Eigen, Problem, Request};
use crate::engine::ties::Ties;
use crate::engine::triangular::Lines;
use crate::engine::{Batch, Dtype, Engine};

/// Everything about a call of `eig` or `eigvals` but its tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EigCall {
    pub problem: Problem,
    pub balances: bool,
}

impl EigCall {
    /// Of one part.
    fn values(self) -> Role {
        Role::Values(self.problem.batch.order)
    }

    fn vectors(self) -> Role {
        let batch = self.problem.batch;
        Role::square(Batch { dtype: batch.dtype.real(), ..batch })
    }

    /// `T`, `Z`, the tilts, the scales and the codes.
    fn form(self) -> [Role; 5] {
        let [t, z, codes] = self.problem.form();
        [t, z, self.problem.tilts(), Role::Row(self.problem.batch.order), codes]
    }
}

/// From `A` to the first `N` of the parts of `w` and the parts of `V`, which is 2 or 4, and then to the codes. If
/// `OUT` leaves room, the form that the backward pass takes comes before the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Diagonalize<const N: usize, const OUT: usize>(EigCall);

pub(crate) type Values = Diagonalize<2, 3>;
pub(crate) type Vectors = Diagonalize<4, 5>;
pub(crate) type ValuesKeepingForm = Diagonalize<2, 7>;
pub(crate) type VectorsKeepingForm = Diagonalize<4, 9>;

impl<const N: usize, const OUT: usize> Diagonalize<N, OUT> {
    pub fn new(call: EigCall) -> Self {
        Self(call)
    }
}

impl<const N: usize, const OUT: usize> Op<1, OUT> for Diagonalize<N, OUT> {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.0.problem.batch)]
    }

    fn outputs(&self) -> [Role; OUT] {
        let (values, vectors, form) = (self.0.values(), self.0.vectors(), self.0.form());
        let results = [values, values, vectors, vectors];
        std::array::from_fn(
            |slot| if slot < N { results[slot] } else { form[slot + form.len() - OUT] },
        )
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; OUT] {
        let EigCall { problem, balances } = self.0;
        let request = Request { balances, with_vectors: N > 2, with_form: OUT > N + 1 };
        let Eigen { values, vectors, form, codes } = engine.eig(problem, &a, request);
        let form =
            form.into_iter().flat_map(|Balanced { t, z, tilts, scales }| [t, z, tilts, scales]);
        let mut outputs =
            values.into_iter().chain(vectors.into_iter().flatten()).chain(form).chain([codes]);
        std::array::from_fn(|_| outputs.next().expect("each output was asked for"))
    }
}

/// From the form, the codes, and the parts of `gw`, `V` and `gV`, to `gA`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EigBackward {
    pub call: EigCall,
    /// Without them, `V` and `gV` are not read.
    pub has_vector_grads: bool,
}

impl Op<11, 1> for EigBackward {
    fn inputs(&self) -> [Role; 11] {
        let ([t, z, tilts, scales, codes], w) = (self.call.form(), self.call.values());
        let v = if self.has_vector_grads { self.call.vectors() } else { w };
        [t, z, tilts, scales, codes, w, w, v, v, v, v]
    }

    fn outputs(&self) -> [Role; 1] {
        [Role::square(self.call.problem.batch)]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 11]) -> [E::Buffer<'static>; 1] {
        let [t, z, tilts, scales, codes, gw_re, gw_im, v_re, v_im, gv_re, gv_im] = inputs;
        let Problem { batch: own, stored_epsilon, .. } = self.call.problem;
        let batch = Batch { dtype: Dtype { complex: true, ..own.dtype }, ..own };
        let (on, square) = (Algebra { engine, batch }, Extents::from(batch));
        let ties = Ties::of_eig(batch, stored_epsilon);
        let tilt_rows = |m: &E::Buffer<'static>, sign| {
            engine.rescale(square, Plain, m, [(&tilts, sign), (&tilts, 0)])
        };

        let [t, z] = engine.complex_form(own, [&t, &z]);
        let value_grads = engine.join(Extents { rows: 1, ..square }, &gw_re, &gw_im);
        let vector_grads = self.has_vector_grads.then(|| engine.join(square, &gv_re, &gv_im));
        let levels = match &vector_grads {
            Some(grads) => engine.column_norms(square, grads),
            None => engine.collage(square.real_row(), None, &[]),
        };
        let lines = || Lines { scales: &scales, levels: E::shortened(&levels) };
        let [x, s, weighed] = engine.decouple(batch, [&t, &value_grads], lines(), ties);
        drop(t);

        // `D⁻¹ gAᴴ Q`.
        let mut left = on.product([Plain; 2], &z, &weighed);
        drop(weighed);
        if let Some(grads) = vector_grads {
            let v = engine.join(square, &v_re, &v_im);
            let grads = engine.project_vector_grads(batch, [&v, &grads]);
            let q = tilt_rows(&on.product([Plain; 2], &z, &x), 1);
            let (c, lengths) =
                (on.product([Adjoint, Plain], &grads, &q), engine.column_norms(square, &q));
            drop((grads, q));
            let y = engine.resolve_rows(batch, [&s, &lengths], c, lines(), ties);
            let turning = on.product([Plain; 2], &tilt_rows(&v, -1), &y);
            left = on.sum(&[on.piece(Plain, &left), on.piece(Plain, &turning)]);
        }
        drop(s);

        // Dividing by `X` solves a Sylvester equation whose other matrix is zero.
        let [left, _] =
            engine.sylvester([(batch, &on.sum(&[])), (batch, &x)], [&codes; 2], left, 0.0);
        let mut gradient = on.tilt(&tilts, -1, Plain, &on.product([Plain, Adjoint], &z, &left));
        if !own.dtype.complex {
            [gradient, _] = engine.split(square, &gradient);
        }
        [engine.zero_failed(own.into(), gradient, &codes)]
    }
}
