//! The arithmetic that models need around the ops on complex tensors.

use candle_core::shape::{Dim, Dims};
use candle_core::{IndexOp, Result, Tensor};
use num_complex::{Complex, Complex64};

use super::call::call;
use super::matrix::operand;
use crate::candle::adapter::{Candle, keeps_graph};
use crate::ops::matmul::matmul;
use crate::ops::operand::Arithmetic;
use crate::types::matrix::Operand;
use crate::types::sealed::Sealed;

/// Differentiable arithmetic on a [`Complex`] of two Candle tensors. Shapes broadcast.
///
/// Each method returns an error if the parts of an operand do not match, or are not floats.
///
/// ```
/// use candle_core::{DType, Device, Tensor};
/// use eigencube::prelude::*;
///
/// let re = Tensor::new(&[[1.0f32, 2.0], [2.0, -1.0]], &Device::Cpu)?;
/// let im = Tensor::new(&[[0.0f32, -1.0], [1.0, 0.0]], &Device::Cpu)?;
/// let v = Complex { re, im }.eigh()?.vectors;
///
/// let gram = v.adjoint()?.matmul(&v)?.abs()?;
/// let error = (gram - Tensor::eye(2, DType::F32, &Device::Cpu))?.abs()?.max_all()?;
/// assert!(error.to_scalar::<f32>()? < 1e-6);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleComplex: Sealed + Sized {
    /// The matrix product over the last two dimensions, of operands of one rank. It never rounds
    /// to TF32.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let re = Tensor::new(&[[1.0, 2.0]], &Device::Cpu)?;
    /// let row = Complex { re, im: Tensor::new(&[[3.0, 4.0]], &Device::Cpu)? };
    /// assert_eq!(row.matmul(&row.adjoint()?)?.re.to_vec2::<f64>()?, [[30.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn matmul(&self, other: &Self) -> Result<Self>;

    /// The conjugate transpose over the last two dimensions.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let re = Tensor::new(&[[1.0, 2.0]], &Device::Cpu)?;
    /// let row = Complex { re, im: Tensor::new(&[[3.0, 4.0]], &Device::Cpu)? };
    /// assert_eq!(row.adjoint()?.im.to_vec2::<f64>()?, [[-3.0], [-4.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn adjoint(&self) -> Result<Self>;

    /// The conjugate of each entry.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let z = Complex::new(Tensor::new(&[3.0], &Device::Cpu)?, Tensor::new(&[4.0], &Device::Cpu)?);
    /// assert_eq!(z.conj()?.im.to_vec1::<f64>()?, [-4.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn conj(&self) -> Result<Self>;

    /// The sum, entry by entry.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0f64, 2.0, 3.0, 5.0].map(|x| Tensor::new(x, &Device::Cpu));
    /// let Complex { re, im } = Complex::new(a?, b?).add(&Complex::new(c?, d?))?;
    /// assert_eq!((re.to_scalar::<f64>()?, im.to_scalar::<f64>()?), (4.0, 7.0));
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn add(&self, other: &Self) -> Result<Self>;

    /// The difference, entry by entry.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0f64, 2.0, 3.0, 5.0].map(|x| Tensor::new(x, &Device::Cpu));
    /// let Complex { re, im } = Complex::new(a?, b?).sub(&Complex::new(c?, d?))?;
    /// assert_eq!((re.to_scalar::<f64>()?, im.to_scalar::<f64>()?), (-2.0, -3.0));
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn sub(&self, other: &Self) -> Result<Self>;

    /// The product, entry by entry.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0f64, 2.0, 3.0, 5.0].map(|x| Tensor::new(x, &Device::Cpu));
    /// let Complex { re, im } = Complex::new(a?, b?).mul(&Complex::new(c?, d?))?;
    /// assert_eq!((re.to_scalar::<f64>()?, im.to_scalar::<f64>()?), (-7.0, 11.0));
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn mul(&self, other: &Self) -> Result<Self>;

    /// The modulus of each entry, without overflow on the way. Its gradient at zero is zero.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The squares of these would overflow f32.
    /// let z = Complex::new(Tensor::new(&[3e30f32], &Device::Cpu)?, Tensor::new(&[4e30f32], &Device::Cpu)?);
    /// let modulus = z.abs()?.to_vec1::<f32>()?[0];
    /// approx::assert_relative_eq!(modulus, 5e30, max_relative = 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn abs(&self) -> Result<Tensor>;

    /// The product with a number, which is an `f64` or a `Complex<f64>`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let z = Complex::new(Tensor::new(&[1.0, 2.0], &Device::Cpu)?, Tensor::new(&[3.0, 4.0], &Device::Cpu)?);
    /// assert_eq!(z.mul_scalar(Complex::I)?.re.to_vec1::<f64>()?, [-3.0, -4.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn mul_scalar(&self, factor: impl Into<Complex64>) -> Result<Self>;

    /// The product with a real tensor, entry by entry.
    fn mul_real(&self, factors: &Tensor) -> Result<Self>;

    /// The exponential of each entry. That of the matrix is [`expm`](crate::CandleMatrixFn::expm).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let z = Complex::new(Tensor::new(&[1.0, 2.0], &Device::Cpu)?, Tensor::new(&[3.0, 4.0], &Device::Cpu)?);
    /// approx::assert_relative_eq!(z.exp()?.re.to_vec1::<f64>()?[0], 1f64.exp() * 3f64.cos(), epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn exp(&self) -> Result<Self>;

    /// The sum of all entries.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let z = Complex::new(Tensor::new(&[1.0, 2.0], &Device::Cpu)?, Tensor::new(&[3.0, 4.0], &Device::Cpu)?);
    /// assert_eq!(z.sum_all()?.im.to_scalar::<f64>()?, 7.0);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn sum_all(&self) -> Result<Self>;

    /// The sums along some dimensions, which are dropped.
    fn sum(&self, dims: impl Dims + Clone) -> Result<Self>;

    /// The same, where those dimensions keep a length of 1.
    fn sum_keepdim(&self, dims: impl Dims + Clone) -> Result<Self>;

    /// The entries that Candle's `i` selects.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let z = Complex::new(Tensor::new(&[1.0, 2.0], &Device::Cpu)?, Tensor::new(&[3.0, 4.0], &Device::Cpu)?);
    /// assert_eq!(z.i(1..)?.im.to_vec1::<f64>()?, [4.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn i<I: Clone>(&self, index: I) -> Result<Self>
    where
        Tensor: IndexOp<I>;

    /// The `len` entries from `start` on, along a dimension.
    fn narrow(&self, dim: impl Dim + Copy, start: usize, len: usize) -> Result<Self>;

    /// The transpose over the last two dimensions, which conjugates nothing.
    fn t(&self) -> Result<Self>;
}

impl CandleComplex for Complex<Tensor> {
    fn matmul(&self, other: &Self) -> Result<Self> {
        call("matmul", |f| matmul(f, operand(self), operand(other))).map(Operand::into_complex)
    }

    fn adjoint(&self) -> Result<Self> {
        check("adjoint", &[self])?;
        Ok(Complex::new(self.re.t()?, self.im.neg()?.t()?))
    }

    fn conj(&self) -> Result<Self> {
        check("conj", &[self])?;
        Ok(Complex::new(self.re.clone(), self.im.neg()?))
    }

    fn add(&self, other: &Self) -> Result<Self> {
        check("add", &[self, other])?;
        Ok(Complex::new(self.re.broadcast_add(&other.re)?, self.im.broadcast_add(&other.im)?))
    }

    fn sub(&self, other: &Self) -> Result<Self> {
        check("sub", &[self, other])?;
        Ok(Complex::new(self.re.broadcast_sub(&other.re)?, self.im.broadcast_sub(&other.im)?))
    }

    fn mul(&self, other: &Self) -> Result<Self> {
        check("mul", &[self, other])?;
        Ok(Complex::new(
            (self.re.broadcast_mul(&other.re)? - self.im.broadcast_mul(&other.im))?,
            (self.re.broadcast_mul(&other.im)? + self.im.broadcast_mul(&other.re))?,
        ))
    }

    fn abs(&self) -> Result<Tensor> {
        check("abs", &[self])?;
        // |z| = Re(z̄·u) for the unit u = z/|z|, and the gradient of |z| is u. So only a second derivative needs that
        // of u, which is free to be scaled, and to be zero at the origin.
        let [re, im] = [&self.re, &self.im]
            .map(|part| if keeps_graph() { part.clone() } else { part.detach() });
        let larger = re.detach().abs()?.maximum(&im.detach().abs()?)?;
        let (origin, ones) = (larger.eq(0.0)?, larger.ones_like()?);
        let larger = origin.where_cond(&ones, &larger)?;
        // ∞/∞ counts as ±1, so that the modulus of an infinite entry is infinite.
        let ratio = |part: &Tensor| {
            part.abs()?.eq(f64::INFINITY)?.where_cond(&part.sign()?, &(part / &larger)?)
        };
        let (cos, sin) = (ratio(&re)?, ratio(&im)?);
        let length = origin.where_cond(&ones, &(cos.sqr()? + sin.sqr())?)?.sqrt()?;
        (&self.re * (cos / &length))? + (&self.im * (sin / &length))
    }

    fn mul_scalar(&self, factor: impl Into<Complex64>) -> Result<Self> {
        let Complex64 { re: x, im: y } = factor.into();
        let scaled = each_part("mul_scalar", self, |part| part * x)?;
        // Zero times an infinite part would make the other NaN.
        if y == 0.0 {
            return Ok(scaled);
        }
        Ok(Complex::new((scaled.re - &self.im * y)?, (scaled.im + &self.re * y)?))
    }

    fn mul_real(&self, factors: &Tensor) -> Result<Self> {
        each_part("mul_real", self, |part| part.broadcast_mul(factors))
    }

    fn exp(&self) -> Result<Self> {
        check("exp", &[self])?;
        Complex::new(self.im.cos()?, self.im.sin()?).mul_real(&self.re.exp()?)
    }

    fn sum_all(&self) -> Result<Self> {
        each_part("sum_all", self, Tensor::sum_all)
    }

    fn sum(&self, dims: impl Dims + Clone) -> Result<Self> {
        each_part("sum", self, |part| part.sum(dims.clone()))
    }

    fn sum_keepdim(&self, dims: impl Dims + Clone) -> Result<Self> {
        each_part("sum_keepdim", self, |part| part.sum_keepdim(dims.clone()))
    }

    fn i<I: Clone>(&self, index: I) -> Result<Self>
    where
        Tensor: IndexOp<I>,
    {
        each_part("i", self, |part| part.i(index.clone()))
    }

    fn narrow(&self, dim: impl Dim + Copy, start: usize, len: usize) -> Result<Self> {
        each_part("narrow", self, |part| part.narrow(dim, start, len))
    }

    fn t(&self) -> Result<Self> {
        each_part("t", self, Tensor::t)
    }
}

fn each_part(
    method: &'static str,
    z: &Complex<Tensor>,
    step: impl Fn(&Tensor) -> Result<Tensor>,
) -> Result<Complex<Tensor>> {
    check(method, &[z])?;
    Ok(Complex::new(step(&z.re)?, step(&z.im)?))
}

/// Candle would broadcast mismatched parts, and panic on integer ones.
fn check(method: &'static str, operands: &[&Complex<Tensor>]) -> Result<()> {
    call(method, |_| {
        Ok(operands.iter().try_for_each(|&z| Arithmetic::of::<Candle>(&operand(z)).map(drop))?)
    })
}
