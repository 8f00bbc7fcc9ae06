//! The primitives of `A = Z T Zᴴ`, and of what is computed from `T`.
//!
//! A real `T` keeps each conjugate pair as a block `[[a, b], [c, a]]` with `bc < 0` and `|b| ≥ |c|`.

use std::sync::Arc;

use num_complex::Complex64;

use super::{Batch, Buffers};
use crate::MatrixFn;

/// Where a function has a principal value. An eigenvalue counts as on a cut or a pole if it is within
/// rounding of it, unless a permutation isolates it and so makes it exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Everywhere,
    /// Cut along the negative axis. Zero is allowed if it is semisimple, and comes last in `T`, exactly.
    Root,
    /// The same cut, with a pole at zero.
    Logarithm,
    /// Cut along the imaginary axis.
    Sign,
}

/// A function of general matrices that is computed from `T`.
#[derive(Clone)]
pub(crate) enum Analytic {
    /// Not the exponential, and not an integer power.
    Named(MatrixFn),
    Sampled(Arc<dyn Fn(Complex64) -> Complex64 + Send + Sync>),
}

impl std::fmt::Debug for Analytic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Named(function) => function.fmt(formatter),
            Self::Sampled(_) => formatter.write_str("Sampled"),
        }
    }
}

/// General matrices to decompose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Problem {
    pub batch: Batch,
    /// The largest finite number of the dtype that the caller will round results to.
    pub largest_value: f64,
}

/// The real and imaginary parts of each result, and the codes.
pub(crate) struct Eigen<B> {
    pub values: [B; 2],
    pub vectors: Option<[B; 2]>,
    pub codes: B,
}

pub(crate) trait SchurEngine: Buffers {
    /// `T`, `Z` and the codes. The largest entry in each column of `Z` is real and positive.
    fn schur(
        &self,
        problem: Problem,
        a: &Self::Buffer<'_>,
        domain: Domain,
    ) -> [Self::Buffer<'static>; 3];

    /// The same from such a `form`, with the blocks first that have a line whose `chosen` word is not zero.
    fn reorder(
        &self,
        problem: Problem,
        form: [&Self::Buffer<'_>; 3],
        chosen: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 3];

    /// `Z M Zᴴ`, [screened](super::dense::DenseEngine::screen_results).
    fn similarity(
        &self,
        problem: Problem,
        z: &Self::Buffer<'static>,
        m: Self::Buffer<'static>,
        codes: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 2];

    /// Unless it `balances`, the eigenvalues of a Schur form keep their order.
    fn eig(
        &self,
        problem: Problem,
        a: &Self::Buffer<'_>,
        balances: bool,
        with_vectors: bool,
    ) -> Eigen<Self::Buffer<'static>>;

    /// Diagonal matrices, with `(Cᵢⱼ − Cⱼᵢ) / 2(Tᵢⱼ + Tⱼᵢ)` in each line `i` that shares a block of a real `T`
    /// with a line `j`. That is zero if the divisor is at most `tie_tolerance` times the largest eigenvalue,
    /// or the dividend that times its block of `C`.
    fn twists(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        c: &Self::Buffer<'static>,
        tie_tolerance: f64,
    ) -> Self::Buffer<'static>;

    /// From complex `w` and `gw`: `gw` on the diagonal, and `(Kᵢⱼ − Gᵢⱼ·Re Kⱼⱼ) / conj(wⱼ − wᵢ)` off it, or zero
    /// where the gap is at most `tie_tolerance·max|w|`. Without the `products` `K` and `G` it is diagonal.
    fn eig_core(
        &self,
        batch: Batch,
        lines: [Self::Buffer<'static>; 2],
        products: Option<[Self::Buffer<'static>; 2]>,
        tie_tolerance: f64,
    ) -> Self::Buffer<'static>;

    /// `W` above the diagonal blocks of `T` for which `W T − T W` equals `C` there. It is zero between
    /// eigenvalues that are within `tie_tolerance` times the largest.
    fn commutator(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        c: Self::Buffer<'static>,
        tie_tolerance: f64,
    ) -> Self::Buffer<'static>;

    /// `X` with `S X + X T = C` for two `forms`, and its codes. It is singular if two eigenvalues cancel
    /// to within `tolerance` times the largest.
    fn sylvester(
        &self,
        forms: [(Batch, &Self::Buffer<'_>); 2],
        codes: [&Self::Buffer<'_>; 2],
        c: Self::Buffer<'static>,
        tolerance: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// `f(T)` and the codes, for a form that was made for its [`Domain`]. With `half` below the order, `T` is
    /// `[[S, E], [0, S]]`, and the size of `E` does not steer the method.
    fn function(
        &self,
        batch: Batch,
        t: &Self::Buffer<'static>,
        codes: &Self::Buffer<'_>,
        function: &Analytic,
        half: usize,
    ) -> [Self::Buffer<'static>; 2];
}
