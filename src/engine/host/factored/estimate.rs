//! Whether a solve has a correct digit. [`eigencube_base::solve`] describes the rounds.

use eigencube_base::lu::COLS;
use eigencube_base::solve::{
    CLEAR_ERROR, MARGINAL, MAX_ERROR, PROBE_SETS, PROBES, SIZING_ROUND, SOLUTION_ROUND,
};
use faer::Par;

use super::factors::Factors;
use crate::Failure;
use crate::engine::host::probe::probe;
use crate::engine::host::reductions::{are_within, maximum};
use crate::engine::host::scalar::{Scalar, Wide, octaves};
use crate::types::status::OK;

/// The memory of one round.
pub(super) struct Estimate<T> {
    /// Of each unknown.
    sizes: Vec<f64>,
    errors: Vec<f64>,
    probes: Vec<T>,
}

impl<T: Scalar> Estimate<T> {
    pub fn new(n: usize) -> Self {
        Self { sizes: vec![0.0; n], errors: vec![0.0; n], probes: vec![T::zeroed(); n * PROBES] }
    }

    /// The status after the rounds that need no solution, for factors that succeeded.
    pub fn condition(&mut self, factors: Factors<T>) -> i32 {
        self.sizes.fill(1.0);
        // Factors that are not equilibrated could otherwise overflow in the products.
        if factors.indices.is_none() {
            for (i, size) in self.sizes.iter_mut().enumerate() {
                let stored = factors.triangles().filter(|factor| !factor.triangle.unit);
                let power: i32 = stored.filter_map(|factor| octaves(factor.get(i, i).wide())).sum();
                *size = 1.0.shifted(-(power >> 1));
            }
        }
        // Only a caller's own triangle has not been checked for NaN, which shows in its product.
        if !self.measure(factors, 0) {
            return Failure::NonFinite as i32;
        } else if self.is_within(CLEAR_ERROR) {
            return OK;
        }
        self.measure(factors, SIZING_ROUND);
        self.sizes
            .iter_mut()
            .zip(&self.errors)
            .for_each(|(size, solved)| *size = size.max(*solved));
        let is_regular = (SIZING_ROUND + 1..SOLUTION_ROUND)
            .all(|round| self.measure(factors, round) && self.is_within(MAX_ERROR));
        if is_regular { MARGINAL as i32 } else { Failure::Singular as i32 }
    }

    /// The status of a solution `x` by marginal factors. One that is zero or not finite passes, and is settled elsewhere.
    pub fn solution_status(&mut self, factors: Factors<T>, x: &[T]) -> i32 {
        let cols = x.len() / factors.order();
        let row = |i| {
            let (origin, exponent) = factors.origin(COLS, i);
            x[origin * cols..][..cols].iter().map(move |x| x.wide().shifted(exponent).larger_part())
        };
        let mut of_cols = vec![f64::MIN_POSITIVE; cols];
        for i in 0..factors.order() {
            of_cols.iter_mut().zip(row(i)).for_each(|(top, size)| *top = top.max(size));
        }
        for (i, size) in self.sizes.iter_mut().enumerate() {
            *size = maximum(row(i).zip(&of_cols).map(|(size, top)| size / top));
        }
        if maximum(self.sizes.iter().copied()) == 0.0 || !are_within(x, f64::MAX) {
            return OK;
        }
        let has_digits = self.measure(factors, SOLUTION_ROUND)
            && self.errors.iter().all(|&error| error <= MAX_ERROR);
        if has_digits { OK } else { Failure::Singular as i32 }
    }

    fn is_within(&self, bound: f64) -> bool {
        self.errors.iter().zip(&self.sizes).all(|(error, size)| error / size <= bound)
    }

    /// Finds the errors, or in the sizing round the solution, and returns whether the products were finite.
    fn measure(&mut self, factors: Factors<T>, round: u32) -> bool {
        let number = |at: usize, set: u32| {
            probe((at / PROBES * PROBE_SETS as usize + set as usize) * PROBES + at % PROBES)
        };
        let entry = |at: usize| T::narrow((self.sizes[at / PROBES] * number(at, round)).into());
        self.probes.iter_mut().enumerate().for_each(|(at, slot)| *slot = entry(at));
        factors
            .triangles()
            .rev()
            .for_each(|triangle| triangle.apply(&mut self.probes, false, Par::Seq));
        let is_finite = are_within(&self.probes, f64::MAX);
        if round == SIZING_ROUND {
            self.probes
                .iter_mut()
                .enumerate()
                .for_each(|(at, x)| *x = T::rounded(x.wide() * number(at, PROBE_SETS - 1)));
        }
        factors.substitute(&mut self.probes, Par::Seq);
        let entry = |at| if round == SIZING_ROUND { T::zeroed() } else { entry(at) };
        for (row, (solved, error)) in
            self.probes.chunks_exact(PROBES).zip(&mut self.errors).enumerate()
        {
            let distances =
                (row * PROBES..).zip(solved).map(|(at, &x)| (x - entry(at)).wide().larger_part());
            *error = if are_within(solved, f64::MAX) { maximum(distances) } else { f64::INFINITY };
        }
        is_finite
    }
}
