//! `eig` and `eigvals`.

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use num_complex::Complex;

use super::eigh::no_values;
use super::extension::EigForward;
use super::operand::{Operand, check_size};
use super::or_panic;
use crate::ops::eig::EigCall;
use crate::sealed::Sealed;
use crate::{Eig, Matrix, Outcome, Status, Unbalanced};

/// The eigendecomposition of general matrices of rank 2 to 6, real or [`Complex`].
///
/// The matrices are balanced first, unless these are called on an [`unbalanced`](crate::BurnMatrix::unbalanced)
/// view. Failure, waits and panics are as for [`BurnSchur`](crate::BurnSchur).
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

macro_rules! impl_ranks {
    ($($rank:literal => $lower:literal),*) => {$(
        impl_ranks!(Tensor<$rank>, $rank, $lower, a => a, true);
        impl_ranks!(Complex<Tensor<$rank>>, $rank, $lower, a => a, true);
        impl_ranks!(Unbalanced<Tensor<$rank>>, $rank, $lower, view => view.matrix, false);
        impl_ranks!(Unbalanced<Complex<Tensor<$rank>>>, $rank, $lower, view => view.matrix, false);
    )*};
    ($operand:ty, $rank:literal, $lower:literal, $name:ident => $matrix:expr, $balances:literal) => {
        impl BurnEig for $operand {
            type Values = Complex<Tensor<$lower>>;
            type Vectors = Complex<Tensor<$rank>>;

            fn eig(self) -> Eig<Self::Values, Self::Vectors> {
                let $name = self;
                eig($matrix, $balances)
            }

            fn eigvals_with_status(self) -> Outcome<Self::Values, Self::Vectors> {
                let $name = self;
                eigvals($matrix, $balances)
            }
        }
    };
}

impl_ranks!(2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5);

#[track_caller]
fn eig<const D: usize, const LOWER: usize>(
    a: impl Operand<D>,
    balances: bool,
) -> Eig<Complex<Tensor<LOWER>>, Complex<Tensor<D>>> {
    let op = "eig";
    let (square, arithmetic) = or_panic(op, a.square());
    or_panic(op, check_size(a.first_part(), square.complex_scalars()));
    if square.is_empty() {
        let (values, vectors) = (no_values(&a), a.first_part().clone());
        return Eig {
            values: Complex::new(values.clone(), values),
            vectors: Complex::new(vectors.clone(), vectors),
            status: a.all_ok(op),
        };
    }
    let call = EigCall { problem: square.into(), balances };
    let (w_re, w_im, v_re, v_im, codes) =
        Dispatch::eig(a.widened(arithmetic).into_dispatch(), call);
    let [w_re, w_im] =
        [w_re, w_im].map(|part| Tensor::<LOWER>::from_dispatch(part).cast(arithmetic.original));
    let [v_re, v_im] =
        [v_re, v_im].map(|part| Tensor::<D>::from_dispatch(part).cast(arithmetic.original));
    Eig {
        values: Complex::new(w_re, w_im),
        vectors: Complex::new(v_re, v_im),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}

#[track_caller]
fn eigvals<const D: usize, const LOWER: usize>(
    a: impl Operand<D>,
    balances: bool,
) -> Outcome<Complex<Tensor<LOWER>>, Complex<Tensor<D>>> {
    let op = "eigvals";
    let (square, arithmetic) = or_panic(op, a.square());
    or_panic(op, check_size(a.first_part(), square.complex_scalars()));
    if square.is_empty() {
        return Outcome { value: Complex::new(no_values(&a), no_values(&a)), status: a.all_ok(op) };
    }
    let call = EigCall { problem: square.into(), balances };
    let (re, im, codes) = Dispatch::eigvals(a.widened(arithmetic).into_dispatch(), call);
    let [re, im] =
        [re, im].map(|part| Tensor::<LOWER>::from_dispatch(part).cast(arithmetic.original));
    Outcome {
        value: Complex::new(re, im),
        status: Status { op, codes: Tensor::from_dispatch(codes) },
    }
}
