//! The further steps of `eigh`.

use eigencube_base::Batch;
use eigencube_base::ties::Gaps;
use num_complex::Complex64;

use super::scales;
use crate::engine::blas::Form;
use crate::engine::fused::eigh::EighSteps;
use crate::engine::host::blas::column_norms;
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::entrywise::{matrix_at, pivot_row, tabulate, vector_at};
use crate::engine::host::scalar::{Scalar, Wide, with_scalar};

impl EighSteps for Host {
    fn pin_phases(&self, batch: Batch, k: Buffer<'static>, vectors: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(pin_phases(batch, k.as_slice(), vectors.as_slice())))
    }

    fn eigenvalue_scales(
        &self,
        batch: Batch,
        vectors: &Buffer,
        values: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => Scalar::buffer(scales::of_decompositions::<T>(batch, vectors.as_slice(), values.as_slice())))
    }

    fn divide_by_gaps(
        &self,
        batch: Batch,
        k: &Buffer<'static>,
        per_eigenvalue: [&Buffer; 3],
        gaps: Gaps,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(divide_by_gaps(batch, k.as_slice(), per_eigenvalue.map(Buffer::as_slice), gaps))
        })
    }

    fn cost_of_heev(&self, order: usize) -> Option<usize> {
        Some(7 * order / 2)
    }
}

fn pin_phases<T: Scalar>(batch: Batch, k: &[T], vectors: &[T]) -> Vec<T> {
    let n = batch.order;
    tabulate(batch, |index| {
        let (k, v) = (matrix_at(k, index, n), matrix_at(vectors, index, n));
        let pivot_rows: Vec<_> = (0..n).map(|col| pivot_row(v, n, col)).collect();
        move |row, col| {
            let m = pivot_rows[col];
            k(row, col) - v(m, row).conj() * Complex64::new(0.0, k(col, col).im / v(m, col).re)
        }
    })
}

fn divide_by_gaps<T: Scalar>(
    batch: Batch,
    k: &[T],
    values_grads_and_scales: [&[T::Part]; 3],
    Gaps { ties, tie_tolerance }: Gaps,
) -> Vec<T> {
    let n = batch.order;
    let levels = column_norms(batch.into(), Form::Plain, k);
    tabulate(batch, |index| {
        let (k, level) = (matrix_at(k, index, n), vector_at(&levels, index, n));
        let [w, gw, scale] = values_grads_and_scales.map(|all| vector_at(all, index, n));
        let tied = tie_tolerance * w(0).abs().max(w(n - 1).abs());
        move |row, col| {
            let larger = |of: &dyn Fn(usize) -> f64| of(row).abs().max(of(col).abs());
            let (skew, gap) = ((k(row, col) - k(col, row).conj()) / 2.0, w(col) - w(row));
            let is_dropped = gap.abs() <= tied
                || ties.is_tie(gap.abs(), larger(&scale), larger(&w))
                || ties.is_noise(gap.abs(), larger(&scale), skew.larger_part(), larger(&level));
            match is_dropped {
                _ if row == col => gw(row).into(),
                true => Complex64::ZERO,
                false => skew / gap,
            }
        }
    })
}
