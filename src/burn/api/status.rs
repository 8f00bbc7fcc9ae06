//! Reading a [`Status`], and steering around the failures in it.

use burn::tensor::{Bool, Int, Shape, Tensor};
use num_complex::Complex;

use super::call::or_panic;
use crate::types::misuse;
use crate::types::sealed::Sealed;
use crate::types::status::{self, Error, Failure, Status};

impl<const D: usize> Status<Tensor<D, Int>> {
    /// Synchronises with the device, and succeeds if every matrix did.
    ///
    /// # Errors
    ///
    /// Names the first matrix that failed, the cause, and what to try.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[1.0]], [[f32::NAN]]], &Device::flex());
    /// let error = a.eigh().status.check().unwrap_err();
    /// assert!(error.to_string().starts_with("eigh: matrix 1 failed"));
    /// ```
    pub fn check(&self) -> Result<(), Error> {
        status::check(self.op, &self.read()?)
    }

    /// Synchronises with the device, and lists every matrix in row-major order: `None` where it succeeded.
    ///
    /// # Panics
    ///
    /// If the device has failed.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<4>::from_data([[[[1.0]], [[f32::NAN]]], [[[2.0]], [[3.0]]]], &Device::flex());
    /// assert_eq!(a.eigh().status.to_vec(), [None, Some(Failure::NonFinite), None, None]);
    /// ```
    pub fn to_vec(&self) -> Vec<Option<Failure>> {
        self.read().unwrap_or_else(|error| panic!("{error}"))
    }

    fn read(&self) -> Result<Vec<Option<Failure>>, Error> {
        let words = self.words.try_to_data().map_err(|error| Error::Device {
            op: self.op,
            reason: root_cause(&error.to_string()),
        })?;
        Ok(words.iter().map(Failure::from_word).collect())
    }

    /// A mask of shape `[..., 1, 1]` that is true where the matrix succeeded. It does not synchronise.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let ok = Tensor::<3>::from_data([[[3.0]], [[f32::NAN]]], &Device::flex()).eigh().status.ok();
    /// assert_eq!(ok.dims(), [2, 1, 1]);
    /// assert_eq!(ok.float().into_data().iter().collect::<Vec<f32>>(), [1.0, 0.0]);
    /// ```
    pub fn ok(&self) -> Tensor<D, Bool> {
        self.words.clone().equal_elem(status::OK)
    }

    /// `output`, with `fallback` in place of the part of each failed matrix. It does not synchronise.
    ///
    /// `output` is any tensor whose leading dimensions are the batch's, and `fallback` broadcasts to
    /// it. Select straight after the op: a later step that multiplies by NaN has a NaN gradient for
    /// its other operand, even if its result is dropped.
    ///
    /// # Panics
    ///
    /// If `output` does not start with the batch dimensions, or `fallback` does not broadcast to it.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[3.0]], [[f32::NAN]]], &Device::flex());
    /// let Eigh { values, status, .. } = a.eigh();
    /// let values = status.select(values.clone(), values.zeros_like());
    /// assert_eq!(values.sum().into_scalar::<f32>(), 3.0);
    /// ```
    #[track_caller]
    pub fn select<T: BurnOutput>(&self, output: T, fallback: T) -> T {
        output.select_by(self, fallback)
    }
}

/// What [`Status::select`] chooses between: a float tensor of any rank, or a [`Complex`] of two.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<3>::from_data([[[3.0]], [[f32::NAN]]], &Device::flex());
/// let Outcome { value, status, .. } = a.eigvals_with_status();
/// let zero = Complex::new(value.re.zeros_like(), value.im.zeros_like());
/// assert_eq!(status.select(value, zero).re.sum().into_scalar::<f32>(), 3.0);
/// ```
pub trait BurnOutput: Sealed + Sized {
    #[doc(hidden)]
    #[track_caller]
    fn select_by<const D: usize>(self, status: &Status<Tensor<D, Int>>, fallback: Self) -> Self;
}

impl<const R: usize> BurnOutput for Tensor<R> {
    fn select_by<const D: usize>(self, status: &Status<Tensor<D, Int>>, fallback: Self) -> Self {
        let dims = self.dims();
        let mask_dims = or_panic("select", misuse::mask_dims(&status.words.dims(), &dims));
        if dims.contains(&0) {
            return self;
        }
        let failed =
            status.words.clone().not_equal_elem(status::OK).reshape::<R, _>(Shape::from(mask_dims));
        let (shape, dtype) = (Shape::new(dims), self.dtype());
        self.mask_where(failed.expand(shape.clone()), fallback.cast(dtype).expand(shape))
    }
}

impl<const R: usize> BurnOutput for Complex<Tensor<R>> {
    fn select_by<const D: usize>(self, status: &Status<Tensor<D, Int>>, fallback: Self) -> Self {
        Complex::new(self.re.select_by(status, fallback.re), self.im.select_by(status, fallback.im))
    }
}

/// CubeCL reports a failure under every launch that it then skipped, and an output that it could not allocate as
/// one that was never initialised.
fn root_cause(report: &str) -> String {
    let last = report.rsplit_once("Caused by:").map_or(report, |(_, last)| last);
    let cause = last.trim().lines().next().unwrap_or(report);
    match ["never initialized", "allocat"].iter().any(|sign| cause.contains(sign)) {
        true => format!("it is out of memory; split the batch, or drop other tensors ({cause})"),
        false => cause.into(),
    }
}
