//! What the ops return.

use crate::Status;
use crate::sealed::Sealed;

/// A batch of matrices, `[..., n, n]`: a float tensor, or a [`Complex`](crate::Complex) of two.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// # use eigencube::{Matrix, Status};
/// fn status_of<M: Matrix>(outcome: Outcome<M>) -> Status<M::Codes> { outcome.status }
/// let a = Tensor::<2>::from_data([[-4.0]], &Device::flex());
/// assert!(status_of(a.clone().matrix_fn(MatrixFn::Sqrt)).check().is_err());
/// assert!(status_of(Complex::new(a.clone(), a).matrix_fn(MatrixFn::Sqrt)).check().is_ok());
/// # }
/// ```
pub trait Matrix: Sealed {
    /// The integer tensor behind the [`Status`] of an op on these matrices.
    type Codes: Clone + std::fmt::Debug;
    /// The tensor of each part.
    #[doc(hidden)]
    type Part: Clone + std::fmt::Debug;
    /// The framework's name for a dtype.
    #[doc(hidden)]
    type Dtype: Copy + std::fmt::Debug;
}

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
    /// generalized problem they are orthonormal under `B`.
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
