//! `qr` and `qr_full`.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::qr::qr;
use crate::types::results::Qr;

/// The QR factorisation of `[..., m, n]` matrices of any rank, by Householder reflectors.
///
/// The diagonal of `R` is real and not negative, so the factors of a matrix of full rank are unique and continuous.
/// PyTorch's may differ from them in sign. A column that depends on those before it has no derivative, and gets a
/// gradient of zero. f16 and bf16 are computed in f32.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.qr().r.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [3.0, 0.0, 0.0, 2.0], epsilon = 1e-6);
/// ```
///
/// # Panics
///
/// If `Q` would have more than [`MAX_ORDER`](crate::MAX_ORDER) columns, if the parts of a [`Complex`](crate::Complex)
/// differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnQr: BurnMatrix {
    /// The thin factorisation: `Q` has as many columns as the shorter side of `A`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.qr().q.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-6);
    /// ```
    #[track_caller]
    fn qr(self) -> Qr<Self> {
        Qr::new("qr", or_panic("qr", qr(&Burn, self.into_operand(), false)))
    }

    /// The same with a square `Q`. Its further columns are a basis of what the columns of `A` leave out. Only the space
    /// that they span has a gradient.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.qr_full().r.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [5.0, 0.0], epsilon = 1e-6);
    /// ```
    #[track_caller]
    fn qr_full(self) -> Qr<Self> {
        Qr::new("qr_full", or_panic("qr_full", qr(&Burn, self.into_operand(), true)))
    }
}

impl<M: BurnMatrix> BurnQr for M {}
