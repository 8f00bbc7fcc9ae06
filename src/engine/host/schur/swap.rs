//! Reorders a Schur form by swapping neighbouring blocks.

use std::ops::Range;

use num_complex::Complex64;

use super::blocks::{Rotation, block_from, floored};
use super::tableau::{Mirror, Tableau};
use crate::Failure;
use crate::engine::host::grid::{Grid, Wide, octaves};
use crate::engine::host::triangular::recurrence::solve_sylvester;

/// A swap may drop this many roundings of its blocks' largest entry.
const DROPPED_ROUNDINGS: f64 = 32.0;

impl<S: Wide> Tableau<S> {
    /// Moves up every block that has a line which `is_chosen`, and keeps the order otherwise.
    pub fn sort(&mut self, is_chosen: impl Fn(usize) -> bool) -> Result<(), Failure> {
        let (mut placed, mut k) = (0, 0);
        while k < self.h.rows {
            let block = block_from(&self.h, k);
            if block.clone().any(&is_chosen) {
                self.lift(block.clone(), placed)?;
                placed += block.len();
            }
            k = block.end;
        }
        Ok(())
    }

    /// Moves a `block` up until it starts at line `top`.
    pub(super) fn lift(&mut self, block: Range<usize>, top: usize) -> Result<(), Failure> {
        let mut k = block.start;
        while k > top {
            let above = if k >= top + 2 { block_from(&self.h, k - 2).len() } else { 1 };
            k -= above;
            self.swap(k, above, block.len())?;
        }
        Ok(())
    }

    /// Swaps the block of `upper` lines at `k` with the next, of `lower` lines.
    fn swap(&mut self, k: usize, upper: usize, lower: usize) -> Result<(), Failure> {
        let (middle, end) = (k + upper, k + upper + lower);
        let peak = Grid::from_fn(end - k, end - k, |i, j| self.h[(k + i, k + j)]).peak();
        let power = octaves(peak).unwrap_or(0);
        let part = |top, left, rows, cols| {
            Grid::from_fn(rows, cols, |i, j| self.h[(top + i, left + j)].shifted(-power))
        };
        let (a, b) = (part(k, k, upper, upper), part(middle, middle, lower, lower));
        let (rows, cols) = (Rotation::of(&a), Rotation::of(&b));
        let mut x = rows.enter(&part(k, middle, upper, lower), &cols);
        let negated = cols.triangular(&b).map(|_, _, x| -x);
        solve_sylvester(&rows.triangular(&a), &negated, &mut x, |rest, sum| {
            rest.over(floored(sum, f64::EPSILON))
        });
        let x = rows.leave(&x, &cols);

        // The columns of [X; −I] span the lower block's invariant subspace.
        let mut basis = Grid::from_fn(end - k, lower, |i, j| {
            S::narrow(if i < upper {
                x[(i, j)]
            } else {
                -Complex64::from(f64::from(i == upper + j))
            })
        });
        let (first, last) = (self.h[(k, k)], self.h[(end - 1, end - 1)]);
        for j in 0..lower {
            let (mirror, _) = Mirror::of(&basis.column(j)[j..=j + upper]);
            mirror.reflect_rows(&mut basis, j, j..lower);
            self.reflect(&mirror, k + j, k, end);
        }
        for at in (k + lower..end).flat_map(|i| (k..k + lower).map(move |j| (i, j))) {
            if std::mem::replace(&mut self.h[at], S::zero()).l1_norm().shifted(-power)
                > DROPPED_ROUNDINGS * f64::EPSILON
            {
                return Err(Failure::NoConvergence);
            }
        }
        for (line, size, value) in [(k, lower, last), (k + lower, upper, first)] {
            if size == 1 {
                self.h[(line, line)] = value;
            } else {
                self.standardize(line);
            }
        }
        Ok(())
    }
}
