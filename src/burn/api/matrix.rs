//! Real and complex tensors as matrices, and their views.

use burn::backend::DispatchTensor;
use burn::tensor::{Int, Tensor};
use num_complex::Complex;

use crate::types::matrix::{FunctionValues, Matrix, Operand};
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Symmetric, Triangular, Unbalanced, Uplo};

/// Views of Burn matrices, real or [`Complex`], of any rank.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // Each triangle stands for a matrix of its own.
/// let a = Tensor::<2>::from_data([[0.0, 1.0], [2.0, 0.0]], &Device::flex());
/// for (uplo, expected) in [(Uplo::Upper, [-1.0, 1.0]), (Uplo::Lower, [-2.0, 2.0])] {
///     let values: Vec<f32> = a.clone().hermitian(uplo).eigvalsh().into_data().iter().collect();
///     approx::assert_relative_eq!(values[..], expected, epsilon = 1e-5);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "eigencube needs float matrices, but `{Self}` is not a float tensor or a `Complex` of two",
    note = "convert an integer tensor with `.float()`"
)]
pub trait BurnMatrix: Matrix<Raw = DispatchTensor> {
    /// The tensor of each part.
    #[doc(hidden)]
    type Part: BurnMatrix + FunctionValues<Self, Output = Self>;
    /// The [`Complex`] of two such tensors.
    #[doc(hidden)]
    type Complexified: BurnMatrix;

    /// Takes each matrix to be Hermitian, or symmetric if it is real, and reads only one triangle.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [f32::NAN, 2.0]], &Device::flex());
    /// let largest: f32 = a.hermitian(Uplo::Upper).eigvalsh().max().into_scalar();
    /// assert!((largest - 3.0).abs() < 1e-6);
    /// ```
    fn hermitian(self, uplo: Uplo) -> Hermitian<Self> {
        Hermitian::new(self, uplo)
    }

    /// Takes each matrix to equal its transpose, even if it is complex, and reads only one triangle.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The determinant of [i] is i. A Hermitian view would ignore that imaginary part.
    /// let [re, im] = [0.0, 1.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// let (sign, _) = Complex { re, im }.symmetric(Uplo::Lower).ldl().slogdet();
    /// assert_eq!(sign.im.into_scalar::<f32>(), 1.0);
    /// ```
    fn symmetric(self, uplo: Uplo) -> Symmetric<Self> {
        Symmetric { matrix: self, uplo }
    }

    /// Takes each matrix to be triangular, and reads only that triangle.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[2.0, 1.0], [f32::NAN, 4.0]], &Device::flex());
    /// let x: Vec<f32> = a.triangular(Uplo::Upper).inv().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.5, -0.125, 0.0, 0.25], epsilon = 1e-6);
    /// ```
    fn triangular(self, uplo: Uplo) -> Triangular<Self> {
        Triangular { matrix: self, uplo, unit: false }
    }

    /// Turns off the balancing in [`eig`](crate::BurnEig::eig) and `eigvals`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The eigenvalues of an upper triangle come in the order of its diagonal.
    /// let t = Tensor::<2>::from_data([[3.0, 1.0], [0.0, 2.0]], &Device::flex());
    /// assert_eq!(t.unbalanced().eigvals().re.into_data().iter().collect::<Vec<f32>>(), [3.0, 2.0]);
    /// ```
    fn unbalanced(self) -> Unbalanced<Self> {
        Unbalanced { matrix: self }
    }
}

impl<const D: usize> Sealed for Tensor<D> {}
impl<const D: usize> Sealed for Complex<Tensor<D>> {}

impl<const D: usize> Matrix for Tensor<D> {
    type Codes = Tensor<D, Int>;
    type Raw = DispatchTensor;

    fn into_operand(self) -> Operand<DispatchTensor> {
        Operand::real(self.into_dispatch())
    }

    fn from_operand(operand: Operand<DispatchTensor>) -> Self {
        Self::from_dispatch(operand.re)
    }

    fn integers_from_raw(raw: DispatchTensor) -> Self::Codes {
        Tensor::from_dispatch(raw)
    }
}

impl<const D: usize> Matrix for Complex<Tensor<D>> {
    type Codes = Tensor<D, Int>;
    type Raw = DispatchTensor;

    fn into_operand(self) -> Operand<DispatchTensor> {
        Operand::complex(self.re.into_dispatch(), self.im.into_dispatch())
    }

    fn from_operand(operand: Operand<DispatchTensor>) -> Self {
        let Complex { re, im } = operand.into_complex();
        Self::new(Tensor::from_dispatch(re), Tensor::from_dispatch(im))
    }

    fn integers_from_raw(raw: DispatchTensor) -> Self::Codes {
        Tensor::from_dispatch(raw)
    }
}

impl<const D: usize> BurnMatrix for Tensor<D> {
    type Part = Self;
    type Complexified = Complex<Self>;
}

impl<const D: usize> BurnMatrix for Complex<Tensor<D>> {
    type Part = Tensor<D>;
    type Complexified = Self;
}

impl<const D: usize, M: Matrix<Raw = DispatchTensor, Codes = Tensor<D, Int>>> FunctionValues<M>
    for Tensor<D>
{
    type Output = M;
    const IS_COMPLEX: bool = false;
}

impl<const D: usize, M: Matrix<Raw = DispatchTensor, Codes = Tensor<D, Int>>> FunctionValues<M>
    for Complex<Tensor<D>>
{
    type Output = Self;
    const IS_COMPLEX: bool = true;
}
