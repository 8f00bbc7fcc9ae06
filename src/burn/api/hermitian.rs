//! Functions of Hermitian matrices.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::hermitian::{funm, matrix_fn};
use crate::types::function::MatrixFn;
use crate::types::matrix::{FunctionValues, Matrix, Operand};
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::Hermitian;

/// `f(A) = V f(w) Vᴴ` on a [`hermitian`](crate::BurnMatrix::hermitian) view of any rank.
///
/// Unlike the same product assembled from `eigh`, these have exact gradients at repeated eigenvalues.
/// f16 and bf16 are computed in f32 and rounded back. A call synchronises with the device where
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
/// The `_with_status` form of each function returns the [`Status`](crate::Status).
///
/// | Failure | When |
/// |---|---|
/// | `Singular` | `logm` or a negative power meets an eigenvalue that [counts as zero](Hermitian::zero_tolerance) |
/// | `NoPrincipalValue` | `signm` meets one |
/// | `NoRealResult` | `logm` or a fractional power of a real matrix meets a negative eigenvalue |
/// | `NonFinite` | The matrix is not finite, or an `f(w)` overflows its dtype |
/// | `IllConditioned` | The error of an eigenvalue would leave `expm` no correct digit |
///
/// A [`Complex`](crate::Complex) matrix with negative eigenvalues gets the principal value, which is not Hermitian.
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
/// of a [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnHermitianFn: Sealed + Sized {
    /// The matrices of the view, and of the results.
    type Matrix: Matrix;
    /// A real tensor of the same rank.
    type Real: FunctionValues<Self::Matrix, Output = Self::Matrix>;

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
        self.expm_with_status().value
    }

    /// [`expm`](Self::expm), with the status of each matrix.
    #[track_caller]
    fn expm_with_status(self) -> Outcome<Self::Matrix> {
        self.named("expm", MatrixFn::Exp)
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
        self.logm_with_status().value
    }

    /// [`logm`](Self::logm), with the status of each matrix.
    #[track_caller]
    fn logm_with_status(self) -> Outcome<Self::Matrix> {
        self.named("logm", MatrixFn::Log)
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
        self.sqrtm_with_status().value
    }

    /// [`sqrtm`](Self::sqrtm), with the status of each matrix.
    #[track_caller]
    fn sqrtm_with_status(self) -> Outcome<Self::Matrix> {
        self.named("sqrtm", MatrixFn::Sqrt)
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
        self.signm_with_status().value
    }

    /// [`signm`](Self::signm), with the status of each matrix.
    #[track_caller]
    fn signm_with_status(self) -> Outcome<Self::Matrix> {
        self.named("signm", MatrixFn::Sign)
    }

    /// The power `p`, which must be finite. An integer power also takes negative eigenvalues. To learn an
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
        self.powm_with_status(p).value
    }

    /// [`powm`](Self::powm), with the status of each matrix.
    #[track_caller]
    fn powm_with_status(self, p: f64) -> Outcome<Self::Matrix> {
        self.named("powm", MatrixFn::Pow(p))
    }

    /// A function that is chosen at run time, with the status of each matrix.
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
    /// Both may instead return a [`Complex`](crate::Complex) of two such tensors. The result is then complex, and still takes
    /// one decomposition.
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
    fn funm<V: FunctionValues<Self::Matrix>>(
        self,
        f: impl FnOnce(Self::Real) -> V + Clone,
        df: impl FnOnce(Self::Real) -> V,
    ) -> V::Output {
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
    fn funm_with_status<V: FunctionValues<Self::Matrix>>(
        self,
        f: impl FnOnce(Self::Real) -> V + Clone,
        df: impl FnOnce(Self::Real) -> V,
    ) -> Outcome<V::Output>;

    #[doc(hidden)]
    #[track_caller]
    fn named(self, method: &'static str, function: MatrixFn) -> Outcome<Self::Matrix>;
}

impl<M: BurnMatrix> BurnHermitianFn for Hermitian<M> {
    type Matrix = M;
    type Real = M::Part;

    fn floor(self, absolute: f64, relative: f64) -> Self {
        or_panic("floor", self.with_floor(absolute, relative))
    }

    fn funm_with_status<V: FunctionValues<Self::Matrix>>(
        self,
        f: impl FnOnce(M::Part) -> V + Clone,
        df: impl FnOnce(M::Part) -> V,
    ) -> Outcome<V::Output> {
        let typed = |w| M::Part::from_operand(Operand::real(w));
        let result = funm(
            &Burn,
            self.map(M::into_operand),
            V::IS_COMPLEX,
            |w| Ok(f(typed(w)).into_operand()),
            |w| Ok(df(typed(w)).into_operand()),
        );
        Outcome::from_raw("funm", or_panic("funm", result))
    }

    fn named(self, method: &'static str, function: MatrixFn) -> Outcome<M> {
        Outcome::from_raw(
            method,
            or_panic(method, matrix_fn(&Burn, self.map(M::into_operand), function)),
        )
    }
}
