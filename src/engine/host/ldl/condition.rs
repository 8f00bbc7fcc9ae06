//! Whether a solve by the factors has a correct digit. The kernels' module of this name explains the estimate.

use eigencube_base::Batch;
use eigencube_base::ldl::{PROBES, Spec};
use eigencube_base::solve::MAX_ERROR;

use super::form::Stored;
use super::solve::Systems;
use crate::engine::host::probe::probe;
use crate::engine::host::reductions::norm;
use crate::engine::host::scalar::Scalar;
use crate::types::status::OK;

impl<T: Scalar> Stored<'_, T> {
    /// For a factorisation that succeeded.
    pub fn has_digits(self) -> bool {
        let n = self.spec.batch.order;
        let multiplier = |i, j| match i == j {
            true => 1.0,
            false if self.couples_pair(i, j) => 0.0,
            false => self.get(i, j).norm(),
        };
        // Row `k` of `|D|`, as the column and the size of each entry.
        let block_row = |k: usize| {
            let cols = self.pair(k).map_or(k..k + 1, |(_, first)| first..first + 2);
            cols.map(move |other| (other, self.get(k.max(other), k.min(other)).norm()))
        };
        // Each entry is rounded once per column that is eliminated before it.
        let rounding = T::PRECISION.epsilon() * ((n as f64).sqrt() / 4.0).max(1.0);
        let perturbed = |sizes: &[f64]| {
            let gathered: Vec<_> =
                self.indices().map(|j| norm((j..n).map(|i| multiplier(i, j) * sizes[i]))).collect();
            let terms: Vec<_> = self
                .indices()
                .map(|k| norm(block_row(k).map(|(other, size)| size * gathered[other])))
                .collect();
            self.solution_sizes(1, |i| {
                rounding * norm((0..=i).map(|k| multiplier(i, k) * terms[k]))
            })
        };
        let sizes =
            perturbed(&self.solution_sizes(0, |k| norm(block_row(k).map(|(_, size)| size)).sqrt()));
        let errors = perturbed(&sizes);
        errors
            .iter()
            .zip(sizes)
            .all(|(&error, size)| error.is_finite() && error <= MAX_ERROR * size)
    }

    /// The typical size of each unknown, for right-hand sides with these sizes in their rows. Both are in logical order.
    fn solution_sizes(self, round: usize, size: impl Fn(usize) -> f64) -> Vec<f64> {
        let (origins, mut b) = (self.origins(), vec![T::zeroed(); self.indices().len() * PROBES]);
        for (row, origin) in origins.iter().enumerate() {
            let size = size(row);
            for (k, slot) in b[origin * PROBES..][..PROBES].iter_mut().enumerate() {
                *slot = T::narrow((size * probe((row * PROBES + k) * 2 + round)).into());
            }
        }
        let spec = Spec { batch: Batch { count: 1, ..self.spec.batch }, ..self.spec };
        let system = Systems {
            spec,
            entries: self.entries,
            pivots: self.pivots,
            status: &[OK],
            cols: PROBES,
        };
        let x = system.solve(&b, false);
        let row_size =
            |origin: usize| norm(x[origin * PROBES..][..PROBES].iter().map(|x| x.widen().norm()));
        origins.into_iter().map(|origin| row_size(origin) / (PROBES as f64).sqrt()).collect()
    }
}
