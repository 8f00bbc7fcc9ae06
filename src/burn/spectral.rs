//! Functions of Hermitian matrices.

use burn::backend::Dispatch;
use burn::backend::tensor::FloatTensor;
use burn::tensor::{DType, Tensor};
use num_complex::Complex;

use super::extension::Forward;
use super::operand::Operand;
use super::or_panic;
use crate::ops::spectral::SpectralCall;
use crate::sealed::Sealed;
use crate::types::misuse::same;
use crate::{Hermitian, Matrix, MatrixFn, Outcome, Status};

/// `f(A) = V f(w) Vᴴ` on a [`hermitian`](crate::BurnMatrix::hermitian) view of any rank.
///
/// Unlike the same product assembled from `eigh`, these have exact gradients at repeated eigenvalues.
/// f16 and bf16 are computed in f32 and rounded back. A call waits for the device where
/// [`eigh`](crate::BurnEigh) does.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use eigencube::prelude::*;
///
/// fn whitener<const D: usize>(covariance: Tensor<D>) -> Tensor<D> {
///     covariance.hermitian(Uplo::Lower).floor(0.0, 1e-4).powm(-0.5)
/// }
///
/// // Its eigenvalues are 0 and 4, and the floor raises the first to 4e-4.
/// let singular = Tensor::<2>::from_data([[2.0, 2.0], [2.0, 2.0]], &Device::flex());
/// let largest: f32 = whitener(singular).eigvalsh().max().into_scalar();
/// assert!((largest - 50.0).abs() < 1e-3);
/// ```
///
/// # Failure
///
/// A failed matrix yields NaN and a gradient of zero, and the rest of the batch is unaffected.
/// [`matrix_fn`](Self::matrix_fn) returns the [`Status`].
///
/// | Failure | When |
/// |---|---|
/// | `Singular` | `logm` or a negative power meets an eigenvalue that [counts as zero](Hermitian::zero_tolerance) |
/// | `NoPrincipalValue` | `signm` meets one |
/// | `NoRealResult` | `logm` or a fractional power of a real matrix meets a negative eigenvalue |
/// | `NonFinite` | The matrix is not finite, or an `f(w)` overflows its dtype |
/// | `IllConditioned` | The error of an eigenvalue would leave `expm` no correct digit |
///
/// A [`Complex`] matrix with negative eigenvalues gets the principal value, which is not Hermitian.
///
/// # Gradient
///
/// `gA = V (Γ ∘ Vᴴ gY V) Vᴴ`, made Hermitian, where `Γ` holds the divided differences of `f`. Powers
/// between 0 and 1 have no derivative at zero. There `Γ` is zero, which gives the gradient along
/// matrices of the same rank.
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`] differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnHermitianFn: Sealed + Sized {
    /// The matrices of the view, and of the results.
    type Matrix: Matrix;
    /// A real tensor of the same rank.
    type Real;

    /// The exponential.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 1.0], [1.0, 0.0]], &Device::flex());
    /// let diagonal: f32 = a.hermitian(Uplo::Lower).expm().max().into_scalar();
    /// assert!((diagonal - 1f32.cosh()).abs() < 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn expm(self) -> Self::Matrix {
        self.named("expm", MatrixFn::Exp).value
    }

    /// The logarithm.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // Its eigenvalues are 1 and 3.
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [1.0, 2.0]], &Device::flex());
    /// let largest: f32 = a.hermitian(Uplo::Lower).logm().eigvalsh().max().into_scalar();
    /// assert!((largest - 3f32.ln()).abs() < 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn logm(self) -> Self::Matrix {
        self.named("logm", MatrixFn::Log).value
    }

    /// The square root. A semidefinite matrix is ordinary input, whose rounding errors below zero are
    /// taken as zero.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[4.0, 0.0], [0.0, -1e-9]], &Device::flex());
    /// let root: Vec<f32> = a.hermitian(Uplo::Lower).sqrtm().into_data().iter().collect();
    /// approx::assert_relative_eq!(root[..], [2.0, 0.0, 0.0, 0.0], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn sqrtm(self) -> Self::Matrix {
        self.named("sqrtm", MatrixFn::Sqrt).value
    }

    /// The matrix with the same eigenvectors and the signs of the eigenvalues.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 1.0]], &Device::flex());
    /// let sign: Vec<f32> = a.hermitian(Uplo::Lower).signm().into_data().iter().collect();
    /// approx::assert_relative_eq!(sign[..], [0.0, 1.0, 1.0, 0.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn signm(self) -> Self::Matrix {
        self.named("signm", MatrixFn::Sign).value
    }

    /// The power `p`, which must be finite. A whole one also takes negative eigenvalues. To learn an
    /// exponent, use [`funm`](Self::funm).
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let indefinite = Tensor::<2>::from_data([[0.0, 2.0], [2.0, 0.0]], &Device::flex());
    /// let inverse: Vec<f32> = indefinite.hermitian(Uplo::Lower).powm(-1.0).into_data().iter().collect();
    /// approx::assert_relative_eq!(inverse[..], [0.0, 0.5, 0.5, 0.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn powm(self, p: f64) -> Self::Matrix {
        self.named("powm", MatrixFn::Pow(p)).value
    }

    /// A function by its name, with the status of each matrix.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[2.0]], [[0.0]], [[-2.0]]], &Device::flex());
    /// let failures = a.hermitian(Uplo::Lower).matrix_fn(MatrixFn::Log).status.to_vec();
    /// assert_eq!(failures, [None, Some(Failure::Singular), Some(Failure::NoRealResult)]);
    /// ```
    #[track_caller]
    fn matrix_fn(self, function: MatrixFn) -> Outcome<Self::Matrix> {
        self.named("matrix_fn", function)
    }

    /// The view whose functions first raise each eigenvalue to `max(absolute, relative·max|w|)`.
    ///
    /// The gradient accounts for it, and for the floor's own dependence on `max|w|`. Above a positive
    /// floor nothing is `Singular`. `eigh` refuses this view.
    ///
    /// # Panics
    ///
    /// If either bound is negative or not finite.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[-3.0, 0.0], [0.0, 4.0]], &Device::flex());
    /// let root: Vec<f32> = a.hermitian(Uplo::Lower).floor(1.0, 0.0).sqrtm().into_data().iter().collect();
    /// approx::assert_relative_eq!(root[..], [1.0, 0.0, 0.0, 2.0], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn floor(self, absolute: f64, relative: f64) -> Self;

    /// `V f(w) Vᴴ` for your own elementwise `f`, whose derivative is `df`.
    ///
    /// Both are called during this call, on the eigenvalues as a tensor of shape `[..., 1, n]`,
    /// and return a tensor of that shape. It is f64 for f64 matrices and f32 otherwise, and holds ones
    /// for a failed matrix. An empty batch calls neither.
    ///
    /// Parameters that `f` captures get their gradients. Such an `f` is called a second time, with safe values
    /// for each matrix that it failed on, so that no NaN reaches them. Where `df` is not finite, it counts as zero.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let device = Device::flex().autodiff();
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [1.0, 2.0]], &device);
    /// let p = Tensor::<2>::from_data([[0.5]], &device).require_grad();
    ///
    /// let power = |w: Tensor<2>| (w.log() * p.clone()).exp();
    /// let floored = a.hermitian(Uplo::Lower).floor(1e-6, 0.0);
    /// let y = floored.funm(power, |w| power(w.clone()) * p.clone() / w);
    ///
    /// // The entries of Aᵖ sum to 2·3ᵖ.
    /// let grad: f32 = p.grad(&y.sum().backward()).unwrap().into_scalar();
    /// assert!((grad - 2.0 * 3f32.sqrt() * 3f32.ln()).abs() < 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn funm(
        self,
        f: impl FnOnce(Self::Real) -> Self::Real + Clone,
        df: impl FnOnce(Self::Real) -> Self::Real,
    ) -> Self::Matrix {
        self.funm_with_status(f, df).value
    }

    /// [`funm`](Self::funm), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<3>::from_data([[[2.0]], [[0.0]]], &Device::flex());
    /// let log = a.hermitian(Uplo::Lower).funm_with_status(|w| w.log(), |w| w.recip());
    /// assert_eq!(log.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn funm_with_status(
        self,
        f: impl FnOnce(Self::Real) -> Self::Real + Clone,
        df: impl FnOnce(Self::Real) -> Self::Real,
    ) -> Outcome<Self::Matrix>;

    #[doc(hidden)]
    #[track_caller]
    fn named(self, op: &'static str, function: MatrixFn) -> Outcome<Self::Matrix>;
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> BurnHermitianFn for Hermitian<$matrix> {
            type Matrix = $matrix;
            type Real = Tensor<D>;

            fn floor(self, absolute: f64, relative: f64) -> Self {
                or_panic("floor", self.with_floor(absolute, relative))
            }

            fn funm_with_status(
                self,
                f: impl FnOnce(Tensor<D>) -> Tensor<D> + Clone,
                df: impl FnOnce(Tensor<D>) -> Tensor<D>,
            ) -> Outcome<$matrix> {
                funm(self, f, df)
            }

            fn named(self, op: &'static str, function: MatrixFn) -> Outcome<$matrix> {
                named(op, self, function)
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

#[track_caller]
fn named<const D: usize, M: Operand<D>>(
    op: &'static str,
    view: Hermitian<M>,
    function: MatrixFn,
) -> Outcome<M> {
    let (square, arithmetic) = or_panic(op, view.matrix.square());
    let call = or_panic(op, SpectralCall::new(&view, square).and_then(|call| call.of(function)));
    if square.is_empty() {
        return Outcome { status: view.matrix.all_ok(op), value: view.matrix };
    }
    let (value, codes) = Dispatch::apply(view.matrix.widened(arithmetic).into_dispatch(), call);
    Outcome {
        value: M::restored(Tensor::from_dispatch(value), arithmetic),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

#[track_caller]
fn funm<const D: usize, M: Operand<D>>(
    view: Hermitian<M>,
    f: impl FnOnce(Tensor<D>) -> Tensor<D> + Clone,
    df: impl FnOnce(Tensor<D>) -> Tensor<D>,
) -> Outcome<M> {
    let op = "funm";
    let (square, arithmetic) = or_panic(op, view.matrix.square());
    let call = or_panic(op, SpectralCall::new(&view, square));
    if square.is_empty() {
        return Outcome { status: view.matrix.all_ok(op), value: view.matrix };
    }
    let a = view.matrix.widened(arithmetic).into_dispatch();
    let (mut arguments, vectors, values, mut codes) = Dispatch::arguments(a.clone(), call);
    let mut images = evaluate(f.clone(), arguments.clone(), arithmetic.working);
    let has_parameters = images.is_tracked();
    if has_parameters {
        (arguments, codes) =
            Dispatch::safe_arguments(arguments, images.clone().into_dispatch(), codes, call);
    }
    let derivatives = evaluate(df, arguments.clone(), arithmetic.working);
    if has_parameters {
        let arguments = Tensor::<D>::from_dispatch(arguments);
        let is_steep =
            arguments.clone().equal_elem(0).bool_and(derivatives.clone().is_finite().bool_not());
        let moved = arguments.mask_fill(is_steep.clone(), call.beside_zero());
        let second = evaluate(f, moved.into_dispatch(), arithmetic.working);
        // The values stay those at zero.
        images = second.clone() + (images - second).detach().mask_fill(is_steep.bool_not(), 0);
    }
    let [images, derivatives] = [images, derivatives].map(Tensor::into_dispatch);
    let (value, codes) = Dispatch::assemble(vectors, values, codes, images, derivatives, a, call);
    Outcome {
        value: M::restored(Tensor::from_dispatch(value), arithmetic),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

/// What one of `funm`'s closures makes of the `arguments`, in their `dtype`.
#[track_caller]
fn evaluate<const D: usize>(
    closure: impl FnOnce(Tensor<D>) -> Tensor<D>,
    arguments: FloatTensor<Dispatch>,
    dtype: DType,
) -> Tensor<D> {
    let arguments = Tensor::<D>::from_dispatch(arguments);
    let (result, what) = (closure(arguments.clone()), "a closure's argument and result");
    or_panic("funm", same(what, "shape", arguments.dims(), result.dims()));
    or_panic("funm", same(what, "device", arguments.device(), result.device()));
    result.cast(dtype)
}
