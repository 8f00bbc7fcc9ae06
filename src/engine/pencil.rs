//! The primitives of `A v = λ B v` that the plain eigenproblem has no use for.

use super::{Batch, Buffers};

pub(crate) trait PencilEngine: Buffers {
    /// `D^(−1/2)` for a block diagonal `D`. It holds NaN unless `D` is diagonal and positive.
    fn inverse_root(&self, batch: Batch, d: Self::Buffer<'static>) -> Self::Buffer<'static>;

    /// `codes`, with `Singular` added unless `Σᵢ Bᵢᵢ|Wᵢⱼ|² ≤ bound` in every column `j`.
    fn screen_whitener(
        &self,
        batch: Batch,
        b: &Self::Buffer<'_>,
        w: &Self::Buffer<'static>,
        codes: Self::Buffer<'static>,
        bound: f64,
    ) -> Self::Buffer<'static>;

    /// Turns each column so that its first largest entry is real and positive. Also returns the first
    /// failure among the two `codes` of each matrix.
    fn orient(
        &self,
        batch: Batch,
        v: Self::Buffer<'static>,
        codes: [Self::Buffer<'static>; 2],
    ) -> [Self::Buffer<'static>; 2];

    /// `−Mᵢⱼ·(wᵢ + wⱼ)/2 − (K + Kᴴ)ᵢⱼ/4`.
    fn metric_core(
        &self,
        batch: Batch,
        k: &Self::Buffer<'static>,
        m: &Self::Buffer<'static>,
        values: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;
}
