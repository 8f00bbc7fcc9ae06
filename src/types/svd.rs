//! The results and the options of the SVD and of the ops that are built on it.

use serde::{Deserialize, Serialize};

use super::matrix::{Matrix, Operand};
use super::sealed::Sealed;
use super::status::Status;

/// The decomposition `A = U diag(s) Vᴴ` of `[..., m, n]` matrices. Below, `k` is the lesser of `m` and `n`, or the
/// rank of `svd_lowrank`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.svd().vh.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [1.0, 0.0, 0.0, 1.0], epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd<S, M: Matrix> {
    /// `U`: `[..., m, k]`, or square for `svd_full`. Its columns are orthonormal, whatever the rank of `A`.
    pub u: M,
    /// `s`: real, `[..., k]`, descending.
    pub values: S,
    /// `Vᴴ`: `[..., k, n]`, or square for `svd_full`. Its rows are orthonormal, and the largest entry of each is real and
    /// positive.
    pub vh: M,
    /// Which matrices failed. Their factors are NaN.
    pub status: Status<M::Codes>,
}

/// `U`, the values and `Vᴴ`.
pub(crate) type Factors<T> = (Operand<T>, T, Operand<T>);

impl<S, M: Matrix> Svd<S, M> {
    pub(crate) fn new(
        op: &'static str,
        ((u, values, vh), status): (Factors<M::Raw>, M::Raw),
        typed: fn(M::Raw) -> S,
    ) -> Self {
        Self {
            u: M::from_operand(u),
            values: typed(values),
            vh: M::from_operand(vh),
            status: M::status_from_raw(op, status),
        }
    }
}

/// The polar decomposition `A = U P` of `[..., m, n]` matrices.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.polar().p.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [3.0, 0.0, 0.0, 2.0], epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Polar<M: Matrix> {
    /// `U`: `[..., m, n]`, with orthonormal columns, or rows if it is wide. It is unique if `A` has full rank.
    pub u: M,
    /// `P`: `[..., n, n]`, Hermitian and positive semidefinite.
    pub p: M,
    /// Which matrices failed. Their `P` is NaN, and so is their `U` unless `P` only overflowed a half-precision dtype.
    pub status: Status<M::Codes>,
}

impl<M: Matrix> Polar<M> {
    pub(crate) fn new(op: &'static str, ([u, p], status): ([Operand<M::Raw>; 2], M::Raw)) -> Self {
        Self {
            u: M::from_operand(u),
            p: M::from_operand(p),
            status: M::status_from_raw(op, status),
        }
    }
}

/// The options of `svd_lowrank_with`. The default has the seed 0, an oversampling of 10 and two power steps.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 2.0], [3.0, 0.0]], &Device::flex());
/// let x: Vec<f32> = a.svd_lowrank_with(1, Sketch::default().seed(7).power_steps(4)).values.into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [3.0], epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch {
    seed: u64,
    pub(crate) oversampling: usize,
    pub(crate) power_steps: usize,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { seed: 0, oversampling: 10, power_steps: 2 }
    }
}

impl Sketch {
    /// Chooses the random directions. They are the same on every device, and for every matrix of a batch.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The directions that are sketched beyond the rank.
    #[must_use]
    pub fn oversampling(self, oversampling: usize) -> Self {
        Self { oversampling, ..self }
    }

    /// Each costs two products with the matrix. It shrinks the error of a vector by the square of the ratio of the first value
    /// beyond the sketch to the vector's own.
    #[must_use]
    pub fn power_steps(self, power_steps: usize) -> Self {
        Self { power_steps, ..self }
    }

    /// Where its random numbers start. Multiplying by the golden ratio sets nearby seeds far apart.
    pub(crate) fn first_number(self) -> u32 {
        (self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }
}

/// Matrices with a cut-off of the caller's own, for `pinv`, `lstsq` and `matrix_rank`. As in PyTorch, they drop
/// each singular value that is at most `atol`, or at most `rtol` times the largest. A tolerance that is not given
/// is zero.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[4.0, 0.0], [0.0, 0.5]], &Device::flex());
/// let x: Vec<f32> = a.rtol(0.01).atol(1.0).pinv().into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [0.25, 0.0, 0.0, 0.0], epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Truncated<M> {
    pub(crate) matrix: M,
    pub(crate) atol: Option<f64>,
    pub(crate) rtol: Option<f64>,
}

impl<M> Truncated<M> {
    /// With the default cut-off.
    pub(crate) fn new(matrix: M) -> Self {
        Self { matrix, atol: None, rtol: None }
    }

    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Truncated<N> {
        Truncated { matrix: convert(self.matrix), atol: self.atol, rtol: self.rtol }
    }
}

impl<M> Sealed for Truncated<M> {}
