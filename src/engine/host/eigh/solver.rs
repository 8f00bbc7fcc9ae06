//! The decomposition of one matrix, by the solver that suits its order.

use super::input::Normalised;
use super::large::Workspace;
use super::output::{Output, orient};
use super::small::Tridiagonal;
use crate::Failure;
use crate::engine::host::grid::BAND;
use crate::engine::host::parallel::with_simd;
use crate::engine::host::scalar::Scalar;
use crate::engine::lapack::EighProblem;

/// One thread's workspace.
pub(super) struct Solver<T> {
    pub problem: EighProblem,
    /// It is made for the first matrix that needs it.
    large: Option<Workspace<T>>,
}

impl<T: Scalar> Solver<T> {
    pub fn new(problem: EighProblem) -> Self {
        Self { problem, large: None }
    }

    /// Each eigenvalue errs by about ε times the largest.
    pub fn solve(
        &mut self,
        a: &[T],
        values: &mut [T::Part],
        vectors: &mut [T],
    ) -> Result<(), Failure> {
        let given = with_simd(
            #[inline(always)]
            || Normalised::new(self.problem, a),
        )?;
        let mut output = Output { problem: self.problem, scale: given.scale, values, vectors };
        match given.n {
            ..=4 => solve_small::<T, 4>(&given, &mut output),
            5..=8 => solve_small::<T, 8>(&given, &mut output),
            9..=16 => solve_small::<T, 16>(&given, &mut output),
            _ => self.solve_large(&given, &mut output),
        }
    }

    fn solve_large(
        &mut self,
        given: &Normalised<T>,
        output: &mut Output<T>,
    ) -> Result<(), Failure> {
        let large = self.large.get_or_insert_with(|| Workspace::new(self.problem));
        let (values, vectors) = large.solve(|memory| {
            with_simd(
                #[inline(always)]
                || given.copy_to(memory),
            )
        })?;
        (0..given.n).try_for_each(|col| output.write_value(col, values[col]))?;
        let Some(vectors) = vectors else { return Ok(()) };
        (0..given.n).try_for_each(|col| {
            with_simd(
                #[inline(always)]
                || orient(vectors.col_as_slice_mut(col)),
            )
        })?;
        for left in (0..given.n).step_by(BAND) {
            let columns: Vec<_> =
                (left..given.n).take(BAND).map(|col| vectors.col_as_slice(col)).collect();
            for (i, row) in output.vectors.chunks_exact_mut(given.n).enumerate() {
                row[left..].iter_mut().zip(&columns).for_each(|(slot, column)| *slot = column[i]);
            }
        }
        Ok(())
    }
}

fn solve_small<T: Scalar, const CAPACITY: usize>(
    given: &Normalised<T>,
    output: &mut Output<T>,
) -> Result<(), Failure> {
    let lower = |row, col| Scalar::narrow(given.lower(row, col));
    let mut form = Tridiagonal::<T::Wide, CAPACITY>::reduce(given.n, given.epsilon, lower);
    for (col, (value, vector)) in form.solve()?.enumerate() {
        output.write_value(col, value)?;
        output.write_vector(col, &mut vector.map(|x| T::narrow(x.widen())))?;
    }
    Ok(())
}
