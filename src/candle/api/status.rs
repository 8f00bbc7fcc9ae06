//! Reading a [`Status`], and steering around the failures in it.

use candle_core::{DType, Result, Tensor};
use num_complex::Complex;

use super::call::call;
use crate::types::misuse;
use crate::types::sealed::Sealed;
use crate::types::status::{self, Error, Failure, Status};

/// Lets `status.check()?` stand in a function that returns Candle's `Result`.
impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        Self::wrap(error)
    }
}

impl Status<Tensor> {
    /// Synchronises with the device, and succeeds if every matrix did.
    ///
    /// # Errors
    ///
    /// Names the first matrix that failed, the cause, and what to try. `?` converts the error to
    /// Candle's.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[1.0]], [[f32::NAN]]], &Device::Cpu)?;
    /// let error = a.eigh()?.status.check().unwrap_err();
    /// assert!(error.to_string().starts_with("eigh: matrix 1 failed"));
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    pub fn check(&self) -> std::result::Result<(), Error> {
        status::check(self.op, &self.read()?)
    }

    /// Synchronises with the device, and lists every matrix in row-major order: `None` where it succeeded.
    ///
    /// # Panics
    ///
    /// If the device has failed.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[1.0]], [[f32::NAN]], [[2.0]]], &Device::Cpu)?;
    /// assert_eq!(a.eigh()?.status.to_vec(), [None, Some(Failure::NonFinite), None]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    pub fn to_vec(&self) -> Vec<Option<Failure>> {
        self.read().unwrap_or_else(|error| panic!("{error}"))
    }

    fn read(&self) -> std::result::Result<Vec<Option<Failure>>, Error> {
        let words = self.words.flatten_all().and_then(|words| words.to_vec1::<u32>());
        let words =
            words.map_err(|error| Error::Device { op: self.op, reason: error.to_string() })?;
        Ok(words.into_iter().map(|word| Failure::from_word(word.cast_signed())).collect())
    }

    /// A u8 mask of shape `[..., 1, 1]` that is 1 where the matrix succeeded. It does not synchronise.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[3.0]], [[f32::NAN]]], &Device::Cpu)?;
    /// assert_eq!(a.eigh()?.status.ok()?.to_vec3::<u8>()?, [[[1]], [[0]]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    pub fn ok(&self) -> Result<Tensor> {
        if self.words.elem_count() == 0 {
            // Candle's CUDA kernels cannot be launched on nothing.
            return Tensor::zeros(self.words.shape(), DType::U8, self.words.device());
        }
        // Success is the word 0. Comparing with a scalar would upload it.
        self.words.eq(&self.words.zeros_like()?)
    }

    /// `output`, with `fallback` in place of the part of each failed matrix. It does not synchronise.
    ///
    /// `output` is any tensor whose leading dimensions are the batch's, and `fallback` broadcasts to
    /// it. Select straight after the op: a later step that multiplies by NaN has a NaN gradient for
    /// its other operand, even if its result is dropped.
    ///
    /// # Errors
    ///
    /// If `output` does not start with the batch dimensions, or `fallback` does not broadcast to it.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[[3.0]], [[f32::NAN]]], &Device::Cpu)?;
    /// let Eigh { values, status, .. } = a.eigh()?;
    /// let values = status.select(&values, &values.zeros_like()?)?;
    /// assert_eq!(values.sum_all()?.to_scalar::<f32>()?, 3.0);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    pub fn select<T: CandleOutput>(&self, output: &T, fallback: &T) -> Result<T> {
        output.select_by(self, fallback)
    }
}

/// What [`Status::select`] chooses between: a Candle tensor, or a [`Complex`] of two.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[[3.0]], [[f32::NAN]]], &Device::Cpu)?;
/// let Outcome { value, status, .. } = a.eigvals_with_status()?;
/// let zero = Complex::new(value.re.zeros_like()?, value.im.zeros_like()?);
/// assert_eq!(status.select(&value, &zero)?.re.to_vec2::<f32>()?, [[3.0], [0.0]]);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleOutput: Sealed + Sized {
    #[doc(hidden)]
    fn select_by(&self, status: &Status<Tensor>, fallback: &Self) -> Result<Self>;
}

impl CandleOutput for Tensor {
    fn select_by(&self, status: &Status<Tensor>, fallback: &Self) -> Result<Self> {
        let mask_dims =
            call("select", |_| Ok(misuse::mask_dims(status.words.dims(), self.dims())?))?;
        if self.elem_count() == 0 {
            return Ok(self.clone());
        }
        let fallback = fallback.to_dtype(self.dtype())?.broadcast_as(self.shape())?;
        status.ok()?.reshape(mask_dims)?.broadcast_as(self.shape())?.where_cond(self, &fallback)
    }
}

impl CandleOutput for Complex<Tensor> {
    fn select_by(&self, status: &Status<Tensor>, fallback: &Self) -> Result<Self> {
        Ok(Complex::new(
            self.re.select_by(status, &fallback.re)?,
            self.im.select_by(status, &fallback.im)?,
        ))
    }
}
