//! The steps that compute from a factorisation.

use eigencube_base::ldl::{Count, Part, Spec};
use num_complex::Complex64;
use rayon::prelude::*;

use super::convert;
use super::form::{Stored, star};
use crate::engine::fused::ldl::LdlSteps;
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::entrywise::{matrix_at, tabulate};
use crate::engine::host::parallel::{least_share, with_simd};
use crate::engine::host::scalar::{Scalar, with_scalar};
use crate::engine::lapack::Factors;
use crate::types::status::OK;

fn matrices(spec: Spec) -> impl IndexedParallelIterator<Item = usize> {
    (0..spec.batch.count).into_par_iter().with_min_len(least_share(spec.batch.order))
}

impl LdlSteps for Host {
    fn export(&self, spec: Spec, factors: Factors<Buffer>, part: Part) -> Buffer<'static> {
        let Factors { entries, pivots, status } = factors;
        with_scalar!(spec.batch.dtype, T => {
            T::buffer(convert::export(spec, entries.as_slice(), pivots.as_slice(), status.as_slice(), part))
        })
    }

    fn import(&self, spec: Spec, input: &Buffer, pivots: &Buffer, part: Part) -> Buffer<'static> {
        with_scalar!(spec.batch.dtype, T => T::buffer(convert::import(spec, input.as_slice(), pivots.as_slice(), part)))
    }

    fn factor_status(&self, spec: Spec, entries: &Buffer, pivots: &Buffer) -> Buffer<'static> {
        Buffer::Integers(with_scalar!(spec.batch.dtype, T => {
            let stored = |index| Stored::<T>::at(spec, entries.as_slice(), pivots.as_slice(), index);
            matrices(spec).map(|index| with_simd(#[inline(always)] || stored(index).status())).collect()
        }))
    }

    fn count(&self, spec: Spec, factors: Factors<Buffer>, count: Count) -> Buffer<'static> {
        Buffer::Integers(with_scalar!(spec.batch.dtype, T => {
            matrices(spec).flat_map_iter(|index| factors.stored::<T>(spec, index).count(count, factors.status_of(index))).collect()
        }))
    }

    fn determinant(&self, spec: Spec, factors: Factors<Buffer>) -> [Buffer<'static>; 2] {
        with_scalar!(spec.batch.dtype, T => {
            let (signs, logs) = matrices(spec)
                .map(|index| factors.stored::<T>(spec, index).determinant(factors.status_of(index)))
                .map(|(sign, log)| (T::narrow(sign), <T as Scalar>::Part::narrow(log.into())))
                .unzip();
            [T::buffer(signs), <T as Scalar>::Part::buffer(logs)]
        })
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
        status: &Buffer,
    ) -> Buffer<'static> {
        let half = factor / 2.0;
        with_scalar!(spec.batch.dtype, T => T::buffer(tabulate(spec.batch, |index| {
            let (m, word) = (matrix_at::<T>(m.as_slice(), index, spec.batch.order), status.as_slice()[index]);
            move |i, j| match word {
                OK => m(i, j) * half + star(spec, m(j, i)) * half,
                _ => Complex64::ZERO,
            }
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
