//! The [exponents](eigencube_base::lu) of the rows and columns of a row-major matrix.

use eigencube_base::lu::{
    EVEN_OCTAVES, LEAST_WEIGHT, MAX_WEIGHT_SWEEPS, Pivoting, WEIGHT_TOLERANCE,
};
use num_complex::ComplexFloat;

use crate::engine::host::exponent::two_to;
use crate::engine::host::reductions::largest_magnitude;
use crate::engine::host::scalar::Scalar;
use crate::engine::host::vectors::{axpy, dot, normal_exponent};

/// `x·2^(−exponent)`. Only zeros have one that is out of range.
#[inline(always)]
pub(super) fn scaled<T: Scalar>(x: T, exponent: i32) -> T::Wide {
    x.wide() * two_to((-exponent).clamp(f64::MIN_EXP - 1, 1 - f64::MIN_EXP))
}

#[inline(always)]
pub(super) fn find_exponents<T: Scalar>(
    a: &[T],
    of_rows: &mut [i32],
    of_cols: &mut [i32],
    pivoting: Pivoting,
) {
    of_cols.fill(i32::MIN);
    for (row, own) in a.chunks_exact(of_cols.len()).zip(&mut *of_rows) {
        if pivoting == Pivoting::Equilibrated {
            *own = T::exponent_of(largest_magnitude(row));
        }
        let own = *own;
        for (x, largest) in row.iter().zip(&mut *of_cols) {
            let exponent = T::exponent_of(x.magnitude()) - own;
            *largest = (*largest).max(if *x == T::zeroed() { i32::MIN } else { exponent });
        }
    }
    of_cols.iter_mut().filter(|exponent| **exponent == i32::MIN).for_each(|exponent| *exponent = 0);

    let top = of_rows.iter().copied().fold(i32::MIN, i32::max);
    let is_even = of_rows.iter().all(|&own| own >= top - EVEN_OCTAVES)
        && of_cols.iter().all(|&own| own >= -EVEN_OCTAVES);
    if pivoting == Pivoting::Equilibrated && !is_even {
        let cols = of_cols.len();
        let size =
            |(at, &x): (usize, &T)| scaled(x, of_rows[at / cols] + of_cols[at % cols]).l1_norm();
        let weights = weights(&a.iter().enumerate().map(size).collect::<Vec<_>>(), cols);
        of_rows.iter_mut().zip(weights).for_each(|(own, weight)| *own -= normal_exponent(weight));
    }
}

/// Of the rows of these `sizes`.
#[inline(always)]
fn weights(sizes: &[f64], cols: usize) -> Vec<f64> {
    let (mut weights, mut of_cols) = (vec![1.0; sizes.len() / cols], vec![0.0; cols]);
    for _ in 0..MAX_WEIGHT_SWEEPS {
        of_cols.fill(0.0);
        sizes
            .chunks_exact(cols)
            .zip(&weights)
            .for_each(|(row, &weight)| axpy(&mut of_cols, weight, row));
        of_cols.iter_mut().for_each(|sum| *sum = if *sum > 0.0 { sum.recip() } else { 0.0 });
        let mut is_settled = true;
        for (row, weight) in sizes.chunks_exact(cols).zip(&mut weights) {
            let sum = dot(row, &of_cols);
            let next = if sum > 1.0 { sum.recip().max(LEAST_WEIGHT) } else { 1.0 };
            is_settled &= (next - *weight).abs() <= WEIGHT_TOLERANCE * *weight;
            *weight = next;
        }
        if is_settled {
            break;
        }
    }
    weights
}
