//! What the ops return.

use crate::Status;
use crate::sealed::Sealed;

/// A batch of matrices, `[..., n, n]`: a float tensor, or a [`Complex`](crate::Complex) of two.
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

/// The eigendecomposition `A = V diag(w) Vᴴ` of Hermitian matrices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigh<W, M: Matrix> {
    /// `w`: real, `[..., n]`, ascending.
    pub values: W,
    /// `V`: `[..., n, n]`, with orthonormal columns whose largest entry is real and positive.
    pub vectors: M,
    /// Which matrices failed. Their values and vectors are NaN.
    pub status: Status<M::Codes>,
}

/// One result of an op on matrices `M`, with its status.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T, M: Matrix = T> {
    /// The result.
    pub value: T,
    /// Which matrices failed. Their part of the result is NaN.
    pub status: Status<M::Codes>,
}
