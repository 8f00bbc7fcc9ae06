//! The random ingredients of one sample.

use faer::{Mat, c64};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::table;
use crate::dense::{Dense, Dtype, gaussian};

pub struct Draw {
    pub dtype: Dtype,
    pub n: usize,
    pub seed: u64,
    pub rng: StdRng,
}

impl Draw {
    pub fn new(dtype: Dtype, n: usize, seed: u64) -> Self {
        Self { dtype, n, seed, rng: StdRng::seed_from_u64(10_000 * seed + n as u64) }
    }

    /// For kinds with two variants. The first seed, which is the only one at large orders, is even.
    pub fn is_even(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.rng.random_range(0..end)
    }

    /// `n` rows of Gaussian entries, which the dtype holds exactly.
    pub fn noise(&mut self, cols: usize) -> Dense {
        self.dtype.round(&gaussian(&mut self.rng, self.dtype, self.n, cols))
    }

    /// `n` rows of entries whose parts are integers from −2 to 2.
    pub fn integers(&mut self, cols: usize) -> Dense {
        let (dtype, n) = (self.dtype, self.n);
        let mut integer = || self.below(5) as f64 - 2.0;
        dtype.round(&Mat::from_fn(n, cols, |_, _| c64::new(integer(), integer())))
    }

    /// A factor of modulus 1 that rounds nothing.
    pub fn unit(&mut self) -> c64 {
        let choices = if self.dtype.is_complex() { 4 } else { 2 };
        [c64::ONE, -c64::ONE, c64::new(0.0, 1.0), c64::new(0.0, -1.0)][self.below(choices)]
    }

    pub fn shuffled(&mut self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.n).collect();
        order.shuffle(&mut self.rng);
        order
    }

    /// Powers of two in shuffled order, over 12 decades for an even seed and 6 for an odd one.
    pub fn scales(&mut self) -> Vec<f64> {
        let (reach, last) = (if self.is_even() { 20.0 } else { 10.0 }, (self.n - 1) as f64);
        let exponent = |k: usize| (reach * (2.0 * k as f64 / last - 1.0)).round() as i32;
        self.shuffled().into_iter().map(|k| 2f64.powi(exponent(k))).collect()
    }

    pub fn permutation(&mut self) -> Dense {
        let order = self.shuffled();
        table(self.n, |i, j| f64::from(order[j] == i))
    }

    pub fn unitary(&mut self, order: usize) -> Dense {
        gaussian(&mut self.rng, self.dtype, order, order).qr().compute_Q()
    }

    /// An orthogonal matrix of quarters, under which a similarity rounds nothing.
    pub fn exactly_orthogonal(&mut self) -> Dense {
        let mut q = self.permutation();
        for _ in 0..2 {
            for rows in self.shuffled().as_chunks::<4>().0 {
                for j in 0..self.n {
                    let half = rows.iter().map(|&i| q[(i, j)]).sum::<c64>() / 2.0;
                    for &i in rows {
                        q[(i, j)] -= half;
                    }
                }
            }
        }
        q
    }

    /// An integer matrix and its integer inverse. Three rounds of shears keep the condition under 18.
    pub fn unimodular(&mut self) -> [Dense; 2] {
        let mut basis = self.permutation();
        let mut inverse = basis.transpose().to_owned();
        for _ in 0..3 {
            for &[to, from] in self.shuffled().as_chunks::<2>().0 {
                let factor = self.unit();
                for k in 0..self.n {
                    let (added, taken) = (basis[(from, k)] * factor, inverse[(k, to)] * factor);
                    basis[(to, k)] += added;
                    inverse[(k, from)] -= taken;
                }
            }
        }
        [basis, inverse]
    }
}
