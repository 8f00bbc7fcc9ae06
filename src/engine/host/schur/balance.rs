//! The coordinates that a matrix is decomposed in: permuted, balanced, sorted and scaled.

use std::cmp::Reverse;

use eigencube_base::Precision;
use eigencube_base::eigh::EVEN_OCTAVES;
use eigencube_base::schur::{LEAST_IMBALANCE, MAX_BALANCE_SWEEPS};

use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Wide, octaves};

/// Row scales that span this many octaves are decomposed in double precision.
const GRADED_OCTAVES: i32 = 10;
/// ⌊log₂⌋ of the largest scaled entry. It is as high as sums of products with eigenvectors
/// allow, so that small ones do not underflow.
pub(super) const CEILING: i32 = 983;
/// What takes that as far below the top of single precision.
pub(super) const TO_SINGLE: i32 = f32::MAX_EXP - f64::MAX_EXP;
/// From here on, narrower entries save time.
const LEAST_ORDER_IN_SINGLE: usize = 64;

pub(super) struct Balance {
    /// The caller's index at each position.
    order: Vec<usize>,
    /// The positions that no permutation isolates.
    pub active: std::ops::Range<usize>,
    /// The largest scaled entry among those, which rounding errors follow.
    pub active_size: f64,
    /// In the caller's order. Entry (`i`, `j`) is multiplied by `2^(scale_exponent + exponents[j] − exponents[i])`.
    pub exponents: Vec<i32>,
    pub scale_exponent: i32,
    /// In the caller's order: ⌊log₂⌋ of each row's scale among the active indices, if it has one.
    pub row_scales: Vec<Option<i32>>,
    /// That of the reduction and the iteration.
    pub precision: Precision,
}

impl Balance {
    /// `a` came in the `given` precision.
    pub fn fit<S: Wide>(
        a: &Grid<S>,
        given: Precision,
        permutes: bool,
        rescales: bool,
    ) -> Result<Self, Failure> {
        if !a.entries().iter().all(|x| x.is_finite()) {
            return Err(Failure::NonFinite);
        }
        let [top, mut middle, bottom] =
            if permutes { isolate(a) } else { [Vec::new(), (0..a.rows).collect(), Vec::new()] };
        let sizes: Vec<_> = a.entries().iter().map(|&x| octaves(x)).collect();
        // Within this limit, no ratio of two scale factors is out of range.
        let limit = if given == Precision::Single { f32::MAX_EXP } else { f64::MAX_EXP } / 2 - 1;
        let (exponents, row_maxima) =
            balance_exponents(a.rows, &sizes, if rescales { limit } else { 0 });
        let scale_exponent = CEILING - row_maxima.iter().flatten().max().unwrap_or(&0);

        let balanced =
            |i: usize, j: usize| Some(sizes[j * a.rows + i]? + exponents[j] - exponents[i]);
        let mut row_scales = vec![None; a.rows];
        for &index in &middle {
            let scale = |&other: &usize| {
                let size = balanced(index, other).max(balanced(other, index))?;
                let shortfall = row_maxima[other]
                    .filter(|_| other != index)
                    .map_or(0, |row_max| row_max - size);
                Some(size - shortfall.max(0))
            };
            row_scales[index] = middle.iter().filter_map(scale).max();
        }
        let known = row_scales.iter().flatten();
        let (least, greatest) = (known.clone().min().unwrap_or(&0), known.max().unwrap_or(&0));
        if permutes {
            middle.sort_by_key(|&index| {
                Reverse(row_scales[index].min(Some(greatest - EVEN_OCTAVES)))
            });
        }

        // Undoing a balance magnifies errors, and scaling may take entries out of the narrower range.
        let needs_double = given == Precision::Double
            || a.rows < LEAST_ORDER_IN_SINGLE
            || is_uneven(&exponents)
            || greatest - least >= GRADED_OCTAVES
            || !fits_single(a, scale_exponent);
        let size = |i: usize, j: usize| {
            a[(i, j)].larger_part().shifted(scale_exponent + exponents[j] - exponents[i])
        };
        Ok(Self {
            active: top.len()..top.len() + middle.len(),
            active_size: maximum(
                middle.iter().map(|&j| maximum(middle.iter().map(|&i| size(i, j)))),
            ),
            order: [top, middle, bottom].concat(),
            exponents,
            scale_exponent,
            row_scales,
            precision: if needs_double { Precision::Double } else { Precision::Single },
        })
    }

    /// The least difference from an eigenvalue of this `size` that the computed form can show.
    pub fn resolution(&self, size: f64) -> f64 {
        (self.precision.epsilon() * size).max(tiny(self.precision))
    }

    /// Whether it does more than permute the matrix and scale it as a whole.
    pub fn rescales(&self) -> bool {
        is_uneven(&self.exponents)
    }

    /// Of the balanced and scaled matrix, in the caller's order.
    pub fn entry<S: Wide>(&self, a: &Grid<S>, i: usize, j: usize) -> S {
        a[(i, j)].shifted(self.scale_exponent + self.exponents[j] - self.exponents[i])
    }

    pub fn load<S: Wide>(&self, a: &Grid<S>, with_z: bool) -> SchurWorkspace<S> {
        let h = a.map(|i, j, _| self.entry(a, self.order[i], self.order[j]));
        let z = Grid::from_fn(if with_z { a.rows } else { 0 }, a.cols, |i, j| {
            S::real(f64::from(self.order[j] == i))
        });
        SchurWorkspace { h, z }
    }
}

fn is_uneven(exponents: &[i32]) -> bool {
    exponents.iter().any(|&exponent| exponent != exponents[0])
}

/// [`SchurWorkspace::TINY`] of that precision, at the scale of a balanced matrix.
fn tiny(precision: Precision) -> f64 {
    match precision {
        Precision::Single => SchurWorkspace::<f32>::TINY.shifted(-TO_SINGLE),
        Precision::Double => SchurWorkspace::<f64>::TINY,
    }
}

fn fits_single<S: Wide>(a: &Grid<S>, scale_exponent: i32) -> bool {
    let least = tiny(Precision::Single).shifted(-scale_exponent);
    let parts: &[f64] = bytemuck::cast_slice(a.entries());
    parts.iter().all(|x| *x == 0.0 || x.abs() >= least)
}

/// The indices that a permutation can put before the rest in a triangle, the rest, and those that it can put
/// after.
fn isolate<S: Wide>(a: &Grid<S>) -> [Vec<usize>; 3] {
    let (mut top, mut middle, mut bottom) =
        (Vec::new(), (0..a.rows).collect::<Vec<_>>(), Vec::new());
    loop {
        let is_bare = |at: usize, entry: &dyn Fn(usize) -> S| {
            // Outwards from the diagonal, where a triangular or banded matrix soon has an entry.
            let others = (1..middle.len()).flat_map(|step| [at + step, at.wrapping_sub(step)]);
            others.filter_map(|other| middle.get(other)).all(|&other| entry(other).is_zero())
        };
        if let Some(at) = (0..middle.len()).find(|&at| is_bare(at, &|i| a[(i, middle[at])])) {
            top.push(middle.remove(at));
        } else if let Some(at) = (0..middle.len()).rfind(|&at| is_bare(at, &|j| a[(middle[at], j)]))
        {
            bottom.insert(0, middle.remove(at));
        } else {
            return [top, middle, bottom];
        }
    }
}

/// From the octaves of each entry, column by column: exponents within a `limit`, and each row's maximum under them.
fn balance_exponents(n: usize, sizes: &[Option<i32>], limit: i32) -> (Vec<i32>, Vec<Option<i32>>) {
    let mut exponents = vec![0; n];
    for sweep in 1.. {
        let (mut rows, mut columns) = (vec![None; n], vec![None; n]);
        for (j, column) in sizes.chunks_exact(n).enumerate() {
            for (i, size) in column.iter().enumerate() {
                let size = size.map(|size| size + exponents[j] - exponents[i]);
                (rows[i], columns[j]) = (rows[i].max(size), columns[j].max(size));
            }
        }
        let step = |index: usize| Some((rows[index]? - columns[index]?) / LEAST_IMBALANCE);
        let next: Vec<_> = (0..n)
            .map(|index| (exponents[index] + step(index).unwrap_or(0)).clamp(-limit, limit))
            .collect();
        if sweep == MAX_BALANCE_SWEEPS || next == exponents {
            return (exponents, rows);
        }
        exponents = next;
    }
    unreachable!("the last sweep returns")
}
