//! `solve`, `inv`, the determinants and `lu`.

use candle_core::{Result, Tensor};

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::factored;
use crate::types::lu::Lu;
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;

/// Linear systems with general square matrices of any rank, by Gaussian elimination with partial pivoting.
///
/// Rows and columns are scaled first, so their units do not matter. f16 and bf16 are computed in f32. On a GPU,
/// matrices that are too large for one kernel make the call synchronise with the device: on an H100, above order
/// 224 in f32, and above 96 in complex f64.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
/// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
/// let x = a.solve(&b)?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a
/// [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandleSolve: CandleMatrix {
    /// The factors, to serve any number of solves. Matrices of any shape have them, but only square ones can be solved
    /// with.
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
    fn lu(&self) -> Result<Lu<Self>> {
        Ok(Lu::new(call("lu", |f| factored::lu(f, operand(self)))?))
    }

    /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN where
    /// rounding would leave it no correct digit, and has gradients for both.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
    /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
    /// let x = a.solve(&b)?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
    fn solve(&self, b: &Self) -> Result<Self> {
        Ok(self.solve_with_status(b)?.value)
    }

    /// [`solve`](Self::solve), with a status for each matrix of `b`. That is [`Singular`](crate::Failure::Singular)
    /// for a solution with no correct digit, and [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
    /// let b = Tensor::new(&[[4.0], [6.0]], &Device::Cpu)?;
    /// assert_eq!(a.solve_with_status(&b)?.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_with_status(&self, b: &Self) -> Result<Outcome<Self>> {
        Ok(Outcome::from_raw(
            "solve",
            call("solve", |f| factored::solve_directly(f, operand(self), operand(b)))?,
        ))
    }

    /// `A⁻¹`. It is NaN where rounding would leave it no correct digit. To solve a system, `solve` is faster and more
    /// accurate.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
    /// let x = a.inv()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [-0.125, 0.25, 0.5, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn inv(&self) -> Result<Self> {
        Ok(self.inv_with_status()?.value)
    }

    /// [`inv`](Self::inv), with the status of each inverse.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
    /// assert_eq!(a.inv_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn inv_with_status(&self) -> Result<Outcome<Self>> {
        Ok(Outcome::from_raw("inv", call("inv", |f| factored::inv_directly(f, operand(self)))?))
    }

    /// The determinant, `[..., 1, 1]`. Zero is a result like any other, and has its gradient. The determinant of a
    /// large matrix overflows easily, so prefer [`slogdet`](Self::slogdet) there.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
    /// let x = a.det()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [-8.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn det(&self) -> Result<Self> {
        Ok(self.det_with_status()?.value)
    }

    /// [`det`](Self::det), with a status that is [`NonFinite`](crate::Failure::NonFinite) where it overflows.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
    /// assert_eq!(a.det_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn det_with_status(&self) -> Result<Outcome<Self>> {
        Ok(Outcome::from_raw(
            "det",
            call("det", |f| factored::det(f, &factored::square_lu(f, operand(self))?))?,
        ))
    }

    /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. At a zero pivot they are 0 and
    /// −∞.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [4.0, 1.0]], &Device::Cpu)?;
    /// let x = a.slogdet()?.1.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [8f64.ln()], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn slogdet(&self) -> Result<(Self, Tensor)> {
        Ok(self.slogdet_with_status()?.value)
    }

    /// [`slogdet`](Self::slogdet), with a status that is [`Singular`](crate::Failure::Singular) at a zero pivot.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
    /// assert_eq!(a.slogdet_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn slogdet_with_status(&self) -> Result<Outcome<(Self, Tensor), Self>> {
        let ((sign, log), status) =
            call("slogdet", |f| factored::slogdet(f, &factored::square_lu(f, operand(self))?))?;
        Ok(Outcome::new("slogdet", (Matrix::from_operand(sign), log), status))
    }

    /// The reciprocal condition number `1/(‖A‖₁‖A⁻¹‖₁)`, `[..., 1, 1]`. It is computed from the inverse, not estimated.
    /// For a singular matrix it is zero or about ε.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 0.0], [0.0, 4.0]], &Device::Cpu)?;
    /// let x = a.rcond()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.25], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn rcond(&self) -> Result<Tensor> {
        Ok(self.rcond_with_status()?.value)
    }

    /// [`rcond`](Self::rcond), with a status that fails only for a matrix that is not finite.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
    /// assert_eq!(a.rcond_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn rcond_with_status(&self) -> Result<Outcome<Tensor, Self>> {
        let (rcond, status) =
            call("rcond", |f| factored::rcond(f, &factored::square_lu(f, operand(self))?))?;
        Ok(Outcome::new("rcond", rcond, status))
    }
}

impl<M: CandleMatrix> CandleSolve for M {}
