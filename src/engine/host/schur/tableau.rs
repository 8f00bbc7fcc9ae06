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
use crate::engine::host::grid::{Grid, Wide, peak};
use crate::engine::host::widely;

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
        let scale = peak(x.iter().map(|x| x.larger_part()));
        if scale < f64::MIN_POSITIVE {
            return (mirror, 0.0);
        }
        let y: [S; 3] =
            std::array::from_fn(|i| x.get(i).map_or(S::zero(), |x| S::narrow(x.widen() / scale)));
        let beta = -y.iter().map(|y| y.square_size()).sum::<f64>().sqrt().copysign(y[0].re());
        let pivot = y[0] - S::real(beta);
        mirror.tau = S::narrow(pivot.widen() / -beta);
        [mirror.v[1], mirror.v[2]] = [y[1] / pivot, y[2] / pivot];
        (mirror, beta * scale)
    }

    /// Multiplies the columns `cols` of `m` by the adjoint, in the rows from `k`.
    #[inline(always)]
    pub fn reflect_rows(&self, m: &mut Grid<S>, k: usize, cols: Range<usize>) {
        let (tau, [_, v1, v2]) = (self.tau.conj(), self.v);
        for column in m.columns_mut(cols) {
            match &mut column[k..k + self.len] {
                [x, y, z] => {
                    let sum = (*x + v1.conj() * *y + v2.conj() * *z) * tau;
                    (*x, *y, *z) = (*x - sum, *y - v1 * sum, *z - v2 * sum);
                }
                [x, y] => {
                    let sum = (*x + v1.conj() * *y) * tau;
                    (*x, *y) = (*x - sum, *y - v1 * sum);
                }
                _ => unreachable!("a mirror has two or three entries"),
            }
        }
    }

    #[inline(always)]
    fn reflect_columns(&self, m: &mut Grid<S>, k: usize, rows: usize) {
        let (tau, [_, v1, v2]) = (self.tau, self.v);
        let mut columns = m.columns_mut(k..k + self.len).map(|column| &mut column[..rows]);
        match [columns.next(), columns.next(), columns.next()] {
            [Some(x), Some(y), Some(z)] => {
                for ((x, y), z) in x.iter_mut().zip(y).zip(z) {
                    let sum = (*x + *y * v1 + *z * v2) * tau;
                    (*x, *y, *z) = (*x - sum, *y - sum * v1.conj(), *z - sum * v2.conj());
                }
            }
            [Some(x), Some(y), None] => {
                for (x, y) in x.iter_mut().zip(y) {
                    let sum = (*x + *y * v1) * tau;
                    (*x, *y) = (*x - sum, *y - sum * v1.conj());
                }
            }
            // A `Z` that is not wanted has no rows.
            _ => {}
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
        widely(
            #[inline(always)]
            || {
                mirror.reflect_rows(&mut self.h, k, first..n);
                mirror.reflect_columns(&mut self.h, k, end);
                mirror.reflect_columns(&mut self.z, k, z_rows);
            },
        );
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
