//! What an [`Lu`] of Burn tensors gives.

use burn::backend::DispatchTensor;
use burn::tensor::Tensor;
use num_complex::Complex;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::Lower;
use crate::burn::adapter::Burn;
use crate::ops::{factored, solve};
use crate::types::lu::{Lu, LuParts};
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Lu<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, r]`, whose batch dimensions broadcast with those of `A`. It is NaN
            /// where rounding would leave it no correct digit, and has gradients for both.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().solve(b).into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [1.0, 2.0], epsilon = 1e-6);
            /// ```
            ///
            /// # Panics
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            #[must_use]
            #[track_caller]
            pub fn solve(&self, b: $matrix) -> $matrix {
                self.solve_with_status(b).value
            }

            /// [`solve`](Self::solve), with a status for each matrix of `b`. That is
            /// [`Singular`](crate::Failure::Singular) for a solution with no correct digit, and
            /// [`NonFinite`](crate::Failure::NonFinite) for one that is not finite.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[f32::NAN], [0.0]], &Device::flex());
            /// assert_eq!(a.lu().solve_with_status(b).status.to_vec(), [Some(Failure::NonFinite)]);
            /// ```
            #[track_caller]
            pub fn solve_with_status(&self, b: $matrix) -> Outcome<$matrix> {
                let factors = or_panic("solve", factored::square(&self.elimination));
                Outcome::from_raw("solve", or_panic("solve", solve::solve(&Burn, factors, b.into_operand())))
            }

            /// `A⁻ᴴb`, by the same factors.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().solve_adjoint(b).into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [2.5, 1.0], epsilon = 1e-6);
            /// ```
            ///
            /// # Panics
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            #[must_use]
            #[track_caller]
            pub fn solve_adjoint(&self, b: $matrix) -> $matrix {
                self.solve_adjoint_with_status(b).value
            }

            /// [`solve_adjoint`](Self::solve_adjoint), with a status for each matrix of `b`.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// let b = Tensor::<2>::from_data([[4.0], [6.0]], &Device::flex());
            /// assert_eq!(a.lu().solve_adjoint_with_status(b).status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn solve_adjoint_with_status(&self, b: $matrix) -> Outcome<$matrix> {
                let factors = or_panic("solve_adjoint", factored::square(&self.elimination));
                Outcome::from_raw("solve_adjoint", or_panic("solve_adjoint", solve::solve_adjoint(&Burn, factors, b.into_operand())))
            }

            /// `A⁻¹`. It is NaN where rounding would leave it no correct digit. To solve a system, `solve` is faster
            /// and more accurate.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().inv().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [-0.125, 0.25, 0.5, 0.0], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn inv(&self) -> $matrix {
                self.inv_with_status().value
            }

            /// [`inv`](Self::inv), with the status of each inverse.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.lu().inv_with_status().status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn inv_with_status(&self) -> Outcome<$matrix> {
                let factors = or_panic("inv", factored::square(&self.elimination));
                Outcome::from_raw("inv", or_panic("inv", factored::inv(&Burn, factors)))
            }

            /// The determinant, `[..., 1, 1]`. Zero is a result like any other, and has its gradient. The determinant
            /// of a large matrix overflows easily, so prefer [`slogdet`](Self::slogdet) there.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().det().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [-8.0], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn det(&self) -> $matrix {
                self.det_with_status().value
            }

            /// [`det`](Self::det), with a status that is [`NonFinite`](crate::Failure::NonFinite) where it overflows.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.lu().det_with_status().status.to_vec(), [None]);
            /// ```
            #[track_caller]
            pub fn det_with_status(&self) -> Outcome<$matrix> {
                Outcome::from_raw("det", or_panic("det", factored::det(&Burn, or_panic("det", factored::square(&self.elimination)))))
            }

            /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. At a zero pivot they
            /// are 0 and −∞.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().slogdet().1.into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [8f32.ln()], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn slogdet(&self) -> ($matrix, <$matrix as BurnMatrix>::Part) {
                self.slogdet_with_status().value
            }

            /// [`slogdet`](Self::slogdet), with a status that is [`Singular`](crate::Failure::Singular) at a zero
            /// pivot.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.lu().slogdet_with_status().status.to_vec(), [Some(Failure::Singular)]);
            /// ```
            #[track_caller]
            pub fn slogdet_with_status(&self) -> Outcome<($matrix, <$matrix as BurnMatrix>::Part), $matrix> {
                let ((sign, log), status) =
                    or_panic("slogdet", factored::slogdet(&Burn, or_panic("slogdet", factored::square(&self.elimination))));
                Outcome::new("slogdet", (Matrix::from_operand(sign), Matrix::from_operand(Operand::real(log))), status)
            }

            /// The reciprocal condition number `1/(‖A‖₁‖A⁻¹‖₁)`, `[..., 1, 1]`. It is computed from the inverse, not
            /// estimated. For a singular matrix it is zero or about ε.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 0.0], [0.0, 4.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().rcond().into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [0.25], epsilon = 1e-6);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn rcond(&self) -> <$matrix as BurnMatrix>::Part {
                self.rcond_with_status().value
            }

            /// [`rcond`](Self::rcond), with a status that fails only for a matrix that is not finite.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[1.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// assert_eq!(a.lu().rcond_with_status().status.to_vec(), [None]);
            /// ```
            #[track_caller]
            pub fn rcond_with_status(&self) -> Outcome<<$matrix as BurnMatrix>::Part, $matrix> {
                let (rcond, status) = or_panic("rcond", factored::rcond(&Burn, or_panic("rcond", factored::square(&self.elimination))));
                Outcome::new("rcond", Matrix::from_operand(Operand::real(rcond)), status)
            }
        }

        impl<const D: usize> Lu<$matrix>
        where
            $matrix: Lower,
        {
            /// `L`, `U` and the permutation, with the pivots of LAPACK's `?getrf`. They have gradients, with the pivots
            /// held fixed.
            ///
            /// The solves use factors of scaled rows, so this factors the matrices anew.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [4.0, 1.0]], &Device::flex());
            /// let x: Vec<f32> = a.lu().unpack().u.into_data().iter().collect();
            /// approx::assert_relative_eq!(x[..], [4.0, 1.0, 0.0, 2.0], epsilon = 1e-6);
            /// ```
            #[track_caller]
            pub fn unpack(&self) -> LuParts<$matrix, <$matrix as Lower>::Integers> {
                unpack(self, <$matrix>::integers)
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

/// The method of an [`Lu`] whose result has a lower rank, for matrices of any rank.
///
/// Rust finds it where it cannot find [`Lu`]'s own: for a generic rank `D`, and for a rank above 6. The permutation keeps the
/// rank of the matrices, as `[..., 1, m]`.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn rows<const D: usize>(a: Tensor<D>) -> [usize; D] {
///     a.lu().unpack().permutation.dims()
/// }
///
/// assert_eq!(rows(Tensor::<2>::eye(3, &Device::flex())), [1, 3]);
/// ```
pub trait BurnLuAnyRank<M: Matrix>: Sealed {
    /// As [`Lu`]'s own.
    #[track_caller]
    fn unpack(&self) -> LuParts<M, M::Codes>;
}

impl<M: BurnMatrix> BurnLuAnyRank<M> for Lu<M> {
    fn unpack(&self) -> LuParts<M, M::Codes> {
        unpack(self, M::integers_from_raw)
    }
}

#[track_caller]
fn unpack<M: BurnMatrix, P>(lu: &Lu<M>, typed: fn(DispatchTensor) -> P) -> LuParts<M, P> {
    let ((factors, origins), status) = or_panic("unpack", factored::unpack(&Burn, &lu.elimination));
    LuParts::new(factors, typed(origins), status)
}
