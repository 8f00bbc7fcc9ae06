//! Functions of general matrices.

use candle_core::{Result, Tensor};
use num_complex::Complex;

use super::operand::Operand;
use super::placement::run;
use super::{CandleMatrix, graph, or_error};
use crate::ops::expm::{Exponential, ExponentialBackward};
use crate::{MatrixFn, Outcome, Status};

/// Functions of square Candle matrices, real or [`Complex`], that need no symmetry.
///
/// f16 and bf16 are computed in f32 and rounded back.
/// [`CandleHermitianFn`](crate::CandleHermitianFn) has more functions, for Hermitian matrices.
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh).
pub trait CandleMatrixFn: CandleMatrix {
    /// The matrix exponential `I + A + A²/2! + …`.
    ///
    /// Each matrix of the batch is scaled on its own. One that is not finite, or whose exponential
    /// overflows its dtype, yields NaN and a gradient of zero. Underflow gives zeros.
    ///
    /// On a GPU, orders above 64 wait for the device to learn how many squarings to enqueue, and so
    /// does their backward pass. So may smaller ones that do not fit the device's shared memory.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let shear = Tensor::new(&[[0.0f32, 3.0], [0.0, 0.0]], &Device::Cpu)?.expm()?;
    /// let expected = Tensor::new(&[[1.0f32, 3.0], [0.0, 1.0]], &Device::Cpu)?;
    /// assert!((shear - expected)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-6);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn expm(&self) -> Result<Self>;

    /// A function by its name, with the status of each matrix.
    ///
    /// # Errors
    ///
    /// If `function` is not [`MatrixFn::Exp`]. The others need a
    /// [`hermitian`](CandleMatrix::hermitian) view.
    fn matrix_fn(&self, function: MatrixFn) -> Result<Outcome<Self>>;
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl CandleMatrixFn for $matrix {
            fn expm(&self) -> Result<Self> {
                Ok(apply("expm", self, MatrixFn::Exp)?.value)
            }

            fn matrix_fn(&self, function: MatrixFn) -> Result<Outcome<Self>> {
                apply("matrix_fn", self, function)
            }
        }
    )*};
}

impl_for!(Tensor, Complex<Tensor>);

fn apply<M: Operand>(op: &'static str, matrix: &M, function: MatrixFn) -> Result<Outcome<M>> {
    let (square, arithmetic) = or_error(op, matrix.square())?;
    let call = or_error(op, Exponential::new(square, function))?;
    if square.is_empty() {
        return Ok(Outcome { value: matrix.clone(), status: matrix.all_ok(op)? });
    }
    let a = matrix.widened(arithmetic)?;
    let [value, codes] = run(call, [&a])?;
    let (saved, codes) = (a.detach(), codes.detached());
    let status = Status { op, codes: codes.clone() };
    let value = graph::unary("expm", &a, value, move |_, grads| {
        let [gradient] = run(ExponentialBackward(call), [&saved, &codes, grads])?;
        Ok(gradient)
    })?;
    Ok(Outcome { value: M::restored(value, arithmetic)?, status })
}
