//! Real and complex tensors as matrices, and their views.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::call::call;
use crate::candle::adapter::Candle;
use crate::ops::operand::check_parts;
use crate::types::matrix::{FunctionValues, Matrix, Operand};
use crate::types::misuse;
use crate::types::sealed::Sealed;
use crate::types::view::{Hermitian, Symmetric, Triangular, Unbalanced, Uplo};

/// Views of Candle matrices, real or [`Complex`].
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // Each triangle stands for a matrix of its own.
/// let a = Tensor::new(&[[0.0, 1.0], [2.0, 0.0]], &Device::Cpu)?;
/// for (uplo, expected) in [(Uplo::Upper, [-1.0, 1.0]), (Uplo::Lower, [-2.0, 2.0])] {
///     let values = a.hermitian(uplo)?.eigvalsh()?.to_vec1::<f64>()?;
///     approx::assert_relative_eq!(values[..], expected, epsilon = 1e-12);
/// }
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleMatrix: Matrix<Codes = Tensor, Raw = Tensor> {
    /// Takes each matrix to be Hermitian, or symmetric if it is real, and reads only one triangle.
    ///
    /// # Errors
    ///
    /// If the matrices are not square, or the parts of a [`Complex`] do not match.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[2.0, 1.0], [f32::NAN, 2.0]], &Device::Cpu)?;
    /// let largest: f32 = a.hermitian(Uplo::Upper)?.eigvalsh()?.max(0)?.to_scalar()?;
    /// assert!((largest - 3.0).abs() < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn hermitian(&self, uplo: Uplo) -> Result<Hermitian<Self>> {
        Ok(Hermitian::new(viewable("hermitian", self)?, uplo))
    }

    /// Takes each matrix to equal its transpose, even if it is complex, and reads only one triangle.
    ///
    /// # Errors
    ///
    /// As for [`hermitian`](Self::hermitian).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The determinant of [i] is i. A Hermitian view would ignore that imaginary part.
    /// let a = Complex::new(Tensor::new(&[[0.0]], &Device::Cpu)?, Tensor::new(&[[1.0]], &Device::Cpu)?);
    /// let (sign, _) = a.symmetric(Uplo::Lower)?.ldl()?.slogdet()?;
    /// assert_eq!(sign.im.to_vec2::<f64>()?, [[1.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn symmetric(&self, uplo: Uplo) -> Result<Symmetric<Self>> {
        Ok(Symmetric { matrix: viewable("symmetric", self)?, uplo })
    }

    /// Takes each matrix to be triangular, and reads only that triangle.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[2.0, 1.0], [f64::NAN, 4.0]], &Device::Cpu)?;
    /// let x = a.triangular(Uplo::Upper)?.inv()?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.5, -0.125, 0.0, 0.25], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`hermitian`](Self::hermitian).
    fn triangular(&self, uplo: Uplo) -> Result<Triangular<Self>> {
        Ok(Triangular { matrix: viewable("triangular", self)?, uplo, unit: false })
    }

    /// Turns off the balancing in [`eig`](crate::CandleEig::eig) and `eigvals`.
    ///
    /// # Errors
    ///
    /// As for [`hermitian`](Self::hermitian).
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The eigenvalues of an upper triangle come in the order of its diagonal.
    /// let t = Tensor::new(&[[3.0, 1.0], [0.0, 2.0]], &Device::Cpu)?;
    /// assert_eq!(t.unbalanced()?.eigvals()?.re.to_vec1::<f64>()?, [3.0, 2.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn unbalanced(&self) -> Result<Unbalanced<Self>> {
        Ok(Unbalanced { matrix: viewable("unbalanced", self)? })
    }
}

impl Sealed for Tensor {}
impl Sealed for Complex<Tensor> {}

impl Matrix for Tensor {
    type Codes = Tensor;
    type Raw = Tensor;

    fn into_operand(self) -> Operand<Tensor> {
        Operand::real(self)
    }

    fn from_operand(operand: Operand<Tensor>) -> Self {
        operand.re
    }

    fn integers_from_raw(raw: Tensor) -> Tensor {
        raw
    }
}

impl Matrix for Complex<Tensor> {
    type Codes = Tensor;
    type Raw = Tensor;

    fn into_operand(self) -> Operand<Tensor> {
        Operand::complex(self.re, self.im)
    }

    fn from_operand(operand: Operand<Tensor>) -> Self {
        operand.into_complex()
    }

    fn integers_from_raw(raw: Tensor) -> Tensor {
        raw
    }
}

impl CandleMatrix for Tensor {}
impl CandleMatrix for Complex<Tensor> {}

impl<M: CandleMatrix> FunctionValues<M> for Tensor {
    type Output = M;
    const IS_COMPLEX: bool = false;
}

impl<M: CandleMatrix> FunctionValues<M> for Complex<Tensor> {
    type Output = Self;
    const IS_COMPLEX: bool = true;
}

pub(super) fn operand(matrix: &impl CandleMatrix) -> Operand<Tensor> {
    matrix.clone().into_operand()
}

fn viewable<M: CandleMatrix>(method: &'static str, matrix: &M) -> Result<M> {
    let operand = operand(matrix);
    call(method, |_| {
        Ok(check_parts::<Candle>(&operand).and_then(|()| misuse::order(operand.re.dims()))?)
    })?;
    Ok(matrix.clone())
}
