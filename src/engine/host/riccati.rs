//! The steps that scale and check a Riccati equation.

use eigencube_base::Batch;
use eigencube_base::riccati::{BALANCE_SWEEPS, MAX_ERROR, NO_EXPONENT};
use rayon::prelude::*;

use super::buffers::{Buffer, Host};
use super::entrywise::{matrix_at, vector_at};
use super::exponent::floor_log2;
use super::parallel::least_share;
use super::scalar::{Scalar, Wide, with_scalar};
use crate::Failure;
use crate::engine::fused::riccati::RiccatiSteps;
use crate::types::status::OK;

impl RiccatiSteps for Host {
    fn balance_riccati(
        &self,
        batch: Batch,
        operands: [&Buffer<'static>; 3],
        log_det: &Buffer<'static>,
    ) -> [Buffer<'static>; 2] {
        let matrices =
            (0..batch.count).into_par_iter().with_min_len(least_share(batch.order.pow(2)));
        let (rows, cols): (Vec<_>, Vec<_>) = with_scalar!(batch.dtype, T => {
            let of_matrix = |index| balance::<T>(operands.map(Buffer::as_slice), log_det.as_slice(), index, batch.order);
            matrices.flat_map_iter(of_matrix).unzip()
        });
        [rows, cols].map(|exponents| Buffer::Integers(exponents.into()))
    }

    fn find_decayed(&self, batch: Batch, norms: &Buffer<'static>) -> Option<Buffer<'static>> {
        let (largest, epsilon) = (largest(batch, norms), batch.dtype.precision.epsilon());
        let is_any_left = largest.iter().any(|&norm| norm.is_finite() && norm > epsilon);
        is_any_left.then(|| {
            Buffer::Integers(largest.iter().map(|&norm| i32::from(norm <= epsilon)).collect())
        })
    }

    fn riccati_status(
        &self,
        batch: Batch,
        norms: [&Buffer<'static>; 3],
        status: &Buffer<'static>,
    ) -> Buffer<'static> {
        let [power, error, solution] = norms.map(|norms| largest(batch, norms));
        let epsilon = batch.dtype.precision.epsilon();
        let checked = |(index, &word): (usize, &i32)| match word {
            OK if power[index] > epsilon || error[index].is_infinite() => {
                Failure::NoStabilisingSolution as i32
            }
            OK if error[index] > MAX_ERROR * (solution[index] + epsilon) => {
                Failure::IllConditioned as i32
            }
            word => word,
        };
        Buffer::Integers(status.as_slice().iter().enumerate().map(checked).collect())
    }
}

/// Of each matrix's `norms`, where NaN counts as infinite.
fn largest(batch: Batch, norms: &Buffer) -> Vec<f64> {
    with_scalar!(batch.dtype.real(), T => {
        let size = |norm: &T| if norm.widen().is_nan() { f64::INFINITY } else { norm.widen().re };
        norms.as_slice::<T>().chunks(batch.order).map(|norms| norms.iter().map(size).fold(0.0, f64::max)).collect()
    })
}

fn balance<T: Scalar>(
    operands: [&[T]; 3],
    log_det: &[T::Part],
    index: usize,
    n: usize,
) -> Vec<(i32, i32)> {
    let [a, g, q] = operands.map(|m| {
        let m = matrix_at(m, index, n);
        move |i, j| floor_log2(m(i, j).larger_part()).unwrap_or(NO_EXPONENT)
    });
    let rate = vector_at(log_det, index, 1)(0) / (2 * n) as f64 / 4f64.ln();
    let h = if rate.is_finite() { rate.round() as i32 } else { 0 };

    let mut e = vec![0; n];
    for _ in 0..BALANCE_SWEEPS {
        let moved = |i: usize| {
            let [mut row, mut col] = [2 * h; 2];
            for j in 0..n {
                row = row.max(g(i, j) - e[i] - e[j]);
                col = col.max(q(i, j) + e[i] + e[j]);
                if j != i {
                    row = row.max(a(i, j) - e[i] + e[j]);
                    col = col.max(a(j, i) + e[i] - e[j]);
                }
            }
            e[i] + (row - col) / 4
        };
        e = (0..n).map(moved).collect();
    }

    let cost = (0..n).map(|i| q(i, i) + 2 * (e[i] - h)).fold(NO_EXPONENT, i32::max);
    let gain = (0..n).map(|i| g(i, i) - 2 * (e[i] + h)).fold(NO_EXPONENT, i32::max);
    let digits = -T::PRECISION.epsilon().log2() as i32;
    let start = match [cost, gain].map(|exponent| exponent > NO_EXPONENT / 2) {
        [true, true] => (cost.max(-gain) - digits / 4).min(cost + digits),
        [true, false] => cost - digits / 4,
        [false, true] => -gain - digits / 4,
        [false, false] => 0,
    };
    e.into_iter().map(|e| (e - start / 2 + h, e - start / 2 - h)).collect()
}
