//! `cholesky`, and what its factor gives.

use burn::tensor::Tensor;
use num_complex::Complex;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::{factored, solve};
use crate::types::cholesky::Cholesky;
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Uplo};

/// Cholesky's factorisation of positive definite matrices of any rank.
///
/// Call it on a [`hermitian`](BurnMatrix::hermitian) view, or on the matrices themselves to read their lower triangle.
/// The gradient is Hermitian, as through that view. f16 and bf16 are computed in f32. On a GPU, a solve or an
/// inverse above order 512 synchronises with the device.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
/// let x: Vec<f32> = a.hermitian(Uplo::Upper).cholesky().l.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [2.0, 0.0, 1.0, 1.0], epsilon = 1e-6);
/// ```
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a
/// [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnCholesky: Sealed + Sized {
    /// The matrices that are factored.
    type Matrix: Matrix;

    /// `A = L Lᴴ`. A matrix that is not positive definite is [`Singular`](crate::Failure::Singular). Nothing is added
    /// to its diagonal.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 1.0]], &Device::flex());
    /// assert_eq!(a.cholesky().status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn cholesky(self) -> Cholesky<Self::Matrix>;
}

impl<M: BurnMatrix> BurnCholesky for M {
    type Matrix = M;

    fn cholesky(self) -> Cholesky<M> {
        Hermitian::new(self, Uplo::Lower).cholesky()
    }
}

impl<M: BurnMatrix> BurnCholesky for Hermitian<M> {
    type Matrix = M;

    fn cholesky(self) -> Cholesky<M> {
        Cholesky::new(or_panic("cholesky", factored::cholesky(&Burn, self.map(M::into_operand))))
    }
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Cholesky<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// let x: Vec<f32> = a.cholesky().solve(b).into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [-1.0, 4.0], epsilon = 1e-6);
            /// ```
            ///
            /// # Panics
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            #[must_use]
            #[track_caller]
            pub fn solve(&self, b: $matrix) -> $matrix {
                self.solve_with_status(b).value
            }

            /// [`solve`](Self::solve), with a status for each matrix of `b`. That is
            /// [`Singular`](crate::Failure::Singular) for a solution with no correct digit, and
            /// [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[f32::NAN], [0.0]], &Device::flex());
            /// assert_eq!(a.cholesky().solve_with_status(b).status.to_vec(), [Some(Failure::NonFinite)]);
            /// ```
            #[track_caller]
            pub fn solve_with_status(&self, b: $matrix) -> Outcome<$matrix> {
                Outcome::from_raw("solve", or_panic("solve", solve::solve(&Burn, &self.factors, b.into_operand())))
            }

            /// `A⁻¹`, which is exactly Hermitian. It is NaN where rounding would leave it no correct digit.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
            /// let x: Vec<f32> = a.cholesky().inv().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [0.5, -0.5, -0.5, 1.0], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn inv(&self) -> $matrix {
                self.inv_with_status().value
            }

            /// [`inv`](Self::inv), with the status of each inverse.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.cholesky().inv_with_status().status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn inv_with_status(&self) -> Outcome<$matrix> {
                Outcome::from_raw("inv", or_panic("inv", factored::inv(&Burn, &self.factors)))
            }

            /// The logarithm of the determinant of `A`, `[..., 1, 1]`.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
            /// let x: Vec<f32> = a.cholesky().logdet().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [4f32.ln()], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn logdet(&self) -> <$matrix as BurnMatrix>::Part {
                self.logdet_with_status().value
            }

            /// [`logdet`](Self::logdet), with the status of the factorisation.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.cholesky().logdet_with_status().status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn logdet_with_status(&self) -> Outcome<<$matrix as BurnMatrix>::Part, $matrix> {
                let ((_, log), status) = or_panic("logdet", factored::slogdet(&Burn, &self.factors));
                Outcome::new("logdet", Matrix::from_operand(Operand::real(log)), status)
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);
