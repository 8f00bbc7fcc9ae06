//! Householder reduction and the implicit QL iteration on the stack, in double precision, for the orders at
//! which faer spends its time on dispatch.
//!
//! Bowdler, Martin, Reinsch and Wilkinson, "The QR and QL algorithms for symmetric matrices", Numer. Math. 11
//! (1968).

use std::array::from_fn;

use eigencube_base::eigh::MAX_SWEEPS_PER_VALUE;

use crate::Failure;
use crate::engine::host::scalar::Wide;

/// `A = Q T Qᴴ`, with a real tridiagonal `T` of order `n`. Columns are padded to `CAPACITY`, so that loops over
/// them have a known length.
pub(super) struct Tridiagonal<S, const CAPACITY: usize> {
    n: usize,
    epsilon: f64,
    diagonal: [f64; CAPACITY],
    /// Entry `i` couples rows `i` and `i + 1`.
    couplings: [f64; CAPACITY],
    q: [[S; CAPACITY]; CAPACITY],
}

impl<S: Wide, const CAPACITY: usize> Tridiagonal<S, CAPACITY> {
    /// From the `lower` triangle of a matrix whose largest entry is near 1, to a relative accuracy of `epsilon`.
    pub fn reduce(n: usize, epsilon: f64, lower: impl Fn(usize, usize) -> S) -> Self {
        let zeros = [S::zero(); CAPACITY];
        let (mut a, mut q) = ([zeros; CAPACITY], [zeros; CAPACITY]);
        for j in 0..n {
            q[j][j] = S::one();
            (j..n).map(|i| (i, lower(i, j))).for_each(|(i, x)| (a[j][i], a[i][j]) = (x, x.conj()));
        }

        let mut couplings = [0.0; CAPACITY];
        for k in 1..n {
            let head = a[k - 1][k];
            let rest = (k + 1..n).fold(head.im().powi(2), |sum, i| sum + a[k - 1][i].square_size());
            if rest <= epsilon.powi(4) {
                couplings[k - 1] = head.re();
                continue;
            }
            // `I − τ v vᴴ` takes the column to `β` times an axis.
            let beta = -(head.re().powi(2) + rest).sqrt().copysign(head.re());
            let mut v: [S; CAPACITY] = from_fn(|i| if i > k { a[k - 1][i] } else { S::zero() });
            v[k] = head - S::real(beta);
            let tau = v[k] * (-1.0 / (beta * v[k].square_size()));
            couplings[k - 1] = beta;

            let times_v = |m: &[[S; CAPACITY]; CAPACITY]| {
                (k..n).fold(zeros, |sum, j| add_multiple(sum, &m[j], tau * v[j]))
            };
            let (p, y) = (times_v(&a), times_v(&q));
            let overlap = (k..n).fold(S::zero(), |sum, i| sum + p[i].conj() * v[i]);
            let w = add_multiple(p, &v, tau * overlap * -0.5);
            for j in k..n {
                a[j] = add_multiple(add_multiple(a[j], &v, -w[j].conj()), &w, -v[j].conj());
                q[j] = add_multiple(q[j], &y, -v[j].conj());
            }
        }
        Self { n, epsilon, diagonal: from_fn(|i| a[i][i].re()), couplings, q }
    }

    /// The eigenvalues in ascending order, each with its eigenvector.
    pub fn solve(&mut self) -> Result<impl Iterator<Item = (f64, &[S; CAPACITY])>, Failure> {
        let (n, mut top) = (self.n, 0);
        for _ in 0..=MAX_SWEEPS_PER_VALUE * n {
            let Some(first) = (top..n - 1).find(|&i| !self.is_negligible(i)) else {
                let mut order: [usize; CAPACITY] = from_fn(|i| i);
                order[..n].sort_by(|&i, &j| self.diagonal[i].total_cmp(&self.diagonal[j]));
                return Ok(order.into_iter().take(n).map(|i| (self.diagonal[i], &self.q[i])));
            };
            top = first;
            self.sweep(top, (top + 1..n - 1).find(|&i| self.is_negligible(i)).unwrap_or(n - 1));
        }
        Err(Failure::NoConvergence)
    }

    fn is_negligible(&self, i: usize) -> bool {
        let beside = self.diagonal[i].abs() + self.diagonal[i + 1].abs() + self.epsilon;
        self.couplings[i].abs() <= self.epsilon / 4.0 * beside
    }

    /// Chases a bulge from row `bottom` up to `top`, with Wilkinson's shift.
    fn sweep(&mut self, top: usize, bottom: usize) {
        let Self { diagonal: d, couplings: e, q, .. } = self;
        let (half_gap, square) = ((d[top + 1] - d[top]) / 2.0, e[top] * e[top]);
        let shift =
            d[top] - square / (half_gap + (half_gap.powi(2) + square).sqrt().copysign(half_gap));

        // `moved` is what the last rotation took from the diagonal entry above it.
        let (mut cos, mut sin, mut moved, mut leg) = (1.0, 1.0, 0.0, d[bottom] - shift);
        for i in (top..bottom).rev() {
            let (bulge, coupling) = (sin * e[i], cos * e[i]);
            let square = bulge * bulge + leg * leg;
            if square < f64::MIN_POSITIVE / f64::EPSILON {
                // The matrix has split, and a rotation from such squares would not be orthogonal.
                (d[i + 1], e[i], e[i + 1], e[bottom]) = (d[i + 1] - moved, coupling, 0.0, 0.0);
                return;
            }
            // The root and the division can run side by side.
            let (length, inverse_square) = (square.sqrt(), square.recip());
            (sin, cos) = (bulge * inverse_square * length, leg * inverse_square * length);
            let lower = d[i + 1] - moved;
            let rotated = (d[i] - lower) * sin + 2.0 * coupling * cos;
            (moved, leg) = (sin * rotated, cos * rotated - coupling);
            (d[i + 1], e[i + 1]) = (lower + moved, length);
            let (x, y) = (q[i], q[i + 1]);
            q[i] = from_fn(|row| x[row] * cos - y[row] * sin);
            q[i + 1] = from_fn(|row| x[row] * sin + y[row] * cos);
        }
        (d[top], e[top], e[bottom]) = (d[top] - moved, leg, 0.0);
    }
}

fn add_multiple<S: Wide, const CAPACITY: usize>(
    sum: [S; CAPACITY],
    x: &[S; CAPACITY],
    factor: S,
) -> [S; CAPACITY] {
    from_fn(|i| sum[i] + x[i] * factor)
}
