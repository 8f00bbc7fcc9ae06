//! Maxima, norms and range checks.

use num_complex::Complex64;

use super::scalar::Scalar;

/// The largest of `sizes`, and at least zero. Like `f64::max` it passes over NaN, but in one instruction.
#[inline(always)]
pub(super) fn maximum(sizes: impl Iterator<Item = f64>) -> f64 {
    let mut largest = 0.0;
    for size in sizes {
        largest = if size > largest { size } else { largest };
    }
    largest
}

/// The [`maximum`] of each entry's `size`, in independent lanes.
#[inline(always)]
pub(super) fn maximum_of<T>(entries: &[T], size: impl Fn(&T) -> f64) -> f64 {
    const LANES: usize = 8;
    let ((chunks, rest), mut lanes) = (entries.as_chunks::<LANES>(), [0.0; LANES]);
    for chunk in chunks {
        for (lane, x) in lanes.iter_mut().zip(chunk) {
            *lane = if size(x) > *lane { size(x) } else { *lane };
        }
    }
    let rest = maximum(rest.iter().map(size));
    if chunks.is_empty() { rest } else { maximum(lanes.into_iter()).max(rest) }
}

/// The place of the first entry whose `size` is the [`maximum`], or 0 if all are NaN.
#[inline(always)]
pub(super) fn first_largest<T>(entries: &[T], size: impl Fn(&T) -> f64) -> usize {
    let largest = maximum_of(entries, &size);
    entries.iter().position(|x| size(x) == largest).unwrap_or(0)
}

/// The largest [magnitude](Scalar::magnitude), which is that of a NaN if there is one.
#[inline(always)]
pub(super) fn largest_magnitude<T: Scalar>(entries: &[T]) -> i32 {
    entries.iter().fold(0, |largest, x| largest.max(x.magnitude()))
}

/// The 2-norm of some `sizes`, without overflow.
pub(super) fn norm(sizes: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = maximum(sizes.clone()).max(f64::MIN_POSITIVE);
    sizes.map(|size| (size / largest).powi(2)).sum::<f64>().sqrt() * largest
}

/// NaN is not.
#[inline]
pub(super) fn is_within(x: Complex64, largest_value: f64) -> bool {
    (x.re.abs() <= largest_value) & (x.im.abs() <= largest_value)
}

/// Without an early exit, so that it vectorises.
#[inline(always)]
pub(super) fn are_within<T: Scalar>(entries: &[T], largest_value: f64) -> bool {
    entries.iter().fold(true, |within, x| within & is_within(x.widen(), largest_value))
}
