//! The 1-norm of a matrix, over its order.

use crate::engine::host::reductions::{are_within, first_largest};
use crate::engine::host::scalar::Scalar;

/// The largest mean of a column's moduli, or NaN if an entry is not finite, and the first column that has it.
pub(super) fn largest_mean<T: Scalar>(x: &[T], n: usize) -> (f64, usize) {
    let mut means = vec![0.0; n];
    for row in x.chunks_exact(n) {
        means.iter_mut().zip(row).for_each(|(mean, x)| *mean += x.widen().norm() / n as f64);
    }
    let col = first_largest(&means, |&mean| mean);
    (if are_within(x, f64::MAX) { means[col] } else { f64::NAN }, col)
}
