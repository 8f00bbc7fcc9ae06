//! The steps of `A v = λ B v` that the plain eigenproblem has no use for.

use eigencube_base::Batch;

use crate::engine::Buffers;

pub(crate) trait PencilSteps: Buffers {
    /// For each column `j`, its *growth* `Σᵢ |Mᵢᵢ||Xᵢⱼ|²` under `A` and then under `B`.
    fn growths(
        &self,
        batch: Batch,
        a_and_b: [&Self::Buffer<'_>; 2],
        x: &Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;

    /// Each matrix's first failure: that of its `factors`, `Singular` unless all its `growths` under `B` are at most
    /// `bound`, or that of its `reduced` problem.
    fn first_failures(
        &self,
        batch: Batch,
        factors: Self::Buffer<'static>,
        growths: Self::Buffer<'static>,
        bound: f64,
        reduced: Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;

    /// Turns each column so that its first largest entry is real and positive. If it `normalises`, they get unit length too.
    fn orient(
        &self,
        batch: Batch,
        v: Self::Buffer<'static>,
        normalises: bool,
    ) -> Self::Buffer<'static>;

    /// `M`, with zero off the diagonal where `|wᵢ − wⱼ|` is at most `tolerance` times the mean of their
    /// `a + |w|·b`, for the growths `a` and `b`. And from that `Nᵢⱼ = −Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4`.
    fn pencil_cores(
        &self,
        batch: Batch,
        k_and_m: [Self::Buffer<'static>; 2],
        values_and_growths: [&Self::Buffer<'_>; 2],
        tolerance: f64,
    ) -> [Self::Buffer<'static>; 2];
}
