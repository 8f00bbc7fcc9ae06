//! Views, which say how the ops are to read a matrix.

use eigencube_base::function::Floor;
use serde::{Deserialize, Serialize};

use super::misuse::{Misuse, at_least_zero};
use super::sealed::Sealed;

/// Which triangle of a matrix is read. The diagonal belongs to both.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[0.0, 5.0], [1.0, 0.0]], &Device::flex());
/// let largest = |uplo: Uplo| a.clone().hermitian(uplo).eigvalsh().max().into_scalar::<f32>();
/// approx::assert_relative_eq!(largest(Uplo::Lower), 1.0, epsilon = 1e-5);
/// approx::assert_relative_eq!(largest(Uplo::Upper), 5.0, epsilon = 1e-5);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Uplo {
    /// The entries on and below the diagonal.
    Lower,
    /// The entries on and above the diagonal.
    Upper,
}

/// Matrices taken to equal their conjugate transposes. A real one is simply symmetric.
///
/// One triangle defines each matrix. The other triangle and the imaginary parts of the diagonal
/// may hold anything, NaN included.
///
/// # Gradient
///
/// The gradient through this view is Hermitian, as PyTorch's is: half of what a stored entry
/// contributes is credited to the entry across the diagonal. So when you train through it, fill both triangles,
/// for example with `(p + pᵀ) / 2` or `x xᵀ`.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[2.0, 1.0], [1.0, 2.0]], &Device::flex().autodiff()).require_grad();
/// let largest = a.clone().hermitian(Uplo::Lower).eigvalsh().narrow(0, 1, 1);
/// // The entry that was not read gets its half too.
/// let grad: Vec<f32> = a.grad(&largest.sum().backward()).unwrap().into_data().iter().collect();
/// approx::assert_relative_eq!(grad[..], [0.5, 0.5, 0.5, 0.5], epsilon = 1e-6);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Hermitian<M> {
    pub(crate) matrix: M,
    pub(crate) uplo: Uplo,
    pub(crate) tie_tolerance: Option<f64>,
    pub(crate) zero_tolerance: Option<f64>,
    pub(crate) floor: Option<Floor>,
}

impl<M> Hermitian<M> {
    pub(crate) fn new(matrix: M, uplo: Uplo) -> Self {
        Self { matrix, uplo, tie_tolerance: None, zero_tolerance: None, floor: None }
    }

    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Hermitian<N> {
        let Self { matrix, uplo, tie_tolerance, zero_tolerance, floor } = self;
        Hermitian { matrix: convert(matrix), uplo, tie_tolerance, zero_tolerance, floor }
    }

    /// For ops that have no use for a floor, so that it is not silently ignored.
    pub(crate) fn check_unfloored(&self) -> Result<(), Misuse> {
        self.floor.map_or(Ok(()), |_| Err(Misuse::Floored))
    }

    pub(crate) fn checked_zero_tolerance(&self) -> Result<Option<f64>, Misuse> {
        self.zero_tolerance.map(|relative| at_least_zero("a zero tolerance", relative)).transpose()
    }

    /// Of two floors, the higher holds.
    pub(crate) fn with_floor(self, absolute: f64, relative: f64) -> Result<Self, Misuse> {
        let earlier = self.floor.unwrap_or_default();
        let floor = Floor {
            absolute: at_least_zero("an absolute floor", absolute)?.max(earlier.absolute),
            relative: at_least_zero("a relative floor", relative)?.max(earlier.relative),
        };
        Ok(Self { floor: Some(floor), ..self })
    }

    /// Sets how close two eigenvalues must be for the gradient of `eigh` to treat them as equal:
    /// within `relative` times the largest absolute eigenvalue.
    ///
    /// By default they tie if their own rounding errors cannot tell them apart. Set it if your data has more noise than that.
    /// The op refuses a value that is negative or not finite.
    ///
    /// ```
    /// # #[cfg(feature = "burn")] {
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[8.0, 0.0], [0.0, 9.0]], &Device::flex().autodiff()).require_grad();
    /// let vectors = a.clone().hermitian(Uplo::Lower).tie_tolerance(0.2).eigh().vectors;
    /// // 8 and 9 now tie, so the turn of their eigenvectors has no gradient.
    /// let grad = a.grad(&vectors.slice([0..1, 1..2]).sum().backward()).unwrap();
    /// assert_eq!(grad.abs().max().into_scalar::<f32>(), 0.0);
    /// # }
    /// ```
    #[must_use]
    pub fn tie_tolerance(self, relative: f64) -> Self {
        Self { tie_tolerance: Some(relative), ..self }
    }

    /// Sets how close to zero an eigenvalue must be for matrix functions to count it as zero: within
    /// `relative` times the largest absolute eigenvalue, on either side.
    ///
    /// By default each eigenvalue is judged by its own rounding error. Set it if your data has more noise than that.
    /// The op refuses a value that is negative or not finite.
    ///
    /// ```
    /// # #[cfg(feature = "burn")] {
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let view = Tensor::<2>::from_data([[1.0, 0.0], [0.0, 1e-9]], &Device::flex()).hermitian(Uplo::Lower);
    /// assert_eq!(view.clone().matrix_fn(MatrixFn::Log).status.to_vec(), [None]);
    /// assert_eq!(view.zero_tolerance(1e-6).matrix_fn(MatrixFn::Log).status.to_vec(), [Some(Failure::Singular)]);
    /// # }
    /// ```
    #[must_use]
    pub fn zero_tolerance(self, relative: f64) -> Self {
        Self { zero_tolerance: Some(relative), ..self }
    }
}

impl<M> Sealed for Hermitian<M> {}

/// Matrices taken to equal their transposes. For real ones this is the same as [`Hermitian`].
///
/// One triangle defines each matrix, and the other may hold anything. The gradient through this view is
/// symmetric, so fill both triangles when you train through it.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 2.0], [f32::NAN, 1.0]], &Device::flex());
/// let inertia = a.symmetric(Uplo::Upper).ldl().inertia();
/// assert_eq!(inertia.into_data().iter().collect::<Vec<i32>>(), [1, 1, 0]);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Symmetric<M> {
    pub(crate) matrix: M,
    pub(crate) uplo: Uplo,
}

impl<M> Sealed for Symmetric<M> {}

/// Matrices whose eigenproblem is solved as they stand.
///
/// By default `eig` and `eigvals` permute a matrix, and rescale its rows and columns by powers of two. Without
/// that, the eigenvalues of a Schur form come in the order of its diagonal.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[1.0, 2.0], [1e-9, 3.0]], &Device::flex());
/// let Eig { values, vectors, .. } = a.clone().unbalanced().eig();
/// let residual = a.matmul(vectors.re.clone()) - vectors.re * values.re.unsqueeze::<2>();
/// assert!(residual.abs().max().into_scalar::<f32>() < 1e-5);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Unbalanced<M> {
    pub(crate) matrix: M,
}

impl<M> Sealed for Unbalanced<M> {}

/// Matrices taken to be triangular. The other triangle may hold anything, NaN included, and has a gradient of zero.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[2.0, f32::NAN], [1.0, 4.0]], &Device::flex());
/// let x = a.triangular(Uplo::Lower).solve(Tensor::from_data([[2.0], [9.0]], &Device::flex()));
/// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Triangular<M> {
    pub(crate) matrix: M,
    pub(crate) uplo: Uplo,
    pub(crate) unit: bool,
}

impl<M> Triangular<M> {
    /// Takes the diagonal to hold ones, and does not read it.
    ///
    /// ```
    /// # #[cfg(feature = "burn")] {
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<2>::from_data([[0.0, 3.0], [0.0, 0.0]], &Device::flex());
    /// let inverse = a.triangular(Uplo::Upper).unit().inv();
    /// assert_eq!(inverse.into_data().iter().collect::<Vec<f32>>(), [1.0, -3.0, 0.0, 1.0]);
    /// # }
    /// ```
    #[must_use]
    pub fn unit(self) -> Self {
        Self { unit: true, ..self }
    }

    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Triangular<N> {
        Triangular { matrix: convert(self.matrix), uplo: self.uplo, unit: self.unit }
    }
}

impl<M> Sealed for Triangular<M> {}
