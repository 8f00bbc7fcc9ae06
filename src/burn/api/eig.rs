//! `eig` and `eigvals`.

use burn::backend::DispatchTensor;
use num_complex::Complex;

use super::call::or_panic;
use super::matrix::BurnMatrix;
use super::rank::{Lower, as_rows};
use crate::burn::adapter::Burn;
use crate::ops::eig::{eig, eig_with_left, eigvals};
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;
use crate::types::schur::{Eig, EigWithLeft};
use crate::types::sealed::Sealed;
use crate::types::view::Unbalanced;

/// The eigendecomposition of general matrices of rank 2 to 6, real or [`Complex`].
///
/// The matrices are balanced first, unless these are called on an [`unbalanced`](crate::BurnMatrix::unbalanced)
/// view. Failure, synchronisation and panics are as for [`BurnSchur`](crate::BurnSchur).
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The squared eigenvalues sum to the trace of A², whose gradient is 2Aᵀ.
/// let a = Tensor::<2>::from_data([[1.0, 2.0], [3.0, 0.0]], &Device::flex().autodiff()).require_grad();
/// let w = a.clone().eigvals().re;
/// let grads = (w.clone() * w).sum().backward();
/// let grad: Vec<f32> = a.grad(&grads).unwrap().into_data().iter().collect();
/// approx::assert_relative_eq!(grad[..], [2.0, 6.0, 4.0, 0.0], epsilon = 1e-4);
/// ```
pub trait BurnEig: Sealed + Sized {
    /// The [`Complex`] of tensors of one rank less that holds eigenvalues.
    type Values;
    /// The [`Complex`] of tensors of the same rank that holds eigenvectors.
    type Vectors: Matrix;

    /// `A V = V diag(w)`. Both results are complex, whatever the input.
    ///
    /// The eigenvalues are not sorted. Those of a real matrix are exactly real, or come in neighbouring
    /// conjugate pairs with the positive imaginary part first. Each column of `V` has unit length, and its
    /// largest entry is real and positive. A defective matrix has nearly parallel columns.
    ///
    /// # Gradient
    ///
    /// It is exact for any loss that has one, such as a simple eigenvalue and its vector beside tied or defective ones,
    /// or the sum of a cluster. Terms that would divide by the gap between tied eigenvalues are left out.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let spiral = Tensor::<2>::from_data([[1.0, -2.0], [2.0, 1.0]], &Device::flex());
    /// let Eig { values, vectors, .. } = spiral.eig();
    /// assert!((values.im.max().into_scalar::<f32>() - 2.0).abs() < 1e-6);
    /// assert_eq!(vectors.re.dims(), [2, 2]);
    /// ```
    #[track_caller]
    fn eig(self) -> Eig<Self::Values, Self::Vectors>;

    /// [`eig`](Self::eig), and the left eigenvectors `U` with `Uᴴ A = diag(w) Uᴴ`, as SciPy's `left=True` gives them.
    ///
    /// Each column of `U` belongs to the value and the right vector of that column, and has unit length. Its gradient
    /// follows the rules of theirs.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The stationary distribution of a Markov chain is the left vector of its eigenvalue 1.
    /// let chain = Tensor::<2>::from_data([[0.9, 0.1], [0.3, 0.7]], &Device::flex());
    /// let EigWithLeft { values, left_vectors, .. } = chain.eig_with_left();
    /// let vector = left_vectors.re.select(1, values.re.argmax(0));
    /// let shares: Vec<f32> = (vector.clone() / vector.sum_dim(0)).into_data().iter().collect();
    /// approx::assert_relative_eq!(shares[..], [0.75, 0.25], epsilon = 1e-6);
    /// ```
    #[track_caller]
    fn eig_with_left(self) -> EigWithLeft<Self::Values, Self::Vectors>;

    /// The eigenvalues alone. This skips the work on the eigenvectors.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let a = Tensor::<2>::from_data([[0.0, -0.5], [0.5, 0.0]], &Device::flex());
    /// let spectral_radius: f32 = a.eigvals().abs().max().into_scalar();
    /// assert!((spectral_radius - 0.5).abs() < 1e-6);
    /// ```
    #[track_caller]
    fn eigvals(self) -> Self::Values {
        self.eigvals_with_status().value
    }

    /// [`eigvals`](Self::eigvals), with the status of each matrix.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let a = Tensor::<3>::from_data([[[1.0]], [[f32::NAN]]], &Device::flex());
    /// assert_eq!(a.eigvals_with_status().status.to_vec(), [None, Some(Failure::NonFinite)]);
    /// ```
    #[track_caller]
    fn eigvals_with_status(self) -> Outcome<Self::Values, Self::Vectors>;
}

/// [`BurnEig`] for matrices of any rank.
///
/// Rust finds these methods where it cannot find those of [`BurnEig`]: for a generic rank `D`, as `Optimizer::step` hands it
/// over, for a rank above 6, and on a reference. The eigenvalues keep the rank of the matrices, as `[..., 1, n]`.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// fn spectral_radius<const D: usize>(a: Tensor<D>) -> Tensor<D> {
///     a.eigvals().abs().max_dim(D - 1)
/// }
///
/// let radius = spectral_radius(Tensor::<2>::from_data([[0.0, -2.0], [2.0, 0.0]], &Device::flex()));
/// approx::assert_relative_eq!(radius.into_scalar::<f32>(), 2.0, epsilon = 1e-6);
/// ```
pub trait BurnEigAnyRank: Sealed {
    /// The [`Complex`] of tensors of the same rank that holds each result.
    type Output: Matrix;

    /// As [`BurnEig::eig`].
    #[track_caller]
    fn eig(&self) -> Eig<Self::Output, Self::Output>;

    /// As [`BurnEig::eig_with_left`].
    #[track_caller]
    fn eig_with_left(&self) -> EigWithLeft<Self::Output, Self::Output>;

    /// As [`BurnEig::eigvals`].
    #[track_caller]
    fn eigvals(&self) -> Self::Output {
        self.eigvals_with_status().value
    }

    /// As [`BurnEig::eigvals_with_status`].
    #[track_caller]
    fn eigvals_with_status(&self) -> Outcome<Self::Output>;
}

macro_rules! impl_for {
    ($operand:ty, $name:ident => $matrix:expr, $balances:literal) => {
        impl<M: Lower> BurnEig for $operand {
            type Values = Complex<M::Floats>;
            type Vectors = M::Complexified;

            fn eig(self) -> Eig<Self::Values, Self::Vectors> {
                let $name = self;
                decompose($matrix, $balances, lowered::<M>)
            }

            fn eig_with_left(self) -> EigWithLeft<Self::Values, Self::Vectors> {
                let $name = self;
                with_left($matrix, $balances, lowered::<M>)
            }

            fn eigvals_with_status(self) -> Outcome<Self::Values, Self::Vectors> {
                let $name = self;
                values($matrix, $balances, lowered::<M>)
            }
        }

        impl<M: BurnMatrix> BurnEigAnyRank for $operand {
            type Output = M::Complexified;

            fn eig(&self) -> Eig<Self::Output, Self::Output> {
                let $name = self.clone();
                decompose($matrix, $balances, rows::<M>)
            }

            fn eig_with_left(&self) -> EigWithLeft<Self::Output, Self::Output> {
                let $name = self.clone();
                with_left($matrix, $balances, rows::<M>)
            }

            fn eigvals_with_status(&self) -> Outcome<Self::Output> {
                let $name = self.clone();
                values($matrix, $balances, rows::<M>)
            }
        }
    };
}

impl_for!(M, a => a, true);
impl_for!(Unbalanced<M>, view => view.matrix, false);

fn lowered<M: Lower>(Complex { re, im }: Complex<DispatchTensor>) -> Complex<M::Floats> {
    Complex::new(M::floats(re), M::floats(im))
}

fn rows<M: BurnMatrix>(Complex { re, im }: Complex<DispatchTensor>) -> M::Complexified {
    Matrix::from_operand(Operand::complex(as_rows(re), as_rows(im)))
}

#[track_caller]
fn decompose<M: BurnMatrix, W>(
    a: M,
    balances: bool,
    typed: fn(Complex<DispatchTensor>) -> W,
) -> Eig<W, M::Complexified> {
    let ([values, vectors], status) = or_panic("eig", eig(&Burn, a.into_operand(), balances));
    let Outcome { value: vectors, status } = Outcome::from_raw("eig", (vectors, status));
    Eig { values: typed(values.into_complex()), vectors, status }
}

#[track_caller]
fn with_left<M: BurnMatrix, W>(
    a: M,
    balances: bool,
    typed: fn(Complex<DispatchTensor>) -> W,
) -> EigWithLeft<W, M::Complexified> {
    let ([values, vectors @ ..], status) =
        or_panic("eig_with_left", eig_with_left(&Burn, a.into_operand(), balances));
    EigWithLeft::new("eig_with_left", typed(values.into_complex()), vectors, status)
}

#[track_caller]
fn values<M: BurnMatrix, W>(
    a: M,
    balances: bool,
    typed: fn(Complex<DispatchTensor>) -> W,
) -> Outcome<W, M::Complexified> {
    let (values, status) = or_panic("eigvals", eigvals(&Burn, a.into_operand(), balances));
    Outcome {
        value: typed(values.into_complex()),
        status: M::Complexified::status_from_raw("eigvals", status),
    }
}
