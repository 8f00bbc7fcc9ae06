//! Functions of general matrices.

use candle_core::Result;
use num_complex::Complex64;

use super::call::outcome;
use super::matrix::{CandleMatrix, operand};
use crate::ops::function::{funm, matrix_fn};
use crate::types::function::MatrixFn;
use crate::types::results::Outcome;

/// Functions of square Candle matrices, real or [`Complex`](crate::Complex), that need no symmetry.
///
/// f16 and bf16 are computed in f32 and rounded back.
/// [`CandleHermitianFn`](crate::CandleHermitianFn) is faster for Hermitian matrices.
///
/// All but `expm` and integer powers work on a Schur form, and may synchronise with the device if the matrices are large.
/// Their gradients are exact at repeated and defective eigenvalues. A real matrix whose principal value is not real
/// yields NaN and [`NoRealResult`](crate::Failure::NoRealResult): pass it as a [`Complex`](crate::Complex).
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn round_trip<M: CandleMatrixFn>(a: &M) -> candle_core::Result<M> {
///     a.logm()?.expm()
/// }
///
/// let a = Tensor::new(&[[[2.0, 1.0], [0.0, 3.0]], [[0.0, -1.0], [1.0, 0.0]]], &Device::Cpu)?;
/// assert!((round_trip(&a)? - a)?.abs()?.max_all()?.to_scalar::<f64>()? < 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh), and if an exponent is not finite.
pub trait CandleMatrixFn: CandleMatrix {
    /// The matrix exponential `I + A + A²/2! + …`.
    ///
    /// Each matrix of the batch is scaled on its own. One that is not finite, or whose exponential
    /// overflows its dtype, yields NaN and a gradient of zero. So does one that rounding would leave no correct
    /// digit, which is [`IllConditioned`](crate::Failure::IllConditioned). Underflow gives zeros.
    ///
    /// On a GPU, orders above 64 synchronise with the device to learn how many squarings to enqueue, and so
    /// does their backward pass. So may smaller ones that do not fit the device's shared memory.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let shear = Tensor::new(&[[0.0f32, 3.0], [0.0, 0.0]], &Device::Cpu)?.expm()?;
    /// let expected = Tensor::new(&[[1.0f32, 3.0], [0.0, 1.0]], &Device::Cpu)?;
    /// assert!((shear - expected)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn expm(&self) -> Result<Self> {
        Ok(self.expm_with_status()?.value)
    }

    /// [`expm`](Self::expm), with the status of each matrix.
    fn expm_with_status(&self) -> Result<Outcome<Self>> {
        named("expm", self, MatrixFn::Exp)
    }

    /// The principal logarithm. A singular matrix has none.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let quarter_turn = Tensor::new(&[[0.0f32, -1.0], [1.0, 0.0]], &Device::Cpu)?;
    /// let angle: f32 = quarter_turn.logm()?.max_all()?.to_scalar()?;
    /// assert!((angle - std::f32::consts::FRAC_PI_2).abs() < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn logm(&self) -> Result<Self> {
        Ok(self.logm_with_status()?.value)
    }

    /// [`logm`](Self::logm), with the status of each matrix.
    fn logm_with_status(&self) -> Result<Outcome<Self>> {
        named("logm", self, MatrixFn::Log)
    }

    /// The principal square root. A singular matrix has one if its zero eigenvalue is semisimple.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let root = Tensor::new(&[[4.0, 8.0], [0.0, 4.0]], &Device::Cpu)?.sqrtm()?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(root[..], [2.0, 2.0, 0.0, 2.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn sqrtm(&self) -> Result<Self> {
        Ok(self.sqrtm_with_status()?.value)
    }

    /// [`sqrtm`](Self::sqrtm), with the status of each matrix.
    fn sqrtm_with_status(&self) -> Result<Outcome<Self>> {
        named("sqrtm", self, MatrixFn::Sqrt)
    }

    /// The matrix sign, which is −1 on the eigenvalues left of the imaginary axis and 1 on those to its right. One
    /// on the axis gives [`NoPrincipalValue`](crate::Failure::NoPrincipalValue).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let sign = Tensor::new(&[[3.0, 4.0], [0.0, -1.0]], &Device::Cpu)?.signm()?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(sign[..], [1.0, 2.0, 0.0, -1.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn signm(&self) -> Result<Self> {
        Ok(self.signm_with_status()?.value)
    }

    /// [`signm`](Self::signm), with the status of each matrix.
    fn signm_with_status(&self) -> Result<Outcome<Self>> {
        named("signm", self, MatrixFn::Sign)
    }

    /// The principal power `Aᵖ`. An integer power is computed by repeated multiplication, so the eigenvalues may lie anywhere. A negative one
    /// first inverts with pivoting.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let shear = Tensor::new(&[[1.0, 8.0], [0.0, 1.0]], &Device::Cpu)?;
    /// let root = shear.powm(0.25)?.to_vec2::<f64>()?.concat();
    /// approx::assert_relative_eq!(root[..], [1.0, 2.0, 0.0, 1.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn powm(&self, p: f64) -> Result<Self> {
        Ok(self.powm_with_status(p)?.value)
    }

    /// [`powm`](Self::powm), with the status of each matrix.
    fn powm_with_status(&self, p: f64) -> Result<Outcome<Self>> {
        named("powm", self, MatrixFn::Pow(p))
    }

    /// `f(A)`, for an `f` that is analytic near the eigenvalues. Its derivatives come from samples around them.
    ///
    /// `f` runs on the CPU, on any thread, in the backward pass too. So on a GPU the call synchronises, and the triangular
    /// factor visits the host.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The corner of a function of a Jordan block is its derivative.
    /// let sine = Tensor::new(&[[0.0f32, 1.0], [0.0, 0.0]], &Device::Cpu)?.funm(|z| z.sin())?;
    /// assert!((sine.to_vec2::<f32>()?[0][1] - 1.0).abs() < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn funm(&self, f: impl Fn(Complex64) -> Complex64 + Send + Sync + 'static) -> Result<Self> {
        Ok(self.funm_with_status(f)?.value)
    }

    /// [`funm`](Self::funm), with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[2.0]], [[0.0]]], &Device::Cpu)?;
    /// assert_eq!(a.funm_with_status(|z| z.inv())?.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn funm_with_status(
        &self,
        f: impl Fn(Complex64) -> Complex64 + Send + Sync + 'static,
    ) -> Result<Outcome<Self>> {
        outcome("funm", |candle| funm(candle, operand(self), f))
    }

    /// A function that is chosen at run time, with the status of each matrix.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[[1.0f32]], [[100.0]]], &Device::Cpu)?;
    /// assert_eq!(a.matrix_fn(MatrixFn::Exp)?.status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn matrix_fn(&self, function: MatrixFn) -> Result<Outcome<Self>> {
        named("matrix_fn", self, function)
    }
}

impl<M: CandleMatrix> CandleMatrixFn for M {}

fn named<M: CandleMatrix>(method: &'static str, a: &M, function: MatrixFn) -> Result<Outcome<M>> {
    outcome(method, |f| matrix_fn(f, operand(a), function))
}
