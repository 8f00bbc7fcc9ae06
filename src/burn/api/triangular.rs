//! What a [`Triangular`] view of Burn tensors gives.

use burn::tensor::Tensor;
use num_complex::Complex;

use super::call::or_panic;
use crate::burn::adapter::Burn;
use crate::ops::{factored, solve};
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::view::Triangular;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Triangular<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 4.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// let x: Vec<f32> = a.triangular(Uplo::Lower).solve(b).into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [2.0, 1.0], epsilon = 1e-6);
            /// ```
            ///
            /// # Panics
            ///
            /// If the matrices are not square, if the shapes do not fit, or if `b` differs from `A` in dtype or device.
            #[must_use]
            #[track_caller]
            pub fn solve(self, b: $matrix) -> $matrix {
                self.solve_with_status(b).value
            }

            /// [`solve`](Self::solve), with a status for each matrix of `b`. That is
            /// [`Singular`](crate::Failure::Singular) for a solution with no correct digit, and
            /// [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 0.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// assert_eq!(a.triangular(Uplo::Lower).solve_with_status(b).status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn solve_with_status(self, b: $matrix) -> Outcome<$matrix> {
                let factors = or_panic("solve", factored::triangular(&Burn, self.map(Matrix::into_operand)));
                Outcome::from_raw("solve", or_panic("solve", solve::solve(&Burn, &factors, b.into_operand())))
            }

            /// `b A⁻¹` for `b` of shape `[..., r, n]`. Otherwise it is like [`solve`](Self::solve).
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 4.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0, 8.0]], &Device::flex());
            /// let x: Vec<f32> = a.triangular(Uplo::Lower).solve_right(b).into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn solve_right(self, b: $matrix) -> $matrix {
                self.solve_right_with_status(b).value
            }

            /// [`solve_right`](Self::solve_right), with a status for each matrix of `b`.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 0.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0, 8.0]], &Device::flex());
            /// assert_eq!(a.triangular(Uplo::Lower).solve_right_with_status(b).status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn solve_right_with_status(self, b: $matrix) -> Outcome<$matrix> {
                let (view, b) = (self.map(Matrix::into_operand), b.into_operand());
                Outcome::from_raw("solve_right", or_panic("solve_right", factored::triangular_solve_right(&Burn, view, b)))
            }

            /// `A⁻¹`, which is triangular too. It is NaN where rounding would leave it no correct digit.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 4.0]], &Device::flex());
            /// let x: Vec<f32> = a.triangular(Uplo::Lower).inv().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [0.5, 0.0, -0.125, 0.25], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn inv(self) -> $matrix {
                self.inv_with_status().value
            }

            /// [`inv`](Self::inv), with the status of each inverse.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[2.0, 0.0], [1.0, 0.0]], &Device::flex());
            /// assert_eq!(a.triangular(Uplo::Lower).inv_with_status().status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn inv_with_status(self) -> Outcome<$matrix> {
                let factors = or_panic("inv", factored::triangular(&Burn, self.map(Matrix::into_operand)));
                Outcome::from_raw("inv", or_panic("inv", factored::inv(&Burn, &factors)))
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);
