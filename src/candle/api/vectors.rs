//! Solves whose right-hand sides are a batch of vectors.

use candle_core::Result;

use super::call::outcome;
use super::matrix::{CandleMatrix, operand};
use crate::candle::adapter::Candle;
use crate::ops::operand::on_vectors;
use crate::ops::{factored, solve};
use crate::types::cholesky::Cholesky;
use crate::types::ldl::Ldl;
use crate::types::lu::Lu;
use crate::types::results::Outcome;
use crate::types::sealed::Sealed;
use crate::types::view::Triangular;

/// `solve` with a vector for each matrix, on square matrices, on a [`Triangular`] view, and on an [`Lu`], a [`Cholesky`] or
/// an [`Ldl`].
///
/// `solve` itself takes a single vector too, but reads a tensor of higher rank as matrices.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::new(&[[4.0, 2.0], [2.0, 2.0]], &Device::Cpu)?;
/// let x = a.cholesky()?.solve_vector(&Tensor::new(&[[8.0, 6.0], [4.0, 2.0]], &Device::Cpu)?)?;
/// assert_eq!(x.to_vec2::<f64>()?, [[1.0, 2.0], [1.0, 0.0]]);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for `solve`.
pub trait CandleSolveVector: Sealed {
    /// The matrices of the system, and the vectors.
    type Matrix: CandleMatrix;

    /// `A⁻¹b` for `b` of shape `[..., n]`, whose batch dimensions broadcast with those of `A`.
    fn solve_vector(&self, b: &Self::Matrix) -> Result<Self::Matrix> {
        Ok(self.solve_vector_with_status(b)?.value)
    }

    /// [`solve_vector`](Self::solve_vector), with the status of each vector.
    fn solve_vector_with_status(&self, b: &Self::Matrix) -> Result<Outcome<Self::Matrix>>;
}

macro_rules! impl_for {
    ($solver:ty, |$f:ident, $a:ident, $b:ident| $solve:expr) => {
        impl<M: CandleMatrix> CandleSolveVector for $solver {
            type Matrix = M;

            fn solve_vector_with_status(&self, b: &M) -> Result<Outcome<M>> {
                let $a = self;
                outcome("solve_vector", |$f| on_vectors::<Candle>(operand(b), |$b| $solve))
            }
        }
    };
}

impl_for!(M, |f, a, b| factored::solve_directly(f, operand(a), b));
impl_for!(Triangular<M>, |f, view, b| solve::solve(
    f,
    &factored::triangular(f, view.clone().map(M::into_operand))?,
    b
));
impl_for!(Lu<M>, |f, lu, b| solve::solve(f, factored::square(&lu.elimination)?, b));
impl_for!(Cholesky<M>, |f, cholesky, b| solve::solve(f, &cholesky.factors, b));
impl_for!(Ldl<M>, |f, ldl, b| solve::solve(f, &ldl.factors, b));
