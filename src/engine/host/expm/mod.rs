//! The matrix exponential and its Fréchet derivative, by scaling and squaring.
//!
//! The steps are those of the kernels. Their modules of the same names give the reasons and sources.

mod balance;
mod multiplier;
mod taylor;

use faer::Accum;
use rayon::prelude::*;

use self::balance::Frame;
use self::multiplier::{Multiplier, with_multiplier};
use super::dense::are_within;
use super::grid::Wide;
use super::{Buffer, Scalar, least_share, widely};
use crate::Failure;
use crate::engine::{Batch, Precision};
use crate::types::status;

/// `exp(A)` and the codes.
pub(super) fn exponentiate<T: Scalar>(
    batch: Batch,
    a: &[T],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    let len = batch.order.pow(2);
    let mut output = vec![T::zeroed(); a.len()];
    let mut codes = vec![status::OK; batch.count];
    let most_error = 2f64.powi(if T::PRECISION == Precision::Double { 46 } else { 17 });
    let solve: fn(&mut Solver<T>, &[T], &mut [T]) =
        with_multiplier!(batch.order, M => Solver::exponentiate::<M>);
    (a.par_chunks(len), output.par_chunks_mut(len), &mut codes)
        .into_par_iter()
        .with_min_len(least_share(len))
        .for_each_init(
            || Solver::new(batch, 1),
            |solver, (a, output, code)| {
                let finite = are_within(a, f64::MAX);
                if finite {
                    solve(solver, a, output);
                }
                let fits = finite && are_within(output, largest_value);
                if !fits || solver.errors.iter().any(|&error| error > most_error) {
                    output.fill(T::nan());
                    *code = if fits { Failure::IllConditioned } else { Failure::NonFinite } as i32;
                }
            },
        );
    [T::buffer(output), Buffer::Integers(codes.into())]
}

/// The derivative at `Aᴴ` along `grads`, or zero for a failed matrix.
pub(super) fn gradient<T: Scalar>(batch: Batch, a: &[T], codes: &[i32], grads: &[T]) -> Vec<T> {
    let len = batch.order.pow(2);
    let mut output = vec![T::zeroed(); a.len()];
    let solve: fn(&mut Solver<T>, [&[T]; 2], &mut [T]) =
        with_multiplier!(batch.order, M => Solver::differentiate::<M>);
    (a.par_chunks(len), grads.par_chunks(len), output.par_chunks_mut(len), codes)
        .into_par_iter()
        .with_min_len(least_share(len))
        .filter(|&(_, _, _, &code)| code == status::OK)
        .for_each_init(
            || Solver::new(batch, 2),
            |solver, (a, grads, output, _)| solve(solver, [a, grads], output),
        );
    output
}

/// One thread's workspace.
struct Solver<T> {
    batch: Batch,
    frame: Frame,
    /// Each is a row-major matrix, followed by its derivative if that is wanted.
    duals: [Vec<T>; 5],
    /// `X = diag(d) + F`, of which only `F` is squared, so that entries near 1 keep their digits.
    d: Vec<f64>,
    /// Of each diagonal entry, in roundings.
    errors: Vec<f64>,
}

impl<T: Scalar> Solver<T> {
    fn new(batch: Batch, layers: usize) -> Self {
        let n = batch.order;
        Self {
            batch,
            frame: Frame::new(n, batch.dtype.precision),
            duals: [(); 5].map(|()| vec![T::zeroed(); layers * n * n]),
            d: vec![1.0; n],
            errors: vec![0.0; n],
        }
    }

    fn exponentiate<M: Multiplier>(&mut self, a: &[T], output: &mut [T]) {
        let multiplier = M::of(self.batch);
        let len = multiplier.order().pow(2);
        self.duals[0][..len].copy_from_slice(a);
        widely(
            #[inline(always)]
            || self.solve::<M, 1>(multiplier, output),
        );
    }

    fn differentiate<M: Multiplier>(&mut self, [a, direction]: [&[T]; 2], output: &mut [T]) {
        let multiplier = M::of(self.batch);
        let n = multiplier.order();
        for (i, row) in self.duals[0][..n * n].chunks_exact_mut(n).enumerate() {
            (0..n).for_each(|j| row[j] = T::narrow(a[j * n + i].widen().conj()));
        }
        self.duals[0][n * n..].copy_from_slice(direction);
        widely(
            #[inline(always)]
            || self.solve::<M, 2>(multiplier, output),
        );
    }

    /// From a finite matrix in the first dual, and a direction if there are two `LAYERS`, to the result of
    /// the last layer.
    #[inline(always)]
    fn solve<M: Multiplier, const LAYERS: usize>(&mut self, multiplier: M, output: &mut [T]) {
        let (n, Self { frame, duals, d, errors, .. }) = (multiplier.order(), self);
        // With a fixed order, these lengths let every loop unroll.
        let (mut duals, d) =
            (duals.each_mut().map(|dual| &mut dual[..LAYERS * n * n]), &mut d[..n]);
        let (a, direction) = duals[0].split_at(n * n);
        frame.fit(a);
        let excess = if LAYERS == 2 { frame.excess(direction) } else { 0 };
        frame.shift(duals[0], 1, [-frame.halvings, -excess]);

        let squarings = taylor::polynomial(multiplier, &mut duals, frame) + frame.halvings;
        let [.., squared, f] = duals;
        d.fill(1.0);
        errors.fill(0.0);
        for remaining in (0..squarings.max(1)).rev() {
            // Before the last squaring, because a result can be in range and its balanced form not.
            if remaining == 0 {
                frame.shift(f, -1, [0, excess]);
            }
            if squarings > 0 {
                for (i, error) in errors[..n].iter_mut().enumerate() {
                    let size = f[i * (n + 1)].wide().larger_part();
                    if d[i] != 0.0 || size * (8 * n) as f64 > 1.0 {
                        *error = 2.0 * error.max(size.min(1.0));
                    }
                }
                square(multiplier, d, f, squared);
            }
        }
        (0..n).for_each(|i| f[i * (n + 1)] = T::narrow(f[i * (n + 1)].widen() + d[i]));
        output.copy_from_slice(&f[(LAYERS - 1) * n * n..]);
    }
}

#[inline(always)]
fn square<T: Scalar>(multiplier: impl Multiplier, d: &mut [f64], f: &mut [T], squared: &mut [T]) {
    let n = multiplier.order();
    multiplier.duals(squared, Accum::Replace, f, f);
    for (line, (row, squared)) in f.chunks_exact_mut(n).zip(squared.chunks_exact(n)).enumerate() {
        // The half stands for the halving that the direction never had.
        let (factor, row_d) = if line < n { (1.0, d[line]) } else { (0.5, d[line - n]) };
        for ((entry, squared), col_d) in row.iter_mut().zip(squared).zip(&*d) {
            *entry = T::narrow((squared.widen() + entry.widen() * (row_d + col_d)) * factor);
        }
    }
    for (i, d) in d.iter_mut().enumerate() {
        let entry = f[i * (n + 1)].widen();
        let moved = if entry.re < -0.5 { *d } else { 0.0 };
        (f[i * (n + 1)], *d) = (T::narrow(entry + moved), *d - moved);
    }
}
