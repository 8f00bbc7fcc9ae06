//! Functions of general matrices.

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use num_complex::Complex;

use super::extension::Forward;
use super::operand::Operand;
use super::{BurnMatrix, or_panic};
use crate::ops::expm::Exponential;
use crate::{MatrixFn, Outcome, Status};

/// Functions of square matrices of any rank, real or [`Complex`], that need no symmetry.
///
/// f16 and bf16 are computed in f32 and rounded back. [`BurnHermitianFn`](crate::BurnHermitianFn) has
/// more functions, for Hermitian matrices.
///
/// # Panics
///
/// If the matrices are not square or are larger than [`MAX_ORDER`](crate::MAX_ORDER), if the parts
/// of a [`Complex`] differ in shape, dtype or device, or if the dtype or the device is unsupported.
pub trait BurnMatrixFn: BurnMatrix {
    /// The matrix exponential `I + A + A²/2! + …`.
    ///
    /// Each matrix of the batch is scaled on its own. One that is not finite, or whose exponential
    /// overflows its dtype, yields NaN and a gradient of zero. Underflow gives zeros.
    ///
    /// On a GPU, orders above 64 wait for the device to learn how many squarings to enqueue, and so
    /// does their backward pass. So may smaller ones that do not fit the device's shared memory.
    ///
    /// # Gradient
    ///
    /// The Fréchet derivative of the exponential at `Aᴴ`, in the direction of the incoming gradient.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let (device, angle) = (Device::flex(), std::f32::consts::FRAC_PI_2);
    /// let rotation = Tensor::<2>::from_data([[0.0, -angle], [angle, 0.0]], &device).expm();
    ///
    /// let quarter_turn = Tensor::<2>::from_data([[0.0, -1.0], [1.0, 0.0]], &device);
    /// assert!((rotation - quarter_turn).abs().max().into_scalar::<f32>() < 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn expm(self) -> Self;

    /// A function by its name, with the status of each matrix.
    ///
    /// # Panics
    ///
    /// If `function` is not [`MatrixFn::Exp`]. The others need a
    /// [`hermitian`](BurnMatrix::hermitian) view.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<3>::from_data([[[1.0]], [[100.0]]], &Device::flex());
    /// assert_eq!(a.matrix_fn(MatrixFn::Exp).status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn matrix_fn(self, function: MatrixFn) -> Outcome<Self>;
}

macro_rules! impl_for {
    ($($matrix:ty),*) => {$(
        impl<const D: usize> BurnMatrixFn for $matrix {
            fn expm(self) -> Self {
                apply("expm", self, MatrixFn::Exp).value
            }

            fn matrix_fn(self, function: MatrixFn) -> Outcome<Self> {
                apply("matrix_fn", self, function)
            }
        }
    )*};
}

impl_for!(Tensor<D>, Complex<Tensor<D>>);

#[track_caller]
fn apply<const D: usize, M: Operand<D>>(op: &'static str, a: M, function: MatrixFn) -> Outcome<M> {
    let (square, arithmetic) = or_panic(op, a.square());
    let call = or_panic(op, Exponential::new(square, function));
    if square.is_empty() {
        return Outcome { status: a.all_ok(op), value: a };
    }
    let (value, codes) = Dispatch::expm(a.widened(arithmetic).into_dispatch(), call);
    Outcome {
        value: M::restored(Tensor::from_dispatch(value), arithmetic),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}
