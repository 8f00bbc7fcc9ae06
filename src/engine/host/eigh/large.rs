//! faer's reduction to a tridiagonal matrix, and its solvers for that.
//!
//! Its divide and conquer deflates at several ε‖A‖, which moves small eigenvalues by as much. So at the orders that take
//! it, the eigenvalues come from its QR iteration in double precision, and are the same with vectors as without.

use faer::diag::{Diag, DiagMut, DiagRef};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::tridiag_in_place;
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd_scratch,
    tridiagonal_self_adjoint_evd,
};
use faer::linalg::householder::apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_on_the_left;
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Auto, Col, Conj, Mat, MatMut, MatRef, Par};

use crate::Failure;
use crate::engine::EighProblem;
use crate::engine::host::{Scalar, parallelism};

pub(super) struct Workspace<T> {
    par: Par,
    input: Vec<T>,
    /// The tridiagonal matrix, with the reflectors under it.
    reduced: Mat<T>,
    block_factors: Mat<T>,
    values: Diag<T>,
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
            values: Diag::zeros(n),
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
    ) -> Result<(&Diag<T>, Option<&mut Mat<T>>), Failure> {
        let Self { par, input, reduced, block_factors, values, vectors, scratch } = self;
        let (n, stack) = (reduced.nrows(), MemStack::new(scratch));
        reduced.copy_from_triangular_lower(load(input));
        tridiag_in_place(reduced.as_mut(), block_factors.as_mut(), *par, stack, Default::default());
        let below = reduced.submatrix(1, 0, n - 1, n - 1);
        let divides = n >= <SelfAdjointEvdParams as Auto<T>>::auto().recursion_threshold;
        if vectors.is_some() || !divides {
            let vectors = vectors.as_mut().map(Mat::as_mut);
            iterate([reduced.diagonal(), below.diagonal()], values.as_mut(), vectors, *par, stack)?;
        }
        if divides {
            let diagonal = Col::from_fn(n, |i| reduced[(i, i)].widen().re);
            let (couplings, mut wide) =
                (Col::from_fn(n - 1, |i| below[(i, i)].widen().norm()), Diag::zeros(n));
            iterate(
                [diagonal.as_diagonal(), couplings.as_diagonal()],
                wide.as_mut(),
                None,
                *par,
                stack,
            )?;
            (0..n).for_each(|i| values[i] = T::narrow(wide[i].into()));
        }
        if let Some(vectors) = vectors {
            apply_on_the_left(
                below,
                block_factors.as_ref(),
                Conj::No,
                vectors.as_mut().subrows_mut(1, n - 1),
                *par,
                stack,
            );
        }
        Ok((values, vectors.as_mut()))
    }
}

fn iterate<T: Scalar>(
    [diagonal, couplings]: [DiagRef<T>; 2],
    values: DiagMut<T>,
    vectors: Option<MatMut<T>>,
    par: Par,
    stack: &mut MemStack,
) -> Result<(), Failure> {
    tridiagonal_self_adjoint_evd(
        diagonal,
        couplings,
        values,
        vectors,
        par,
        stack,
        Default::default(),
    )
    .map_err(|_| Failure::NoConvergence)
}
