//! `pinv`, `lstsq` and `matrix_rank`.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::Lower;
use super::vectors::{Vectors, with_vectors};
use crate::burn::adapter::Burn;
use crate::ops::svd;
use crate::types::matrix::Matrix;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::svd::Truncated;

/// Least squares with `[..., m, n]` matrices of any rank, or with a [`Truncated`] view of them.
///
/// By default, a singular value counts as zero if it is at most `max(16, min(m, n))·ε` times the largest. In f32,
/// columns in small units lower that bound for their own values, so they are not lost. The gradients are exact at
/// any rank, as long as no value crosses the cut-off. f16 and bf16 are computed in f32. On a GPU, an f32 matrix
/// with a side above 32 makes the call synchronise with the device.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
/// let b = Tensor::<2>::from_data([[1.0], [3.0]], &Device::flex());
/// let x: Vec<f32> = a.lstsq(b).into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [1.0, 1.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// If the shorter side exceeds [`MAX_ORDER`](crate::MAX_ORDER), if the parts of a [`Complex`](crate::Complex) differ in
/// shape, dtype or device, if the dtype or the device is unsupported, or if a tolerance is negative.
pub trait BurnLeastSquares: Sealed + Sized {
    /// The type of the matrices.
    type Matrix: BurnMatrix;

    /// The Moore–Penrose pseudo-inverse, `[..., n, m]`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// let x: Vec<f32> = a.pinv().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.12, 0.16], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn pinv(self) -> Self::Matrix {
        self.pinv_with_status().value
    }

    /// [`pinv`](Self::pinv), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[3.0], [4.0]], &Device::flex());
    /// assert_eq!(a.pinv_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn pinv_with_status(self) -> Outcome<Self::Matrix> {
        Outcome::from_raw(
            "pinv",
            or_panic("pinv", svd::pinv(&Burn, self.truncated().map(Matrix::into_operand))),
        )
    }

    /// The `X` of least norm among those that minimise `‖A X − b‖`, for `b` of shape `[..., m, r]`. Its batch
    /// dimensions broadcast with those of `A`, and its dtype and device are the same. Both have gradients.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[1.0], [3.0]], &Device::flex());
    /// let x: Vec<f32> = a.lstsq(b).into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [1.0, 1.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    #[track_caller]
    fn lstsq(self, b: Self::Matrix) -> Self::Matrix {
        self.lstsq_with_status(b).value
    }

    /// [`lstsq`](Self::lstsq), with a status for each matrix of `b`.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
    /// let b = Tensor::<2>::from_data([[1.0], [3.0]], &Device::flex());
    /// assert_eq!(a.lstsq_with_status(b).status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn lstsq_with_status(self, b: Self::Matrix) -> Outcome<Self::Matrix> {
        Outcome::from_raw(
            "lstsq",
            or_panic(
                "lstsq",
                svd::lstsq(&Burn, self.truncated().map(Matrix::into_operand), b.into_operand()),
            ),
        )
    }

    /// [`lstsq`](Self::lstsq) for `b` of shape `[..., m]`, on matrices of rank 2 to 6.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0], [1.0]], &Device::flex());
    /// let mean = a.lstsq_vector(Tensor::from_data([1.0, 3.0], &Device::flex()));
    /// approx::assert_relative_eq!(mean.into_scalar::<f32>(), 2.0, epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn lstsq_vector(self, b: Vectors<Self::Matrix>) -> Vectors<Self::Matrix>
    where
        Self::Matrix: Lower,
    {
        self.lstsq_vector_with_status(b).value
    }

    /// [`lstsq_vector`](Self::lstsq_vector), with the status of each vector.
    #[track_caller]
    fn lstsq_vector_with_status(
        self,
        b: Vectors<Self::Matrix>,
    ) -> Outcome<Vectors<Self::Matrix>, Self::Matrix>
    where
        Self::Matrix: Lower,
    {
        with_vectors("lstsq_vector", b, |b| {
            svd::lstsq(&Burn, self.truncated().map(Matrix::into_operand), b)
        })
    }

    /// The number of singular values above the cut-off, as integers of shape `[..., 1, 1]`. It is −1 for a matrix that
    /// failed.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
    /// assert_eq!(a.matrix_rank().into_scalar::<i32>(), 1);
    /// ```
    #[must_use]
    #[track_caller]
    fn matrix_rank(self) -> <Self::Matrix as Matrix>::Codes {
        self.matrix_rank_with_status().value
    }

    /// [`matrix_rank`](Self::matrix_rank), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[1.0, 1.0], [1.0, 1.0]], &Device::flex());
    /// assert_eq!(a.matrix_rank_with_status().status.to_vec(), [None]);
    /// ```
    #[track_caller]
    fn matrix_rank_with_status(self) -> Outcome<<Self::Matrix as Matrix>::Codes, Self::Matrix> {
        let (rank, status) = or_panic(
            "matrix_rank",
            svd::matrix_rank(&Burn, self.truncated().map(Matrix::into_operand)),
        );
        Outcome::new("matrix_rank", Self::Matrix::integers_from_raw(rank), status)
    }

    /// A view whose cut-off is this fraction of the largest singular value, in place of the default.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[4.0, 0.0], [0.0, 0.5]], &Device::flex());
    /// let x: Vec<f32> = a.rtol(0.2).pinv().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.25, 0.0, 0.0, 0.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    fn rtol(self, rtol: f64) -> Truncated<Self::Matrix> {
        Truncated { rtol: Some(rtol), ..self.truncated() }
    }

    /// A view whose cut-off is this number, in place of the default.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[4.0, 0.0], [0.0, 0.5]], &Device::flex());
    /// let x: Vec<f32> = a.atol(1.0).pinv().into_data().iter().collect();
    /// approx::assert_relative_eq!(x[..], [0.25, 0.0, 0.0, 0.0], epsilon = 1e-5);
    /// ```
    #[must_use]
    fn atol(self, atol: f64) -> Truncated<Self::Matrix> {
        Truncated { atol: Some(atol), ..self.truncated() }
    }

    #[doc(hidden)]
    fn truncated(self) -> Truncated<Self::Matrix>;
}

impl<M: BurnMatrix> BurnLeastSquares for M {
    type Matrix = M;

    fn truncated(self) -> Truncated<M> {
        Truncated::new(self)
    }
}

impl<M: BurnMatrix> BurnLeastSquares for Truncated<M> {
    type Matrix = M;

    fn truncated(self) -> Self {
        self
    }
}
