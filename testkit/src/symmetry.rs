//! Matrices of which an op reads one triangle.

use eigencube::Uplo;
use faer::{Mat, c64};

use crate::dense::{Dense, Dtype};
use crate::samples::general::noise;

/// Which triangle is read, and whether the other is its adjoint or its transpose.
#[derive(Clone, Copy, Debug)]
pub struct Symmetry {
    pub hermitian: bool,
    pub uplo: Uplo,
}

impl Symmetry {
    pub const PLAIN: Self = Self { hermitian: false, uplo: Uplo::Lower };

    pub const fn hermitian(uplo: Uplo) -> Self {
        Self { hermitian: true, uplo }
    }

    pub fn star(self, a: &Dense) -> Dense {
        if self.hermitian { a.adjoint().to_owned() } else { a.transpose().to_owned() }
    }

    pub fn reads(self, i: usize, j: usize) -> bool {
        if self.uplo == Uplo::Lower { i >= j } else { i <= j }
    }

    /// The matrix that one triangle of `a` defines.
    pub fn completed(self, a: &Dense) -> Dense {
        let starred = self.star(a);
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| match self.reads(i, j) {
            true if i == j && self.hermitian => a[(i, i)].re.into(),
            true => a[(i, j)],
            false => starred[(i, j)],
        })
    }

    /// `a`, with NaN wherever it must not be read.
    pub fn masked(self, a: &Dense) -> Dense {
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| match self.reads(i, j) {
            true if i == j && self.hermitian => c64::new(a[(i, i)].re, f64::NAN),
            true => a[(i, j)],
            false => f64::NAN.into(),
        })
    }

    pub fn random(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        self.completed(&noise(dtype, n, n, seed))
    }

    /// With a leading block of zeros, so that pivots must come from far away.
    pub fn saddle(self, dtype: Dtype, n: usize, seed: u64) -> Dense {
        let a = self.random(dtype, n, seed);
        let is_early = |i: usize| if self.uplo == Uplo::Lower { i < n / 3 } else { i >= n - n / 3 };
        Mat::from_fn(n, n, |i, j| a[(i, j)] * f64::from(!(is_early(i) && is_early(j))))
    }
}
