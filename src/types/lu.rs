//! What Gaussian elimination returns.

use eigencube_base::Shape;

use super::factorization::Triangles;
use super::matrix::{Matrix, Operand};
use super::sealed::Sealed;
use super::status::Status;

/// The LU factorisation of general matrices. Its methods reuse the factors, in their backward passes too.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let lu = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex()).lu();
/// let x = lu.solve(Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex()));
/// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// assert_eq!(lu.det().into_scalar::<f32>(), -8.0);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lu<M: Matrix> {
    /// Which matrices failed. A [`Singular`](crate::Failure::Singular) one has a zero pivot. Its factors and determinant are
    /// still valid, but its solves are NaN. A solve also refuses a matrix that is only within rounding of a singular
    /// one, and reports that in its own status.
    pub status: Status<M::Codes>,
    pub(crate) elimination: Elimination<M::Raw>,
}

/// An [`Lu`] as the ops hold it.
#[derive(Clone, Debug)]
pub(crate) struct Elimination<T> {
    /// Unless the matrices are square, only its source, status and dtype mean anything.
    pub factors: Triangles<T>,
    pub shape: Shape,
    /// Of the caller's tensor.
    pub dims: Vec<usize>,
}

impl<M: Matrix> Sealed for Lu<M> {}

impl<M: Matrix> Lu<M> {
    pub(crate) fn new((elimination, status): (Elimination<M::Raw>, M::Raw)) -> Self {
        Self { status: M::status_from_raw("lu", status), elimination }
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
    /// let lu = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0 + f32::EPSILON]], &Device::flex()).lu();
    /// assert_eq!(lu.inv_with_status().status.to_vec(), [Some(Failure::Singular)]);
    /// assert_eq!(lu.allow_ill_conditioned().inv_with_status().status.to_vec(), [None]);
    /// # }
    /// ```
    #[must_use]
    pub fn allow_ill_conditioned(mut self) -> Self {
        self.elimination.factors.allow_ill_conditioned();
        self
    }
}

/// The factors of an [`Lu`] of `[..., m, n]` matrices, with `A[p[i], j] = (L U)[i, j]`. Below, `k` is the lesser of `m` and `n`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 2.0], [4.0, 4.0]], &Device::flex());
/// let LuParts { l, u, permutation, .. } = a.clone().lu().unpack();
/// assert_eq!(l.matmul(u).into_data(), a.select(0, permutation).into_data());
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LuParts<M: Matrix, P> {
    /// `L`: `[..., m, k]`, unit lower triangular.
    pub l: M,
    /// `U`: `[..., k, n]`, upper triangular.
    pub u: M,
    /// `p`: integers, `[..., m]`.
    pub permutation: P,
    /// Which matrices are not finite, or have factors that overflow. Theirs are NaN.
    pub status: Status<M::Codes>,
}

impl<M: Matrix, P> LuParts<M, P> {
    pub(crate) fn new([l, u]: [Operand<M::Raw>; 2], permutation: P, status: M::Raw) -> Self {
        Self {
            l: M::from_operand(l),
            u: M::from_operand(u),
            permutation,
            status: M::status_from_raw("unpack", status),
        }
    }
}
