//! Decompositions and solves, under the names of LAPACK's complex routines. Each gives a status word per matrix.

use eigencube_base::ldl::Spec;
use eigencube_base::schur::{Domain, Request};
use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape, svd};
use serde::{Deserialize, Serialize};

use super::Buffers;
use crate::types::view::Uplo;

/// Hermitian matrices to decompose.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct EighProblem {
    pub batch: Batch,
    pub uplo: Uplo,
    pub with_vectors: bool,
    /// The largest finite number of the dtype that the caller will round the eigenvalues to.
    pub largest_value: f64,
}

impl EighProblem {
    /// For eigenvalues that never reach the caller.
    pub fn intermediate(batch: Batch, uplo: Uplo) -> Self {
        Self { batch, uplo, with_vectors: true, largest_value: batch.dtype.precision.largest() }
    }
}

/// Ascending eigenvalues, eigenvectors in columns, and a status word per matrix.
pub(crate) struct Decomposition<B> {
    pub values: B,
    pub vectors: Option<B>,
    pub status: B,
}

/// Descending singular values, and a status word per matrix. The results of a failure are NaN.
pub(crate) struct Triplets<B> {
    pub values: B,
    /// `U`, `Vᴴ` and the [scale](eigencube_base::svd) of each value.
    pub vectors: Option<[B; 3]>,
    pub status: B,
}

/// General matrices to decompose.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SchurProblem {
    pub batch: Batch,
    /// The largest finite number of the dtype that the caller will round results to.
    pub largest_value: f64,
    /// The ε of that dtype, which the matrices came in.
    pub stored_epsilon: f64,
}

impl SchurProblem {
    /// For a form that is never rounded to the caller's dtype.
    pub fn intermediate(self) -> Self {
        Self { largest_value: self.batch.dtype.precision.largest(), ..self }
    }

    /// An eigenvalue may be moved by this times its scale, onto the negative axis or from there to zero. The null
    /// space of a product of covariances is oblique, which magnifies rounding.
    pub fn tolerance(self) -> f64 {
        self.batch.dtype.precision.epsilon().powf(2.0 / 3.0).max(self.stored_epsilon)
    }
}

/// The form of `D⁻¹ A D`, for a diagonal `D` of powers of two.
pub(crate) struct Balanced<B> {
    pub t: B,
    pub z: B,
    /// log₂ of `D`, as integers.
    pub exponents: B,
    /// The [scale](eigencube_base::eigh) of each eigenvalue, or zero if it is exact.
    pub scales: B,
}

/// The real and imaginary parts of each result, and the status.
pub(crate) struct Eigen<B> {
    pub values: [B; 2],
    pub vectors: Option<[B; 2]>,
    pub form: Option<Balanced<B>>,
    pub status: B,
}

/// An [LDL factorisation](eigencube_base::ldl).
pub(crate) struct Factors<'a, B> {
    pub entries: &'a B,
    /// A [word](eigencube_base::ldl::Pivot::word) per column.
    pub pivots: &'a B,
    pub status: &'a B,
}

impl<B> Clone for Factors<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Factors<'_, B> {}

/// The right-hand sides of a solve.
pub(crate) enum Sides<'a, B> {
    /// Matrices with so many columns.
    Given(&'a B, usize),
    /// Square matrices that are zero off the diagonal.
    Diagonal(&'a B),
    Identity,
}

impl<B> Clone for Sides<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Sides<'_, B> {}

impl<'a, B> Sides<'a, B> {
    /// Nothing for the identity.
    pub fn stored(self) -> Option<&'a B> {
        match self {
            Self::Given(b, _) | Self::Diagonal(b) => Some(b),
            Self::Identity => None,
        }
    }

    pub fn cols(self, batch: Batch) -> usize {
        match self {
            Self::Given(_, cols) => cols,
            Self::Diagonal(_) | Self::Identity => batch.order,
        }
    }
}

pub(crate) trait Lapack: Buffers {
    /// `A = L Lᴴ`, whichever triangle is read: `L` and the status. A matrix that failed becomes NaN.
    fn potrf(&self, batch: Batch, uplo: Uplo, a: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 2];

    /// The entries, indices and status of an [equilibrated LU](eigencube_base::lu). A zero pivot is singular, and leaves the
    /// factors valid.
    fn getrf(&self, batch: Batch, a: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 3];

    /// `P A = L U` with LAPACK's pivots: `L`, `U`, the row of `A` that each of theirs comes from, and the status. Only a
    /// matrix that is not finite becomes NaN.
    fn getrf_parts(&self, shape: Shape, a: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 4];

    /// `A⁻¹B` from the entries and LU's indices, and so also `?potrs` and `?trtrs`. It means nothing for a failed matrix.
    fn getrs(
        &self,
        system: System,
        factors: [&Self::Buffer<'_>; 2],
        b: Sides<Self::Buffer<'_>>,
    ) -> Self::Buffer<'static>;

    /// `A = Q R`, which is `?geqrf` and `?ungqr`: `Q` with `depth` columns, `R` and the status. The diagonal of `R` is real and
    /// not negative. An entry of it beyond `largest_value` is a failure, which makes both NaN.
    fn geqrf(
        &self,
        shape: Shape,
        a: &Self::Buffer<'_>,
        depth: usize,
        largest_value: f64,
    ) -> [Self::Buffer<'static>; 3];

    /// The thin `A = U diag(s) Vᴴ`. The largest entry of each column of `V` is real and positive.
    fn gesvd(&self, problem: svd::Problem, a: &Self::Buffer<'_>)
    -> Triplets<Self::Buffer<'static>>;

    /// `A = V diag(w) Vᴴ`. Each eigenvalue errs by about ε times its [scale](eigencube_base::eigh).
    fn heev(
        &self,
        problem: EighProblem,
        a: &Self::Buffer<'_>,
    ) -> Decomposition<Self::Buffer<'static>>;

    /// `A = Z T Zᴴ`: `T`, `Z` and the status. The largest entry in each column of `Z` is real and positive.
    fn gees(&self, problem: SchurProblem, a: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 3];

    /// A form for a function, and the status. A matrix with an eigenvalue outside the `domain` fails.
    fn balanced_gees(
        &self,
        problem: SchurProblem,
        a: &Self::Buffer<'_>,
        domain: Domain,
    ) -> (Balanced<Self::Buffer<'static>>, Self::Buffer<'static>);

    /// `T`, `Z` and the status from a `form` of [`gees`](Self::gees), with the blocks first that have a row whose `chosen` word is not zero.
    fn trsen(
        &self,
        problem: SchurProblem,
        form: [&Self::Buffer<'_>; 3],
        chosen: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 3];

    /// `A V = V diag(w)`.
    fn geev(
        &self,
        problem: SchurProblem,
        a: &Self::Buffer<'_>,
        request: Request,
    ) -> Eigen<Self::Buffer<'static>>;

    /// `X` with `S X + X T = C` for two Schur `forms`, and its status. It is singular if two eigenvalues cancel to
    /// within `tolerance` times their size.
    fn trsyl(
        &self,
        forms: [(Batch, &Self::Buffer<'_>); 2],
        status: [&Self::Buffer<'_>; 2],
        c: Self::Buffer<'static>,
        tolerance: f64,
    ) -> [Self::Buffer<'static>; 2];

    /// `P A Pᵀ = L D L*`, and so also `?sytrf`. Eliminates until at least `columns` columns are done. Returns the entries, pivots and status.
    fn hetrf(&self, spec: Spec, a: &Self::Buffer<'_>, columns: usize)
    -> [Self::Buffer<'static>; 3];

    /// `A⁻¹B`, or NaN for a failed matrix. The `adjoint` solve is `A⁻ᴴB`, and gives zero there.
    fn hetrs(
        &self,
        spec: Spec,
        factors: Factors<Self::Buffer<'_>>,
        b: &Self::Buffer<'_>,
        cols: usize,
        adjoint: bool,
    ) -> Self::Buffer<'static>;
}
