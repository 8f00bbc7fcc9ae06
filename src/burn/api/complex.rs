//! The arithmetic that models need around the ops on complex tensors.

use burn::tensor::{AsIndex, SliceArg, Tensor};
use num_complex::{Complex, Complex64};

use super::call::or_panic;
use crate::burn::adapter::Burn;
use crate::ops::matmul::matmul;
use crate::types::matrix::Matrix;
use crate::types::sealed::Sealed;

/// Differentiable arithmetic on a [`Complex`] of two Burn tensors. Shapes broadcast as in Burn.
///
/// ```
/// use burn::tensor::{Device, Tensor};
/// use eigencube::prelude::*;
///
/// let device = Device::flex();
/// let re = Tensor::<2>::from_data([[1.0, 2.0], [2.0, -1.0]], &device);
/// let im = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &device);
/// let v = Complex { re, im }.eigh().vectors;
///
/// let gram = v.clone().adjoint().matmul(v).abs();
/// assert!((gram - Tensor::eye(2, &device)).abs().max().into_scalar::<f32>() < 1e-6);
/// ```
pub trait BurnComplex: Sealed + Sized {
    /// The type of each part.
    type Real;
    /// The [`Complex`] of two tensors of shape `[1]`.
    type Scalar;

    /// The matrix product over the last two dimensions. It never rounds to TF32.
    ///
    /// # Panics
    ///
    /// If the shapes do not multiply, or the operands differ in dtype or device.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [[1.0, 2.0], [3.0, 4.0]].map(|row| Tensor::<2>::from_data([row], &Device::flex()));
    /// let row = Complex { re, im };
    /// assert_eq!(row.clone().matmul(row.adjoint()).re.into_scalar::<f32>(), 30.0);
    /// ```
    #[must_use]
    #[track_caller]
    fn matmul(self, other: Self) -> Self;

    /// The conjugate transpose over the last two dimensions.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [[1.0, 2.0], [3.0, 4.0]].map(|row| Tensor::<2>::from_data([row], &Device::flex()));
    /// let column = Complex { re, im }.adjoint();
    /// assert_eq!(column.im.dims(), [2, 1]);
    /// assert_eq!(column.im.into_data().iter().collect::<Vec<f32>>(), [-3.0, -4.0]);
    /// ```
    #[must_use]
    fn adjoint(self) -> Self;

    /// The conjugate of each entry.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [3.0, 4.0].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// let Complex { re, im } = Complex { re, im }.conj();
    /// assert_eq!((re.into_scalar::<f32>(), im.into_scalar::<f32>()), (3.0, -4.0));
    /// ```
    #[must_use]
    fn conj(self) -> Self;

    /// The sum, entry by entry.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0, 2.0, 3.0, 5.0].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// let Complex { re, im } = Complex::new(a, b).add(Complex::new(c, d));
    /// assert_eq!((re.into_scalar::<f32>(), im.into_scalar::<f32>()), (4.0, 7.0));
    /// ```
    #[must_use]
    fn add(self, other: Self) -> Self;

    /// The difference, entry by entry.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0, 2.0, 3.0, 5.0].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// let Complex { re, im } = Complex::new(a, b).sub(Complex::new(c, d));
    /// assert_eq!((re.into_scalar::<f32>(), im.into_scalar::<f32>()), (-2.0, -3.0));
    /// ```
    #[must_use]
    fn sub(self, other: Self) -> Self;

    /// The product, entry by entry.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c, d] = [1.0, 2.0, 3.0, 5.0].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// let Complex { re, im } = Complex::new(a, b).mul(Complex::new(c, d));
    /// assert_eq!((re.into_scalar::<f32>(), im.into_scalar::<f32>()), (-7.0, 11.0));
    /// ```
    #[must_use]
    fn mul(self, other: Self) -> Self;

    /// The modulus of each entry, without overflow on the way. Its gradient at zero is zero.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The squares of these would overflow f32.
    /// let [re, im] = [3e30, 4e30].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// let modulus: f32 = Complex { re, im }.abs().into_scalar();
    /// approx::assert_relative_eq!(modulus, 5e30, max_relative = 1e-6);
    /// ```
    #[must_use]
    fn abs(self) -> Self::Real;

    /// The product with a number, which is an `f64` or a `Complex<f64>`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [[1.0, 2.0], [3.0, 4.0]].map(|part| Tensor::<1>::from_data(part, &Device::flex()));
    /// let turned = Complex { re, im }.mul_scalar(Complex::I);
    /// assert_eq!(turned.re.into_data().iter().collect::<Vec<f32>>(), [-3.0, -4.0]);
    /// ```
    #[must_use]
    fn mul_scalar(self, factor: impl Into<Complex64>) -> Self;

    /// The product with a real tensor, entry by entry.
    #[must_use]
    fn mul_real(self, factors: Self::Real) -> Self;

    /// The exponential of each entry. That of the matrix is [`expm`](crate::BurnMatrixFn::expm).
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [0.0, std::f32::consts::PI].map(|x| Tensor::<1>::from_data([x], &Device::flex()));
    /// approx::assert_relative_eq!(Complex { re, im }.exp().re.into_scalar::<f32>(), -1.0, epsilon = 1e-6);
    /// ```
    #[must_use]
    fn exp(self) -> Self;

    /// The sum of all entries.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [[1.0, 2.0], [3.0, 4.0]].map(|part| Tensor::<1>::from_data(part, &Device::flex()));
    /// assert_eq!(Complex { re, im }.sum().im.into_scalar::<f32>(), 7.0);
    /// ```
    #[must_use]
    fn sum(self) -> Self::Scalar;

    /// The sums along a dimension, which keeps a length of 1.
    #[must_use]
    fn sum_dim(self, dim: impl AsIndex) -> Self;

    /// The entries that Burn's `slice` selects.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [re, im] = [[1.0, 2.0], [3.0, 4.0]].map(|part| Tensor::<1>::from_data(part, &Device::flex()));
    /// assert_eq!(Complex { re, im }.slice(1..).im.into_scalar::<f32>(), 4.0);
    /// ```
    #[must_use]
    fn slice(self, ranges: impl SliceArg + Clone) -> Self;

    /// The `len` entries from `start` on, along a dimension.
    #[must_use]
    fn narrow(self, dim: usize, start: usize, len: usize) -> Self;

    /// The transpose over the last two dimensions, which conjugates nothing.
    #[must_use]
    fn transpose(self) -> Self;
}

impl<const D: usize> BurnComplex for Complex<Tensor<D>> {
    type Real = Tensor<D>;
    type Scalar = Complex<Tensor<1>>;

    fn matmul(self, other: Self) -> Self {
        Self::from_operand(or_panic(
            "matmul",
            matmul(&Burn, self.into_operand(), other.into_operand()),
        ))
    }

    fn adjoint(self) -> Self {
        Complex::new(self.re.transpose(), (-self.im).transpose())
    }

    fn conj(self) -> Self {
        Complex::new(self.re, -self.im)
    }

    fn add(self, other: Self) -> Self {
        Complex::new(self.re + other.re, self.im + other.im)
    }

    fn sub(self, other: Self) -> Self {
        Complex::new(self.re - other.re, self.im - other.im)
    }

    fn mul(self, other: Self) -> Self {
        Complex::new(
            self.re.clone() * other.re.clone() - self.im.clone() * other.im.clone(),
            self.re * other.im + self.im * other.re,
        )
    }

    fn abs(self) -> Tensor<D> {
        // |z| = Re(z̄·u) for the unit u = z/|z|, and the gradient of |z| is u. So u can be a
        // constant, which is free to be scaled, and to be zero at the origin.
        let [re, im] =
            [&self.re, &self.im].map(|part| part.clone().detach().set_require_grad(false));
        let larger = re.clone().abs().max_pair(im.clone().abs());
        let origin = larger.clone().equal_elem(0.0);
        let larger = larger.mask_fill(origin.clone(), 1.0);
        // ∞/∞ counts as ±1, so that the modulus of an infinite entry is infinite.
        let ratio = |part: Tensor<D>| {
            (part.clone() / larger.clone()).mask_where(part.clone().is_inf(), part.sign())
        };
        let (cos, sin) = (ratio(re), ratio(im));
        let length = (cos.clone().square() + sin.clone().square()).sqrt().mask_fill(origin, 1.0);
        self.re * (cos / length.clone()) + self.im * (sin / length)
    }

    fn mul_scalar(self, factor: impl Into<Complex64>) -> Self {
        let Complex64 { re: x, im: y } = factor.into();
        // Zero times an infinite part would make the other NaN.
        if y == 0.0 {
            return Complex::new(self.re * x, self.im * x);
        }
        Complex::new(self.re.clone() * x - self.im.clone() * y, self.re * y + self.im * x)
    }

    fn mul_real(self, factors: Self::Real) -> Self {
        Complex::new(self.re * factors.clone(), self.im * factors)
    }

    fn exp(self) -> Self {
        Complex::new(self.im.clone().cos(), self.im.sin()).mul_real(self.re.exp())
    }

    fn sum(self) -> Self::Scalar {
        Complex::new(self.re.sum(), self.im.sum())
    }

    fn sum_dim(self, dim: impl AsIndex) -> Self {
        Complex::new(self.re.sum_dim(dim), self.im.sum_dim(dim))
    }

    fn slice(self, ranges: impl SliceArg + Clone) -> Self {
        Complex::new(self.re.slice(ranges.clone()), self.im.slice(ranges))
    }

    fn narrow(self, dim: usize, start: usize, len: usize) -> Self {
        Complex::new(self.re.narrow(dim, start, len), self.im.narrow(dim, start, len))
    }

    fn transpose(self) -> Self {
        Complex::new(self.re.transpose(), self.im.transpose())
    }
}
