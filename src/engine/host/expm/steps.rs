//! The exponential and its gradient, over a batch.

use eigencube_base::Batch;
use eigencube_base::expm::most_error_octaves;
use rayon::prelude::*;

use super::multiplier::{self, with_multiplier};
use super::solver::Solver;
use crate::Failure;
use crate::engine::fused::expm::ExpmSteps;
use crate::engine::host::buffers::{Buffer, Host};
use crate::engine::host::parallel::least_share;
use crate::engine::host::reductions::are_within;
use crate::engine::host::scalar::{Scalar, with_scalar};
use crate::types::status::OK;

impl ExpmSteps for Host {
    fn expm(&self, batch: Batch, a: &Buffer, largest_value: f64) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => exponentiate::<T>(batch, a.as_slice(), largest_value))
    }

    fn expm_gradient(
        &self,
        batch: Batch,
        a: &Buffer,
        status: &Buffer,
        grads: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(gradient(batch, a.as_slice(), status.as_slice(), grads.as_slice()))
        })
    }
}

/// `exp(A)` and the status.
fn exponentiate<T: Scalar>(batch: Batch, a: &[T], largest_value: f64) -> [Buffer<'static>; 2] {
    let len = batch.order.pow(2);
    let mut output = vec![T::zeroed(); a.len()];
    let mut status = vec![OK; batch.count];
    let max_error = 2f64.powi(most_error_octaves(T::PRECISION));
    let solve: fn(&mut Solver<T>, &[T], &mut [T]) =
        with_multiplier!(batch.order, M => Solver::exponentiate::<M>);
    (a.par_chunks(len), output.par_chunks_mut(len), &mut status)
        .into_par_iter()
        .with_min_len(least_share(len))
        .for_each_init(
            || Solver::new(batch, 1),
            |solver, (a, output, word)| {
                let finite = are_within(a, f64::MAX);
                if finite {
                    solve(solver, a, output);
                }
                let fits = finite && are_within(output, largest_value);
                if !fits || solver.errors.iter().any(|&error| error > max_error) {
                    output.fill(T::nan());
                    *word = if fits { Failure::IllConditioned } else { Failure::NonFinite } as i32;
                }
            },
        );
    [T::buffer(output), Buffer::Integers(status.into())]
}

/// The derivative at `Aᴴ` along `grads`, or zero for a failed matrix.
fn gradient<T: Scalar>(batch: Batch, a: &[T], status: &[i32], grads: &[T]) -> Vec<T> {
    let len = batch.order.pow(2);
    let mut output = vec![T::zeroed(); a.len()];
    let solve: fn(&mut Solver<T>, [&[T]; 2], &mut [T]) =
        with_multiplier!(batch.order, M => Solver::differentiate::<M>);
    (a.par_chunks(len), grads.par_chunks(len), output.par_chunks_mut(len), status)
        .into_par_iter()
        .with_min_len(least_share(len))
        .filter(|&(_, _, _, &word)| word == OK)
        .for_each_init(
            || Solver::new(batch, 2),
            |solver, (a, grads, output, _)| solve(solver, [a, grads], output),
        );
    output
}
