//! `schur`, and the reordering of its result.

use candle_core::{DType, Result, Tensor};
use num_complex::Complex;

use super::operand::{Operand, check_device, same_device, same_kind};
use super::placement::{Output, all, run};
use super::{CandleMatrix, graph, or_error};
use crate::ops::schur::{Reorder, SchurBackward, Triangularize};
use crate::ops::{Role, Square};
use crate::types::arithmetic::Arithmetic;
use crate::types::misuse::{
    same, {self},
};
use crate::{Schur, Status};

/// The Schur decomposition of square Candle matrices, real or [`Complex`].
///
/// f16 and bf16 are computed in f32 and rounded back. On a GPU, a matrix too large for shared memory makes the
/// call wait for the device once per sweep. A matrix that is not finite, whose result overflows its dtype, or that
/// does not converge yields NaN and a gradient of zero.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The real form of a quarter turn is one 2×2 block. The complex one has ±i on its diagonal.
/// let re = Tensor::new(&[[0.0, -1.0], [1.0, 0.0]], &Device::Cpu)?;
/// let Schur { t, .. } = Complex::new(re.clone(), re.zeros_like()?).schur()?;
/// let moduli = t.abs()?.to_vec2::<f64>()?.concat();
/// approx::assert_relative_eq!(moduli[..], [1.0, 0.0, 0.0, 1.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleSchur: CandleMatrix {
    /// `A = Z T Zᴴ`, with a unitary `Z` and an upper triangular `T`. A real matrix has real factors, and `T` keeps
    /// each conjugate pair as a 2×2 block. See [`Schur`].
    ///
    /// The gradient is exact for any loss on `T` and `Z` where the blocks have distinct eigenvalues and no 2×2
    /// block has `b = −c`, and finite elsewhere.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::new(&[[1.0f32, 2.0], [3.0, 0.0]], &Device::Cpu)?;
    /// let Schur { t, z, .. } = a.schur()?;
    /// let error = (z.matmul(&t)?.matmul(&z.t()?)? - a)?.abs()?.max_all()?;
    /// assert!(error.to_scalar::<f32>()? < 1e-5);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn schur(&self) -> Result<Schur<Self>>;
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl CandleSchur for $matrix {
            fn schur(&self) -> Result<Schur<Self>> {
                schur(self)
            }
        }

        impl Schur<$matrix> {
            /// The form of the same matrices whose `chosen` eigenvalues come first, so that the leading columns of
            /// `z` span their invariant subspace. Both groups keep their order.
            ///
            /// `chosen` is `[..., n]`, in the order of `t`'s diagonal, and chooses where it is not zero. A conjugate
            /// pair of a real form moves if either line is chosen. The gradient flows straight to the matrices that
            /// were decomposed. On a GPU, large orders wait for the device.
            ///
            /// # Errors
            ///
            /// If `chosen` has another shape or device.
            ///
            /// ```
            /// # use candle_core::{Device, Tensor};
            /// # use eigencube::prelude::*;
            /// let schur = Tensor::new(&[[2.0, 1.0], [0.0, -1.0]], &Device::Cpu)?.schur()?;
            /// let is_stable = schur.t.unbalanced()?.eigvals()?.re.lt(0f64)?;
            /// let first = schur.reorder(&is_stable)?.t.to_vec2::<f64>()?[0][0];
            /// assert!((first + 1.0).abs() < 1e-12);
            /// # Ok::<(), candle_core::Error>(())
            /// ```
            pub fn reorder(&self, chosen: &Tensor) -> Result<Self> {
                reorder(self, chosen)
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);

fn schur<M: Operand>(a: &M) -> Result<Schur<M>> {
    let op = "schur";
    let checked @ (square, arithmetic) = or_error(op, a.square())?;
    if square.is_empty() {
        return Ok(Schur {
            t: a.clone(),
            z: a.clone(),
            status: a.all_ok(op)?,
            source: a.first_part().clone(),
        });
    }
    let source = a.widened(arithmetic)?;
    record(op, checked, &source, run(Triangularize(square.into()), [&source])?)
}

fn reorder<M: Operand>(form: &Schur<M>, chosen: &Tensor) -> Result<Schur<M>> {
    let (op, part) = ("reorder", form.t.first_part());
    let checked @ (square, arithmetic) = or_error(op, form.t.square())?;
    let check = || {
        let (other, what) = (form.z.representative()?, "eigenvalues and a mask");
        misuse::of_one_form(form.status.codes.dims(), [part.dims(), other.dims()])?;
        same_kind("factors", part, other)?;
        same(what, "shape", &part.dims()[..part.rank() - 1], chosen.dims())?;
        same_device(what, part, chosen)?;
        same_device("factors and their status", part, &form.status.codes)?;
        check_device(part.device(), square.reordering_entries())
    };
    or_error(op, check())?;
    if square.is_empty() {
        return Ok(form.clone());
    }
    let words = chosen
        .ne(&chosen.zeros_like()?)?
        .to_dtype(DType::U32)?
        .reshape(Role::Integers(square.batch.order).dims(part.dims()))?;
    let inputs =
        [&form.t.widened(arithmetic)?, &form.z.widened(arithmetic)?, &form.status.codes, &words];
    record(op, checked, &form.source, run(Reorder(square.into()), inputs)?)
}

/// A `form` of the matrices in `source`, as a function of them.
fn record<M: Operand>(
    op: &'static str,
    (square, arithmetic): (Square, Arithmetic<DType>),
    source: &Tensor,
    form: [Output; 3],
) -> Result<Schur<M>> {
    let saved = form.map(Output::detached);
    let [t, z, codes] = saved.clone();
    let factors = graph::joint(op, [source], [t, z], move |[t_grads, z_grads]| {
        let [t, z, codes] = &saved;
        run(SchurBackward(square.into()), [t, z, codes, t_grads, z_grads])
    })?;
    let [t, z] = all(factors.map(|factor| M::restored(factor, arithmetic)))?;
    Ok(Schur { t, z, status: Status { op, codes }, source: source.clone() })
}
