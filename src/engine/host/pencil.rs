//! The steps of the generalized eigenproblem.

use eigencube_base::Batch;
use num_complex::Complex64;
use rayon::prelude::*;

use super::buffers::{Buffer, Host};
use super::entrywise::{matrix_at, tabulate, vector_at};
use super::parallel::least_share;
use super::reductions::first_largest;
use super::scalar::{Scalar, with_scalar};
use crate::Failure;
use crate::engine::fused::pencil::PencilSteps;
use crate::types::status::OK;

impl PencilSteps for Host {
    fn growths(&self, batch: Batch, pencil: [&Buffer; 2], x: &Buffer<'static>) -> Buffer<'static> {
        let n = batch.order;
        let slots = (0..2 * batch.count * n).into_par_iter().with_min_len(least_share(n));
        with_scalar!(batch.dtype, T => {
            let growth = |slot: usize| {
                let (index, j) = (slot / 2 / n, slot / 2 % n);
                let [m, x] = [pencil[slot % 2].as_slice(), x.as_slice()].map(|m| matrix_at::<T>(m, index, n));
                let terms = (0..n).map(|i| (x(i, j) * m(i, i).re.abs().sqrt()).norm_sqr());
                <T as Scalar>::Part::narrow(terms.sum::<f64>().into())
            };
            Scalar::buffer(slots.map(growth).collect())
        })
    }

    fn first_failures(
        &self,
        batch: Batch,
        factors: Buffer<'static>,
        growths: Buffer<'static>,
        bound: f64,
        reduced: Buffer<'static>,
    ) -> Buffer<'static> {
        Buffer::Integers(with_scalar!(batch.dtype.real(), T => {
            let first_failure = |(index, growths): (usize, &[[T; 2]])| match factors.as_slice::<i32>()[index] {
                OK if growths.iter().all(|[_, x]| x.widen().re <= bound) => reduced.as_slice()[index],
                OK => Failure::Singular as i32,
                failure => failure,
            };
            growths.as_slice().chunks(batch.order).enumerate().map(first_failure).collect()
        }))
    }

    fn orient(&self, batch: Batch, v: Buffer<'static>, normalises: bool) -> Buffer<'static> {
        let n = batch.order;
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let v = matrix_at::<T>(v.as_slice(), index, n);
            let pivot = |j| {
                let sizes: Vec<_> = (0..n).map(|i| v(i, j).norm()).collect();
                let row = first_largest(&sizes, |&size| size);
                (row, sizes[row], if normalises { sizes.iter().copied().fold(0.0, f64::hypot) } else { 1.0 })
            };
            let pivots: Vec<_> = (0..n).map(pivot).collect();
            move |i, j| match pivots[j] {
                (row, size, length) if row == i => (size / length).into(),
                (row, size, length) => v(i, j) * (v(row, j).conj() / size) / length,
            }
        })))
    }

    fn pencil_cores(
        &self,
        batch: Batch,
        [k, m]: [Buffer<'static>; 2],
        [values, growths]: [&Buffer; 2],
        tolerance: f64,
    ) -> [Buffer<'static>; 2] {
        let n = batch.order;
        with_scalar!(batch.dtype, T => {
            let reals_at = vector_at::<<T as Scalar>::Part>;
            let m: Vec<T> = tabulate(batch, |index| {
                let (m, w) = (matrix_at::<T>(m.as_slice(), index, n), reals_at(values.as_slice(), index, n));
                let growth = reals_at(growths.as_slice(), index, 2 * n);
                let doubt = move |i| tolerance / 2.0 * (growth(2 * i) + growth(2 * i + 1) * w(i).abs());
                move |i, j| match i != j && (w(i) - w(j)).abs() <= doubt(i) + doubt(j) {
                    true => Complex64::ZERO,
                    false => m(i, j),
                }
            });
            let metric = tabulate(batch, |index| {
                let [k, m] = [k.as_slice(), &m].map(|x| matrix_at::<T>(x, index, n));
                let w = reals_at(values.as_slice(), index, n);
                move |i, j| -m(i, j) * w(i).midpoint(w(j)) - (k(i, j) + k(j, i).conj()) / 4.0
            });
            [m, metric].map(T::buffer)
        })
    }
}
