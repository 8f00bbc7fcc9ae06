//! Functions of Hermitian matrices.

use candle_core::{Result, Tensor};

use super::call::{call, outcome};
use super::matrix::CandleMatrix;
use crate::ops::hermitian::{funm, matrix_fn};
use crate::types::function::MatrixFn;
use crate::types::matrix::FunctionValues;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::Hermitian;

/// `f(A) = V f(w) Vᴴ` on a [`hermitian`](crate::CandleMatrix::hermitian) view.
///
/// Unlike the same product assembled from `eigh`, these have exact gradients at repeated eigenvalues.
/// f16 and bf16 are computed in f32 and rounded back. A call synchronises with the device where
/// [`eigh`](crate::CandleEigh) does.
///
/// ```
/// use candle_core::{Device, Tensor};
/// use eigencube::prelude::*;
///
/// // Its eigenvalues are 0 and 4, and the floor raises the first to 4e-4.
/// let singular = Tensor::new(&[[2.0f32, 2.0], [2.0, 2.0]], &Device::Cpu)?;
/// let whitener = singular.hermitian(Uplo::Lower)?.floor(0.0, 1e-4)?.powm(-0.5)?;
/// assert!((whitener.eigvalsh()?.max(0)?.to_scalar::<f32>()? - 50.0).abs() < 1e-3);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Failure
///
/// A failed matrix yields NaN and a gradient of zero, and [`matrix_fn`](Self::matrix_fn) returns the
/// [`Status`](crate::Status). An eigenvalue that [counts as zero](Hermitian::zero_tolerance) is `Singular` for `logm`
/// and negative powers, and has `NoPrincipalValue` for `signm`. A negative one has `NoRealResult` for
/// `logm` and fractional powers, unless the matrix is [`Complex`](crate::Complex).
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleHermitianFn: Sealed + Sized {
    /// The matrices of the view, and of the results.
    type Matrix: CandleMatrix;

    /// The exponential.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[0.0, 1.0], [1.0, 0.0]], &Device::Cpu)?;
    /// let corner = a.hermitian(Uplo::Lower)?.expm()?.to_vec2::<f64>()?[0][1];
    /// assert!((corner - 1f64.sinh()).abs() < 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn expm(&self) -> Result<Self::Matrix> {
        Ok(self.expm_with_status()?.value)
    }

    /// [`expm`](Self::expm), with the status of each matrix.
    fn expm_with_status(&self) -> Result<Outcome<Self::Matrix>> {
        self.named("expm", MatrixFn::Exp)
    }

    /// The logarithm.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // Its eigenvalues are 1 and 3.
    /// let a = Tensor::new(&[[2.0, 1.0], [1.0, 2.0]], &Device::Cpu)?;
    /// let logs = a.hermitian(Uplo::Lower)?.logm()?.eigvalsh()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(logs[..], [0.0, 3f64.ln()], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn logm(&self) -> Result<Self::Matrix> {
        Ok(self.logm_with_status()?.value)
    }

    /// [`logm`](Self::logm), with the status of each matrix.
    fn logm_with_status(&self) -> Result<Outcome<Self::Matrix>> {
        self.named("logm", MatrixFn::Log)
    }

    /// The square root. A semidefinite matrix is ordinary input, whose rounding errors below zero are
    /// taken as zero. Its gradient is the one along matrices of the same rank.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[4.0, 0.0], [0.0, -1e-18]], &Device::Cpu)?;
    /// let root = a.hermitian(Uplo::Lower)?.sqrtm()?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(root[..], [2.0, 0.0, 0.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn sqrtm(&self) -> Result<Self::Matrix> {
        Ok(self.sqrtm_with_status()?.value)
    }

    /// [`sqrtm`](Self::sqrtm), with the status of each matrix.
    fn sqrtm_with_status(&self) -> Result<Outcome<Self::Matrix>> {
        self.named("sqrtm", MatrixFn::Sqrt)
    }

    /// The matrix with the same eigenvectors and the signs of the eigenvalues.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0], [2.0, 1.0]], &Device::Cpu)?;
    /// let sign = a.hermitian(Uplo::Lower)?.signm()?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(sign[..], [0.0, 1.0, 1.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn signm(&self) -> Result<Self::Matrix> {
        Ok(self.signm_with_status()?.value)
    }

    /// [`signm`](Self::signm), with the status of each matrix.
    fn signm_with_status(&self) -> Result<Outcome<Self::Matrix>> {
        self.named("signm", MatrixFn::Sign)
    }

    /// The power `p`, which must be finite. An integer power also takes negative eigenvalues. To learn an
    /// exponent, use [`funm`](Self::funm).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let indefinite = Tensor::new(&[[0.0, 2.0], [2.0, 0.0]], &Device::Cpu)?;
    /// let inverse = indefinite.hermitian(Uplo::Lower)?.powm(-1.0)?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(inverse[..], [0.0, 0.5, 0.5, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn powm(&self, p: f64) -> Result<Self::Matrix> {
        Ok(self.powm_with_status(p)?.value)
    }

    /// [`powm`](Self::powm), with the status of each matrix.
    fn powm_with_status(&self, p: f64) -> Result<Outcome<Self::Matrix>> {
        self.named("powm", MatrixFn::Pow(p))
    }

    /// A function that is chosen at run time, with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[2.0]], [[0.0]], [[-2.0]]], &Device::Cpu)?;
    /// let failures = a.hermitian(Uplo::Lower)?.matrix_fn(MatrixFn::Log)?.status.to_vec();
    /// assert_eq!(failures, [None, Some(Failure::Singular), Some(Failure::NoRealResult)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn matrix_fn(&self, function: MatrixFn) -> Result<Outcome<Self::Matrix>> {
        self.named("matrix_fn", function)
    }

    /// The view whose functions first raise each eigenvalue to `max(absolute, relative·max|w|)`.
    ///
    /// The gradient accounts for it, and for the floor's own dependence on `max|w|`. Above a positive
    /// floor nothing is `Singular`. `eigh` refuses this view.
    ///
    /// # Errors
    ///
    /// If either bound is negative or not finite.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[-3.0, 0.0], [0.0, 4.0]], &Device::Cpu)?;
    /// let root = a.hermitian(Uplo::Lower)?.floor(1.0, 0.0)?.sqrtm()?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(root[..], [1.0, 0.0, 0.0, 2.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn floor(&self, absolute: f64, relative: f64) -> Result<Self>;

    /// `V f(w) Vᴴ` for your own elementwise `f`, whose derivative is `df`.
    ///
    /// Both are called during this call, on the eigenvalues as a tensor of shape `[..., 1, n]`,
    /// and return a tensor of that shape. It is f64 for f64 matrices and f32 otherwise, and holds ones
    /// for a failed matrix. An empty batch calls neither.
    ///
    /// Both may instead return a [`Complex`](crate::Complex) of two such tensors. The result is then complex, and still takes
    /// one decomposition.
    ///
    /// Variables that `f` captures get their gradients. Such an `f` is called a second time, with safe values
    /// for each matrix that it failed on, so that no NaN reaches them. Where `df` is not finite, it counts as zero.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[0.0f64, 1.0], [1.0, 0.0]], &Device::Cpu)?;
    /// let sine = a.hermitian(Uplo::Lower)?.funm(|w| w.sin(), |w| w.cos())?;
    /// assert!((sine.to_vec2::<f64>()?[0][1] - 1f64.sin()).abs() < 1e-14);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn funm<V: FunctionValues<Self::Matrix>>(
        &self,
        f: impl FnOnce(Tensor) -> Result<V> + Clone,
        df: impl FnOnce(Tensor) -> Result<V>,
    ) -> Result<V::Output> {
        Ok(self.funm_with_status(f, df)?.value)
    }

    /// [`funm`](Self::funm), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[2.0]], [[0.0]]], &Device::Cpu)?;
    /// let log = a.hermitian(Uplo::Lower)?.funm_with_status(|w| w.log(), |w| w.recip())?;
    /// assert_eq!(log.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn funm_with_status<V: FunctionValues<Self::Matrix>>(
        &self,
        f: impl FnOnce(Tensor) -> Result<V> + Clone,
        df: impl FnOnce(Tensor) -> Result<V>,
    ) -> Result<Outcome<V::Output>>;

    #[doc(hidden)]
    fn named(&self, method: &'static str, function: MatrixFn) -> Result<Outcome<Self::Matrix>>;
}

impl<M: CandleMatrix> CandleHermitianFn for Hermitian<M> {
    type Matrix = M;

    fn floor(&self, absolute: f64, relative: f64) -> Result<Self> {
        call("floor", |_| Ok(self.clone().with_floor(absolute, relative)?))
    }

    fn funm_with_status<V: FunctionValues<Self::Matrix>>(
        &self,
        f: impl FnOnce(Tensor) -> Result<V> + Clone,
        df: impl FnOnce(Tensor) -> Result<V>,
    ) -> Result<Outcome<V::Output>> {
        outcome("funm", |candle| {
            funm(
                candle,
                self.clone().map(M::into_operand),
                V::IS_COMPLEX,
                |w| Ok(f(w)?.into_operand()),
                |w| Ok(df(w)?.into_operand()),
            )
        })
    }

    fn named(&self, method: &'static str, function: MatrixFn) -> Result<Outcome<M>> {
        outcome(method, |f| matrix_fn(f, self.clone().map(M::into_operand), function))
    }
}
