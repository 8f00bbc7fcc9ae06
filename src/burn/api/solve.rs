//! `solve`, `inv`, the determinants and `lu`.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::factored;
use crate::types::lu::Lu;
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;

/// Linear systems with general square matrices of any rank, by Gaussian elimination with partial pivoting.
///
/// Rows and columns are scaled first, so their units do not matter. f16 and bf16 are computed in f32. On a GPU,
/// matrices that are too large for one kernel make the call synchronise with the device: on an H100, above order
/// 224 in f32, and above 96 in complex f64.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
/// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
/// let x: Vec<f32> = a.solve(b).into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-6);
/// ```
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a
/// [`Complex`](crate::Complex) differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnSolve: BurnMatrix {
    /// The factors, to serve any number of solves. Matrices of any shape have them, but only square ones can be solved
    /// with.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
    /// let x: Vec<f32> = a.lu().solve(b).into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-6);
    /// ```
    #[track_caller]
    fn lu(self) -> Lu<Self> {
        Lu::new(or_panic("lu", factored::lu(&Burn, self.into_operand())))
    }

    /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN where
    /// rounding would leave it no correct digit, and has gradients for both.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
    /// let x: Vec<f32> = a.solve(b).into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-6);
    /// ```
    ///
    /// # Panics
    ///
    /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
    #[must_use]
    #[track_caller]
    fn solve(self, b: Self) -> Self {
        self.solve_with_status(b).value
    }

    /// [`solve`](Self::solve), with a status for each matrix of `b`. That is [`Singular`](crate::Failure::Singular)
    /// for a solution with no correct digit, and [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
    /// assert_eq!(a.solve_with_status(b).status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn solve_with_status(self, b: Self) -> Outcome<Self> {
        Outcome::from_raw(
            "solve",
            or_panic(
                "solve",
                factored::solve_directly(&Burn, self.into_operand(), b.into_operand()),
            ),
        )
    }

    /// `A⁻¹`. It is NaN where rounding would leave it no correct digit. To solve a system, `solve` is faster and more
    /// accurate.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
    /// let x: Vec<f32> = a.inv().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [-0.125, 0.25, 0.5, 0.0], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn inv(self) -> Self {
        self.inv_with_status().value
    }

    /// [`inv`](Self::inv), with the status of each inverse.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
    /// assert_eq!(a.inv_with_status().status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn inv_with_status(self) -> Outcome<Self> {
        Outcome::from_raw(
            "inv",
            or_panic("inv", factored::inv_directly(&Burn, self.into_operand())),
        )
    }

    /// The determinant, `[..., 1, 1]`. Zero is a result like any other, and has its gradient. The determinant of a
    /// large matrix overflows easily, so prefer [`slogdet`](Self::slogdet) there.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
    /// let x: Vec<f32> = a.det().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [-8.0], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn det(self) -> Self {
        self.det_with_status().value
    }

    /// [`det`](Self::det), with a status that is [`NonFinite`](crate::Failure::NonFinite) where it overflows.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
    /// assert_eq!(a.det_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn det_with_status(self) -> Outcome<Self> {
        Outcome::from_raw(
            "det",
            or_panic(
                "det",
                factored::det(
                    &Burn,
                    &or_panic("det", factored::square_lu(&Burn, self.into_operand())),
                ),
            ),
        )
    }

    /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. At a zero pivot they are 0 and
    /// −∞.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
    /// let x: Vec<f32> = a.slogdet().1.into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [8f32.ln()], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn slogdet(self) -> (Self, Self::Part) {
        self.slogdet_with_status().value
    }

    /// [`slogdet`](Self::slogdet), with a status that is [`Singular`](crate::Failure::Singular) at a zero pivot.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
    /// assert_eq!(a.slogdet_with_status().status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn slogdet_with_status(self) -> Outcome<(Self, Self::Part), Self> {
        let ((sign, log), status) = or_panic(
            "slogdet",
            factored::slogdet(
                &Burn,
                &or_panic("slogdet", factored::square_lu(&Burn, self.into_operand())),
            ),
        );
        Outcome::new(
            "slogdet",
            (Matrix::from_operand(sign), Matrix::from_operand(Operand::real(log))),
            status,
        )
    }

    /// The reciprocal condition number `1/(‖A‖₁‖A⁻¹‖₁)`, `[..., 1, 1]`. It is computed from the inverse, not estimated.
    /// For a singular matrix it is zero or about ε.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 0.0], [0.0, 4.0]], &Device::flex());
    /// let x: Vec<f32> = a.rcond().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.25], epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn rcond(self) -> Self::Part {
        self.rcond_with_status().value
    }

    /// [`rcond`](Self::rcond), with a status that fails only for a matrix that is not finite.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
    /// assert_eq!(a.rcond_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn rcond_with_status(self) -> Outcome<Self::Part, Self> {
        let (rcond, status) = or_panic(
            "rcond",
            factored::rcond(
                &Burn,
                &or_panic("rcond", factored::square_lu(&Burn, self.into_operand())),
            ),
        );
        Outcome::new("rcond", Matrix::from_operand(Operand::real(rcond)), status)
    }
}

impl<M: BurnMatrix> BurnSolve for M {}
