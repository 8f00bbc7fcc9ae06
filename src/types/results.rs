//! What the ops return.

use super::matrix::{Matrix, Operand};
use super::status::Status;

/// The eigendecomposition `A = V diag(w) Vᴴ` of Hermitian matrices, or the solution of
/// `A V = B V diag(w)`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[5.0, 2.0], [2.0, 2.0]], &Device::flex());
/// let Eigh { values, vectors, .. } = a.clone().eigh();
/// let rebuilt = (vectors.clone() * values.unsqueeze::<2>()).matmul(vectors.transpose());
/// assert!((rebuilt - a).abs().max().into_scalar::<f32>() < 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigh<W, M: Matrix> {
    /// `w`: real, `[..., n]`, ascending.
    pub values: W,
    /// `V`: `[..., n, n]`, with orthonormal columns whose largest entry is real and positive. In the
    /// generalized problem they are orthonormal under `B`. A subset has fewer columns, and as many values.
    pub vectors: M,
    /// Which matrices failed. Their values and vectors are NaN.
    pub status: Status<M::Codes>,
}

/// One result of an op on matrices `M`, with its status.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[-4.0]], &Device::flex());
/// let Outcome { value, status, .. } = a.matrix_fn(MatrixFn::Sqrt);
/// assert!(value.into_scalar::<f32>().is_nan());
/// assert_eq!(status.to_vec(), [Some(Failure::NoRealResult)]);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T, M: Matrix = T> {
    /// The result.
    pub value: T,
    /// Which matrices failed. Their part of the result is NaN.
    pub status: Status<M::Codes>,
}

impl<M: Matrix> Outcome<M> {
    /// From the result of an op named `op`, and its status words.
    pub(crate) fn from_raw(op: &'static str, (value, status): (Operand<M::Raw>, M::Raw)) -> Self {
        Self { value: M::from_operand(value), status: M::status_from_raw(op, status) }
    }
}

impl<T, M: Matrix> Outcome<T, M> {
    /// The same, for a result that has its type already.
    pub(crate) fn new(op: &'static str, value: T, status: M::Raw) -> Self {
        Self { value, status: M::status_from_raw(op, status) }
    }
}

/// The factorisation `A = Q R` of `[..., m, n]` matrices. Below, `k` is the lesser of `m` and `n`, or `m` for `qr_full`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let Qr { q, r, .. } = Tensor::<2>::from_data([[-3.0], [4.0]], &Device::flex()).qr();
/// approx::assert_relative_eq!(q.into_data().iter().collect::<Vec<f32>>()[..], [-0.6, 0.8], epsilon = 1e-6);
/// assert_eq!(r.into_scalar::<f32>(), 5.0);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Qr<M: Matrix> {
    /// `Q`: `[..., m, k]`, with orthonormal columns, whatever the rank of `A`.
    pub q: M,
    /// `R`: `[..., k, n]`, upper triangular. Its diagonal is real and not negative.
    pub r: M,
    /// Which matrices failed. Their factors are NaN.
    pub status: Status<M::Codes>,
}

impl<M: Matrix> Qr<M> {
    pub(crate) fn new(op: &'static str, ([q, r], status): ([Operand<M::Raw>; 2], M::Raw)) -> Self {
        Self {
            q: M::from_operand(q),
            r: M::from_operand(r),
            status: M::status_from_raw(op, status),
        }
    }
}
