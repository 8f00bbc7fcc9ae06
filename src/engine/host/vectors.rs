//! Arithmetic on contiguous entries, in loops that vectorise.

use faer::traits::ComplexField;

use super::exponent::two_to;
use super::scalar::{Scalar, Wide};

/// `y ← y + weight·x`.
#[inline(always)]
pub(super) fn axpy<T: Scalar>(y: &mut [T], weight: T, x: &[T]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y += weight * x;
    }
}

/// `Y ← Y − A X`, for rows of `N` entries and each `column` of `A`. Runs of rows stay in registers, and every row takes its
/// terms in the same order, so that equal rows stay equal.
#[inline(always)]
pub(super) fn subtract_product<'a, T: Scalar, const N: usize>(
    y: &mut [[T; N]],
    column: impl Fn(usize) -> &'a [T],
    x: &[[T; N]],
) {
    let first = if N == 1 { subtract_in_runs::<T, N, 32>(y, 0, &column, x) } else { 0 };
    let first = subtract_in_runs::<T, N, 8>(y, first, &column, x);
    subtract_in_runs::<T, N, 1>(y, first, &column, x);
}

/// The same from row `first` on. Returns the first row that no whole run holds.
#[inline(always)]
fn subtract_in_runs<'a, T: Scalar, const N: usize, const RUN: usize>(
    y: &mut [[T; N]],
    mut first: usize,
    column: impl Fn(usize) -> &'a [T],
    x: &[[T; N]],
) -> usize {
    for run in y[first..].as_chunks_mut::<RUN>().0 {
        let mut sums = *run;
        for (j, weights) in x.iter().enumerate() {
            for (sums, &a) in sums.iter_mut().zip(&column(j)[first..][..RUN]) {
                *sums = std::array::from_fn(|c| sums[c] - a * weights[c]);
            }
        }
        *run = sums;
        first += RUN;
    }
    first
}

/// `xᴴy`. Short runs are summed apart, and their sums by Kahan's method, so the error does not grow with the length.
#[inline(always)]
pub(super) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    const LANES: usize = 8;
    const RUN: usize = 64 * LANES;
    let [mut total, mut excess] = [T::Wide::real(0.0); 2];
    for (x, y) in x.chunks(RUN).zip(y.chunks(RUN)) {
        let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
        let mut lanes = [T::zeroed(); LANES];
        for (x, y) in x.iter().zip(y) {
            lanes = std::array::from_fn(|lane| lanes[lane] + T::conj_impl(&x[lane]) * y[lane]);
        }
        let halves: [T; LANES / 2] =
            std::array::from_fn(|lane| lanes[lane] + lanes[lane + LANES / 2]);
        let mut sum = (halves[0] + halves[2]) + (halves[1] + halves[3]);
        for (x, &y) in x_rest.iter().zip(y_rest) {
            sum += T::conj_impl(x) * y;
        }
        let term = sum.wide() - excess;
        (total, excess) = (total + term, (total + term - total) - term);
    }
    T::rounded(total)
}

/// Divides by a pivot. If that is zero, so are the quotients. They are exact wherever they can be, so that equal rows cancel.
#[inline(always)]
pub(super) fn divide<T: Scalar>(entries: &mut [T], pivot: T) {
    let pivot = pivot.wide();
    if pivot.larger_part() == 0.0 {
        entries.iter_mut().for_each(|x| *x *= T::zeroed());
    } else if !T::Wide::COMPLEX {
        entries.iter_mut().for_each(|x| *x = T::rounded(x.wide() / pivot));
    } else {
        let down = two_to(-normal_exponent(pivot.larger_part()));
        let pivot = pivot * down;
        let inverse = T::Wide::conj_impl(&pivot) * pivot.square_size().recip();
        for entry in entries {
            let x = entry.wide() * down;
            let rough = x * inverse;
            *entry = T::rounded(rough + (x - rough * pivot) * inverse);
        }
    }
}

/// ⌊log₂⌋ of a size, cut so that this power of two and its reciprocal are normal numbers.
#[inline(always)]
pub(super) fn normal_exponent(size: f64) -> i32 {
    ((size.to_bits() >> 52) as i32 + 1 - f64::MAX_EXP).clamp(f64::MIN_EXP - 1, 1 - f64::MIN_EXP)
}

/// Fills the row-major `output` with `entry(row, col)`, in bands, so that a source in the other order stays in the cache.
#[inline(always)]
pub(super) fn fill_transposed<T>(output: &mut [T], cols: usize, entry: impl Fn(usize, usize) -> T) {
    const BAND: usize = 32;
    for first in (0..cols).step_by(BAND) {
        for (row, entries) in output.chunks_exact_mut(cols).enumerate() {
            for (col, slot) in (first..).zip(&mut entries[first..cols.min(first + BAND)]) {
                *slot = entry(row, col);
            }
        }
    }
}
