//! Eigenvectors from a Schur form.

use num_complex::Complex64;

use super::blocks::{Rotation, floored};
use super::iteration::TINY;
use super::tableau::Tableau;
use crate::engine::host::grid::{Grid, Wide, first_largest, octaves};
use crate::engine::host::widely;

/// An eigenvector is scaled down before an entry exceeds 2 to this power.
const HEADROOM: i32 = 10;
/// Eigenvectors that are solved for together, so that each column of the triangle is fetched once for all.
const BAND: usize = 16;

/// The row of a column's first largest entry, and the phase that makes that real and positive.
pub(super) fn orientation<S: Wide>(column: &[S]) -> (usize, S) {
    let (pivot, _) = first_largest(column.iter().map(|x| x.rank()));
    (pivot, column[pivot].conj() / S::real(column[pivot].abs()))
}

/// Brings a column to unit length, with its first largest entry real and positive.
fn normalise(column: &mut [Complex64]) {
    let (pivot, phase) = orientation(column);
    let norm = column.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let factor = phase / norm;
    column.iter_mut().for_each(|x| *x *= factor);
    column[pivot].im = 0.0;
}

impl<S: Wide> Tableau<S> {
    /// Unit columns, with the balance of these `tilts` undone.
    pub(super) fn eigenvectors(&self, tilts: &[i32]) -> Grid<Complex64> {
        let (n, rotation) = (self.h.rows, Rotation::of(&self.h));
        let t = rotation.triangular(&self.h);
        // The second vector of a pair is the conjugate of the first.
        let mut solved: Vec<_> =
            (0..n).map(|j| (rotation.partner(j) >= j).then(|| t.column(j).to_vec())).collect();
        for (first, band) in (0..).step_by(BAND).zip(solved.chunks_mut(BAND)) {
            for i in (0..first + band.len()).rev() {
                for (j, x) in (first..).zip(&mut *band).filter(|&(j, _)| j >= i) {
                    x.iter_mut().for_each(|x| substitute(&t, i, j, x));
                }
            }
        }
        // A real product serves a real form: a pair's two columns hold the parts of its first vector.
        let packed = Grid::from_fn(n, n, |i, j| {
            let first = j.min(rotation.partner(j));
            let x = solved[first].as_ref().expect("each block has a vector");
            let x = rotation.mix(i, 1.0, |i| x[i]);
            if first == j { S::narrow(x) } else { S::real(x.im) }
        });
        let packed = self.z.times(&packed);

        let mut vectors = Grid::identity(n);
        for j in (0..n).filter(|&j| solved[j].is_some()) {
            let last = rotation.partner(j);
            let entry = |i| {
                packed[(i, j)].widen()
                    + Complex64::I * if last == j { 0.0 } else { packed[(i, last)].re() }
            };
            let peak =
                (0..n).filter_map(|i| Some(octaves(entry(i))? + tilts[i])).max().unwrap_or(0);
            let mut column: Vec<_> = (0..n).map(|i| entry(i).shifted(tilts[i] - peak)).collect();
            normalise(&mut column);
            for (i, x) in column.into_iter().enumerate() {
                vectors[(i, last)] = x.conj();
                vectors[(i, j)] = x;
            }
        }
        vectors
    }
}

/// Solves for entry `i` of eigenvector `j` of a triangular matrix. A divisor is at least a rounding of the
/// eigenvalue, so a defective one gets nearly parallel vectors.
fn substitute(t: &Grid<Complex64>, i: usize, j: usize, x: &mut [Complex64]) {
    if i == j {
        x[j] = Complex64::ONE;
        return;
    }
    let value = t[(j, j)];
    let divisor = floored(value - t[(i, i)], TINY.max(f64::EPSILON * value.l1_norm()));
    let growth = octaves(x[i]).zip(octaves(divisor)).map(|(rest, divisor)| rest - divisor);
    if let Some(excess) = growth.filter(|&excess| excess > HEADROOM) {
        x[..=j].iter_mut().for_each(|x| *x = x.shifted(-excess));
    }
    let solved = x[i].over(divisor);
    widely(
        #[inline(always)]
        || x[..i].iter_mut().zip(t.column(i)).for_each(|(x, t)| *x += t * solved),
    );
    x[i] = solved;
}
