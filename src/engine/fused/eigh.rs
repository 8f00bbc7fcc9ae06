//! The steps of `eigh` beside the decomposition, most of them for its backward pass.

use eigencube_base::Batch;
use eigencube_base::ties::Gaps;

use crate::engine::Buffers;

pub(crate) trait EighSteps: Buffers {
    /// `Kᵢⱼ − i·Im(Kⱼⱼ)·conj(Vₘᵢ)/Vₘⱼ`, where `Vₘⱼ` is the largest entry of column `j`.
    fn pin_phases(
        &self,
        batch: Batch,
        k: Self::Buffer<'static>,
        vectors: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The *scale* of each eigenvalue: rounding the matrix moves it by about ε times that. It is the largest of the
    /// real `values` unless the matrix is graded, and follows the rows that its orthonormal vector lies in if it is.
    fn eigenvalue_scales(
        &self,
        batch: Batch,
        vectors: &Self::Buffer<'_>,
        values: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The value gradients on the diagonal and `(K − Kᴴ)ᵢⱼ / 2(wⱼ − wᵢ)` off it, or zero at a tie and where the
    /// numerator is rounding error. The scales may have either sign.
    fn divide_by_gaps(
        &self,
        batch: Batch,
        k: &Self::Buffer<'static>,
        values_grads_and_scales: [&Self::Buffer<'_>; 3],
        gaps: Gaps,
    ) -> Self::Buffer<'static>;

    /// About how many products of a matrix with a vector take as long as its `heev`, if they come in blocks. It is `None`
    /// where an iteration that the host steers cannot be the faster.
    fn cost_of_heev(&self, order: usize) -> Option<usize>;

    /// The backward pass of `eigh` in one step, if the engine has one for these matrices.
    fn fused_eigh_gradient(
        &self,
        _batch: Batch,
        _vectors_and_grads: [&Self::Buffer<'_>; 2],
        _values_and_grads: [&Self::Buffer<'_>; 2],
        _status: &Self::Buffer<'_>,
        _gaps: Gaps,
    ) -> Option<Self::Buffer<'static>> {
        None
    }
}
