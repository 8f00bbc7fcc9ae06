//! Reorders a Schur form by swapping neighbouring blocks.

use std::array::from_fn;
use std::ops::Range;

use eigencube_base::schur::DROPPED_ROUNDINGS;
use num_complex::ComplexFloat;

use super::blocks::{block_from, floored};
use super::small_reflector::SmallReflector;
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide, octaves};

impl<S: Scalar> SchurWorkspace<S> {
    /// Moves up every block that has a row which `is_chosen`, and keeps the order otherwise.
    pub fn sort(&mut self, is_chosen: impl Fn(usize) -> bool) -> Result<(), Failure> {
        let (mut placed, mut k) = (0, 0);
        while k < self.h.rows {
            let block = block_from(&self.h, k);
            if block.clone().any(&is_chosen) {
                self.move_up(block.clone(), placed)?;
                placed += block.len();
            }
            k = block.end;
        }
        Ok(())
    }

    /// Moves a `block` up until it starts at row `top`.
    pub(super) fn move_up(&mut self, block: Range<usize>, top: usize) -> Result<(), Failure> {
        let mut k = block.start;
        while k > top {
            let above = if k >= top + 2 { block_from(&self.h, k - 2).len() } else { 1 };
            k -= above;
            self.swap(k, above, block.len())?;
        }
        Ok(())
    }

    /// Swaps the block of `upper` rows at `k` with the next, of `lower` rows.
    fn swap(&mut self, k: usize, upper: usize, lower: usize) -> Result<(), Failure> {
        let end = k + upper + lower;
        let entries = (k..end).flat_map(|j| &self.h.column(j)[k..end]);
        let power = octaves(maximum(entries.map(|x| x.wide().larger_part()))).unwrap_or(0);
        let mut basis = invariant_basis(|i, j| self.at(k + i, k + j).shifted(-power), upper, lower);

        let (first, last) = (self.h[(k, k)], self.h[(end - 1, end - 1)]);
        for j in 0..lower {
            let column = &basis.column(j)[j..=j + upper];
            self.reflect(&SmallReflector::of(column).0, k + j, k, end);
            if j + 1 < lower {
                // The basis is in double precision, and so is this reflector.
                SmallReflector::of(column).0.reflect_rows(&mut basis, j, j + 1..lower);
            }
        }
        for at in (k + lower..end).flat_map(|i| (k..k + lower).map(move |j| (i, j))) {
            if std::mem::replace(&mut self.h[at], S::zeroed()).wide().l1_norm().shifted(-power)
                > DROPPED_ROUNDINGS * Self::EPSILON
            {
                return Err(Failure::NoConvergence);
            }
        }
        for (row, size, value) in [(k, lower, last), (k + lower, upper, first)] {
            if size == 1 {
                self.h[(row, row)] = value;
            } else {
                self.standardize(row);
            }
        }
        Ok(())
    }
}

/// For `[[A, C], [0, B]]`, whose entries are at most near 1: `[X; −I]`, which spans the invariant subspace of `B`.
/// `AX − XB = C` is solved as one system of up to four unknowns, with complete pivoting.
fn invariant_basis<S: Wide>(
    entry: impl Fn(usize, usize) -> S,
    upper: usize,
    lower: usize,
) -> Grid<S> {
    const RIGHT_SIDE: usize = 4;
    let (len, mut system) = (upper * lower, [[S::zero(); RIGHT_SIDE + 1]; 4]);
    for (i, j) in (0..lower).flat_map(|j| (0..upper).map(move |i| (i, j))) {
        let equation = &mut system[j * upper + i];
        (0..upper).for_each(|k| equation[j * upper + k] = entry(i, k));
        (0..lower).for_each(|k| equation[k * upper + i] -= entry(upper + k, upper + j));
        equation[RIGHT_SIDE] = entry(i, upper + j);
    }

    let mut unknowns = [0, 1, 2, 3];
    for step in 0..len {
        let (mut row, mut col, mut size) = (step, step, 0.0);
        for (i, j) in (step..len).flat_map(|i| (step..len).map(move |j| (i, j))) {
            if system[i][j].l1_norm() > size {
                (row, col, size) = (i, j, system[i][j].l1_norm());
            }
        }
        system.swap(step, row);
        system.iter_mut().for_each(|equation| equation.swap(step, col));
        unknowns.swap(step, col);
        // Equal eigenvalues are moved apart by a rounding.
        let pivot = S::narrow(floored(system[step][step].widen(), f64::EPSILON)).recip();
        system[step] = system[step].map(|x| x * pivot);
        for below in step + 1..len {
            system[below] = from_fn(|j| system[below][j] - system[below][step] * system[step][j]);
        }
    }

    let mut x = [S::zero(); 4];
    for (step, equation) in system[..len].iter().enumerate().rev() {
        x[unknowns[step]] = (step + 1..len)
            .fold(equation[RIGHT_SIDE], |rest, j| rest - equation[j] * x[unknowns[j]]);
    }
    Grid::from_fn(upper + lower, lower, |i, j| {
        if i < upper { x[j * upper + i] } else { S::real(-f64::from(i == upper + j)) }
    })
}
