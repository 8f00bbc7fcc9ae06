//! Hermitian eigendecomposition: faer's solver or our [`small`] one, with our screening, scaling and
//! conventions.

mod small;

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{Mat, Par};
use num_complex::Complex64;
use rayon::prelude::*;

use self::small::Tridiagonal;
use super::grid::Wide;
use super::{Buffer, Scalar, least_share, parallelism};
use crate::engine::{Batch, Decomposition, EighProblem};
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
        let given = Normalised::new(self.problem, a)?;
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
        for col in 0..given.n {
            for (row, slot) in self.lower.col_as_slice_mut(col).iter_mut().enumerate().skip(col) {
                *slot = T::narrow(given.lower(row, col));
            }
        }
        self_adjoint_evd(
            self.lower.as_ref(),
            self.values.as_mut(),
            self.vectors.as_mut().map(Mat::as_mut),
            self.par,
            MemStack::new(&mut self.scratch),
            Default::default(),
        )
        .map_err(|_| Failure::NoConvergence)?;
        (0..given.n).try_for_each(|col| {
            let vector = self.vectors.as_ref().map_or(&[][..], |vectors| vectors.col_as_slice(col));
            output.write(col, self.values[col].widen().re, vector)
        })
    }
}

fn solve_small<T: Scalar, const LINES: usize>(
    given: &Normalised<T>,
    output: &mut Output<T>,
) -> Result<(), Failure> {
    let lower = |row, col| Scalar::narrow(given.lower(row, col));
    let mut form = Tridiagonal::<T::Wide, LINES>::reduce(given.n, given.epsilon, lower);
    form.solve()?.enumerate().try_for_each(|(col, (value, vector))| {
        output.write(col, value, &vector.map(|x| T::narrow(x.widen()))[..given.n])
    })
}

/// A matrix divided by a power of two near its largest entry, so that no square overflows.
struct Normalised<'a, T> {
    entries: &'a [T],
    n: usize,
    uplo: Uplo,
    epsilon: f64,
    scale: f64,
    inverse_scale: f64,
}

impl<'a, T: Scalar> Normalised<'a, T> {
    fn new(problem: EighProblem, entries: &'a [T]) -> Result<Self, Failure> {
        let EighProblem { batch: Batch { order: n, dtype, .. }, uplo, .. } = problem;
        // The bits of sizes order as the sizes do, and put NaN above infinity.
        let bits = |x: f64| x.abs().to_bits();
        let mut largest = bits(f64::MIN_POSITIVE);
        for (i, row) in entries.chunks_exact(n).enumerate() {
            let beside = if uplo == Uplo::Lower { &row[..i] } else { &row[i + 1..] };
            let sizes = beside.iter().map(|x| bits(x.widen().re).max(bits(x.widen().im)));
            largest = sizes.fold(largest.max(bits(row[i].widen().re)), u64::max);
        }
        // The bits of infinity are those of the exponent.
        let scale = f64::from_bits(largest & bits(f64::INFINITY));
        let epsilon = dtype.precision.epsilon();
        let normalised = Self { entries, n, uplo, epsilon, scale, inverse_scale: scale.recip() };
        scale.is_finite().then_some(normalised).ok_or(Failure::NonFinite)
    }

    fn lower(&self, row: usize, col: usize) -> Complex64 {
        let x = match self.uplo {
            Uplo::Lower => self.entries[row * self.n + col].widen(),
            Uplo::Upper => self.entries[col * self.n + row].widen().conj(),
        };
        let x = T::Wide::narrow(x * self.inverse_scale).widen();
        // faer deflates only relative to neighbouring entries, so a bulge can underflow between tiny
        // couplings and stall it. Those under ε² change no result.
        match x.l1_norm() > self.epsilon * self.epsilon {
            _ if row == col => x.re.into(),
            true => x,
            false => Complex64::ZERO,
        }
    }
}

/// Where one matrix's results go.
struct Output<'a, T: Scalar> {
    problem: EighProblem,
    scale: f64,
    values: &'a mut [T::Part],
    /// Row-major.
    vectors: &'a mut [T],
}

impl<T: Scalar> Output<'_, T> {
    /// Undoes the scale of `value`, and turns `vector` so that its first largest entry is real and positive.
    fn write(&mut self, col: usize, value: f64, vector: &[T]) -> Result<(), Failure> {
        let (n, value) = (self.problem.batch.order, value * self.scale);
        if value.is_nan() {
            return Err(Failure::NoConvergence);
        } else if value.abs() > self.problem.largest_value {
            return Err(Failure::NonFinite);
        }
        self.values[col] = Scalar::narrow(value.into());
        if !self.problem.with_vectors {
            return Ok(());
        }

        let wide = |x: &T| T::Wide::narrow(x.widen());
        let size = |x: &T| wide(x).rank().to_bits();
        let largest = vector.iter().map(size).fold(0, u64::max);
        if !f64::from_bits(largest).is_finite() {
            return Err(Failure::NoConvergence);
        }
        let pivot_row = vector.iter().position(|x| size(x) == largest).expect("one is the largest");
        let (phase, length) = wide(&vector[pivot_row]).straightened();
        for (row, x) in vector.iter().enumerate() {
            self.vectors[row * n + col] = T::narrow((wide(x) * phase).widen());
        }
        self.vectors[pivot_row * n + col] = T::narrow(length.into());
        Ok(())
    }
}
