//! Scaling and squaring of one matrix.

use eigencube_base::Batch;
use faer::Accum;

use super::balance::Scaling;
use super::multiplier::Multiplier;
use super::taylor;
use crate::engine::host::parallel::with_simd;
use crate::engine::host::scalar::{Scalar, Wide};

/// One thread's workspace.
pub(super) struct Solver<T> {
    batch: Batch,
    scaling: Scaling,
    /// Each is a row-major matrix, followed by its derivative if that is wanted.
    duals: [Vec<T>; 5],
    /// `X = diag(d) + F`, of which only `F` is squared, so that entries near 1 keep their digits.
    d: Vec<f64>,
    /// Of each diagonal entry, in roundings.
    pub errors: Vec<f64>,
}

impl<T: Scalar> Solver<T> {
    pub fn new(batch: Batch, layers: usize) -> Self {
        let n = batch.order;
        Self {
            batch,
            scaling: Scaling::new(n, batch.dtype.precision),
            duals: [(); 5].map(|()| vec![T::zeroed(); layers * n * n]),
            d: vec![1.0; n],
            errors: vec![0.0; n],
        }
    }

    pub fn exponentiate<M: Multiplier>(&mut self, a: &[T], output: &mut [T]) {
        let multiplier = M::of(self.batch);
        let len = multiplier.order().pow(2);
        self.duals[0][..len].copy_from_slice(a);
        with_simd(
            #[inline(always)]
            || self.solve::<M, 1>(multiplier, output),
        );
    }

    pub fn differentiate<M: Multiplier>(&mut self, [a, direction]: [&[T]; 2], output: &mut [T]) {
        let multiplier = M::of(self.batch);
        let n = multiplier.order();
        for (i, row) in self.duals[0][..n * n].chunks_exact_mut(n).enumerate() {
            (0..n).for_each(|j| row[j] = T::narrow(a[j * n + i].widen().conj()));
        }
        self.duals[0][n * n..].copy_from_slice(direction);
        with_simd(
            #[inline(always)]
            || self.solve::<M, 2>(multiplier, output),
        );
    }

    /// From a finite matrix in the first dual, and a direction if there are two `LAYERS`, to the result of
    /// the last layer.
    #[inline(always)]
    fn solve<M: Multiplier, const LAYERS: usize>(&mut self, multiplier: M, output: &mut [T]) {
        let (n, Self { scaling, duals, d, errors, .. }) = (multiplier.order(), self);
        // With a fixed order, these lengths let every loop unroll.
        let (mut duals, d) =
            (duals.each_mut().map(|dual| &mut dual[..LAYERS * n * n]), &mut d[..n]);
        let (a, direction) = duals[0].split_at(n * n);
        scaling.fit(a);
        let excess = if LAYERS == 2 { scaling.excess(direction) } else { 0 };
        scaling.shift(duals[0], 1, [-scaling.halvings, -excess]);

        let squarings = taylor::polynomial(multiplier, &mut duals, scaling) + scaling.halvings;
        let [.., squared, f] = duals;
        d.fill(1.0);
        errors.fill(0.0);
        for remaining in (0..squarings.max(1)).rev() {
            // Before the last squaring, because a result can be in range and its balanced form not.
            if remaining == 0 {
                scaling.shift(f, -1, [0, excess]);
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
    for (i, (row, squared)) in f.chunks_exact_mut(n).zip(squared.chunks_exact(n)).enumerate() {
        // The half stands for the halving that the direction never had.
        let (factor, row_d) = if i < n { (1.0, d[i]) } else { (0.5, d[i - n]) };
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
