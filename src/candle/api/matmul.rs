//! `precise_matmul`.

use candle_core::Result;

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::matmul::matmul;

/// A matrix product that keeps all the digits of its operands.
///
/// Candle's own `matmul` can be set to round f32 to TF32, which has three digits. This one never does.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[1.0, 2.0]], &Device::Cpu)?;
/// let b = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
/// let x = a.precise_matmul(&b)?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [11.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
pub trait CandleMatmul: CandleMatrix {
    /// The product of `[..., m, k]` and `[..., k, n]` matrices of one rank, whose batch dimensions broadcast. Its
    /// backward pass keeps all digits too. f16 and bf16 are computed in f32.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[1.0, 2.0]], &Device::Cpu)?;
    /// let b = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = b.precise_matmul(&a)?.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [3.0, 6.0, 4.0, 8.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the shapes do not fit, or the operands differ in dtype or device.
    fn precise_matmul(&self, other: &Self) -> Result<Self> {
        Ok(Self::from_operand(call("precise_matmul", |f| {
            matmul(f, operand(self), operand(other))
        })?))
    }
}

impl<M: CandleMatrix> CandleMatmul for M {}
