//! The steps that only second derivatives take.

use eigencube_base::Batch;
use eigencube_base::function::Function;
use eigencube_base::ties::Gaps;

use crate::engine::Buffers;

/// How an eigendecomposition moves when its matrix moves by `V P Vᴴ`. Tied eigenvalues move as one block.
pub(crate) struct Perturbation<B> {
    /// `Ω` with `dV = V Ω`: `Pᵢⱼ/(wⱼ − wᵢ)`, or zero at a tie. Its diagonal keeps the largest entry of each vector real.
    pub rotation: B,
    /// `P` on the diagonal and at ties, and zero elsewhere.
    pub blocks: B,
    /// The real `Pᵢᵢ`. It is NaN if `P` couples the eigenvalue to one that it ties with, since it then has no derivative.
    pub values: B,
}

pub(crate) trait SecondOrderSteps: Buffers {
    /// For a Hermitian `P`.
    fn perturb_eigh(
        &self,
        batch: Batch,
        p: &Self::Buffer<'static>,
        vectors: &Self::Buffer<'_>,
        values_and_scales: [&Self::Buffer<'_>; 2],
        gaps: Gaps,
    ) -> Perturbation<Self::Buffer<'static>>;

    /// Two derivatives at `diag(w)` along a Hermitian `P`: that of the function, and one whose Hermitian part is that of
    /// the [Loewner product](super::hermitian::HermitianSteps::loewner_product) with `K`.
    /// [`eigencube_base::function`] has the formulas.
    fn loewner_derivatives(
        &self,
        batch: Batch,
        k_and_p: [&Self::Buffer<'static>; 2],
        values: &Self::Buffer<'_>,
        function: &Function,
    ) -> [Self::Buffer<'static>; 2];
}
