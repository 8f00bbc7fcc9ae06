//! The arithmetic that models need around the ops on complex tensors.

use burn::tensor::Tensor;
use num_complex::Complex;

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
}

impl<const D: usize> BurnComplex for Complex<Tensor<D>> {
    type Real = Tensor<D>;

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
}
