//! `polar`, `nearest_orthogonal` and `nearest_rotation`.

use candle_core::{Result, Tensor};

use super::call::{call, outcome};
use super::matrix::{CandleMatrix, operand};
use crate::ops::svd;
use crate::types::results::Outcome;
use crate::types::svd::Polar;

/// The polar decomposition of `[..., m, n]` matrices.
///
/// The gradients are exact at tied singular values, and so at an orthogonal matrix. f16 and bf16 are computed in
/// f32. On a GPU, an f32 matrix with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let x = a.polar()?.u.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [0.0, 1.0, 1.0, 0.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandlePolar: CandleMatrix {
    /// `A = U P`, with an orthonormal `U` and a positive semidefinite `P`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.polar()?.p.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn polar(&self) -> Result<Polar<Self>> {
        Ok(Polar::new("polar", call("polar", |f| svd::polar(f, operand(self)))?))
    }

    /// That `U` alone: the nearest matrix with orthonormal columns, or rows if it is wide. Below full rank it is one of
    /// many, and its gradient leaves out the null space.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.nearest_orthogonal()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nearest_orthogonal(&self) -> Result<Self> {
        Ok(self.nearest_orthogonal_with_status()?.value)
    }

    /// [`nearest_orthogonal`](Self::nearest_orthogonal), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// assert_eq!(a.nearest_orthogonal_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nearest_orthogonal_with_status(&self) -> Result<Outcome<Self>> {
        outcome("nearest_orthogonal", |f| svd::nearest_orthogonal(f, operand(self)))
    }
}

impl<M: CandleMatrix> CandlePolar for M {}

/// The nearest rotation to real square matrices, as in the Kabsch algorithm.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let x = a.nearest_rotation()?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [0.0, -1.0, 1.0, 0.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the matrices are not square or exceed [`MAX_ORDER`](crate::MAX_ORDER),
/// or if the dtype or the device is unsupported.
pub trait CandleRotation: CandleMatrix {
    /// The nearest matrix with `QᵀQ = I` and determinant +1. It and its gradient are exact down to rank `n − 1`, which
    /// a flat cloud of points has.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let x = a.nearest_rotation()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.0, -1.0, 1.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nearest_rotation(&self) -> Result<Self> {
        Ok(self.nearest_rotation_with_status()?.value)
    }

    /// [`nearest_rotation`](Self::nearest_rotation), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// assert_eq!(a.nearest_rotation_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn nearest_rotation_with_status(&self) -> Result<Outcome<Self>> {
        outcome("nearest_rotation", |f| svd::nearest_rotation(f, operand(self)))
    }
}

impl CandleRotation for Tensor {}
