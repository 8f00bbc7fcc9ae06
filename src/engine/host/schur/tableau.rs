//! A matrix `H`, with the product `Z` of the similarities that it has been through.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::hessenberg::{hessenberg_in_place, hessenberg_in_place_scratch};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_right_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_right_in_place_with_conj as apply_on_the_right,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, Par};

use super::blocks::Standard;
use crate::engine::host::grid::{Grid, Wide};

/// The reflector `I − τ v vᴴ` of two or three entries.
pub(super) struct Mirror<S> {
    tau: S,
    /// Its first entry is 1.
    v: [S; 3],
    len: usize,
}

impl<S: Wide> Mirror<S> {
    /// The one whose adjoint takes `x` to a multiple of the first axis, and that multiple.
    pub fn of(x: &[S]) -> (Self, f64) {
        let mut mirror = Self { tau: S::zero(), v: [S::one(), S::zero(), S::zero()], len: x.len() };
        let norm = x.iter().fold(0.0, |norm: f64, x| norm.hypot(x.abs()));
        if norm < f64::MIN_POSITIVE {
            return (mirror, 0.0);
        }
        let beta = -norm.copysign(x[0].re());
        let pivot = x[0] - S::real(beta);
        mirror.tau = -pivot.over(S::real(beta));
        (1..x.len()).for_each(|i| mirror.v[i] = x[i].over(pivot));
        (mirror, beta)
    }

    /// Multiplies the columns `cols` of `m` by the adjoint, in the rows from `k`.
    pub fn reflect_rows(&self, m: &mut Grid<S>, k: usize, cols: Range<usize>) {
        for j in cols {
            let sum = (0..self.len)
                .fold(S::zero(), |sum, i| sum + self.v[i].conj() * m[(k + i, j)])
                * self.tau.conj();
            (0..self.len).for_each(|i| m[(k + i, j)] -= self.v[i] * sum);
        }
    }

    fn reflect_columns(&self, m: &mut Grid<S>, k: usize, rows: usize) {
        for i in 0..rows {
            let sum =
                (0..self.len).fold(S::zero(), |sum, j| sum + m[(i, k + j)] * self.v[j]) * self.tau;
            (0..self.len).for_each(|j| m[(i, k + j)] -= sum * self.v[j].conj());
        }
    }
}

pub(in crate::engine::host) struct Tableau<S> {
    pub h: Grid<S>,
    /// It has no rows if it is not wanted.
    pub z: Grid<S>,
}

impl<S: Wide> Tableau<S> {
    /// The similarity on the lines from `k`, which are zero before column `first` and from row `end` on.
    pub(super) fn reflect(&mut self, mirror: &Mirror<S>, k: usize, first: usize, end: usize) {
        let (n, z_rows) = (self.h.cols, self.z.rows);
        mirror.reflect_rows(&mut self.h, k, first..n);
        mirror.reflect_columns(&mut self.h, k, end);
        mirror.reflect_columns(&mut self.z, k, z_rows);
    }

    /// Makes the 2×2 block at `k` triangular, or else a standard pair.
    pub(super) fn standardize(&mut self, k: usize) {
        let Standard { axis, diagonal, pair } = Standard::at(&self.h, k);
        self.reflect(&Mirror::of(&axis).0, k, k, k + 2);
        [self.h[(k, k)], self.h[(k + 1, k + 1)]] = diagonal;
        [self.h[(k, k + 1)], self.h[(k + 1, k)]] =
            pair.map_or([self.h[(k, k + 1)], S::zero()], |pair| pair.map(S::real));
    }

    /// To Hessenberg form.
    pub(super) fn reduce(&mut self, par: Par) {
        let n = self.h.rows;
        if n < 3 {
            return;
        }
        let block = recommended_block_size::<S>(n - 1, n - 1);
        let needs = hessenberg_in_place_scratch::<S>(n, block, par, Default::default())
            .or(apply_scratch::<S>(n - 1, block, n));
        let (mut scratch, mut factors) = (MemBuffer::new(needs), Mat::zeros(block, n - 1));
        let (mut h, stack) = (self.h.view_mut(), MemStack::new(&mut scratch));
        hessenberg_in_place(h.rb_mut(), factors.as_mut(), par, stack, Default::default());
        apply_on_the_right(
            h.rb().submatrix(1, 0, n - 1, n - 1),
            factors.as_ref(),
            Conj::No,
            self.z.view_mut().subcols_mut(1, n - 1),
            par,
            stack,
        );
        self.h = self.h.map(|i, j, x| if i > j + 1 { S::zero() } else { x });
    }
}
