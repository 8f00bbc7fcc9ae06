//! Seeded Hermitian matrices of the kinds that strain a solver.

use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::dense::{Dense, Dtype, gaussian, hermitian_part, map, scale_columns};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Random,
    /// Three groups of eigenvalues, each a few roundings wide.
    Clustered,
    /// Entries that fall by twice the precision from one corner to the other.
    GradedDown,
    GradedUp,
    RankDeficient,
    /// Wilkinson blocks joined by tiny couplings, whose close pairs test deflation.
    Glued,
    /// Eigenvalues that fall geometrically to rounding level.
    IllConditioned,
    /// Small integers, mostly zero, with many exact ties.
    Sparse,
    Zero,
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Random,
        Self::Clustered,
        Self::GradedDown,
        Self::GradedUp,
        Self::RankDeficient,
        Self::Glued,
        Self::IllConditioned,
        Self::Sparse,
        Self::Zero,
    ];

    /// A matrix that `dtype` holds exactly.
    pub fn sample(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        let rng = &mut StdRng::seed_from_u64(seed);
        let eps = dtype.epsilon();
        let fall = |i: usize| eps.powf(i as f64 / n as f64);
        let graded = |noise: Dense, scale: &dyn Fn(usize) -> f64| {
            Mat::from_fn(n, n, |i, j| noise[(i, j)] * scale(i) * scale(j))
        };
        let a = match self {
            Self::Random => gaussian(rng, dtype, n, n),
            Self::Clustered => {
                let spectrum: Vec<_> =
                    (0..n).map(|i| (i % 3) as f64 - 1.0 + (i / 3 % 5) as f64 * eps).collect();
                with_spectrum(rng, dtype, &spectrum)
            }
            Self::GradedDown => graded(gaussian(rng, dtype, n, n), &fall),
            Self::GradedUp => graded(gaussian(rng, dtype, n, n), &|i| fall(n - 1 - i)),
            Self::RankDeficient => {
                let factor = gaussian(rng, dtype, n, n.div_ceil(4));
                &factor * factor.adjoint()
            }
            Self::Glued => Mat::from_fn(n, n, |i, j| match i.abs_diff(j) {
                0 => ((i % 11) as f64 - 5.0).abs().into(),
                1 if i.max(j) % 11 == 0 => eps.sqrt().into(),
                1 => c64::ONE,
                _ => c64::ZERO,
            }),
            Self::IllConditioned => {
                with_spectrum(rng, dtype, &(0..n).map(fall).collect::<Vec<_>>())
            }
            Self::Sparse => map(&gaussian(rng, dtype, n, n), |x| {
                c64::new((x.re / 1.8).trunc(), (x.im / 1.8).trunc()) * 2.0
            }),
            Self::Zero => Mat::zeros(n, n),
        };
        dtype.round(&hermitian_part(&a))
    }
}

/// `Q diag(spectrum) Qᴴ` for a random unitary `Q`.
pub fn with_spectrum(rng: &mut StdRng, dtype: Dtype, spectrum: &[f64]) -> Dense {
    let q = gaussian(rng, dtype, spectrum.len(), spectrum.len()).qr().compute_Q();
    hermitian_part(&(scale_columns(&q, spectrum) * q.adjoint()))
}
