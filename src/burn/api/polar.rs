//! `polar`, `nearest_orthogonal` and `nearest_rotation`.

use burn::tensor::Tensor;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::svd;
use crate::types::results::Outcome;
use crate::types::svd::Polar;

/// The polar decomposition of `[..., m, n]` matrices.
///
/// The gradients are exact at tied singular values, and so at an orthogonal matrix. f16 and bf16 are computed in
/// f32. On a GPU, an f32 matrix with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.polar().u.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [0.0, 1.0, 1.0, 0.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnPolar: BurnMatrix {
    /// `A = U P`, with an orthonormal `U` and a positive semidefinite `P`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.polar().p.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [5.0], epsilon = 1e-5);
    /// ```
    #[track_caller]
    fn polar(self) -> Polar<Self> {
        Polar::new("polar", or_panic("polar", svd::polar(&Burn, self.into_operand())))
    }

    /// That `U` alone: the nearest matrix with orthonormal columns, or rows if it is wide. Below full rank it is one of
    /// many, and its gradient leaves out the null space.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.nearest_orthogonal().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.6, 0.8], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn nearest_orthogonal(self) -> Self {
        self.nearest_orthogonal_with_status().value
    }

    /// [`nearest_orthogonal`](Self::nearest_orthogonal), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// assert_eq!(a.nearest_orthogonal_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn nearest_orthogonal_with_status(self) -> Outcome<Self> {
        Outcome::from_raw(
            "nearest_orthogonal",
            or_panic("nearest_orthogonal", svd::nearest_orthogonal(&Burn, self.into_operand())),
        )
    }
}

impl<M: BurnMatrix> BurnPolar for M {}

/// The nearest rotation to real square matrices, as in the Kabsch algorithm.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.nearest_rotation().into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [0.0, -1.0, 1.0, 0.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// If the matrices are not square or exceed [`MAX_ORDER`](crate::MAX_ORDER),
/// or if the dtype or the device is unsupported.
pub trait BurnRotation: BurnMatrix {
    /// The nearest matrix with `QᵀQ = I` and determinant +1. It and its gradient are exact down to rank `n − 1`, which
    /// a flat cloud of points has.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// let x: Vec<f32> = a.nearest_rotation().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.0, -1.0, 1.0, 0.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn nearest_rotation(self) -> Self {
        self.nearest_rotation_with_status().value
    }

    /// [`nearest_rotation`](Self::nearest_rotation), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
    /// assert_eq!(a.nearest_rotation_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn nearest_rotation_with_status(self) -> Outcome<Self> {
        Outcome::from_raw(
            "nearest_rotation",
            or_panic("nearest_rotation", svd::nearest_rotation(&Burn, self.into_operand())),
        )
    }
}

impl<const D: usize> BurnRotation for Tensor<D> {}
