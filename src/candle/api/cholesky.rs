//! `cholesky`, and what its factor gives.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::{factored, solve};
use crate::types::cholesky::Cholesky;
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Uplo};

/// Cholesky's factorisation of positive definite matrices of any rank.
///
/// Call it on a [`hermitian`](CandleMatrix::hermitian) view, or on the matrices themselves to read their lower
/// triangle. The gradient is Hermitian, as through that view. f16 and bf16 are computed in f32. On a GPU, a solve or an
/// inverse above order 512 synchronises with the device.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
/// let x = a.hermitian(Uplo::Upper)?.cholesky()?.l.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [2.0, 0.0, 1.0, 1.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a
/// [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandleCholesky: Sealed {
    /// The matrices that are factored.
    type Matrix: Matrix;

    /// `A = L Lᴴ`. A matrix that is not positive definite is [`Singular`](crate::Failure::Singular). Nothing is added
    /// to its diagonal.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 1.0]], &Device::Cpu)?;
    /// assert_eq!(a.cholesky()?.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn cholesky(&self) -> Result<Cholesky<Self::Matrix>>;
}

impl<M: CandleMatrix> CandleCholesky for M {
    type Matrix = M;

    fn cholesky(&self) -> Result<Cholesky<M>> {
        Hermitian::new(self.clone(), Uplo::Lower).cholesky()
    }
}

impl<M: CandleMatrix> CandleCholesky for Hermitian<M> {
    type Matrix = M;

    fn cholesky(&self) -> Result<Cholesky<M>> {
        Ok(Cholesky::new(call("cholesky", |f| {
            factored::cholesky(f, self.clone().map(M::into_operand))
        })?))
    }
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl Cholesky<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// let x = a.cholesky()?.solve(&b)?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [-1.0, 4.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            ///
            /// # Errors
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            pub fn solve(&self, b: &$matrix) -> Result<$matrix> {
                Ok(self.solve_with_status(b)?.value)
            }

            /// [`solve`](Self::solve), with a status for each matrix of `b`. That is
            /// [`Singular`](crate::Failure::Singular) for a solution with no correct digit, and
            /// [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[f64::NAN], [0.0]], &Device::Cpu)?;
            /// assert_eq!(a.cholesky()?.solve_with_status(&b)?.status.to_vec(), [Some(Failure::NonFinite)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("solve", call("solve", |f| solve::solve(f, &self.factors, operand(b)))?))
            }

            /// `A⁻¹`, which is exactly Hermitian. It is NaN where rounding would leave it no correct digit.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
            /// let x = a.cholesky()?.inv()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [0.5, -0.5, -0.5, 1.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inv(&self) -> Result<$matrix> {
                Ok(self.inv_with_status()?.value)
            }

            /// [`inv`](Self::inv), with the status of each inverse.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// assert_eq!(a.cholesky()?.inv_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inv_with_status(&self) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("inv", call("inv", |f| factored::inv(f, &self.factors))?))
            }

            /// The logarithm of the determinant of `A`, `[..., 1, 1]`.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
            /// let x = a.cholesky()?.logdet()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [4f64.ln()], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn logdet(&self) -> Result<Tensor> {
                Ok(self.logdet_with_status()?.value)
            }

            /// [`logdet`](Self::logdet), with the status of the factorisation.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// assert_eq!(a.cholesky()?.logdet_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn logdet_with_status(&self) -> Result<Outcome<Tensor, $matrix>> {
                let ((_, log), status) = call("logdet", |f| factored::slogdet(f, &self.factors))?;
                Ok(Outcome::new("logdet", log, status))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);
