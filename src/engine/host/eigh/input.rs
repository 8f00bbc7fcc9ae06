//! Checks and scales the triangle that is read.

use std::iter::zip;
use std::ops::Range;

use eigencube_base::Batch;
use faer::MatRef;
use num_complex::Complex64;

use crate::engine::host::reductions::{are_within, maximum, maximum_of};
use crate::engine::host::scalar::{Scalar, Wide};
use crate::engine::lapack::EighProblem;
use crate::{Failure, Uplo};

/// A matrix divided by a power of two near its largest entry, so that no square overflows.
pub(super) struct Normalised<'a, T> {
    entries: &'a [T],
    pub n: usize,
    uplo: Uplo,
    pub epsilon: f64,
    pub scale: f64,
    inverse_scale: f64,
}

impl<'a, T: Scalar> Normalised<'a, T> {
    #[inline(always)]
    pub fn new(problem: EighProblem, entries: &'a [T]) -> Result<Self, Failure> {
        let EighProblem { batch: Batch { order: n, dtype, .. }, uplo, .. } = problem;
        let (mut largest, mut is_finite) = (f64::MIN_POSITIVE, true);
        for (i, row) in entries.chunks_exact(n).enumerate() {
            let beside = &row[beside_diagonal(uplo, i, n)];
            let largest_beside = maximum_of(beside, |x| x.wide().larger_part());
            largest = maximum([largest, row[i].widen().re.abs(), largest_beside].into_iter());
            is_finite &= are_within(beside, f64::MAX) & row[i].widen().re.is_finite();
        }
        // The bits of infinity are those of the exponent.
        let scale = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
        let epsilon = dtype.precision.epsilon();
        let normalised = Self { entries, n, uplo, epsilon, scale, inverse_scale: scale.recip() };
        is_finite.then_some(normalised).ok_or(Failure::NonFinite)
    }

    #[inline]
    pub fn lower(&self, row: usize, col: usize) -> Complex64 {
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
    pub fn copy_to<'m>(&self, memory: &'m mut [T]) -> MatRef<'m, T> {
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
