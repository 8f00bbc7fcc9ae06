//! The steps that read a [Schur form](eigencube_base::schur) or its eigenvectors entry by entry.

use eigencube_base::Batch;
use eigencube_base::schur::Region;
use eigencube_base::ties::Ties;

use crate::engine::Buffers;
use crate::engine::lapack::{Balanced, SchurProblem};

/// What becomes of a `C`, given the form `T` and the scales of its eigenvalues.
pub(crate) enum Skew<'a, B> {
    /// `Cᴴ − C`, with zero for each entry that is rounding error beside the `levels` of its row and column.
    WithoutNoise { levels: &'a B },
    /// For such a real `C`: a diagonal matrix with `−Cᵢⱼ / 2(Tᵢⱼ + Tⱼᵢ)` in each row `i` that shares a block with a
    /// row `j`, or zero where that divisor is a tie.
    BlockRotations,
}

pub(crate) trait SchurSteps: Buffers {
    /// `D Z M Zᴴ D⁻¹`, [checked](crate::engine::blas::Blas::check_output) for overflow.
    fn similarity(
        &self,
        problem: SchurProblem,
        form: &Balanced<Self::Buffer<'static>>,
        m: Self::Buffer<'static>,
        status: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 2];

    /// The modulus of each eigenvalue of a form.
    fn moduli(&self, batch: Batch, t: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    /// A word for each eigenvalue of a form, which is 1 inside the `region` and 0 outside, and their sum for each matrix.
    fn choose(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        region: Region,
    ) -> [Self::Buffer<'static>; 2];

    /// Diagonal matrices, with a one for each eigenvalue of a form that is exactly zero.
    fn null_diagonal(&self, batch: Batch, t: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    fn skew(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        c_and_scales: [&Self::Buffer<'static>; 2],
        ties: Ties,
        step: Skew<Self::Buffer<'static>>,
    ) -> Self::Buffer<'static>;

    /// The gradients of complex eigenvectors, without the parts that only change a column's length or the phase of its
    /// largest entry. Each column of the result is orthogonal to its vector.
    fn project_vector_grads(
        &self,
        batch: Batch,
        vectors_and_grads: [&Self::Buffer<'static>; 2],
    ) -> Self::Buffer<'static>;
}
