//! Hermitian eigendecomposition: faer's solver, with our screening, scaling and conventions.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{Mat, Par};
use num_complex::Complex64;
use rayon::prelude::*;

use super::{Buffer, Scalar, least_share, parallelism};
use crate::engine::{Decomposition, EighProblem};
use crate::{Failure, Uplo, status};

pub(super) fn decompose<T: Scalar>(
    problem: EighProblem,
    a: &[T],
) -> Decomposition<Buffer<'static>> {
    let (count, n) = (problem.batch.count, problem.batch.order);
    let mut values = vec![<T::Part as Scalar>::narrow(Complex64::ZERO); count * n];
    // Without vectors each matrix gets one unused entry, so that the same loop serves.
    let vectors_len = if problem.with_vectors { n * n } else { 1 };
    let mut vectors = vec![T::zeroed(); count * vectors_len];
    let mut codes = vec![status::OK; count];

    (
        a.par_chunks(n * n),
        values.par_chunks_mut(n),
        vectors.par_chunks_mut(vectors_len),
        &mut codes,
    )
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(
            || Solver::<T>::new(problem),
            |solver, (a, values, vectors, code)| {
                if let Err(failure) = solver.solve(a, values, vectors) {
                    values.fill(Scalar::nan());
                    vectors.fill(T::nan());
                    *code = failure as i32;
                }
            },
        );
    Decomposition {
        values: Scalar::buffer(values),
        vectors: problem.with_vectors.then(|| T::buffer(vectors)),
        codes: Buffer::Integers(codes.into()),
    }
}

/// One thread's workspace.
struct Solver<T> {
    problem: EighProblem,
    par: Par,
    lower: Mat<T>,
    values: Diag<T>,
    vectors: Option<Mat<T>>,
    scratch: MemBuffer,
}

impl<T: Scalar> Solver<T> {
    fn new(problem: EighProblem) -> Self {
        let n = problem.batch.order;
        let par = parallelism(problem.batch.count, n);
        let wanted =
            if problem.with_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
        Self {
            problem,
            par,
            lower: Mat::zeros(n, n),
            values: Diag::zeros(n),
            vectors: problem.with_vectors.then(|| Mat::zeros(n, n)),
            scratch: MemBuffer::new(self_adjoint_evd_scratch::<T>(
                n,
                wanted,
                par,
                Default::default(),
            )),
        }
    }

    fn solve(&mut self, a: &[T], values: &mut [T::Part], vectors: &mut [T]) -> Result<(), Failure> {
        let scale = self.load(a)?;
        self_adjoint_evd(
            self.lower.as_ref(),
            self.values.as_mut(),
            self.vectors.as_mut().map(Mat::as_mut),
            self.par,
            MemStack::new(&mut self.scratch),
            Default::default(),
        )
        .map_err(|_| Failure::NoConvergence)?;

        for (slot, normalised) in values.iter_mut().zip(self.values.column_vector().iter()) {
            let value = normalised.widen().re * scale;
            if value.is_nan() {
                return Err(Failure::NoConvergence);
            } else if value.abs() > self.problem.largest_value {
                return Err(Failure::NonFinite);
            }
            *slot = Scalar::narrow(value.into());
        }
        self.vectors.as_ref().map_or(Ok(()), |columns| write_oriented(columns, vectors))
    }

    /// Fills `lower` with the matrix divided by a power of two near its largest entry, so that no
    /// square overflows. Returns that power.
    fn load(&mut self, a: &[T]) -> Result<f64, Failure> {
        let n = self.problem.batch.order;
        let entry = |row: usize, col: usize| match self.problem.uplo {
            _ if row == col => a[row * n + col].widen().re.into(),
            Uplo::Lower => a[row * n + col].widen(),
            Uplo::Upper => a[col * n + row].widen().conj(),
        };
        let triangle = || (0..n).flat_map(|row| (0..=row).map(move |col| (row, col)));

        let mut largest = f64::MIN_POSITIVE;
        for x in triangle().map(|(row, col)| entry(row, col)) {
            if !x.is_finite() {
                return Err(Failure::NonFinite);
            }
            largest = largest.max(x.re.abs()).max(x.im.abs());
        }
        // The bits of infinity are those of the exponent.
        let scale = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
        // faer deflates only relative to neighbouring entries, so a bulge can underflow between tiny
        // couplings and stall it. Those under ε² change no result.
        let negligible = self.problem.batch.dtype.precision.epsilon().powi(2);
        for (row, col) in triangle() {
            let x = entry(row, col) / scale;
            let kept = row == col || x.l1_norm() > negligible;
            self.lower[(row, col)] = T::narrow(if kept { x } else { Complex64::ZERO });
        }
        Ok(scale)
    }
}

/// Writes `columns` row-major, each turned so that its first largest entry is real and positive.
fn write_oriented<T: Scalar>(columns: &Mat<T>, output: &mut [T]) -> Result<(), Failure> {
    let n = columns.nrows();
    for col in 0..n {
        let column = columns.col_as_slice(col);
        if column.iter().any(|x| !x.widen().is_finite()) {
            return Err(Failure::NoConvergence);
        }
        let size = |row: usize| column[row].widen().norm_sqr();
        let pivot_row = (0..n).fold(0, |best, row| if size(row) > size(best) { row } else { best });
        let pivot = column[pivot_row].widen();
        let phase = pivot.conj() / pivot.norm();
        for (row, x) in column.iter().enumerate() {
            output[row * n + col] = T::narrow(x.widen() * phase);
        }
        output[pivot_row * n + col] = T::narrow(pivot.norm().into());
    }
    Ok(())
}
