//! `pinv`, `lstsq` and `matrix_rank`.

use candle_core::{Result, Tensor};

use super::call::{call, outcome, signed};
use super::matrix::{CandleMatrix, operand};
use crate::candle::adapter::Candle;
use crate::ops::operand::on_vectors;
use crate::ops::svd;
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::svd::Truncated;

/// Least squares with `[..., m, n]` matrices of any rank, or with a [`Truncated`] view of them.
///
/// By default, a singular value counts as zero if it is at most `max(16, min(m, n))·ε` times the largest. In f32,
/// columns in small units lower that bound for their own values, so they are not lost. The gradients are exact at
/// any rank, as long as no value crosses the cut-off. f16 and bf16 are computed in f32. On a GPU, an f32 matrix
/// with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
/// let b = Tensor::new(&[[1.0], [3.0]], &Device::Cpu)?;
/// let x = a.lstsq(&b)?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [1.0, 1.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, if the dtype or the device is unsupported, or if a tolerance is negative.
pub trait CandleLeastSquares: Sealed + Sized {
    /// The type of the matrices.
    type Matrix: CandleMatrix;

    /// The Moore–Penrose pseudo-inverse, `[..., n, m]`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.pinv()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.12, 0.16], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn pinv(&self) -> Result<Self::Matrix> {
        Ok(self.pinv_with_status()?.value)
    }

    /// [`pinv`](Self::pinv), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// assert_eq!(a.pinv_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn pinv_with_status(&self) -> Result<Outcome<Self::Matrix>> {
        outcome("pinv", |f| svd::pinv(f, self.truncated().map(Matrix::into_operand)))
    }

    /// The `X` of least norm among those that minimise `‖A X − b‖`, for `b` of shape `[..., m, r]`. Its batch
    /// dimensions broadcast with those of `A`, and its dtype and device are the same. Both have gradients.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
    /// let b = Tensor::new(&[[1.0], [3.0]], &Device::Cpu)?;
    /// let x = a.lstsq(&b)?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [1.0, 1.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn lstsq(&self, b: &Self::Matrix) -> Result<Self::Matrix> {
        Ok(self.lstsq_with_status(b)?.value)
    }

    /// [`lstsq`](Self::lstsq), with a status for each matrix of `b`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
    /// let b = Tensor::new(&[[1.0], [3.0]], &Device::Cpu)?;
    /// assert_eq!(a.lstsq_with_status(&b)?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn lstsq_with_status(&self, b: &Self::Matrix) -> Result<Outcome<Self::Matrix>> {
        outcome("lstsq", |f| svd::lstsq(f, self.truncated().map(Matrix::into_operand), operand(b)))
    }

    /// [`lstsq`](Self::lstsq) for `b` of shape `[..., m]`. `lstsq` itself takes a single vector too.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0], [1.0]], &Device::Cpu)?;
    /// let means = a.lstsq_vector(&Tensor::new(&[[1.0, 3.0], [4.0, 6.0]], &Device::Cpu)?)?;
    /// approx::assert_relative_eq!(means.to_vec2::<f64>()?.concat()[..], [2.0, 5.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn lstsq_vector(&self, b: &Self::Matrix) -> Result<Self::Matrix> {
        Ok(self.lstsq_vector_with_status(b)?.value)
    }

    /// [`lstsq_vector`](Self::lstsq_vector), with the status of each vector.
    fn lstsq_vector_with_status(&self, b: &Self::Matrix) -> Result<Outcome<Self::Matrix>> {
        let view = self.truncated().map(Matrix::into_operand);
        outcome("lstsq_vector", |f| on_vectors::<Candle>(operand(b), |b| svd::lstsq(f, view, b)))
    }

    /// The number of singular values above the cut-off, as integers of shape `[..., 1, 1]`. It is −1 for a matrix that
    /// failed.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
    /// assert_eq!(a.matrix_rank()?.to_vec2::<i64>()?, [[1]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn matrix_rank(&self) -> Result<Tensor> {
        Ok(self.matrix_rank_with_status()?.value)
    }

    /// [`matrix_rank`](Self::matrix_rank), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?;
    /// assert_eq!(a.matrix_rank_with_status()?.status.to_vec(), [None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn matrix_rank_with_status(&self) -> Result<Outcome<Tensor, Self::Matrix>> {
        let (rank, status) = call("matrix_rank", |f| {
            svd::matrix_rank(f, self.truncated().map(Matrix::into_operand))
        })?;
        Ok(Outcome::new("matrix_rank", signed(&rank)?, status))
    }

    /// A view whose cut-off is this fraction of the largest singular value, in place of the default.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[4.0, 0.0], [0.0, 0.5]], &Device::Cpu)?;
    /// let x = a.rtol(0.2).pinv()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.25, 0.0, 0.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    #[must_use]
    fn rtol(&self, rtol: f64) -> Truncated<Self::Matrix> {
        Truncated { rtol: Some(rtol), ..self.truncated() }
    }

    /// A view whose cut-off is this number, in place of the default.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[4.0, 0.0], [0.0, 0.5]], &Device::Cpu)?;
    /// let x = a.atol(1.0).pinv()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.25, 0.0, 0.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    #[must_use]
    fn atol(&self, atol: f64) -> Truncated<Self::Matrix> {
        Truncated { atol: Some(atol), ..self.truncated() }
    }

    #[doc(hidden)]
    fn truncated(&self) -> Truncated<Self::Matrix>;
}

impl<M: CandleMatrix> CandleLeastSquares for M {
    type Matrix = M;

    fn truncated(&self) -> Truncated<M> {
        Truncated::new(self.clone())
    }
}

impl<M: CandleMatrix> CandleLeastSquares for Truncated<M> {
    type Matrix = M;

    fn truncated(&self) -> Self {
        self.clone()
    }
}
