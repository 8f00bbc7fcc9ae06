//! What Cholesky's method returns.

use super::factorization::Triangles;
use super::matrix::{Matrix, Operand};
use super::sealed::Sealed;
use super::status::Status;

/// The factorisation `A = L Lᴴ` of positive definite matrices. Its methods reuse the factor, in their backward passes too.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let factor = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex()).cholesky();
/// let x = factor.solve(Tensor::<2>::from_data([[8.0], [6.0]], &Device::flex()));
/// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// assert_eq!(factor.l.into_data().iter().collect::<Vec<f32>>(), [2.0, 0.0, 1.0, 1.0]);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cholesky<M: Matrix> {
    /// `L`: lower triangular, with a real and positive diagonal, whichever triangle was read.
    pub l: M,
    /// Which matrices failed. One that is not positive definite is [`Singular`](crate::Failure::Singular). Its factor
    /// and all that comes of it are NaN.
    pub status: Status<M::Codes>,
    pub(crate) factors: Triangles<M::Raw>,
}

impl<M: Matrix> Sealed for Cholesky<M> {}

impl<M: Matrix> Cholesky<M> {
    pub(crate) fn new((l, factors): (Operand<M::Raw>, Triangles<M::Raw>)) -> Self {
        Self {
            l: M::from_operand(l),
            status: M::status_from_raw("cholesky", factors.status.clone()),
            factors,
        }
    }
}
