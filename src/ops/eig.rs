//! `A V = V diag(w)`, and its backward pass.
//!
//! For unit columns, with `K = Vᴴ gV` and `Fᵢⱼ = 1/(wⱼ − wᵢ)` off the diagonal,
//!
//! ```text
//! gA = V⁻ᴴ (diag(gw) + conj(F) ∘ (K − VᴴV diag(Re Kⱼⱼ))) Vᴴ.
//! ```
//!
//! Boeddeker, Hanebrink, Drude, Heymann and Haeb-Umbach, "On the computation of complex-valued gradients with
//! application to statistically optimum beamforming", arXiv:1701.00392 (2017).

use super::algebra::Algebra;
use super::{Op, Role};
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::Extents;
use crate::engine::schur::{Eigen, Problem};
use crate::engine::{Batch, Dtype, Engine};

/// From `A` to the parts of `w`, the parts of `V` and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Diagonalize {
    pub problem: Problem,
    pub balances: bool,
}

impl Op<1, 5> for Diagonalize {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.problem.batch)]
    }

    fn outputs(&self) -> [Role; 5] {
        let batch = self.problem.batch;
        let (values, vectors) =
            (Role::Values(batch.order), Role::square(Batch { dtype: batch.dtype.real(), ..batch }));
        [values, values, vectors, vectors, Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        let Eigen { values: [w_re, w_im], vectors, codes } =
            engine.eig(self.problem, &a, self.balances, true);
        let [v_re, v_im] = vectors.expect("vectors were asked for");
        [w_re, w_im, v_re, v_im, codes]
    }
}

/// From `A` to the parts of `w` and the codes.
pub(crate) struct Eigenvalues(pub Diagonalize);

impl Op<1, 3> for Eigenvalues {
    fn inputs(&self) -> [Role; 1] {
        self.0.inputs()
    }

    fn outputs(&self) -> [Role; 3] {
        let [re, im, .., codes] = self.0.outputs();
        [re, im, codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        let Eigen { values: [re, im], codes, .. } =
            engine.eig(self.0.problem, &a, self.0.balances, false);
        [re, im, codes]
    }
}

/// From the parts of `V`, `w`, `gV` and `gw`, and the codes, to `gA`.
///
/// `F` is zero between tied eigenvalues. If `V` is singular, as it may be for a defective matrix, the
/// whole gradient is zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EigBackward {
    pub call: Diagonalize,
    /// Without them, `gV` is not read.
    pub has_vector_grads: bool,
}

impl Op<9, 1> for EigBackward {
    fn inputs(&self) -> [Role; 9] {
        let [w, _, v, _, codes] = self.call.outputs();
        [v, v, w, w, v, v, w, w, codes]
    }

    fn outputs(&self) -> [Role; 1] {
        self.call.inputs()
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 9]) -> [E::Buffer<'static>; 1] {
        let [v_re, v_im, w_re, w_im, gv_re, gv_im, gw_re, gw_im, codes] = inputs;
        let own = self.call.problem.batch;
        let batch = Batch { dtype: Dtype { complex: true, ..own.dtype }, ..own };
        let (on, square) = (Algebra { engine, batch }, Extents::from(batch));
        let v = engine.join(square, &v_re, &v_im);
        let lines = [[w_re, w_im], [gw_re, gw_im]]
            .map(|[re, im]| engine.join(Extents { rows: 1, ..square }, &re, &im));
        let products = self.has_vector_grads.then(|| {
            let k = on.product([Adjoint, Plain], &v, &engine.join(square, &gv_re, &gv_im));
            [engine.pin_phases(batch, k, &v), on.product([Adjoint, Plain], &v, &v)]
        });
        let core = engine.eig_core(batch, lines, products, self.call.problem.tie_tolerance());
        // Under this bound, the gradient cannot overflow through the inverse alone.
        let bound =
            batch.dtype.precision.largest().sqrt().min(self.call.problem.largest_value / 4.0);
        let [inverse, invertible] = on.inverse(&v, bound);
        let mut gradient =
            on.product([Adjoint, Plain], &inverse, &on.product([Plain, Adjoint], &core, &v));
        if !own.dtype.complex {
            [gradient, _] = engine.split(square, &gradient);
        }
        [engine.zero_failed(
            own.into(),
            engine.zero_failed(own.into(), gradient, &invertible),
            &codes,
        )]
    }
}
