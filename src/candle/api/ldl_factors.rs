//! What an [`Ldl`] of Candle tensors gives.

use candle_core::{D, Result, Tensor};
use eigencube_base::ldl::{Count, Part};
use num_complex::Complex;

use super::call::{call, outcome, signed};
use super::matrix::{CandleMatrix, operand};
use crate::ops::{ldl, solve};
use crate::types::ldl::{Ldl, LdlParts};
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl Ldl<$matrix> {
            /// `A⁻¹b` for `b` of shape `[..., n, k]`, whose batch dimensions broadcast with those of `A`.
            /// It is NaN for a matrix that failed or is singular to working precision, and has gradients for both.
            ///
            /// # Errors
            ///
            /// If the shapes do not fit, or `b` differs from `A` in dtype or device.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // One matrix, and a batch of two right-hand sides.
            /// let ldl = Tensor::new(&[[4.0, 2.0], [2.0, -1.0]], &Device::Cpu)?.ldl()?;
            /// let x = ldl.solve(&Tensor::new(&[[[8.0], [0.0]], [[4.0], [2.0]]], &Device::Cpu)?)?;
            /// assert_eq!(x.to_vec3::<f64>()?, [[[1.0], [2.0]], [[1.0], [0.0]]]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve(&self, b: &$matrix) -> Result<$matrix> {
                Ok(self.solve_with_status(b)?.value)
            }

            /// [`solve`](Self::solve), with a status that also covers a nearly singular matrix, a `b` that is not
            /// finite and a solution that overflows. Those are NaN too, with gradients of zero.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let ldl = Tensor::new(&[[2.0f32]], &Device::Cpu)?.ldl()?;
            /// let x = ldl.solve_with_status(&Tensor::new(&[[f32::NAN]], &Device::Cpu)?)?;
            /// assert_eq!(x.status.to_vec(), [Some(Failure::NonFinite)]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn solve_with_status(&self, b: &$matrix) -> Result<Outcome<$matrix>> {
                outcome("solve", |f| solve::solve(f, &self.factors, operand(b)))
            }

            /// The sign of the determinant and the logarithm of its modulus, both `[..., 1, 1]`. For a
            /// singular matrix they are 0 and −∞.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let (sign, log) = Tensor::new(&[[4.0, 2.0], [2.0, -1.0]], &Device::Cpu)?.ldl()?.slogdet()?;
            /// assert_eq!(sign.to_vec2::<f64>()?, [[-1.0]]);
            /// assert!((log.to_vec2::<f64>()?[0][0] - 8f64.ln()).abs() < 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn slogdet(&self) -> Result<($matrix, Tensor)> {
                Ok(self.slogdet_with_status()?.value)
            }

            /// [`slogdet`](Self::slogdet), with the status of the factors.
            pub fn slogdet_with_status(&self) -> Result<Outcome<($matrix, Tensor), $matrix>> {
                let (sign, log) = call("slogdet", |f| ldl::slogdet(f, &self.factors))?;
                Ok(Outcome::new("slogdet", (Matrix::from_operand(sign), log), self.factors.status.clone()))
            }

            /// `[..., 3]`: how many eigenvalues of `D` are positive, negative and exactly zero. By
            /// Sylvester's law, so many of `A`'s are. A matrix that is not finite has three zeros.
            ///
            /// # Errors
            ///
            /// If the matrices are complex symmetric.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// // Its eigenvalues are 2 and 0.
            /// let ldl = Tensor::new(&[[1.0, 1.0], [1.0, 1.0]], &Device::Cpu)?.ldl()?;
            /// assert_eq!(ldl.inertia()?.to_vec1::<i64>()?, [1, 0, 1]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inertia(&self) -> Result<Tensor> {
                self.inertia_with_tolerance(0.0)
            }

            /// [`inertia`](Self::inertia), where an eigenvalue of `D` is zero if it is at most `relative`
            /// times the largest. A tolerance that is negative or not finite is refused.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let ldl = Tensor::new(&[[1.0, 0.0], [0.0, -1e-9]], &Device::Cpu)?.ldl()?;
            /// assert_eq!(ldl.inertia()?.to_vec1::<i64>()?, [1, 1, 0]);
            /// assert_eq!(ldl.inertia_with_tolerance(1e-6)?.to_vec1::<i64>()?, [1, 0, 1]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn inertia_with_tolerance(&self, relative: f64) -> Result<Tensor> {
                signed(&call("inertia", |f| ldl::inertia(f, &self.factors, relative))?)?.squeeze(D::Minus2)
            }

            /// The factors as matrices. Their gradients hold the pivots fixed.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[4.0, 2.0], [2.0, -1.0]], &Device::Cpu)?;
            /// let LdlParts { l, d, .. } = a.ldl()?.unpack()?;
            /// assert_eq!(l.to_vec2::<f64>()?, [[1.0, 0.0], [0.5, 1.0]]);
            /// assert_eq!(d.to_vec2::<f64>()?, [[4.0, 0.0], [0.0, -2.0]]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn unpack(&self) -> Result<LdlParts<$matrix, Tensor>> {
                let permutation = count(self, Count::Permutation)?.squeeze(D::Minus2)?;
                Ok(LdlParts { l: part(self, Part::L)?, d: part(self, Part::D)?, permutation })
            }

            /// The factors and `ipiv` as LAPACK's `?sytrf` and `?hetrf` return them, with zeros in the
            /// triangle that was not read.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let a = Tensor::new(&[[0.0, 2.0], [2.0, 4.0]], &Device::Cpu)?;
            /// let (factors, ipiv) = a.ldl()?.to_lapack()?;
            /// assert_eq!(factors.to_vec2::<f64>()?, [[4.0, 0.0], [0.5, -1.0]]);
            /// assert_eq!(ipiv.to_vec1::<i64>()?, [2, 2]);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn to_lapack(&self) -> Result<($matrix, Tensor)> {
                Ok((part(self, Part::Lapack)?, count(self, Count::Ipiv)?.squeeze(D::Minus2)?))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);

pub(super) fn part<M: CandleMatrix>(ldl: &Ldl<M>, part: Part) -> Result<M> {
    call("ldl", |f| ldl::part(f, &ldl.factors, part)).map(M::from_operand)
}

/// `[..., 1, k]`.
pub(super) fn count<M: CandleMatrix>(ldl: &Ldl<M>, count: Count) -> Result<Tensor> {
    signed(&call("ldl", |f| ldl::count(f, &ldl.factors, count))?)
}
