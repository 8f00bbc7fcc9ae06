//! `spectral_norm`, `nuclear_norm` and `cond`.

use eigencube_base::svd::Weighing;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::svd;
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;

/// Functions of the singular values of `[..., m, n]` matrices. Each is real and `[..., 1, 1]`, and has a gradient.
///
/// f16 and bf16 are computed in f32. On a GPU, an f32 matrix with a side above 32 makes the call synchronise with
/// the device.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.spectral_norm().into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnNorms: BurnMatrix {
    /// The largest singular value, which is the 2-norm. Where that is tied, the gradient is that of one of them.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.spectral_norm().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn spectral_norm(self) -> Self::Part {
        self.spectral_norm_with_status().value
    }

    /// [`spectral_norm`](Self::spectral_norm), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// assert_eq!(a.spectral_norm_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn spectral_norm_with_status(self) -> Outcome<Self::Part, Self> {
        let (value, status) = or_panic(
            "spectral_norm",
            svd::scalar(&Burn, self.into_operand(), Weighing::SpectralNorm),
        );
        Outcome::new("spectral_norm", Matrix::from_operand(Operand::real(value)), status)
    }

    /// The sum of the singular values. Those that are zero have a gradient of zero.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.nuclear_norm().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn nuclear_norm(self) -> Self::Part {
        self.nuclear_norm_with_status().value
    }

    /// [`nuclear_norm`](Self::nuclear_norm), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// assert_eq!(a.nuclear_norm_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn nuclear_norm_with_status(self) -> Outcome<Self::Part, Self> {
        let (value, status) = or_panic(
            "nuclear_norm",
            svd::scalar(&Burn, self.into_operand(), Weighing::NuclearNorm),
        );
        Outcome::new("nuclear_norm", Matrix::from_operand(Operand::real(value)), status)
    }

    /// The largest singular value over the least. It is infinite where the least is only rounding error.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.cond().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [1.5], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn cond(self) -> Self::Part {
        self.cond_with_status().value
    }

    /// [`cond`](Self::cond), with the status of each matrix. That is [`Singular`](crate::Failure::Singular) where the
    /// result is infinite.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
    /// assert_eq!(a.cond_with_status().status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn cond_with_status(self) -> Outcome<Self::Part, Self> {
        let (value, status) =
            or_panic("cond", svd::scalar(&Burn, self.into_operand(), Weighing::Condition));
        Outcome::new("cond", Matrix::from_operand(Operand::real(value)), status)
    }
}

impl<M: BurnMatrix> BurnNorms for M {}
