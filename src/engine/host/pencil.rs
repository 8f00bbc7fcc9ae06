//! The primitives of the generalized eigenproblem on the CPU.

use num_complex::Complex64;
use rayon::prelude::*;

use super::entrywise::{matrix_at, tabulate, vector_at};
use super::{Buffer, Host, Scalar, least_share, with_scalar};
use crate::engine::Batch;
use crate::engine::pencil::PencilEngine;
use crate::{Failure, status};

impl PencilEngine for Host {
    fn inverse_root(&self, batch: Batch, d: Buffer<'static>) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let d = matrix_at::<T>(d.as_slice(), index, batch.order);
            move |i, j| match d(i, j) {
                x if i == j && x.re > 0.0 => x.re.sqrt().recip().into(),
                Complex64::ZERO if i != j => Complex64::ZERO,
                _ => f64::NAN.into(),
            }
        })))
    }

    fn screen_whitener(
        &self,
        batch: Batch,
        b: &Buffer,
        w: &Buffer<'static>,
        codes: Buffer<'static>,
        bound: f64,
    ) -> Buffer<'static> {
        let (n, mut codes) = (batch.order, codes.as_slice::<i32>().to_vec());
        let matrices = codes.par_iter_mut().with_min_len(least_share(n * n)).enumerate();
        with_scalar!(batch.dtype, T => matrices.for_each(|(index, code)| {
            let [b, w] = [b, w].map(|x| matrix_at::<T>(x.as_slice(), index, n));
            let growth = |j| (0..n).map(|i| (w(i, j) * b(i, i).re.sqrt()).norm_sqr()).sum::<f64>();
            if *code == status::OK && !(0..n).all(|j| growth(j) <= bound) {
                *code = Failure::Singular as i32;
            }
        }));
        Buffer::Integers(codes.into())
    }

    fn orient(
        &self,
        batch: Batch,
        v: Buffer<'static>,
        [first, second]: [Buffer<'static>; 2],
    ) -> [Buffer<'static>; 2] {
        let n = batch.order;
        let oriented = with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let v = matrix_at::<T>(v.as_slice(), index, n);
            let pivot_row =
                |j| (0..n).fold(0, |best, i| if v(i, j).norm() > v(best, j).norm() { i } else { best });
            let pivots: Vec<_> = (0..n).map(|j| (pivot_row(j), j)).map(|(i, j)| (i, v(i, j).norm())).collect();
            move |i, j| match pivots[j] {
                (row, size) if row == i => size.into(),
                (row, size) => v(i, j) * (v(row, j).conj() / size),
            }
        })));
        let pairs = first.as_slice::<i32>().iter().zip(second.as_slice());
        let codes = pairs.map(|(&first, &second)| if first == status::OK { second } else { first });
        [oriented, Buffer::Integers(codes.collect())]
    }

    fn metric_core(
        &self,
        batch: Batch,
        k: &Buffer<'static>,
        m: &Buffer<'static>,
        values: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let [k, m] = [k, m].map(|x| matrix_at::<T>(x.as_slice(), index, batch.order));
            let w = vector_at::<<T as Scalar>::Part>(values.as_slice(), index, batch.order);
            move |i, j| -m(i, j) * w(i).midpoint(w(j)) - (k(i, j) + k(j, i).conj()) / 4.0
        })))
    }
}
