//! Eigenvectors from a Schur form.
//!
//! Real products serve a real form: the two columns of a pair hold the parts of its first vector, and the second
//! vector is the conjugate.

use std::ops::Range;

use eigencube_base::schur::{HEADROOM, MAX_RESIDUAL};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Par};
use num_complex::Complex64;

use super::balance::Balance;
use super::blocks::{Rotation, floored};
use super::workspace::SchurWorkspace;
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::{first_largest, norm};
use crate::engine::host::scalar::{Wide, octaves};

/// Diagonal blocks that are solved for, before one product passes them on to the rows above.
const BLOCKS_PER_BAND: usize = 12;

/// Whether undoing a balance has magnified the errors of the `vectors` of `a`.
pub(super) fn are_spoiled<S: Wide>(
    a: &Grid<S>,
    values: &[Complex64],
    vectors: &Grid<Complex64>,
    epsilon: f64,
) -> bool {
    let down = -octaves(a.largest_part()).unwrap_or(0);
    let products = a.converted::<Complex64>(down).times(vectors);
    values.iter().map(|value| value.shifted(down)).enumerate().any(|(j, value)| {
        let residual = products
            .column(j)
            .iter()
            .zip(vectors.column(j))
            .map(|(product, v)| (product - v * value).norm());
        norm(residual) > MAX_RESIDUAL * epsilon * (a.rows as f64).sqrt() * value.norm().max(1.0)
    })
}

impl<S: Wide> SchurWorkspace<S> {
    /// Unit columns, with the `balance` undone. Each eigenvalue has its own level of `noise`.
    pub(super) fn eigenvectors(
        self,
        balance: &Balance,
        noise: &[f64],
        par: Par,
    ) -> Grid<Complex64> {
        let (n, exponents, rotation) = (self.h.rows, &balance.exponents, Rotation::of(&self.h));
        let of_form = self.vectors_of_form(&rotation, balance, noise, par);
        let Self { h: mut packed, z } = self;
        triangular::matmul(
            packed.view_mut(),
            BlockStructure::Rectangular,
            Accum::Replace,
            z.view(),
            BlockStructure::Rectangular,
            of_form.view(),
            BlockStructure::TriangularUpper,
            S::one(),
            par,
        );

        let mut vectors = Grid::from_fn(n, n, |_, _| Complex64::ZERO);
        for own in rotation.blocks() {
            let vector = Vector::in_columns(&mut packed, own.clone());
            let mut columns = vectors.columns_mut(own);
            let column = columns.next().expect("a block has a column");
            let largest = (0..n).filter_map(|i| Some(octaves(vector.get(i))? + exponents[i])).max();
            (0..n).for_each(|i| {
                column[i] = vector.get(i).shifted(exponents[i] - largest.unwrap_or(0))
            });
            normalise(column);
            columns.flatten().zip(column).for_each(|(conjugate, x)| *conjugate = x.conj());
        }
        vectors
    }

    /// The eigenvectors of `H`, which make an upper triangle.
    fn vectors_of_form(
        &self,
        rotation: &Rotation,
        balance: &Balance,
        noise: &[f64],
        par: Par,
    ) -> Grid<S> {
        let mut x = Grid::from_fn(self.h.rows, self.h.rows, |_, _| S::zero());
        let blocks: Vec<_> = rotation.blocks().collect();
        for (index, band) in blocks.chunks(BLOCKS_PER_BAND).enumerate().rev() {
            let (top, end) = (band[0].start, band[band.len() - 1].end);
            for own in &blocks[index * BLOCKS_PER_BAND..] {
                let mut vector = Vector::in_columns(&mut x, own.clone());
                let value = rotation.values[own.start];
                let (floor, noise) =
                    (balance.resolution(value.l1_norm()), noise[own.start].max(noise[own.end - 1]));
                let eigenvalue = Eigenvalue { row: own.start, value, floor, noise };
                for block in band.iter().rev().filter(|block| block.start <= own.start) {
                    let solved = if block == own {
                        [Complex64::ONE, Complex64::ZERO]
                    } else {
                        vector.solve(&self.h, rotation, block, eigenvalue)
                    };
                    for row in block.clone() {
                        vector.set(row, rotation.mix(row, 1.0, |i| solved[i - block.start]));
                        vector.pass_on(row, self.h.column(row), top..block.start);
                    }
                }
            }
            let (above, below) = x.view_mut().get_mut(.., top..).split_at_row_mut(top);
            let couplings = self.h.view().get(..top, top..end);
            matmul(above, Accum::Add, couplings, below.subrows(0, end - top), S::one(), par);
        }
        x
    }
}

#[derive(Clone, Copy)]
struct Eigenvalue {
    row: usize,
    value: Complex64,
    /// No divisor is below this.
    floor: f64,
    /// A gap and a coupling that are both within this have no quotient. It would make the vectors of a repeated
    /// eigenvalue dependent.
    noise: f64,
}

/// One eigenvector. The entries that are not solved for yet hold the sums of their rows so far.
struct Vector<'a, S> {
    entries: &'a mut [S],
    /// Empty, unless the vector is that of a pair.
    imaginary: &'a mut [S],
}

impl<'a, S: Wide> Vector<'a, S> {
    fn in_columns(x: &'a mut Grid<S>, cols: Range<usize>) -> Self {
        let mut columns = x.columns_mut(cols);
        let [entries, imaginary] = [(); 2].map(|()| columns.next().unwrap_or_default());
        Self { entries, imaginary }
    }

    fn get(&self, i: usize) -> Complex64 {
        let x = self.entries[i].widen();
        Complex64::new(x.re, self.imaginary.get(i).map_or(x.im, |im| im.re()))
    }

    fn set(&mut self, i: usize, x: Complex64) {
        self.entries[i] = S::narrow(x);
        self.imaginary.get_mut(i).into_iter().for_each(|im| *im = S::real(x.im));
    }

    /// The entries in the rows of a `block` of `t`, in the coordinates that make that triangular.
    fn solve(
        &mut self,
        t: &Grid<S>,
        rotation: &Rotation,
        block: &Range<usize>,
        own: Eigenvalue,
    ) -> [Complex64; 2] {
        let (first, last) = (block.start, block.end - 1);
        let mut x = [Complex64::ZERO; 2];
        block.clone().for_each(|row| x[row - first] = rotation.mix(row, -1.0, |i| self.get(i)));
        for row in block.clone().rev() {
            let (slot, gap) = (row - first, own.value - rotation.values[row]);
            if gap.l1_norm() <= own.noise
                && x[slot].l1_norm() <= own.noise * self.get(own.row).l1_norm()
            {
                x[slot] = Complex64::ZERO;
            }
            let divisor = floored(gap, own.floor);
            let growth = octaves(x[slot]).zip(octaves(divisor)).map(|(sum, divisor)| sum - divisor);
            if let Some(excess) = growth.filter(|&excess| excess > HEADROOM) {
                self.entries
                    .iter_mut()
                    .chain(&mut *self.imaginary)
                    .for_each(|x| *x = x.shifted(-excess));
                x = x.map(|x| x.shifted(-excess));
            }
            x[slot] = x[slot].over(divisor);
            if row > first {
                // The corner of a rotated pair.
                x[0] += x[1] * (t[(first, last)] + t[(last, first)]).re();
            }
        }
        x
    }

    /// Adds the solved entry `row`, times its `column` of the form, to the sums of these `rows`.
    fn pass_on(&mut self, row: usize, column: &[S], rows: Range<usize>) {
        for part in [&mut *self.entries, &mut *self.imaginary] {
            let Some(&solved) = part.get(row) else { continue };
            let sums = part[rows.clone()].iter_mut().zip(&column[rows.clone()]);
            sums.for_each(|(sum, &t)| *sum += t * solved);
        }
    }
}

/// Brings a column to unit length, with its first largest entry real and positive.
fn normalise(column: &mut [Complex64]) {
    let pivot = first_largest(column, |x| x.pivot_size());
    let norm = column.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let factor = column[pivot].phase_and_modulus().0 / norm;
    column.iter_mut().for_each(|x| *x *= factor);
    column[pivot].im = 0.0;
}
