//! What an [`Lu`] of Candle tensors gives.

use candle_core::{D, Result, Tensor};
use num_complex::Complex;

use super::call::{call, signed};

use super::matrix::operand;
use crate::ops::{factored, solve};
use crate::types::lu::{Lu, LuParts};
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl Lu<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// let x = a.lu()?.solve(&b)?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-12);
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
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[f64::NAN], [0.0]], &Device::Cpu)?;
            /// assert_eq!(a.lu()?.solve_with_status(&b)?.status.to_vec(), [Some(Failure::NonFinite)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("solve", call("solve", |f| solve::solve(f, factored::square(&self.elimination)?, operand(b)))?))
            }

            /// `A⁻ᴴb`, by the same factors.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// let x = a.lu()?.solve_adjoint(&b)?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [2.5, 1.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            ///
            /// # Errors
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            pub fn solve_adjoint(&self, b: &$matrix) -> Result<$matrix> {
                Ok(self.solve_adjoint_with_status(b)?.value)
            }

            /// [`solve_adjoint`](Self::solve_adjoint), with a status for each matrix of `b`.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
            /// assert_eq!(a.lu()?.solve_adjoint_with_status(&b)?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_adjoint_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("solve_adjoint", call("solve_adjoint", |f| solve::solve_adjoint(f, factored::square(&self.elimination)?, operand(b)))?))
            }

            /// `A⁻¹`. It is NaN where rounding would leave it no correct digit. To solve a system, `solve` is faster
            /// and more accurate.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let x = a.lu()?.inv()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [-0.125, 0.25, 0.5, 0.0], epsilon = 1e-12);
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
            /// assert_eq!(a.lu()?.inv_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inv_with_status(&self) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("inv", call("inv", |f| factored::inv(f, factored::square(&self.elimination)?))?))
            }

            /// The determinant, `[..., 1, 1]`. Zero is a result like any other, and has its gradient. The determinant
            /// of a large matrix overflows easily, so prefer [`slogdet`](Self::slogdet) there.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let x = a.lu()?.det()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [-8.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn det(&self) -> Result<$matrix> {
                Ok(self.det_with_status()?.value)
            }

            /// [`det`](Self::det), with a status that is [`NonFinite`](crate::Failure::NonFinite) where it overflows.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// assert_eq!(a.lu()?.det_with_status()?.status.to_vec(), [None]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn det_with_status(&self) -> Result<Outcome<$matrix>> {
                Ok(Outcome::from_raw("det", call("det", |f| factored::det(f, factored::square(&self.elimination)?))?))
            }

            /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. At a zero pivot they
            /// are 0 and −∞.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let x = a.lu()?.slogdet()?.1.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [8f64.ln()], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn slogdet(&self) -> Result<($matrix, Tensor)> {
                Ok(self.slogdet_with_status()?.value)
            }

            /// [`slogdet`](Self::slogdet), with a status that is [`Singular`](crate::Failure::Singular) at a zero
            /// pivot.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// assert_eq!(a.lu()?.slogdet_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn slogdet_with_status(&self) -> Result<Outcome<($matrix, Tensor), $matrix>> {
                let ((sign, log), status) =
                    call("slogdet", |f| factored::slogdet(f, factored::square(&self.elimination)?))?;
                Ok(Outcome::new("slogdet", (Matrix::from_operand(sign), log), status))
            }

            /// The reciprocal condition number `1/(‖A‖₁‖A⁻¹‖₁)`, `[..., 1, 1]`. It is computed from the inverse, not
            /// estimated. For a singular matrix it is zero or about ε.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 0.0], [0.0, 4.0]], &Device::Cpu)?;
            /// let x = a.lu()?.rcond()?.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [0.25], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn rcond(&self) -> Result<Tensor> {
                Ok(self.rcond_with_status()?.value)
            }

            /// [`rcond`](Self::rcond), with a status that fails only for a matrix that is not finite.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// assert_eq!(a.lu()?.rcond_with_status()?.status.to_vec(), [None]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn rcond_with_status(&self) -> Result<Outcome<Tensor, $matrix>> {
                let (rcond, status) = call("rcond", |f| factored::rcond(f, factored::square(&self.elimination)?))?;
                Ok(Outcome::new("rcond", rcond, status))
            }

            /// `L`, `U` and the permutation, with the pivots of LAPACK's `?getrf`. They have gradients, with the pivots
            /// held fixed.
            ///
            /// The solves use factors of scaled rows, so this factors the matrices anew.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
            /// let x = a.lu()?.unpack()?.u.flatten_all()?.to_vec1::<f64>()?;
            /// approx::assert_relative_eq!(x[..], [4.0, 1.0, 0.0, 2.0], epsilon = 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn unpack(&self) -> Result<LuParts<$matrix, Tensor>> {
                let ((factors, origins), status) = call("unpack", |f| factored::unpack(f, &self.elimination))?;
                Ok(LuParts::new(factors, signed(&origins)?.squeeze(D::Minus2)?, status))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);
