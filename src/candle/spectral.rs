//! Functions of Hermitian matrices.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::operand::{Operand, same_device};
use super::placement::{Output, run};
use super::{graph, or_error};
use crate::ops::spectral::{
    Apply, ApplyBackward, ApplyKeepingFactors, Arguments, Assemble, AssembleBackward,
    SafeArguments, SpectralCall,
};
use crate::sealed::Sealed;
use crate::types::misuse::same;
use crate::{Hermitian, Matrix, MatrixFn, Outcome, Status};

/// `f(A) = V f(w) Vᴴ` on a [`hermitian`](crate::CandleMatrix::hermitian) view.
///
/// Unlike the same product assembled from `eigh`, these have exact gradients at repeated eigenvalues.
/// f16 and bf16 are computed in f32 and rounded back. A call waits for the device where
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
/// [`Status`]. An eigenvalue that [counts as zero](Hermitian::zero_tolerance) is `Singular` for `logm`
/// and negative powers, and has `NoPrincipalValue` for `signm`. A negative one has `NoRealResult` for
/// `logm` and fractional powers, unless the matrix is [`Complex`].
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleHermitianFn: Sealed + Sized {
    /// The matrices of the view, and of the results.
    type Matrix: Matrix;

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
        Ok(self.named("expm", MatrixFn::Exp)?.value)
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
        Ok(self.named("logm", MatrixFn::Log)?.value)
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
        Ok(self.named("sqrtm", MatrixFn::Sqrt)?.value)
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
        Ok(self.named("signm", MatrixFn::Sign)?.value)
    }

    /// The power `p`, which must be finite. A whole one also takes negative eigenvalues. To learn an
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
        Ok(self.named("powm", MatrixFn::Pow(p))?.value)
    }

    /// A function by its name, with the status of each matrix.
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
    fn funm(
        &self,
        f: impl FnOnce(Tensor) -> Result<Tensor> + Clone,
        df: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Self::Matrix> {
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
    fn funm_with_status(
        &self,
        f: impl FnOnce(Tensor) -> Result<Tensor> + Clone,
        df: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Outcome<Self::Matrix>>;

    #[doc(hidden)]
    fn named(&self, op: &'static str, function: MatrixFn) -> Result<Outcome<Self::Matrix>>;
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl CandleHermitianFn for Hermitian<$matrix> {
            type Matrix = $matrix;

            fn floor(&self, absolute: f64, relative: f64) -> Result<Self> {
                or_error("floor", self.clone().with_floor(absolute, relative))
            }

            fn funm_with_status(
                &self,
                f: impl FnOnce(Tensor) -> Result<Tensor> + Clone,
                df: impl FnOnce(Tensor) -> Result<Tensor>,
            ) -> Result<Outcome<$matrix>> {
                funm(self, f, df)
            }

            fn named(&self, op: &'static str, function: MatrixFn) -> Result<Outcome<$matrix>> {
                named(op, self, function)
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);

fn named<M: Operand>(
    op: &'static str,
    view: &Hermitian<M>,
    function: MatrixFn,
) -> Result<Outcome<M>> {
    let (square, arithmetic) = or_error(op, view.matrix.square())?;
    let call = or_error(op, SpectralCall::new(view, square).and_then(|call| call.of(function)))?;
    if square.is_empty() {
        return Ok(Outcome { value: view.matrix.clone(), status: view.matrix.all_ok(op)? });
    }
    let a = view.matrix.widened(arithmetic)?;
    let (value, codes) = if a.track_op() {
        let [value, factors @ ..] = run(ApplyKeepingFactors(call), [&a])?;
        let [vectors, values, codes] = factors.map(Output::detached);
        let saved_codes = codes.clone();
        let value = graph::unary("hermitian-function", &a, value, move |_, grads| {
            let [gradient] = run(ApplyBackward(call), [&vectors, &values, &saved_codes, grads])?;
            Ok(gradient)
        })?;
        (value, codes)
    } else {
        run(Apply(call), [&a])?.map(Output::detached).into()
    };
    Ok(Outcome { value: M::restored(value, arithmetic)?, status: Status { op, codes } })
}

fn funm<M: Operand>(
    view: &Hermitian<M>,
    f: impl FnOnce(Tensor) -> Result<Tensor> + Clone,
    df: impl FnOnce(Tensor) -> Result<Tensor>,
) -> Result<Outcome<M>> {
    let op = "funm";
    let (square, arithmetic) = or_error(op, view.matrix.square())?;
    let call = or_error(op, SpectralCall::new(view, square))?;
    if square.is_empty() {
        return Ok(Outcome { value: view.matrix.clone(), status: view.matrix.all_ok(op)? });
    }
    let a = view.matrix.widened(arithmetic)?;
    let [mut arguments, vectors, values, mut codes] =
        run(Arguments(call), [&a])?.map(Output::detached);
    let first = arguments.clone();
    let checked = |result: Tensor| {
        let what = "a closure's argument and result";
        or_error(op, same(what, "shape", first.dims(), result.dims()))?;
        or_error(op, same_device(what, &first, &result))?;
        result.to_dtype(arithmetic.working)
    };
    let mut images = checked(f.clone()(arguments.clone())?)?;
    if images.track_op() {
        [arguments, codes] =
            run(SafeArguments(call), [&arguments, &images, &codes])?.map(Output::detached);
    }
    let derivatives = checked(df(arguments.clone())?)?.detach();
    if images.track_op() {
        // A number times zero is zero only if it is finite.
        let is_steep = (arguments.eq(0.0)? * (&derivatives * 0.0)?.ne(0.0)?)?;
        let zeros = arguments.zeros_like()?;
        let second =
            checked(f(is_steep.where_cond(&(&zeros + call.beside_zero())?, &arguments)?)?)?;
        // The values stay those at zero.
        images = (&second + is_steep.where_cond(&(images - &second)?.detach(), &zeros)?)?;
    }

    let [value, codes] = run(Assemble(call), [&vectors, &codes, &images])?;
    let codes = codes.detached();
    let status = Status { op, codes: codes.clone() };
    let value = graph::binary("hermitian-funm", [&a, &images], value, move |_, images, grads| {
        run(AssembleBackward(call), [&vectors, &values, &codes, images, &derivatives, grads])
    })?;
    Ok(Outcome { value: M::restored(value, arithmetic)?, status })
}
