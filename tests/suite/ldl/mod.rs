//! `ldl` and `lasyf`.

mod conformance;
mod gradients;
mod subject;
mod uses;

use eigencube::Uplo;
use faer::{Mat, c64};

use crate::support::dense::{Dense, Dtype};
use crate::support::frontend::ldl::Symmetry;
use crate::support::general::noise;

impl Symmetry {
    fn star(self, a: &Dense) -> Dense {
        if self.hermitian { a.adjoint().to_owned() } else { a.transpose().to_owned() }
    }

    fn reads(self, i: usize, j: usize) -> bool {
        if self.uplo == Uplo::Lower { i >= j } else { i <= j }
    }

    /// The matrix that one triangle of `a` defines.
    fn completed(self, a: &Dense) -> Dense {
        let starred = self.star(a);
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| match self.reads(i, j) {
            true if i == j && self.hermitian => a[(i, i)].re.into(),
            true => a[(i, j)],
            false => starred[(i, j)],
        })
    }

    /// `a`, with NaN wherever it must not be read.
    fn masked(self, a: &Dense) -> Dense {
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| match self.reads(i, j) {
            true if i == j && self.hermitian => c64::new(a[(i, i)].re, f64::NAN),
            true => a[(i, j)],
            false => f64::NAN.into(),
        })
    }

    fn random(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        self.completed(&noise(dtype, n, n, seed))
    }

    /// With a leading block of zeros, so that pivots must come from far away.
    fn saddle(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        let a = self.random(dtype, n, seed);
        let is_early = |i: usize| if self.uplo == Uplo::Lower { i < n / 3 } else { i >= n - n / 3 };
        Mat::from_fn(n, n, |i, j| a[(i, j)] * f64::from(!(is_early(i) && is_early(j))))
    }
}

/// Every dtype, triangle and kind of symmetry.
fn variants() -> impl Iterator<Item = (Dtype, Symmetry)> {
    let kinds = Dtype::ALL.into_iter().flat_map(|dtype| [(dtype, false), (dtype, true)]);
    kinds.filter(|&(dtype, hermitian)| dtype.is_complex() || !hermitian).flat_map(
        |(dtype, hermitian)| {
            [Uplo::Lower, Uplo::Upper].map(|uplo| (dtype, Symmetry { hermitian, uplo }))
        },
    )
}
