//! `spectral_norm`, `nuclear_norm` and `cond`.

use candle_core::{Result, Tensor};
use eigencube_base::svd::Weighing;

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::svd;
use crate::types::results::Outcome;

/// Functions of the singular values of `[..., m, n]` matrices. Each is real and `[..., 1, 1]`, and has a gradient.
///
/// f16 and bf16 are computed in f32. On a GPU, an f32 matrix with a side above 32 makes the call synchronise with
/// the device.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let x = a.spectral_norm()?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandleNorms: CandleMatrix {
    /// The largest singular value, which is the 2-norm. Where that is tied, the gradient is that of one of them.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.spectral_norm()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn spectral_norm(&self) -> Result<Tensor> {
        Ok(self.spectral_norm_with_status()?.value)
    }

    /// [`spectral_norm`](Self::spectral_norm), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// assert_eq!(a.spectral_norm_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn spectral_norm_with_status(&self) -> Result<Outcome<Tensor, Self>> {
        let (value, status) =
            call("spectral_norm", |f| svd::scalar(f, operand(self), Weighing::SpectralNorm))?;
        Ok(Outcome::new("spectral_norm", value, status))
    }

    /// The sum of the singular values. Those that are zero have a gradient of zero.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.nuclear_norm()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nuclear_norm(&self) -> Result<Tensor> {
        Ok(self.nuclear_norm_with_status()?.value)
    }

    /// [`nuclear_norm`](Self::nuclear_norm), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// assert_eq!(a.nuclear_norm_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nuclear_norm_with_status(&self) -> Result<Outcome<Tensor, Self>> {
        let (value, status) =
            call("nuclear_norm", |f| svd::scalar(f, operand(self), Weighing::NuclearNorm))?;
        Ok(Outcome::new("nuclear_norm", value, status))
    }

    /// The largest singular value over the least. It is infinite where the least is only rounding error.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.cond()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [1.5], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn cond(&self) -> Result<Tensor> {
        Ok(self.cond_with_status()?.value)
    }

    /// [`cond`](Self::cond), with the status of each matrix. That is [`Singular`](crate::Failure::Singular) where the
    /// result is infinite.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
    /// assert_eq!(a.cond_with_status()?.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn cond_with_status(&self) -> Result<Outcome<Tensor, Self>> {
        let (value, status) = call("cond", |f| svd::scalar(f, operand(self), Weighing::Condition))?;
        Ok(Outcome::new("cond", value, status))
    }
}

impl<M: CandleMatrix> CandleNorms for M {}
