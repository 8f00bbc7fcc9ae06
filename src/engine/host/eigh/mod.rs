//! Hermitian eigendecomposition: the [`large`] solver or the [`small`] one, with our screening, scaling and
//! conventions.

mod graded;
mod large;
mod root_free;
mod small;

use std::iter::zip;
use std::ops::Range;

use faer::MatRef;
use num_complex::Complex64;
use rayon::prelude::*;

use self::graded::Grading;
use self::large::Workspace;
use self::small::Tridiagonal;
use super::dense::are_within;
use super::grid::{BAND, Wide, first_largest, peak, peak_of};
use super::{Buffer, Scalar, least_share, scales, widely};
use crate::engine::{Batch, Decomposition, EighProblem, Function};
use crate::types::status;
use crate::{Failure, Uplo};

/// For a `function`, it also gives the scale of each eigenvalue.
pub(super) fn decompose<T: Scalar>(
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
    let mut codes = vec![status::OK; count];
    let has_pole = function.is_some_and(Function::has_pole);

    (
        a.par_chunks(n * n),
        values.par_chunks_mut(n),
        vectors.par_chunks_mut(vectors_len),
        scales.par_chunks_mut(scales_len),
        &mut codes,
    )
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(
            || Solver::<T>::new(problem),
            |solver, (a, values, vectors, scales, code)| match solver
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
                    *code = failure as i32;
                }
            },
        );
    let decomposition = Decomposition {
        values: Scalar::buffer(values),
        vectors: problem.with_vectors.then(|| T::buffer(vectors)),
        codes: Buffer::Integers(codes.into()),
    };
    (decomposition, scales)
}

/// One thread's workspace.
struct Solver<T> {
    problem: EighProblem,
    /// It is made for the first matrix that needs it.
    large: Option<Workspace<T>>,
}

impl<T: Scalar> Solver<T> {
    fn new(problem: EighProblem) -> Self {
        Self { problem, large: None }
    }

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

    /// Each eigenvalue errs by about ε times the largest.
    fn solve(&mut self, a: &[T], values: &mut [T::Part], vectors: &mut [T]) -> Result<(), Failure> {
        let given = widely(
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
            widely(
                #[inline(always)]
                || given.copy_to(memory),
            )
        })?;
        (0..given.n).try_for_each(|col| output.write_value(col, values[col]))?;
        let Some(vectors) = vectors else { return Ok(()) };
        (0..given.n).try_for_each(|col| {
            widely(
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

fn solve_small<T: Scalar, const LINES: usize>(
    given: &Normalised<T>,
    output: &mut Output<T>,
) -> Result<(), Failure> {
    let lower = |row, col| Scalar::narrow(given.lower(row, col));
    let mut form = Tridiagonal::<T::Wide, LINES>::reduce(given.n, given.epsilon, lower);
    for (col, (value, vector)) in form.solve()?.enumerate() {
        output.write_value(col, value)?;
        output.write_vector(col, &mut vector.map(|x| T::narrow(x.widen())))?;
    }
    Ok(())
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
    #[inline(always)]
    fn new(problem: EighProblem, entries: &'a [T]) -> Result<Self, Failure> {
        let EighProblem { batch: Batch { order: n, dtype, .. }, uplo, .. } = problem;
        let (mut largest, mut is_finite) = (f64::MIN_POSITIVE, true);
        for (i, row) in entries.chunks_exact(n).enumerate() {
            let beside = &row[beside_diagonal(uplo, i, n)];
            let beside_peak = peak_of(beside, |x| x.wide().larger_part());
            largest = peak([largest, row[i].widen().re.abs(), beside_peak].into_iter());
            is_finite &= are_within(beside, f64::MAX) & row[i].widen().re.is_finite();
        }
        // The bits of infinity are those of the exponent.
        let scale = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
        let epsilon = dtype.precision.epsilon();
        let normalised = Self { entries, n, uplo, epsilon, scale, inverse_scale: scale.recip() };
        is_finite.then_some(normalised).ok_or(Failure::NonFinite)
    }

    #[inline]
    fn lower(&self, row: usize, col: usize) -> Complex64 {
        let x = match self.uplo {
            Uplo::Lower => self.entries[row * self.n + col].widen(),
            Uplo::Upper => self.entries[col * self.n + row].widen().conj(),
        };
        if row == col { (x.re * self.inverse_scale).into() } else { self.coupling(x) }
    }

    #[inline(always)]
    fn coupling(&self, entry: Complex64) -> Complex64 {
        let x = T::Wide::narrow(entry * self.inverse_scale).widen();
        // faer deflates only relative to neighbouring entries, so a bulge can underflow between tiny
        // couplings and stall it. Those under ε² change no result.
        if x.l1_norm() > self.epsilon * self.epsilon { x } else { Complex64::ZERO }
    }

    /// A matrix in `memory` with the [`lower`](Self::lower) triangle. Each entry keeps its place, so that the copy vectorises.
    #[inline(always)]
    fn copy_to<'m>(&self, memory: &'m mut [T]) -> MatRef<'m, T> {
        let (n, is_lower) = (self.n, self.uplo == Uplo::Lower);
        for (i, (slots, row)) in zip(memory.chunks_mut(n), self.entries.chunks(n)).enumerate() {
            let beside = beside_diagonal(self.uplo, i, n);
            for (slot, x) in zip(&mut slots[beside.clone()], &row[beside]) {
                *slot =
                    T::narrow(self.coupling(if is_lower { x.widen() } else { x.widen().conj() }));
            }
            slots[i] = T::narrow(self.lower(i, i));
        }
        let copy = MatRef::from_row_major_slice(memory, n, n);
        if is_lower { copy } else { copy.transpose() }
    }
}

/// The columns of a `row` that lie strictly inside a triangle.
fn beside_diagonal(uplo: Uplo, row: usize, n: usize) -> Range<usize> {
    if uplo == Uplo::Lower { 0..row } else { row + 1..n }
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
    fn write_value(&mut self, col: usize, normalised: f64) -> Result<(), Failure> {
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
    fn write_vector(&mut self, col: usize, vector: &mut [T]) -> Result<(), Failure> {
        if self.problem.with_vectors {
            let n = self.problem.batch.order;
            orient(vector)?;
            (0..n).for_each(|row| self.vectors[row * n + col] = vector[row]);
        }
        Ok(())
    }
}

/// Turns a unit `column` so that its first largest entry is real and positive.
#[inline(always)]
fn orient<T: Scalar>(column: &mut [T]) -> Result<(), Failure> {
    if !are_within(column, f64::MAX) {
        return Err(Failure::NoConvergence);
    }
    let pivot = first_largest(column, |x| x.wide().rank());
    let (phase, length) = column[pivot].wide().straightened();
    column.iter_mut().for_each(|x| *x = T::rounded(x.wide() * phase));
    column[pivot] = T::narrow(length.into());
    Ok(())
}
