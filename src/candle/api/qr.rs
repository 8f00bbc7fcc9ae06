//! `qr` and `qr_full`.

use candle_core::Result;

use super::call::call;
use super::matrix::{CandleMatrix, operand};
use crate::ops::qr::qr;
use crate::types::results::Qr;

/// The QR factorisation of `[..., m, n]` matrices of any rank, by Householder reflectors.
///
/// The diagonal of `R` is real and not negative, so the factors of a matrix of full rank are unique and continuous.
/// PyTorch's may differ from them in sign. A column that depends on those before it has no derivative, and gets a
/// gradient of zero. f16 and bf16 are computed in f32.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[0.0, 2.0], [3.0, 0.0]], &Device::Cpu)?;
/// let x = a.qr()?.r.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [3.0, 0.0, 0.0, 2.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// If `Q` would have more than [`MAX_ORDER`](crate::MAX_ORDER) columns, if the parts of a [`Complex`](crate::Complex)
/// differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait CandleQr: CandleMatrix {
    /// The thin factorisation: `Q` has as many columns as the shorter side of `A`.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.qr()?.q.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn qr(&self) -> Result<Qr<Self>> {
        Ok(Qr::new("qr", call("qr", |f| qr(f, operand(self), false))?))
    }

    /// The same with a square `Q`. Its further columns are a basis of what the columns of `A` leave out. Only the space
    /// that they span has a gradient.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::new(&[[3.0], [4.0]], &Device::Cpu)?;
    /// let x = a.qr_full()?.r.flatten_all()?.to_vec1::<f64>()?;
    /// approx::assert_relative_eq!(x[..], [5.0, 0.0], epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn qr_full(&self) -> Result<Qr<Self>> {
        Ok(Qr::new("qr_full", call("qr_full", |f| qr(f, operand(self), true))?))
    }
}

impl<M: CandleMatrix> CandleQr for M {}
