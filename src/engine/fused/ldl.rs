//! The steps that compute from an [LDL factorisation](eigencube_base::ldl).

use eigencube_base::ldl::{Count, Part, Spec};

use crate::engine::Buffers;
use crate::engine::lapack::Factors;

pub(crate) trait LdlSteps: Buffers {
    /// NaN for a matrix that is not finite.
    fn export(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        part: Part,
    ) -> Self::Buffer<'static>;

    /// Stored entries. It is the adjoint of [`export`](Self::export), and for LAPACK's form its inverse.
    fn import(
        &self,
        spec: Spec,
        input: &Self::Buffer<'_>,
        pivots: &Self::Buffer<'_>,
        part: Part,
    ) -> Self::Buffer<'static>;

    /// The status of stored entries.
    fn factor_status(
        &self,
        spec: Spec,
        entries: &Self::Buffer<'_>,
        pivots: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    fn count(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        count: Count,
    ) -> Self::Buffer<'static>;

    /// The sign, as an entry, and the real log |det|.
    fn determinant(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
    ) -> [Self::Buffer<'static>; 2];

    /// `Pᵀ L⁻ᴴ B`, or with `starred` `Pᵀ L⁻ᴴ B*`, for a square `B` and an `l` in logical order. Zero for
    /// a failed matrix.
    fn back_substitute(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        l: &Self::Buffer<'static>,
        b: Self::Buffer<'static>,
        starred: bool,
    ) -> Self::Buffer<'static>;

    /// `factor·(M + M*)/2`, or zero for a failed matrix.
    fn project(
        &self,
        spec: Spec,
        m: Self::Buffer<'static>,
        factor: f64,
        status: &Self::Buffer<'_>,
    ) -> Self::Buffer<'static>;

    /// The lower triangle that has the stored `grads` in the blocks of `D`, and `H·D⁻ᴴ` under them.
    fn gradient_core(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        grads: Self::Buffer<'static>,
        h: Self::Buffer<'static>,
    ) -> Self::Buffer<'static>;
}
