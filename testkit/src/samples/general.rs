//! Seeded general matrices of the kinds that strain the QR iteration.

use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::dense::{Dense, Dtype, gaussian, hermitian_part, map};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Random,
    Companion,
    /// One cycle, on which the usual shifts do nothing.
    Cycle,
    Permutation,
    Jordan,
    /// Jordan blocks of order 3 in a random basis.
    HiddenJordan,
    /// Entries that fall by twice the precision from one corner to the other.
    GradedDown,
    GradedUp,
    NearlySymmetric,
    RankDeficient,
    /// Small integers, mostly zero.
    Sparse,
    /// Lower triangular, and so all permutation.
    Triangular,
    Zero,
}

impl Kind {
    pub const ALL: [Self; 13] = [
        Self::Random,
        Self::Companion,
        Self::Cycle,
        Self::Permutation,
        Self::Jordan,
        Self::HiddenJordan,
        Self::GradedDown,
        Self::GradedUp,
        Self::NearlySymmetric,
        Self::RankDeficient,
        Self::Sparse,
        Self::Triangular,
        Self::Zero,
    ];

    /// A matrix that `dtype` holds exactly.
    pub fn sample(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        let rng = &mut StdRng::seed_from_u64(seed);
        let noise = gaussian(rng, dtype, n, n);
        let fall = |i: usize| dtype.epsilon().powf(i as f64 / n as f64);
        let real =
            |entry: &dyn Fn(usize, usize) -> f64| Mat::from_fn(n, n, |i, j| c64::from(entry(i, j)));
        dtype.round(&match self {
            Self::Random => noise,
            Self::Companion => Mat::from_fn(n, n, |i, j| {
                if i == 0 { noise[(0, j)] } else { f64::from(i == j + 1).into() }
            }),
            Self::Cycle => real(&|i, j| f64::from(i == (j + 1) % n)),
            Self::Permutation => {
                let mut order: Vec<_> = (0..n).collect();
                order.shuffle(rng);
                real(&|i, j| f64::from(order[i] == j))
            }
            Self::Jordan => real(&|i, j| f64::from(j == i + 1) + 2.0 * f64::from(i == j)),
            Self::HiddenJordan => in_random_basis(
                &real(&|i, j| {
                    f64::from(j == i + 1 && j % 3 > 0) + (i / 3 % 4) as f64 * f64::from(i == j)
                }),
                dtype,
                seed,
            ),
            Self::GradedDown => Mat::from_fn(n, n, |i, j| noise[(i, j)] * fall(i) * fall(j)),
            Self::GradedUp => {
                Mat::from_fn(n, n, |i, j| noise[(i, j)] * fall(n - 1 - i) * fall(n - 1 - j))
            }
            Self::NearlySymmetric => {
                hermitian_part(&noise) + map(&noise, |x| x * 16.0 * dtype.epsilon())
            }
            Self::RankDeficient => {
                noise.subcols(0, n.div_ceil(4)) * gaussian(rng, dtype, n.div_ceil(4), n)
            }
            Self::Sparse => map(&noise, |x| c64::new((x.re / 1.5).trunc(), (x.im / 1.5).trunc())),
            Self::Triangular => Mat::from_fn(n, n, |i, j| noise[(i, j)] * f64::from(i >= j)),
            Self::Zero => Mat::zeros(n, n),
        })
    }
}

/// `Q A Qᴴ` for a random unitary `Q`.
pub fn in_random_basis(a: &Dense, dtype: Dtype, seed: u64) -> Dense {
    let q = noise(dtype, a.nrows(), a.nrows(), seed + 99).qr().compute_Q();
    dtype.round(&(&q * a * q.adjoint()))
}

pub fn noise(dtype: Dtype, rows: usize, cols: usize, seed: u64) -> Dense {
    dtype.round(&gaussian(&mut StdRng::seed_from_u64(seed), dtype, rows, cols))
}

/// Gaussian, with eigenvalues in about the unit disc around `center`.
pub fn around(center: f64, dtype: Dtype, n: usize, seed: u64) -> Dense {
    let noise = noise(dtype, n, n, seed);
    dtype.round(&Mat::from_fn(n, n, |i, j| {
        noise[(i, j)] / (n as f64).sqrt() + center * f64::from(i == j)
    }))
}

pub fn from_rows<const N: usize>(rows: [[f64; N]; N]) -> Dense {
    Mat::from_fn(N, N, |i, j| rows[i][j].into())
}

/// Every dtype at every order, or else one after the other: each kernel takes a second or more to compile.
pub fn shapes(alternates: bool, orders: &[usize]) -> Vec<(Dtype, usize)> {
    let dtypes = if alternates { 1 } else { 4 };
    let at_order = |(index, &n)| {
        Dtype::ALL.into_iter().cycle().skip(index).take(dtypes).map(move |dtype| (dtype, n))
    };
    orders.iter().enumerate().flat_map(at_order).collect()
}
