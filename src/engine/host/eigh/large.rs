//! faer's reduction to a tridiagonal matrix, and its solvers for the vectors of that.
//!
//! Its divide and conquer deflates at several ε‖A‖, which moves small eigenvalues by as much. So the eigenvalues come from
//! [our own iteration](root_free), and are the same with vectors as without.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::tridiag_in_place;
use faer::linalg::evd::{
    ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd,
};
use faer::linalg::householder::apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_on_the_left;
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Conj, Mat, MatRef, Par};

use super::root_free;
use crate::Failure;
use crate::engine::host::parallel::parallelism;
use crate::engine::host::scalar::Scalar;
use crate::engine::lapack::EighProblem;

pub(super) struct Workspace<T> {
    par: Par,
    input: Vec<T>,
    /// The tridiagonal matrix, with the reflectors under it.
    reduced: Mat<T>,
    block_factors: Mat<T>,
    /// faer's eigenvalues.
    rough_values: Diag<T>,
    vectors: Option<Mat<T>>,
    scratch: MemBuffer,
}

impl<T: Scalar> Workspace<T> {
    pub fn new(EighProblem { batch, with_vectors, .. }: EighProblem) -> Self {
        let (n, par) = (batch.order, parallelism(batch.count, batch.order));
        let wanted = if with_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
        Self {
            par,
            input: vec![T::zeroed(); n * n],
            reduced: Mat::zeros(n, n),
            block_factors: Mat::zeros(recommended_block_size::<T>(n, n), n - 1),
            rough_values: Diag::zeros(n),
            vectors: with_vectors.then(|| Mat::zeros(n, n)),
            scratch: MemBuffer::new(self_adjoint_evd_scratch::<T>(
                n,
                wanted,
                par,
                Default::default(),
            )),
        }
    }

    /// `load` is given memory for a matrix, and returns the one whose lower triangle is to be decomposed.
    pub fn solve(
        &mut self,
        load: impl for<'m> FnOnce(&'m mut [T]) -> MatRef<'m, T>,
    ) -> Result<(Vec<f64>, Option<&mut Mat<T>>), Failure> {
        let Self { par, input, reduced, block_factors, rough_values, vectors, scratch } = self;
        let (n, stack) = (reduced.nrows(), MemStack::new(scratch));
        reduced.copy_from_triangular_lower(load(input));
        tridiag_in_place(reduced.as_mut(), block_factors.as_mut(), *par, stack, Default::default());
        let below = reduced.submatrix(1, 0, n - 1, n - 1);
        if let Some(vectors) = vectors {
            tridiagonal_self_adjoint_evd(
                reduced.diagonal(),
                below.diagonal(),
                rough_values.as_mut(),
                Some(vectors.as_mut()),
                *par,
                stack,
                Default::default(),
            )
            .map_err(|_| Failure::NoConvergence)?;
            apply_on_the_left(
                below,
                block_factors.as_ref(),
                Conj::No,
                vectors.as_mut().subrows_mut(1, n - 1),
                *par,
                stack,
            );
        }
        let diagonal = (0..n).map(|i| reduced[(i, i)].widen().re).collect();
        let squares = (0..n - 1).map(|i| below[(i, i)].widen().norm_sqr()).collect();
        Ok((root_free::eigenvalues(diagonal, squares, T::PRECISION.epsilon())?, vectors.as_mut()))
    }
}
