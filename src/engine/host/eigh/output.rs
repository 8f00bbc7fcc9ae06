//! Unscales the eigenvalues, fixes the phases of the vectors, and stores both.

use crate::Failure;
use crate::engine::host::reductions::{are_within, first_largest};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::EighProblem;

/// Where one matrix's results go.
pub(super) struct Output<'a, T: Scalar> {
    pub problem: EighProblem,
    pub scale: f64,
    pub values: &'a mut [T::Part],
    /// Row-major.
    pub vectors: &'a mut [T],
}

impl<T: Scalar> Output<'_, T> {
    pub fn write_value(&mut self, col: usize, normalised: f64) -> Result<(), Failure> {
        let value = normalised * self.scale;
        self.values[col] = Scalar::narrow(value.into());
        match value.abs() <= self.problem.largest_value {
            true => Ok(()),
            false if value.is_nan() => Err(Failure::NoConvergence),
            false => Err(Failure::NonFinite),
        }
    }

    /// If vectors are wanted. This one may be padded with zeros.
    #[inline(always)]
    pub fn write_vector(&mut self, col: usize, vector: &mut [T]) -> Result<(), Failure> {
        if self.problem.with_vectors {
            let n = self.problem.batch.order;
            orient(vector)?;
            (0..n).for_each(|row| self.vectors[row * n + col] = vector[row]);
        }
        Ok(())
    }
}

/// Multiplies a unit `column` by a phase, so that its first largest entry is real and positive.
#[inline(always)]
pub(super) fn orient<T: Scalar>(column: &mut [T]) -> Result<(), Failure> {
    if !are_within(column, f64::MAX) {
        return Err(Failure::NoConvergence);
    }
    let pivot = first_largest(column, |x| x.wide().pivot_size());
    let (phase, length) = column[pivot].wide().phase_and_modulus();
    column.iter_mut().for_each(|x| *x = T::rounded(x.wide() * phase));
    column[pivot] = T::narrow(length.into());
    Ok(())
}
