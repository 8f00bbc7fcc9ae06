//! The decomposition of a batch, in which graded matrices are refined.

use eigencube_base::function::Function;
use num_complex::Complex64;
use rayon::prelude::*;

use super::graded::Grading;
use super::output::Output;
use super::scales;
use super::solver::Solver;
use crate::engine::host::buffers::Buffer;
use crate::engine::host::parallel::least_share;
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::{Decomposition, EighProblem};
use crate::types::status::OK;
use crate::{Failure, Uplo};

/// For a `function`, it also gives the scale of each eigenvalue.
pub(in crate::engine::host) fn decompose<T: Scalar>(
    problem: EighProblem,
    a: &[T],
    function: Option<&Function>,
) -> (Decomposition<Buffer<'static>>, Vec<f64>) {
    let (count, n) = (problem.batch.count, problem.batch.order);
    let mut values = vec![<T::Part as Scalar>::narrow(Complex64::ZERO); count * n];
    // Without vectors each matrix gets one unused entry, so that the same loop serves.
    let vectors_len = if problem.with_vectors { n * n } else { 1 };
    let mut vectors = vec![T::zeroed(); count * vectors_len];
    let scales_len = if function.is_some() { n } else { 1 };
    let mut scales = vec![0.0; count * scales_len];
    let mut status = vec![OK; count];
    let has_pole = function.is_some_and(Function::has_pole);

    (
        a.par_chunks(n * n),
        values.par_chunks_mut(n),
        vectors.par_chunks_mut(vectors_len),
        scales.par_chunks_mut(scales_len),
        &mut status,
    )
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(
            || Solver::<T>::new(problem),
            |solver, (a, values, vectors, scales, word)| match solver
                .solve_to_scale(a, has_pole, values, vectors)
            {
                Ok(grading) => {
                    let widest = values[0].widen().re.abs().max(values[n - 1].widen().re.abs());
                    match grading.filter(|_| function.is_some()) {
                        Some(grading) => scales.copy_from_slice(&scales::of_columns(
                            vectors,
                            &grading.rows,
                            widest,
                        )),
                        None => scales.fill(widest),
                    }
                }
                Err(failure) => {
                    values.fill(Scalar::nan());
                    vectors.fill(T::nan());
                    *word = failure as i32;
                }
            },
        );
    let decomposition = Decomposition {
        values: Scalar::buffer(values),
        vectors: problem.with_vectors.then(|| T::buffer(vectors)),
        status: Buffer::Integers(status.into()),
    };
    (decomposition, scales)
}

impl<T: Scalar> Solver<T> {
    /// [`solve`](Self::solve), but a graded matrix is refined, and its grading returned.
    fn solve_to_scale(
        &mut self,
        a: &[T],
        has_pole: bool,
        values: &mut [T::Part],
        vectors: &mut [T],
    ) -> Result<Option<Grading>, Failure> {
        self.solve(a, values, vectors)?;
        let (n, uplo) = (self.problem.batch.order, self.problem.uplo);
        let entry = |i: usize, j: usize| match (i == j, (i > j) == (uplo == Uplo::Lower)) {
            (true, _) => Wide::real(a[i * n + i].widen().re),
            (false, true) => a[i * n + j].wide(),
            (false, false) => Scalar::narrow(a[j * n + i].widen().conj()),
        };
        let Some(grading) = Grading::of::<T>(entry, values, has_pole) else { return Ok(None) };
        let (refined, basis) = grading.refine(self.problem.batch, entry)?;
        let mut output = Output { problem: self.problem, scale: 1.0, values, vectors };
        for (col, value) in refined.into_iter().enumerate() {
            output.write_value(col, value)?;
            output.write_vector(
                col,
                &mut basis.column(col).iter().map(|&x| T::rounded(x)).collect::<Vec<_>>(),
            )?;
        }
        Ok(Some(grading))
    }
}
