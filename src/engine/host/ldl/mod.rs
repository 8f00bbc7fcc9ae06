//! The primitives of LDL on the CPU.

mod condition;
mod convert;
mod factor;
mod form;
mod solve;
mod summary;

use num_complex::Complex64;
use rayon::prelude::*;

use self::factor::Solver;
use self::form::Stored;
use self::solve::Systems;
use super::entrywise::{matrix_at, tabulate};
use super::{Buffer, Host, Scalar, least_share, widely, with_scalar};
use crate::engine::ldl::{Count, Factors, LdlEngine, Part, Spec};
use crate::types::status;

impl<'a> Factors<'a, Buffer<'_>> {
    fn systems<T: Scalar>(self, spec: Spec, cols: usize) -> Systems<'a, T> {
        let Self { entries, pivots, codes } = self;
        Systems {
            spec,
            entries: entries.as_slice(),
            pivots: pivots.as_slice(),
            codes: codes.as_slice(),
            cols,
        }
    }

    fn stored<T: Scalar>(self, spec: Spec, index: usize) -> Stored<'a, T> {
        Stored::at(spec, self.entries.as_slice(), self.pivots.as_slice(), index)
    }

    fn code(self, index: usize) -> i32 {
        self.codes.as_slice()[index]
    }
}

fn matrices(spec: Spec) -> impl IndexedParallelIterator<Item = usize> {
    (0..spec.batch.count).into_par_iter().with_min_len(least_share(spec.batch.order))
}

impl LdlEngine for Host {
    fn factor(&self, spec: Spec, a: &Buffer, columns: usize) -> [Buffer<'static>; 3] {
        let n = spec.batch.order;
        let mut pivots = vec![0; spec.batch.count * n];
        let entries = with_scalar!(spec.batch.dtype, T => {
            let mut entries = vec![T::narrow(Complex64::ZERO); pivots.len() * n];
            (a.as_slice().par_chunks(n * n), entries.par_chunks_mut(n * n), pivots.par_chunks_mut(n))
                .into_par_iter()
                .with_min_len(least_share(n * n))
                .for_each_init(
                    || Solver::new(spec),
                    |solver, (a, entries, pivots)| solver.factor(a, entries, pivots, columns),
                );
            T::buffer(entries)
        });
        let pivots = Buffer::Integers(pivots.into());
        let codes = self.screen(spec, &entries, &pivots);
        [entries, pivots, codes]
    }

    fn export(&self, spec: Spec, factors: Factors<Buffer>, part: Part) -> Buffer<'static> {
        let Factors { entries, pivots, codes } = factors;
        with_scalar!(spec.batch.dtype, T => {
            T::buffer(convert::export(spec, entries.as_slice(), pivots.as_slice(), codes.as_slice(), part))
        })
    }

    fn import(&self, spec: Spec, input: &Buffer, pivots: &Buffer, part: Part) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(convert::import(spec, input.as_slice(), pivots.as_slice(), part)))
    }

    fn screen(&self, spec: Spec, entries: &Buffer, pivots: &Buffer) -> Buffer<'static> {
        Buffer::Integers(with_scalar!(spec.batch.dtype, T => {
            let stored = |index| Stored::<T>::at(spec, entries.as_slice(), pivots.as_slice(), index);
            matrices(spec).map(|index| widely(#[inline(always)] || stored(index).code())).collect()
        }))
    }

    fn count(&self, spec: Spec, factors: Factors<Buffer>, count: Count) -> Buffer<'static> {
        Buffer::Integers(with_scalar!(spec.batch.dtype, T => {
            matrices(spec).flat_map_iter(|index| factors.stored::<T>(spec, index).count(count, factors.code(index))).collect()
        }))
    }

    fn determinant(&self, spec: Spec, factors: Factors<Buffer>) -> [Buffer<'static>; 2] {
        with_scalar!(spec.batch.dtype, T => {
            let (signs, logs) = matrices(spec)
                .map(|index| factors.stored::<T>(spec, index).determinant(factors.code(index)))
                .map(|(sign, log)| (T::narrow(sign), <T as Scalar>::Part::narrow(log.into())))
                .unzip();
            [T::buffer(signs), <T as Scalar>::Part::buffer(logs)]
        })
    }

    fn solve(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        b: &Buffer,
        cols: usize,
        adjoint: bool,
    ) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(factors.systems(spec, cols).solve(b.as_slice(), adjoint)))
    }

    fn back_substitute(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        l: &Buffer<'static>,
        b: Buffer<'static>,
        starred: bool,
    ) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => {
            let systems = factors.systems(spec, spec.batch.order);
            T::buffer(systems.back_substitute(l.as_slice(), b.as_slice(), starred))
        })
    }

    fn project(
        &self,
        spec: Spec,
        m: Buffer<'static>,
        factor: f64,
        codes: &Buffer,
    ) -> Buffer<'static> {
        let half = factor / 2.0;
        with_scalar!(spec.batch.dtype, T => T::buffer(tabulate(spec.batch, |index| {
            let (m, code) = (matrix_at::<T>(m.as_slice(), index, spec.batch.order), codes.as_slice()[index]);
            move |i, j| match code {
                status::OK => m(i, j) * half + spec.star(m(j, i)) * half,
                _ => Complex64::ZERO,
            }
        })))
    }

    fn determinant_seed(
        &self,
        spec: Spec,
        grads: &Buffer,
        signs: Option<Buffer<'static>>,
    ) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(tabulate(spec.batch, |index| {
            let entry = |buffer: &Buffer| buffer.as_slice::<T>()[index].widen();
            let seed = match &signs {
                Some(signs) => Complex64::I * (entry(signs).conj() * entry(grads)).im,
                None => grads.as_slice::<<T as Scalar>::Part>()[index].widen(),
            };
            move |i, j| if i == j { seed } else { Complex64::ZERO }
        })))
    }

    fn gradient_core(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        grads: Buffer<'static>,
        h: Buffer<'static>,
    ) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(tabulate(spec.batch, |index| {
            let stored = factors.stored::<T>(spec, index);
            let grads = Stored::<T>::at(spec, grads.as_slice(), factors.pivots.as_slice(), index);
            let h = matrix_at::<T>(h.as_slice(), index, spec.batch.order);
            move |i, j| match i >= j {
                true if stored.is_in_d(i, j) => grads.get(i, j),
                true => stored.divide(|k| h(i, k).conj(), j).conj(),
                false => Complex64::ZERO,
            }
        })))
    }
}
