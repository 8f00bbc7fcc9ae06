//! Functions of general matrices.

use num_complex::Complex64;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::function::{funm, matrix_fn};
use crate::types::function::MatrixFn;
use crate::types::results::Outcome;

/// Functions of square matrices of any rank, real or [`Complex`](crate::Complex), that need no symmetry.
///
/// f16 and bf16 are computed in f32 and rounded back. [`BurnHermitianFn`](crate::BurnHermitianFn) is
/// faster for Hermitian matrices.
///
/// All but `expm` and integer powers work on a Schur form, and synchronise with the device where
/// [`BurnSchur`](crate::BurnSchur) does. `logm` and fractional powers also synchronise after each square root, if three
/// complex triangles exceed shared memory. Their backward passes reuse the form, at twice its order, and are exact
/// at repeated and defective eigenvalues.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn round_trip<M: BurnMatrixFn>(a: M) -> M {
///     a.logm().expm()
/// }
///
/// let a = Tensor::<3>::from_data([[[2.0, 1.0], [0.0, 3.0]], [[0.0, -1.0], [1.0, 0.0]]], &Device::flex());
/// assert!((round_trip(a.clone()) - a).abs().max().into_scalar::<f32>() < 1e-5);
/// ```
///
/// # Failure
///
/// A real matrix whose principal value is not real yields NaN and
/// [`NoRealResult`](crate::Failure::NoRealResult): pass it as a [`Complex`](crate::Complex). An eigenvalue counts as lying on a
/// pole or a branch cut if its own rounding error reaches that far. Each function has a `_with_status` form.
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnMatrixFn: BurnMatrix {
    /// The matrix exponential `I + A + A²/2! + …`.
    ///
    /// Each matrix of the batch is scaled on its own. One that is not finite, or whose exponential
    /// overflows its dtype, yields NaN and a gradient of zero. So does one that rounding would leave no correct
    /// digit, which is [`IllConditioned`](crate::Failure::IllConditioned). Underflow gives zeros.
    ///
    /// On a GPU, orders above 64 synchronise with the device to learn how many squarings to enqueue, and so
    /// does their backward pass. So may smaller ones that do not fit the device's shared memory.
    ///
    /// # Gradient
    ///
    /// The Fréchet derivative of the exponential at `Aᴴ`, in the direction of the incoming gradient.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let (device, angle) = (Device::flex(), std::f32::consts::FRAC_PI_2);
    /// let rotation = Tensor::<2>::from_data([[0.0, -angle], [angle, 0.0]], &device).expm();
    ///
    /// let quarter_turn = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &device);
    /// assert!((rotation - quarter_turn).abs().max().into_scalar::<f32>() < 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn expm(self) -> Self {
        self.expm_with_status().value
    }

    /// [`expm`](Self::expm), with the status of each matrix.
    #[track_caller]
    fn expm_with_status(self) -> Outcome<Self> {
        named("expm", self, MatrixFn::Exp)
    }

    /// The principal logarithm. A singular matrix has none.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let quarter_turn = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &Device::flex());
    /// let angle: f32 = quarter_turn.logm().max().into_scalar();
    /// assert!((angle - std::f32::consts::FRAC_PI_2).abs() < 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn logm(self) -> Self {
        self.logm_with_status().value
    }

    /// [`logm`](Self::logm), with the status of each matrix.
    #[track_caller]
    fn logm_with_status(self) -> Outcome<Self> {
        named("logm", self, MatrixFn::Log)
    }

    /// The principal square root. A singular matrix has one if its zero eigenvalue is semisimple, and is
    /// [`Singular`](crate::Failure::Singular) otherwise. The gradient is then the one along matrices of the
    /// same rank.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let root = Tensor::<2>::from_data([[4.0, 8.0], [0.0, 4.0]], &Device::flex()).sqrtm();
    /// assert_eq!(root.sum().into_scalar::<f32>(), 6.0);
    /// ```
    #[must_use]
    #[track_caller]
    fn sqrtm(self) -> Self {
        self.sqrtm_with_status().value
    }

    /// [`sqrtm`](Self::sqrtm), with the status of each matrix.
    #[track_caller]
    fn sqrtm_with_status(self) -> Outcome<Self> {
        named("sqrtm", self, MatrixFn::Sqrt)
    }

    /// The matrix sign, which is −1 on the eigenvalues left of the imaginary axis and 1 on those to its right. One
    /// on the axis gives [`NoPrincipalValue`](crate::Failure::NoPrincipalValue).
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let sign = Tensor::<2>::from_data([[3.0, 4.0], [0.0, -1.0]], &Device::flex()).signm();
    /// assert_eq!(sign.max().into_scalar::<f32>(), 2.0);
    /// ```
    #[must_use]
    #[track_caller]
    fn signm(self) -> Self {
        self.signm_with_status().value
    }

    /// [`signm`](Self::signm), with the status of each matrix.
    #[track_caller]
    fn signm_with_status(self) -> Outcome<Self> {
        named("signm", self, MatrixFn::Sign)
    }

    /// The principal power `Aᵖ`.
    ///
    /// An integer power is computed by repeated multiplication, so the eigenvalues may lie anywhere. A negative one first inverts with pivoting,
    /// and a matrix within rounding of a singular one is [`Singular`](crate::Failure::Singular). Other powers treat zero as `sqrtm` does if they are
    /// positive, and as `logm` does if not.
    ///
    /// # Panics
    ///
    /// If `p` is not finite.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let shear = Tensor::<2>::from_data([[1.0, 8.0], [0.0, 1.0]], &Device::flex());
    /// assert!((shear.powm(0.25).max().into_scalar::<f32>() - 2.0).abs() < 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn powm(self, p: f64) -> Self {
        self.powm_with_status(p).value
    }

    /// [`powm`](Self::powm), with the status of each matrix.
    #[track_caller]
    fn powm_with_status(self, p: f64) -> Outcome<Self> {
        named("powm", self, MatrixFn::Pow(p))
    }

    /// `f(A)`, for an `f` that is analytic near the eigenvalues. Its derivatives come from samples around them.
    ///
    /// `f` runs on the CPU, on any thread, in the backward pass too. So on a GPU the call synchronises, and the triangular
    /// factor visits the host.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// // The corner of a function of a Jordan block is its derivative.
    /// let sine = Tensor::<2>::from_data([[0.0, 1.0], [0.0, 0.0]], &Device::flex()).funm(|z| z.sin());
    /// assert!((sine.sum().into_scalar::<f32>() - 1.0).abs() < 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn funm(self, f: impl Fn(Complex64) -> Complex64 + Send + Sync + 'static) -> Self {
        self.funm_with_status(f).value
    }

    /// [`funm`](Self::funm), with the status of each matrix. It is [`NonFinite`](crate::Failure::NonFinite) if `f`
    /// is not finite at an eigenvalue or panics there, and [`NoConvergence`](crate::Failure::NoConvergence) if it is
    /// not analytic at a repeated one, or at any if `A` needs a gradient. It is
    /// [`IllConditioned`](crate::Failure::IllConditioned) if the value or that gradient would be off by over 1%.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<3>::from_data([[[2.0]], [[0.0]]], &Device::flex());
    /// assert_eq!(a.funm_with_status(|z| z.inv()).status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn funm_with_status(
        self,
        f: impl Fn(Complex64) -> Complex64 + Send + Sync + 'static,
    ) -> Outcome<Self> {
        Outcome::from_raw("funm", or_panic("funm", funm(&Burn, self.into_operand(), f)))
    }

    /// A function that is chosen at run time, with the status of each matrix.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[1.0]], [[100.0]]], &Device::flex());
    /// assert_eq!(a.matrix_fn(MatrixFn::Exp).status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn matrix_fn(self, function: MatrixFn) -> Outcome<Self> {
        named("matrix_fn", self, function)
    }
}

impl<M: BurnMatrix> BurnMatrixFn for M {}

#[track_caller]
fn named<M: BurnMatrix>(method: &'static str, a: M, function: MatrixFn) -> Outcome<M> {
    Outcome::from_raw(method, or_panic(method, matrix_fn(&Burn, a.into_operand(), function)))
}
