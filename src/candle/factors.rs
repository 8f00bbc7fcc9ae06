//! What an [`Ldl`] of Candle tensors gives.

use candle_core::{D, DType, Result, Tensor};
use num_complex::Complex;

use super::operand::{Operand, check_device, same_device};
use super::placement::{all, run};
use super::{graph, or_error};
use crate::engine::ldl::{Count, Part};
use crate::ops::ldl::{Extract, ExtractBackward, Quantity, Tally};
use crate::ops::solve::{MatrixBackward, SidesBackward, Solve};
use crate::ops::{Op, Role};
use crate::types::misuse::same;
use crate::{Ldl, LdlParts, Outcome, Status};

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
                Ok(solve(self, b)?.value)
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
                solve(self, b)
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
                slogdet(self)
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
                rows(self, or_error("inertia", self.spec.inertia(relative))?)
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
                let permutation = rows(self, Count::Permutation)?;
                Ok(LdlParts { l: matrices(self, Part::L)?, d: matrices(self, Part::D)?, permutation })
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
                Ok((matrices(self, Part::Lapack)?, rows(self, Count::Ipiv)?))
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);

fn stored<M: Operand>(ldl: &Ldl<M>) -> [Tensor; 3] {
    [ldl.entries.clone(), ldl.pivots.clone(), ldl.status.codes.clone()]
}

fn extract<M: Operand>(ldl: &Ldl<M>, quantity: Quantity) -> Result<Tensor> {
    let (call, stored) = (Extract(ldl.spec, quantity), stored(ldl));
    let [output] = run(call, stored.each_ref())?;
    graph::unary("ldl", &ldl.source, output, move |_, grads| {
        let [entries, pivots, codes] = &stored;
        let [gradient] = run(ExtractBackward(call), [entries, pivots, codes, grads])?;
        Ok(gradient)
    })
}

pub(super) fn matrices<M: Operand>(ldl: &Ldl<M>, part: Part) -> Result<M> {
    if ldl.spec.is_empty() {
        return M::from_real(ldl.source.clone());
    }
    M::restored(extract(ldl, Quantity::Matrices(part))?, ldl.arithmetic)
}

fn slogdet<M: Operand>(ldl: &Ldl<M>) -> Result<(M, Tensor)> {
    let original = ldl.arithmetic.original;
    if ldl.spec.is_empty() {
        let log =
            Tensor::zeros(Role::Codes.dims(ldl.source.dims()), original, ldl.source.device())?;
        // Candle's CUDA kernels cannot be launched on nothing.
        let sign = if log.elem_count() == 0 { log.clone() } else { log.ones_like()? };
        return Ok((M::from_real(sign)?, log));
    }
    let sign = M::restored(extract(ldl, Quantity::Sign)?, ldl.arithmetic)?;
    Ok((sign, extract(ldl, Quantity::LogAbsDet)?.to_dtype(original)?))
}

/// `[..., 1, k]`.
pub(super) fn tally<M: Operand>(ldl: &Ldl<M>, count: Count) -> Result<Tensor> {
    let call = Tally(ldl.spec, count);
    if ldl.spec.is_empty() {
        let [role] = call.outputs();
        return Tensor::zeros(role.dims(ldl.source.dims()), DType::I64, ldl.source.device());
    }
    let [words] = run(call, stored(ldl).each_ref())?;
    if !matches!(count, Count::Ipiv) {
        return words.detached().to_dtype(DType::I64);
    }
    // The words are i32 stored as u32. Their top bit is worth −2³¹, not 2³¹.
    let unsigned = words.detached().to_dtype(DType::F64)?;
    let top_bit = (&unsigned / 2f64.powi(31))?.floor()?;
    (unsigned - top_bit * 2f64.powi(32))?.to_dtype(DType::I64)
}

/// `[..., k]`.
pub(super) fn rows<M: Operand>(ldl: &Ldl<M>, count: Count) -> Result<Tensor> {
    tally(ldl, count)?.squeeze(D::Minus2)
}

fn solve<M: Operand>(ldl: &Ldl<M>, b: &M) -> Result<Outcome<M>> {
    let op = "solve";
    let checked = || {
        let (part, what) = (b.representative()?, "matrices and right-hand sides");
        same(what, "dtype", ldl.arithmetic.original, part.dtype())?;
        same_device(what, &ldl.entries, part)?;
        let mut own = ldl.entries.dims().to_vec();
        own[ldl.entries.rank() - 1] = ldl.spec.batch.order;
        // As in Candle's own broadcasts, the lower rank gains leading dimensions.
        let rank = if part.rank() < 2 { 0 } else { own.len().max(part.rank()) };
        let padded = |dims: &[usize]| [&vec![1; rank.saturating_sub(dims.len())], dims].concat();
        let (call, stacking) = Solve::new(ldl.spec, &padded(&own), &padded(part.dims()))?;
        check_device(part.device(), call.outer_product().entries())?;
        Ok((call, stacking))
    };
    let (call, stacking) = or_error(op, checked())?;
    let broadcast = |x: &Tensor| x.broadcast_as(stacking.broadcast(x.dims()));
    if call.outer_product().is_empty() {
        let status = Status { op, codes: broadcast(&ldl.status.codes)? };
        return Ok(Outcome { value: b.try_map(broadcast)?, status });
    }
    let stacked = |x: &Tensor| match stacking.group {
        1 => broadcast(x),
        group => {
            broadcast(x)?.permute(&stacking.axes[..])?.reshape(stacking.stacked(x.dims(), group))
        }
    };
    let unstacked = |x: Tensor, dims: &[usize]| match stacking.group {
        1 => Ok(x),
        _ => x.reshape(stacking.permuted(dims))?.permute(stacking.inverse_axes())?.contiguous(),
    };
    let [entries, pivots, codes, source] =
        all([&ldl.entries, &ldl.pivots, solve_codes(ldl)?, &ldl.source]
            .map(|x| x.broadcast_as(stacking.stacked(x.dims(), 1))))?;
    let b = b.widened(ldl.arithmetic)?;
    let sides = stacked(&b)?;
    let [x, side_codes] = run(call, [&entries, &pivots, &codes, &stacked(&codes)?, &sides])?;
    let (solution, side_codes) = (x.copy()?.detached(), side_codes.detached());
    let status = Status { op, codes: unstacked(side_codes.clone(), &[1, 1])? };
    let x = graph::binary("ldl-solve", [&source, &sides], x, move |_, _, grads| {
        let [b_grads] = run(SidesBackward(call), [&entries, &pivots, &codes, &side_codes, grads])?;
        let [a_grads] = run(
            MatrixBackward(call),
            [&solution, &b_grads.copy()?.detached(), &codes, &side_codes],
        )?;
        Ok([a_grads, b_grads])
    })?;
    Ok(Outcome { value: M::restored(unstacked(x, b.dims())?, ldl.arithmetic)?, status })
}

fn solve_codes<M: Operand>(ldl: &Ldl<M>) -> Result<&Tensor> {
    if let Some(codes) = ldl.solve_codes.get() {
        return Ok(codes);
    }
    let [codes] = run(Tally(ldl.spec, Count::SolveCode), stored(ldl).each_ref())?;
    Ok(ldl.solve_codes.get_or_init(|| codes.detached()))
}
