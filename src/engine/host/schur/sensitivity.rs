//! How far rounding may have moved each eigenvalue of a Schur form.

use std::ops::Range;

use num_complex::Complex64;

use super::balance::{CEILING, Frame};
use super::blocks::{Rotation, floored};
use super::tableau::Tableau;
use crate::engine::host::grid::{Grid, Wide, norm};
use crate::engine::host::scales::EVEN_OCTAVES;

/// Under this share of the matrix's size, a scale is checked against the matrix itself.
const DOUBTFUL_SHARE: f64 = 1.0 / 16.0;

impl<S: Wide> Tableau<S> {
    /// The scale of each eigenvalue, from the rows that its Schur vector lies in. With a `check` of the matrix and its ε,
    /// a small scale is raised to cover the distance from the vector's Rayleigh quotient.
    pub(super) fn scales(&self, frame: &Frame, check: Option<(&Grid<S>, f64)>) -> Vec<f64> {
        let n = self.h.rows;
        let diagonal_size = |k: usize| self.size_at(k, k).max(self.size_at(k, k.saturating_sub(1)));
        let size = frame.active.clone().map(diagonal_size).fold(frame.active_size, f64::max);
        let even =
            frame.row_scales.iter().flatten().max().map_or(0, |greatest| greatest - EVEN_OCTAVES);
        let share = |line| -> f64 {
            let term = |(z, scale): (&S, &Option<i32>)| {
                Some(z.square_size().shifted(((*scale)? - even).min(0)))
            };
            self.z.column(line).iter().zip(&frame.row_scales).filter_map(term).sum()
        };
        let shares: Vec<_> = (0..n)
            .map(|line| if frame.active.contains(&line) { share(line) } else { 0.0 })
            .collect();
        let is_doubtful = |line: &usize| 0.0 < shares[*line] && shares[*line] < DOUBTFUL_SHARE;
        let mut scales: Vec<_> = shares.iter().map(|share| share * size).collect();
        if let Some((a, epsilon)) = check.filter(|_| (0..n).any(|line| is_doubtful(&line))) {
            let images = a.map(|i, j, _| frame.entry(a, i, j)).times(&self.z);
            for line in (0..n).filter(is_doubtful) {
                let terms = self.z.column(line).iter().zip(images.column(line));
                let quotient = terms.fold(S::zero(), |sum, (&z, &image)| sum + z.conj() * image);
                scales[line] =
                    scales[line].max((quotient - self.h[(line, line)]).l1_norm() * 0.5 / epsilon);
            }
        }
        scales
    }
}

/// A form made triangular, and scaled down to leave room for growth.
pub(super) struct Sensitivity {
    t: Grid<Complex64>,
    active: Range<usize>,
    /// Those of each line's block.
    pub scales: Vec<f64>,
}

impl Sensitivity {
    pub fn new<S: Wide>(h: &Grid<S>, rotation: &Rotation, frame: &Frame, scales: &[f64]) -> Self {
        let scale =
            |line: usize| scales[line].max(scales[rotation.partner(line)]).shifted(-CEILING / 2);
        Self {
            t: rotation.triangular(h).converted(-CEILING / 2),
            active: frame.active.clone(),
            scales: (0..h.rows).map(scale).collect(),
        }
    }

    pub fn value(&self, line: usize) -> Complex64 {
        self.t[(line, line)]
    }

    /// The condition number of an eigenvalue as it is seen from a `point`: a perturbation of the eigenvalue's distance
    /// over this makes the point an eigenvalue. It may be infinite or NaN.
    pub fn condition(&self, line: usize, point: Complex64) -> f64 {
        let Self { t, active, scales } = self;
        let distance = (self.value(line) - point).norm();
        let couplings =
            active.clone().filter(|&k| k != line).map(|k| t[(k.min(line), k.max(line))].norm());
        // Couplings below the distance cannot magnify much.
        if distance.min(scales[line]) == 0.0 || norm(couplings) <= distance {
            return 1.0;
        }
        // An eigenvalue that is nearer to the point answers for itself.
        let gap = |k| floored(point - self.value(k), distance);
        let mut x = vec![Complex64::ZERO; t.rows];
        for k in (active.start..=line).rev() {
            let solved = if k == line { Complex64::ONE } else { x[k].over(gap(k)) };
            x[k] = solved;
            x[active.start..k]
                .iter_mut()
                .zip(&t.column(k)[active.start..])
                .for_each(|(sum, t)| *sum += t * solved);
        }
        for k in line + 1..active.end {
            let sum: Complex64 =
                x[line..k].iter().zip(&t.column(k)[line..]).map(|(x, t)| x * t).sum();
            x[k] = sum.over(gap(k));
        }
        let length = |lines: Range<usize>| {
            lines.map(|k| x[k].norm_sqr() * (scales[k] / scales[line])).sum::<f64>().sqrt()
        };
        length(active.start..line + 1) * length(line..active.end)
    }
}
