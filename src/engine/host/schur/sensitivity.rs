//! How far rounding may have moved each eigenvalue of a Schur form.

use std::ops::Range;

use eigencube_base::eigh::EVEN_OCTAVES;
use eigencube_base::schur::DOUBTFUL_SHARE;
use num_complex::Complex64;

use super::balance::{Balance, CEILING};
use super::blocks::{Rotation, floored};
use super::workspace::SchurWorkspace;
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::norm;
use crate::engine::host::scalar::Wide;

impl<S: Wide> SchurWorkspace<S> {
    /// The scale of each eigenvalue, from the rows that its Schur vector lies in. With a `check` of the matrix and its ε,
    /// a small scale is raised to cover the distance from the vector's Rayleigh quotient.
    pub(super) fn scales(&self, balance: &Balance, check: Option<(&Grid<S>, f64)>) -> Vec<f64> {
        let n = self.h.rows;
        let diagonal_size = |k: usize| self.size_at(k, k).max(self.size_at(k, k.saturating_sub(1)));
        let size = balance.active.clone().map(diagonal_size).fold(balance.active_size, f64::max);
        let even =
            balance.row_scales.iter().flatten().max().map_or(0, |greatest| greatest - EVEN_OCTAVES);
        let share = |index| -> f64 {
            let term = |(z, scale): (&S, &Option<i32>)| {
                Some(z.square_size().shifted(((*scale)? - even).min(0)))
            };
            self.z.column(index).iter().zip(&balance.row_scales).filter_map(term).sum()
        };
        let shares: Vec<_> = (0..n)
            .map(|index| if balance.active.contains(&index) { share(index) } else { 0.0 })
            .collect();
        let is_doubtful = |index: &usize| 0.0 < shares[*index] && shares[*index] < DOUBTFUL_SHARE;
        let mut scales: Vec<_> = shares.iter().map(|share| share * size).collect();
        if let Some((a, epsilon)) = check.filter(|_| (0..n).any(|index| is_doubtful(&index))) {
            let products = a.map(|i, j, _| balance.entry(a, i, j)).times(&self.z);
            for index in (0..n).filter(is_doubtful) {
                let terms = self.z.column(index).iter().zip(products.column(index));
                let quotient =
                    terms.fold(S::zero(), |sum, (&z, &product)| sum + z.conj() * product);
                scales[index] = scales[index]
                    .max((quotient - self.h[(index, index)]).l1_norm() * 0.5 / epsilon);
            }
        }
        scales
    }
}

/// A form made triangular, and scaled down to leave room for growth.
pub(super) struct Sensitivity {
    t: Grid<Complex64>,
    active: Range<usize>,
    /// Those of each eigenvalue's block.
    pub scales: Vec<f64>,
}

impl Sensitivity {
    pub fn new<S: Wide>(
        h: &Grid<S>,
        rotation: &Rotation,
        balance: &Balance,
        scales: &[f64],
    ) -> Self {
        let scale =
            |index: usize| scales[index].max(scales[rotation.partner(index)]).shifted(-CEILING / 2);
        Self {
            t: rotation.triangular(h).converted(-CEILING / 2),
            active: balance.active.clone(),
            scales: (0..h.rows).map(scale).collect(),
        }
    }

    pub fn value(&self, index: usize) -> Complex64 {
        self.t[(index, index)]
    }

    /// The condition number of an eigenvalue as it is seen from a `point`: a perturbation of the eigenvalue's distance
    /// over this makes the point an eigenvalue. It may be infinite or NaN.
    pub fn condition(&self, index: usize, point: Complex64) -> f64 {
        let Self { t, active, scales } = self;
        let distance = (self.value(index) - point).norm();
        let couplings =
            active.clone().filter(|&k| k != index).map(|k| t[(k.min(index), k.max(index))].norm());
        // Couplings below the distance cannot magnify much.
        if distance.min(scales[index]) == 0.0 || norm(couplings) <= distance {
            return 1.0;
        }
        // An eigenvalue that is nearer to the point answers for itself.
        let gap = |k| floored(point - self.value(k), distance);
        let mut x = vec![Complex64::ZERO; t.rows];
        for k in (active.start..=index).rev() {
            let solved = if k == index { Complex64::ONE } else { x[k].over(gap(k)) };
            x[k] = solved;
            x[active.start..k]
                .iter_mut()
                .zip(&t.column(k)[active.start..])
                .for_each(|(sum, t)| *sum += t * solved);
        }
        for k in index + 1..active.end {
            let sum: Complex64 =
                x[index..k].iter().zip(&t.column(k)[index..]).map(|(x, t)| x * t).sum();
            x[k] = sum.over(gap(k));
        }
        let length = |indices: Range<usize>| {
            indices.map(|k| x[k].norm_sqr() * (scales[k] / scales[index])).sum::<f64>().sqrt()
        };
        length(active.start..index + 1) * length(index..active.end)
    }
}
