//! What the symmetric-indefinite factorisation returns.

use eigencube_base::ldl::Spec;

use super::factorization::Factorization;
use super::matrix::Matrix;
use super::sealed::Sealed;
use super::status::Status;

/// The factorisation `P A Pᵀ = L D L*` of symmetric or Hermitian matrices, by Bunch–Kaufman pivoting.
///
/// `*` is the transpose or the adjoint, `L` is unit triangular, and `D` has blocks of order 1 and 2.
/// Its methods reuse the factors, in their backward passes too.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let ldl = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex()).ldl();
/// let x = ldl.solve(Tensor::<2>::from_data([[8.0], [0.0]], &Device::flex()));
/// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// assert_eq!(ldl.slogdet().0.into_scalar::<f32>(), -1.0);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Ldl<M: Matrix> {
    /// Which matrices failed. A [`Singular`](crate::Failure::Singular) one has a zero pivot. Its factors
    /// and inertia are still valid, but its solves are NaN and its gradients zero. A solve also refuses a matrix
    /// that is only within rounding of a singular one, and reports that in its own status.
    pub status: Status<M::Codes>,
    pub(crate) factors: Factorization<M::Raw, Spec>,
}

impl<M: Matrix> Sealed for Ldl<M> {}

impl<M: Matrix> Ldl<M> {
    pub(crate) fn new(op: &'static str, factors: Factorization<M::Raw, Spec>) -> Self {
        Self { status: M::status_from_raw(op, factors.status.clone()), factors }
    }

    /// The same factors, whose solves refuse only a pivot that is exactly zero.
    ///
    /// By default, a solve is [`Singular`](crate::Failure::Singular) if rounding errors would leave it no correct digit.
    /// Inverse iteration wants only the direction of such a solution, which is accurate.
    ///
    /// ```
    /// # #[cfg(feature = "burn")] {
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0 + f32::EPSILON]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[0.0], [1.0]], &Device::flex());
    /// assert_eq!(a.clone().ldl().solve_with_status(b.clone()).status.to_vec(), [Some(Failure::Singular)]);
    /// assert_eq!(a.ldl().allow_ill_conditioned().solve_with_status(b).status.to_vec(), [None]);
    /// # }
    /// ```
    #[must_use]
    pub fn allow_ill_conditioned(mut self) -> Self {
        self.factors.allow_ill_conditioned();
        self
    }
}

/// The factors of an [`Ldl`], with `A[p[i], p[j]] = (L D L*)[i, j]`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [2.0, 4.0]], &Device::flex());
/// let LdlParts { l, d, permutation, .. } = a.ldl().unpack();
/// assert_eq!(permutation.into_data().iter().collect::<Vec<i32>>(), [1, 0]);
/// let permuted = l.clone().matmul(d).matmul(l.transpose());
/// assert_eq!(permuted.into_data().iter().collect::<Vec<f32>>(), [4.0, 2.0, 2.0, 0.0]);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LdlParts<M, P> {
    /// `L`: unit lower triangular for [`Uplo::Lower`](crate::Uplo), and unit upper for `Upper`.
    pub l: M,
    /// `D`: block diagonal, with both triangles filled.
    pub d: M,
    /// `p`: integers, `[..., n]`.
    pub permutation: P,
}

/// A partial factorisation, laid out as LAPACK's `?lasyf` leaves it.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
/// let Panel { kb, info, .. } = a.symmetric(Uplo::Lower).lasyf(2);
/// // Both columns were factored, and the second pivot is zero.
/// assert_eq!((kb.into_scalar::<i32>(), info.into_scalar::<i32>()), (2, 2));
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Panel<M: Matrix, P> {
    /// The columns that were factored, and the updated rest, in the triangle that was read. The other
    /// triangle is zero.
    pub factors: M,
    /// `[..., n]`: the signed, 1-based interchanges of the columns that were factored, and 0 for the rest.
    pub ipiv: P,
    /// `[..., 1, 1]`: how many were factored. They are the first for `Lower`, and the last for `Upper`.
    pub kb: M::Codes,
    /// `[..., 1, 1]`: the 1-based column of the first zero pivot, or 0.
    pub info: M::Codes,
    /// Which matrices failed. Those that are not finite have NaN factors.
    pub status: Status<M::Codes>,
}
