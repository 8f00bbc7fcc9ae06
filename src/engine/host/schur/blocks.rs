//! The diagonal blocks of a Schur form, and the rotations that make them triangular.

use std::ops::Range;

use num_complex::Complex64;

use crate::engine::host::grid::Grid;
use crate::engine::host::scalar::{Scalar, Wide, octaves};

/// What a 2×2 matrix becomes under the reflection that takes `axis` to the first.
pub(super) struct Standard<S> {
    pub axis: [S; 2],
    /// In a triangular result, the second is the eigenvalue that is nearer to the last diagonal entry.
    pub diagonal: [S; 2],
    /// The entries above and below the diagonal of a conjugate pair.
    pub pair: Option<[f64; 2]>,
}

impl<S: Wide> Standard<S> {
    pub fn at(h: &Grid<impl Scalar<Wide = S>>, k: usize) -> Self {
        let (a, d) = (h[(k, k)].wide(), h[(k + 1, k + 1)].wide());
        let raw = [(a - d) * 0.5, h[(k, k + 1)].wide(), h[(k + 1, k)].wide()];
        let power = raw.into_iter().filter_map(octaves).max().unwrap_or(0);
        let [p, b, c] = raw.map(|x| x.shifted(-power));
        let discriminant = p * p + b * c;
        if S::COMPLEX || discriminant.re() >= 0.0 {
            let root = discriminant.sqrt();
            let x = if (p.conj() * root).re() < 0.0 { p - root } else { p + root };
            let drift = if x.is_zero() { x } else { (b * c).over(x).shifted(power) };
            return Self { axis: [x, c], diagonal: [a + drift, d - drift], pair: None };
        }
        // A rotation keeps the skew part, and turns the traceless symmetric part twice as far.
        let skew = (b - c).re() / 2.0;
        let (cos, sin) = ((b + c).re() / 2.0 * skew.signum(), -p.re() * skew.signum());
        let radius = cos.hypot(sin);
        let along = if radius == 0.0 { 1.0 } else { radius + cos.abs() };
        let upper = -(radius + skew.abs()) * skew.signum();
        Self {
            axis: if cos < 0.0 { [sin, along] } else { [along, sin] }.map(S::real),
            diagonal: [d + raw[0]; 2],
            pair: Some([upper, discriminant.re() / upper].map(|x| x.shifted(power))),
        }
    }
}

/// The rows of the block that starts at `k`.
pub(super) fn block_from<S: Scalar>(t: &Grid<S>, k: usize) -> Range<usize> {
    k..k + 1 + usize::from(!S::Wide::COMPLEX && k + 1 < t.rows && t[(k + 1, k)] != S::zeroed())
}

/// A unitary `G` for which `Gᴴ T G` is triangular. It has `[[p, iq], [iq, p]]` in the rows and columns of each pair.
pub(in crate::engine::host) struct Rotation {
    /// For each row, the other row of its block or itself, `p` and `q`.
    rows: Vec<(usize, f64, f64)>,
    /// The diagonal of the triangle.
    pub values: Vec<Complex64>,
}

impl Rotation {
    pub fn of<S: Scalar>(t: &Grid<S>) -> Self {
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        while rows.len() < t.rows {
            let k = rows.len();
            if block_from(t, k).len() == 1 {
                rows.push((k, 1.0, 0.0));
                values.push(t[(k, k)].widen());
                continue;
            }
            let (b, c) = (t[(k, k + 1)].widen().re, t[(k + 1, k)].widen().re);
            let (upper, lower) = (b.abs().sqrt(), c.abs().sqrt());
            let (p, q) = (upper.copysign(b) / upper.hypot(lower), lower / upper.hypot(lower));
            rows.extend([(k + 1, p, q), (k, p, q)]);
            values.extend(
                [1.0, -1.0].map(|sign| Complex64::new(t[(k, k)].widen().re, sign * upper * lower)),
            );
        }
        Self { rows, values }
    }

    /// The rows of each diagonal block.
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        let firsts = (0..self.rows.len()).filter(|&row| self.partner(row) >= row);
        firsts.map(|row| row..self.partner(row) + 1)
    }

    pub fn partner(&self, row: usize) -> usize {
        self.rows[row].0
    }

    /// Entry `row` of `G` times a vector, or with a `sign` of −1 of `Gᴴ` times it.
    pub fn mix(&self, row: usize, sign: f64, vector: impl Fn(usize) -> Complex64) -> Complex64 {
        let (other, p, q) = self.rows[row];
        if other == row {
            vector(row)
        } else {
            vector(row) * p + vector(other) * Complex64::new(0.0, sign * q)
        }
    }

    /// `Gᴴ M G`, where the second `G` is that of the `columns`.
    pub fn enter<S: Wide>(&self, m: &Grid<S>, columns: &Self) -> Grid<Complex64> {
        Grid::from_fn(m.rows, m.cols, |i, j| {
            self.mix(i, -1.0, |i| columns.mix(j, 1.0, |j| m[(i, j)].widen()))
        })
    }

    /// `M G`.
    pub fn rotate_columns<S: Wide>(&self, m: &Grid<S>) -> Grid<Complex64> {
        Grid::from_fn(m.rows, m.cols, |i, j| self.mix(j, 1.0, |j| m[(i, j)].widen()))
    }

    /// Undoes [`enter`](Self::enter).
    pub fn leave(&self, x: &Grid<Complex64>, columns: &Self) -> Grid<Complex64> {
        x.map(|i, j, _| self.mix(i, 1.0, |i| columns.mix(j, -1.0, |j| x[(i, j)])))
    }

    /// `Gᴴ T G`, for the form that this was made of.
    pub fn triangular<S: Wide>(&self, t: &Grid<S>) -> Grid<Complex64> {
        self.enter(t, self).map(|i, j, x| {
            if i < j {
                x
            } else if i == j {
                self.values[i]
            } else {
                Complex64::ZERO
            }
        })
    }
}

pub(super) fn eigenvalues<S: Scalar>(t: &Grid<S>) -> Vec<Complex64> {
    Rotation::of(t).values
}

/// `divisor`, or `floor` if it is smaller than that.
pub(super) fn floored(divisor: Complex64, floor: f64) -> Complex64 {
    if divisor.l1_norm() < floor { floor.into() } else { divisor }
}
