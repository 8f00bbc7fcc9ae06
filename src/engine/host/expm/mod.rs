//! The matrix exponential and its Fréchet derivative, by scaling and squaring on faer's products.
//!
//! The steps are those of the kernels. Their modules of the same names give the reasons and sources.

mod balance;
mod taylor;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use num_complex::Complex64;
use rayon::prelude::*;

use self::balance::Frame;
use super::grid::Wide;
use super::{Buffer, Scalar, least_share, parallelism};
use crate::engine::Batch;
use crate::{Failure, status};

/// `exp(A)` and the codes.
pub(super) fn exponentiate<T: Scalar>(
    batch: Batch,
    a: &[T],
    largest_value: f64,
) -> [Buffer<'static>; 2] {
    let len = batch.order.pow(2);
    let mut output = vec![T::zeroed(); a.len()];
    let mut codes = vec![status::OK; batch.count];
    (a.par_chunks(len), output.par_chunks_mut(len), &mut codes)
        .into_par_iter()
        .with_min_len(least_share(len))
        .for_each_init(
            || Solver::<T>::new(batch, 1),
            |solver, (a, output, code)| {
                let fits = |x: &T| {
                    x.widen().re.abs() <= largest_value && x.widen().im.abs() <= largest_value
                };
                let finite = a.iter().all(|x| x.widen().is_finite());
                if finite {
                    solver.solve(&[|at: usize| a[at].widen()], output);
                }
                if !finite || !output.iter().all(fits) {
                    output.fill(T::nan());
                    *code = Failure::NonFinite as i32;
                }
            },
        );
    [T::buffer(output), Buffer::Integers(codes.into())]
}

/// The derivative at `Aᴴ` along `grads`, or zero for a failed matrix.
pub(super) fn gradient<T: Scalar>(batch: Batch, a: &[T], codes: &[i32], grads: &[T]) -> Vec<T> {
    let (n, len) = (batch.order, batch.order.pow(2));
    let mut output = vec![T::zeroed(); a.len()];
    (a.par_chunks(len), grads.par_chunks(len), output.par_chunks_mut(len), codes)
        .into_par_iter()
        .with_min_len(least_share(len))
        .filter(|&(_, _, _, &code)| code == status::OK)
        .for_each_init(
            || Solver::<T>::new(batch, 2),
            |solver, (a, grads, output, _)| {
                let layers: [&dyn Fn(usize) -> Complex64; 2] =
                    [&|at| a[at % n * n + at / n].widen().conj(), &|at| grads[at].widen()];
                solver.solve(&layers, output);
            },
        );
    output
}

/// Products of *duals*: a row-major matrix, followed by its derivative if that is wanted.
#[derive(Clone, Copy)]
struct Multiplier {
    n: usize,
    par: Par,
}

impl Multiplier {
    fn multiply<T: Scalar>(self, output: &mut [T], accum: Accum, left: &[T], right: &[T]) {
        let Self { n, par } = self;
        let times = |output: &mut [T], accum, left: &[T], right: &[T]| {
            let [left, right] = [left, right].map(|x| MatRef::from_row_major_slice(x, n, n));
            let output = MatMut::from_row_major_slice_mut(output, n, n);
            matmul(output, accum, left, right, T::narrow(Complex64::ONE), par);
        };
        let (value, derivative) = output.split_at_mut(n * n);
        let ((x, e), (y, f)) = (left.split_at(n * n), right.split_at(n * n));
        times(value, accum, x, y);
        if !derivative.is_empty() {
            times(derivative, accum, x, f);
            times(derivative, Accum::Add, e, y);
        }
    }
}

/// One thread's workspace.
struct Solver<T> {
    multiplier: Multiplier,
    frame: Frame,
    duals: [Vec<T>; 5],
    /// `X = diag(d) + F`, of which only `F` is squared, so that entries near 1 keep their digits.
    d: Vec<f64>,
}

impl<T: Scalar> Solver<T> {
    fn new(batch: Batch, layers: usize) -> Self {
        let n = batch.order;
        Self {
            multiplier: Multiplier { n, par: parallelism(batch.count, n) },
            frame: Frame::new(n, batch.dtype.precision),
            duals: [(); 5].map(|()| vec![T::zeroed(); layers * n * n]),
            d: vec![1.0; n],
        }
    }

    /// `layers` give the entries of a finite matrix, and of a direction if there is one. The result
    /// is that of the last.
    fn solve(&mut self, layers: &[impl Fn(usize) -> Complex64], output: &mut [T]) {
        let len = output.len();
        self.frame.fit(&layers[0]);
        let excess = layers.get(1).map_or(0, |direction| self.frame.excess(direction));
        let taken_out = [self.frame.halvings, excess];
        for ((layer, entries), taken_out) in
            layers.iter().zip(self.duals[0].chunks_mut(len)).zip(taken_out)
        {
            for (at, (entry, tilt)) in entries.iter_mut().zip(self.frame.tilts()).enumerate() {
                *entry = T::narrow(layer(at).shifted(tilt - taken_out));
            }
        }

        let halvings = taylor::polynomial(self.multiplier, &mut self.duals, &self.frame);
        self.d.fill(1.0);
        let squarings = halvings + self.frame.halvings;
        (1..squarings).for_each(|_| self.square());
        // Before the last squaring, because a result can be in range and its balanced form not.
        let [.., f] = &mut self.duals;
        for (entries, taken_out) in f.chunks_mut(len).zip([0, excess]) {
            for (entry, tilt) in entries.iter_mut().zip(self.frame.tilts()) {
                *entry = T::narrow(entry.widen().shifted(taken_out - tilt));
            }
        }
        if squarings > 0 {
            self.square();
        }

        let [.., f] = &mut self.duals;
        for (entry, d) in f.iter_mut().step_by(self.d.len() + 1).zip(&self.d) {
            *entry = T::narrow(entry.widen() + d);
        }
        output.copy_from_slice(&f[f.len() - len..]);
    }

    fn square(&mut self) {
        let n = self.multiplier.n;
        let [.., squared, f] = &mut self.duals;
        self.multiplier.multiply(squared, Accum::Replace, f, f);
        for (line, (row, squared)) in f.chunks_mut(n).zip(squared.chunks(n)).enumerate() {
            // The half stands for the halving that the direction never had.
            let factor = if line < n { 1.0 } else { 0.5 };
            let row_d = self.d[line % n];
            for ((entry, squared), col_d) in row.iter_mut().zip(squared).zip(&self.d) {
                *entry = T::narrow((squared.widen() + entry.widen() * (row_d + col_d)) * factor);
            }
        }
        for (entry, d) in f.iter_mut().step_by(n + 1).zip(&mut self.d) {
            if entry.widen().re < -0.5 {
                *entry = T::narrow(entry.widen() + std::mem::take(d));
            }
        }
    }
}
