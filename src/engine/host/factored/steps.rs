//! Each step, over the batch.

use eigencube_base::qr::NEGLIGIBLE_EPSILONS;
use eigencube_base::solve::{MARGINAL, Method, System};
use eigencube_base::{Batch, Shape};
use num_complex::Complex64;
use rayon::prelude::*;

use super::estimate::Estimate;
use super::factors::Factors;
use super::one_norm::largest_mean;
use crate::Failure;
use crate::engine::blas::{Blas, Form};
use crate::engine::fused::factored::FactoredSteps;
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::entrywise::{matrix_at, tabulate};
use crate::engine::host::parallel::least_share;
use crate::engine::host::scalar::{Scalar, with_scalar};
use crate::types::status::OK;

const SINGULAR: i32 = Failure::Singular as i32;

fn each(count: usize, order: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..count).into_par_iter().with_min_len(least_share(order * order))
}

fn buffer<T: Scalar>(numbers: impl Iterator<Item = impl Into<Complex64>>) -> Buffer<'static> {
    T::buffer(numbers.map(|number| T::narrow(number.into())).collect())
}

fn real_at(batch: Batch, numbers: &Buffer, index: usize) -> f64 {
    with_scalar!(batch.dtype.real(), T => numbers.as_slice::<T>()[index].widen().re)
}

fn largest_means(batch: Batch, x: &Buffer) -> Vec<(f64, usize)> {
    let n = batch.order;
    with_scalar!(batch.dtype, T => {
        each(batch.count, n).map(|index| largest_mean(&x.as_slice::<T>()[index * n * n..][..n * n], n)).collect()
    })
}

impl FactoredSteps for Host {
    fn condition(
        &self,
        system: System,
        factors: [&Buffer; 2],
        status: Option<&Buffer>,
    ) -> Buffer<'static> {
        let Batch { count, order, dtype } = system.batch;
        Buffer::Integers(with_scalar!(dtype, T => {
            let word = |estimate: &mut Estimate<T>, index| match status.map_or(OK, |status| status.as_slice()[index]) {
                OK => estimate.condition(Factors::at(system, factors, index)),
                failure => failure,
            };
            each(count, order).map_init(|| Estimate::new(order), word).collect::<Vec<_>>().into()
        }))
    }

    fn solution_status(
        &self,
        system: System,
        factors: [&Buffer; 2],
        (Shape { count, rows, cols, dtype }, x): (Shape, &Buffer),
        conditions: &Buffer,
    ) -> Buffer<'static> {
        let mut words: Vec<i32> = conditions.as_slice().to_vec();
        if words.contains(&(MARGINAL as i32)) {
            let marginal =
                words.par_iter_mut().enumerate().filter(|(_, word)| **word == MARGINAL as i32);
            with_scalar!(dtype, T => marginal.for_each(|(index, word)| {
                let factors = Factors::<T>::at(system, factors, index / (count / system.batch.count));
                *word = Estimate::new(rows).solution_status(factors, &x.as_slice()[index * rows * cols..][..rows * cols]);
            }));
        }
        Buffer::Integers(words.into())
    }

    fn product_of_pivots(
        &self,
        system: System,
        factors: [&Buffer; 2],
        status: &Buffer,
    ) -> [Buffer<'static>; 3] {
        with_scalar!(system.batch.dtype, T => {
            let product = |index| match status.as_slice()[index] {
                OK => Factors::<T>::at(system, factors, index).determinant(),
                SINGULAR if system.method == Method::Lu => [0.0, 0.0, f64::NEG_INFINITY].map(Complex64::from),
                _ => [Complex64::nan(); 3],
            };
            let products: Vec<_> = each(system.batch.count, system.batch.order).map(product).collect();
            let part = |at: usize| products.iter().map(move |product| product[at]);
            [buffer::<T>(part(0)), buffer::<T>(part(1)), buffer::<<T as Scalar>::Part>(part(2))]
        })
    }

    fn determinant_seed(
        &self,
        batch: Batch,
        grads: &Buffer,
        signs: Option<Buffer<'static>>,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let entry = |buffer: &Buffer| buffer.as_slice::<T>()[index].widen();
            let seed = match &signs {
                Some(signs) => Complex64::I * (entry(signs).conj() * entry(grads)).im,
                None => real_at(batch, grads, index).into(),
            };
            move |i, j| if i == j { seed } else { Complex64::ZERO }
        })))
    }

    fn det_gradient(&self, batch: Batch, factors: [&Buffer; 2], grads: &Buffer) -> Buffer<'static> {
        let (system, len) = (System::lu(batch), batch.order.pow(2));
        with_scalar!(batch.dtype, T => {
            let mut output = vec![T::nan(); batch.entries()];
            output.par_chunks_mut(len).with_min_len(least_share(len)).enumerate().for_each(|(index, output)| {
                Factors::at(system, factors, index).det_gradient(grads.as_slice::<T>()[index].widen(), output);
            });
            T::buffer(output)
        })
    }

    fn mean_norm(&self, batch: Batch, x: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype.real(), T => buffer::<T>(largest_means(batch, x).into_iter().map(|(mean, _)| mean)))
    }

    fn reciprocal_norm(&self, batch: Batch, x: &Buffer, status: &Buffer) -> [Buffer<'static>; 2] {
        let reciprocal = |((mean, _), &word): ((f64, _), _)| match word {
            OK if mean.is_finite() => ((batch.order as f64).powi(-2) / mean, OK),
            OK | SINGULAR => (0.0, SINGULAR),
            failure => (f64::NAN, failure),
        };
        let (values, words): (Vec<_>, Vec<_>) =
            largest_means(batch, x).into_iter().zip(status.as_slice()).map(reciprocal).unzip();
        [
            with_scalar!(batch.dtype.real(), T => buffer::<T>(values.into_iter())),
            Buffer::Integers(words.into()),
        ]
    }

    fn norm_gradient(&self, batch: Batch, x: &Buffer, [g, r]: [&Buffer; 2]) -> Buffer<'static> {
        let means = largest_means(batch, x);
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let (x, (mean, col)) = (matrix_at::<T>(x.as_slice(), index, batch.order), means[index]);
            let weight = real_at(batch, g, index) * real_at(batch, r, index) / batch.order as f64 / mean;
            move |i, j| match x(i, j) {
                x if j == col && x != Complex64::ZERO => x / x.norm() * weight,
                _ => Complex64::ZERO,
            }
        })))
    }

    fn drop_negligible_diagonal(&self, batch: Batch, r: Buffer<'static>) -> Buffer<'static> {
        let (norms, bound) = (
            &self.column_norms(batch.into(), Form::Plain, &r),
            NEGLIGIBLE_EPSILONS * batch.dtype.precision.epsilon(),
        );
        with_scalar!(batch.dtype, T => T::buffer(tabulate(batch, |index| {
            let r = matrix_at::<T>(r.as_slice(), index, batch.order);
            move |i, j| match r(i, j) {
                x if i == j && x.re <= bound * real_at(batch, norms, index * batch.order + j) => Complex64::ZERO,
                x => x,
            }
        })))
    }
}
