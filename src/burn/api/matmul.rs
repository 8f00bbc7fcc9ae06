//! `precise_matmul`.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::matmul::matmul;

/// A matrix product that keeps all the digits of its operands.
///
/// On a GPU with tensor cores, Burn's own `matmul` rounds f32 to TF32, which has three digits. That can make a
/// covariance indefinite.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 2.0]], &Device::flex());
/// let b = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
/// let x: Vec<f32> = a.precise_matmul(b).into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [11.0], epsilon = 1e-6);
/// ```
pub trait BurnMatmul: BurnMatrix {
    /// The product of `[..., m, k]` and `[..., k, n]` matrices of one rank, whose batch dimensions broadcast. Its
    /// backward pass keeps all digits too. f16 and bf16 are computed in f32.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = b.precise_matmul(a).into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [3.0, 6.0, 4.0, 8.0], epsilon = 1e-6);
    /// ```
    ///
    /// # Panics
    ///
    /// If the shapes do not fit, or the operands differ in dtype or device.
    #[must_use]
    #[track_caller]
    fn precise_matmul(self, other: Self) -> Self {
        Self::from_operand(or_panic(
            "precise_matmul",
            matmul(&Burn, self.into_operand(), other.into_operand()),
        ))
    }
}

impl<M: BurnMatrix> BurnMatmul for M {}
