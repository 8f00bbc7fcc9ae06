//! What an [`Ldl`] of Burn tensors gives.

use burn::backend::DispatchTensor;
use burn::tensor::Tensor;
use eigencube_base::ldl::{Count, Part};
use num_complex::Complex;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::Lower;
use crate::burn::adapter::Burn;
use crate::ops::{ldl, solve};
use crate::types::ldl::{Ldl, LdlParts};
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> Ldl<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, k]`, whose batch dimensions broadcast with those of `A`.
            /// It is NaN for a matrix that failed or is singular to working precision, and has gradients for both.
            ///
            /// # Panics
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // One matrix, and a batch of two right-hand sides.
            /// let ldl = Tensor::<3>::from_data([[[4.0, 2.0], [2.0, -1.0]]], &Device::flex()).ldl();
            /// let x = ldl.solve(Tensor::<3>::from_data([[[8.0], [0.0]], [[4.0], [2.0]]], &Device::flex()));
            /// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0, 1.0, 0.0]);
            /// ```
            #[must_use]
            #[track_caller]
            pub fn solve(&self, b: $matrix) -> $matrix {
                self.solve_with_status(b).value
            }

            /// [`solve`](Self::solve), with a status that also covers a nearly singular matrix, a `b` that is not
            /// finite and a solution that overflows. Those are NaN too, with gradients of zero.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let [a, b] = [2.0, f32::NAN].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
            /// assert_eq!(a.ldl().solve_with_status(b).status.to_vec(), [Some(Failure::NonFinite)]);
            /// ```
            #[track_caller]
            pub fn solve_with_status(&self, b: $matrix) -> Outcome<$matrix> {
                Outcome::from_raw("solve", or_panic("solve", solve::solve(&Burn, &self.factors, b.into_operand())))
            }

            /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. For a
            /// singular matrix they are 0 and −∞.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex());
            /// let (sign, log) = a.ldl().slogdet();
            /// assert_eq!(sign.into_scalar::<f32>(), -1.0);
            /// assert!((log.into_scalar::<f32>() - 8f32.ln()).abs() < 1e-6);
            /// ```
            pub fn slogdet(&self) -> ($matrix, Tensor<D>) {
                self.slogdet_with_status().value
            }

            /// [`slogdet`](Self::slogdet), with the status of the factors.
            pub fn slogdet_with_status(&self) -> Outcome<($matrix, Tensor<D>), $matrix> {
                let (sign, log) = or_panic("slogdet", ldl::slogdet(&Burn, &self.factors));
                Outcome::new("slogdet", (Matrix::from_operand(sign), Tensor::from_dispatch(log)), self.factors.status.clone())
            }
        }

        impl<const D: usize> Ldl<$matrix>
        where
            $matrix: Lower,
        {
            /// `[..., 3]`: how many eigenvalues of `D` are positive, negative and exactly zero. By
            /// Sylvester's law, so many of `A`'s are. A matrix that is not finite has three zeros.
            ///
            /// # Panics
            ///
            /// If the matrices are complex symmetric.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // Its eigenvalues are 2 and 0.
            /// let ldl = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex()).ldl();
            /// assert_eq!(ldl.inertia().into_data().iter().collect::<Vec<i32>>(), [1, 0, 1]);
            /// ```
            #[track_caller]
            pub fn inertia(&self) -> <$matrix as Lower>::Integers {
                self.inertia_with_tolerance(0.0)
            }

            /// [`inertia`](Self::inertia), where an eigenvalue of `D` is zero if it is at most `relative`
            /// times the largest. A tolerance that is negative or not finite is refused.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let ldl = Tensor::<2>::from_data([[1.0, 0.0], [0.0, -1e-9]], &Device::flex()).ldl();
            /// let inertia = ldl.inertia_with_tolerance(1e-6);
            /// assert_eq!(inertia.into_data().iter().collect::<Vec<i32>>(), [1, 0, 1]);
            /// ```
            #[track_caller]
            pub fn inertia_with_tolerance(&self, relative: f64) -> <$matrix as Lower>::Integers {
                <$matrix>::integers(inertia(self, relative))
            }

            /// The factors as matrices. Their gradients hold the pivots fixed.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, -1.0]], &Device::flex());
            /// let LdlParts { l, d, .. } = a.ldl().unpack();
            /// assert_eq!(l.into_data().iter().collect::<Vec<f32>>(), [1.0, 0.0, 0.5, 1.0]);
            /// assert_eq!(d.into_data().iter().collect::<Vec<f32>>(), [4.0, 0.0, 0.0, -2.0]);
            /// ```
            pub fn unpack(&self) -> LdlParts<$matrix, <$matrix as Lower>::Integers> {
                unpack(self, <$matrix>::integers)
            }

            /// The factors and `ipiv` as LAPACK's `?sytrf` and `?hetrf` return them, with zeros in the
            /// triangle that was not read.
            ///
            /// ```
            /// # use burn::tensor::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::<2>::from_data([[0.0, 2.0], [2.0, 4.0]], &Device::flex());
            /// let (factors, ipiv) = a.ldl().to_lapack();
            /// assert_eq!(factors.into_data().iter().collect::<Vec<f32>>(), [4.0, 0.0, 0.5, -1.0]);
            /// assert_eq!(ipiv.into_data().iter().collect::<Vec<i32>>(), [2, 2]);
            /// ```
            pub fn to_lapack(&self) -> ($matrix, <$matrix as Lower>::Integers) {
                (part(self, Part::Lapack), <$matrix>::integers(count(self, Count::Ipiv)))
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

/// The integer results of an [`Ldl`] of any rank.
///
/// Rust finds these methods where it cannot find [`Ldl`]'s own: for a generic rank `D`, as `Optimizer::step` hands it
/// over, and for a rank above 6. The integers keep the rank of the matrices, as `[..., 1, k]`.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn negative_eigenvalues<const D: usize>(a: Tensor<D>) -> i32 {
///     a.ldl().inertia().narrow(D - 1, 1, 1).sum().into_scalar()
/// }
///
/// assert_eq!(negative_eigenvalues(Tensor::<2>::from_data([[1.0, 2.0], [2.0, 1.0]], &Device::flex())), 1);
/// ```
pub trait BurnLdlAnyRank<M: Matrix>: Sealed {
    /// How many eigenvalues are positive, negative and exactly zero.
    #[track_caller]
    fn inertia(&self) -> M::Codes {
        self.inertia_with_tolerance(0.0)
    }

    /// The same, where an eigenvalue of `D` is zero if it is at most `relative` times the largest.
    #[track_caller]
    fn inertia_with_tolerance(&self, relative: f64) -> M::Codes;

    /// The factors as matrices.
    fn unpack(&self) -> LdlParts<M, M::Codes>;

    /// The factors and `ipiv` as LAPACK returns them.
    fn to_lapack(&self) -> (M, M::Codes);
}

impl<M: BurnMatrix> BurnLdlAnyRank<M> for Ldl<M> {
    fn inertia_with_tolerance(&self, relative: f64) -> M::Codes {
        M::integers_from_raw(inertia(self, relative))
    }

    fn unpack(&self) -> LdlParts<M, M::Codes> {
        unpack(self, M::integers_from_raw)
    }

    fn to_lapack(&self) -> (M, M::Codes) {
        (part(self, Part::Lapack), M::integers_from_raw(count(self, Count::Ipiv)))
    }
}

#[track_caller]
fn inertia<M: BurnMatrix>(ldl: &Ldl<M>, relative: f64) -> DispatchTensor {
    or_panic("inertia", ldl::inertia(&Burn, &ldl.factors, relative))
}

fn unpack<M: BurnMatrix, P>(ldl: &Ldl<M>, typed: fn(DispatchTensor) -> P) -> LdlParts<M, P> {
    let permutation = typed(count(ldl, Count::Permutation));
    LdlParts { l: part(ldl, Part::L), d: part(ldl, Part::D), permutation }
}

fn part<M: BurnMatrix>(ldl: &Ldl<M>, part: Part) -> M {
    M::from_operand(or_panic("ldl", ldl::part(&Burn, &ldl.factors, part)))
}

fn count<M: BurnMatrix>(ldl: &Ldl<M>, count: Count) -> DispatchTensor {
    or_panic("ldl", ldl::count(&Burn, &ldl.factors, count))
}
