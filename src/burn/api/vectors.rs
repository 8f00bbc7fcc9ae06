//! Solves whose right-hand sides are vectors.

use burn::backend::DispatchTensor;

use super::call::or_panic;
use super::rank::Lower;
use crate::burn::adapter::Burn;
use crate::ops::operand::{Answer, on_vectors};
use crate::ops::{factored, solve};
use crate::types::cholesky::Cholesky;
use crate::types::ldl::Ldl;
use crate::types::lu::Lu;
use crate::types::matrix::{Matrix, Operand};
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::Triangular;

/// `solve` with a vector for each matrix, on square matrices of rank 2 to 6, on a [`Triangular`] view, and on an [`Lu`], a
/// [`Cholesky`] or an [`Ldl`].
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<2>::from_data([[4.0, 2.0], [2.0, 2.0]], &Device::flex());
/// let x = a.cholesky().solve_vector(Tensor::from_data([8.0, 6.0], &Device::flex()));
/// assert_eq!(x.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// ```
///
/// # Panics
///
/// As for `solve`.
pub trait BurnSolveVector: Sealed + Sized {
    /// The matrices of the system.
    type Matrix: Lower;

    /// `A⁻¹b` for `b` of shape `[..., n]`, whose batch dimensions broadcast with those of `A`.
    #[must_use]
    #[track_caller]
    fn solve_vector(self, b: Vectors<Self::Matrix>) -> Vectors<Self::Matrix> {
        self.solve_vector_with_status(b).value
    }

    /// [`solve_vector`](Self::solve_vector), with the status of each vector.
    #[track_caller]
    fn solve_vector_with_status(
        self,
        b: Vectors<Self::Matrix>,
    ) -> Outcome<Vectors<Self::Matrix>, Self::Matrix>;
}

/// The matrices' own kind, real or complex, at one rank less.
pub(super) type Vectors<M> = <M as Lower>::Vectors;

macro_rules! impl_for {
    ($solver:ty, |$a:ident, $b:ident| $solve:expr) => {
        impl<M: Lower> BurnSolveVector for $solver {
            type Matrix = M;

            fn solve_vector_with_status(self, b: M::Vectors) -> Outcome<M::Vectors, M> {
                let $a = self;
                with_vectors("solve_vector", b, |$b| $solve)
            }
        }
    };
}

impl_for!(M, |a, b| factored::solve_directly(&Burn, a.into_operand(), b));
impl_for!(Triangular<M>, |view, b| solve::solve(
    &Burn,
    &factored::triangular(&Burn, view.map(M::into_operand))?,
    b
));
impl_for!(&Lu<M>, |lu, b| solve::solve(&Burn, factored::square(&lu.elimination)?, b));
impl_for!(&Cholesky<M>, |cholesky, b| solve::solve(&Burn, &cholesky.factors, b));
impl_for!(&Ldl<M>, |ldl, b| solve::solve(&Burn, &ldl.factors, b));

/// Runs a driver that takes columns.
#[track_caller]
pub(super) fn with_vectors<M: Lower>(
    method: &'static str,
    b: M::Vectors,
    solve: impl FnOnce(Operand<DispatchTensor>) -> Answer<Burn>,
) -> Outcome<M::Vectors, M> {
    let (x, status) = or_panic(method, on_vectors::<Burn>(b.into_operand(), solve));
    Outcome::new(method, Matrix::from_operand(x), status)
}
