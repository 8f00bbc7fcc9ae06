//! What a [`Triangular`] view of Candle tensors gives.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::call::call;
use super::matrix::operand;
use crate::ops::{factored, solve};
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::view::Triangular;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl Triangular<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 4.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// let x = a.triangular(Uplo::Lower)?.solve(&b)?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [2.0, 1.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            ///
            /// # Errors
            ///
            /// If the matrices are not square, if the shapes do not fit, or if `b` differs from `A` in dtype or device.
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
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 0.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// assert_eq!(a.triangular(Uplo::Lower)?.solve_with_status(&b)?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                let view = self.clone().map(Matrix::into_operand);
                Ok(Outcome::from_raw("solve", call("solve", |f| solve::solve(f, &factored::triangular(f, view)?, operand(b)))?))
            }

            /// `b A⁻¹` for `b` of shape `[..., r, n]`. Otherwise it is like [`solve`](Self::solve).
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 4.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0, 8.0]], &Device::Cpu)?;
            /// let x = a.triangular(Uplo::Lower)?.solve_right(&b)?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_right(&self, b: &$matrix) -> Result<$matrix> {
                Ok(self.solve_right_with_status(b)?.value)
            }

            /// [`solve_right`](Self::solve_right), with a status for each matrix of `b`.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 0.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0, 8.0]], &Device::Cpu)?;
            /// assert_eq!(a.triangular(Uplo::Lower)?.solve_right_with_status(&b)?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_right_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                let (view, b) = (self.clone().map(Matrix::into_operand), operand(b));
                Ok(Outcome::from_raw("solve_right", call("solve_right", |f| factored::triangular_solve_right(f, view, b))?))
            }

            /// `A⁻¹`, which is triangular too. It is NaN where rounding would leave it no correct digit.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 4.0]], &Device::Cpu)?;
            /// let x = a.triangular(Uplo::Lower)?.inv()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [0.5, 0.0, -0.125, 0.25], epsilon = 1e-12);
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
            /// let a = Tensor::new(&[[2.0, 0.0], [1.0, 0.0]], &Device::Cpu)?;
            /// assert_eq!(a.triangular(Uplo::Lower)?.inv_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inv_with_status(&self) -> Result<Outcome<$matrix>> {
                let view = self.clone().map(Matrix::into_operand);
                Ok(Outcome::from_raw("inv", call("inv", |f| factored::inv(f, &factored::triangular(f, view)?))?))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);
