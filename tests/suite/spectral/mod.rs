//! Functions of Hermitian matrices.

mod complex_funm;
mod conformance;
mod funm;
mod gradients;

use eigencube::MatrixFn;
use eigencube_testkit::dense::{Dense, Dtype, gaussian, hermitian_part};
use faer::{Mat, c64};
use rand::SeedableRng;
use rand::rngs::StdRng;

const FUNCTIONS: [MatrixFn; 9] = [
    MatrixFn::Exp,
    MatrixFn::Log,
    MatrixFn::Sqrt,
    MatrixFn::Sign,
    MatrixFn::Pow(-0.25),
    MatrixFn::Pow(1.7),
    MatrixFn::Pow(3.0),
    MatrixFn::Pow(-2.0),
    MatrixFn::Pow(0.0),
];

/// The principal value, from the standard library's functions.
fn scalar(function: MatrixFn, x: f64) -> c64 {
    match function {
        MatrixFn::Exp => x.exp().into(),
        MatrixFn::Log => c64::from(x).ln(),
        MatrixFn::Sqrt => c64::from(x).sqrt(),
        MatrixFn::Sign => x.signum().into(),
        MatrixFn::Pow(p) if p.fract() == 0.0 || x >= 0.0 => x.powf(p).into(),
        MatrixFn::Pow(p) => c64::from(x).powf(p),
        other => panic!("{other:?} has no reference"),
    }
}

/// Whether `function` of a matrix of `dtype` can take negative eigenvalues.
fn takes_negatives(function: MatrixFn, dtype: Dtype) -> bool {
    dtype.is_complex() || scalar(function, -2.0).im == 0.0
}

/// A random orthonormal basis, in which matrices of known spectra are built.
struct Basis(Dense);

impl Basis {
    fn new(dtype: Dtype, n: usize) -> Self {
        Self(gaussian(&mut StdRng::seed_from_u64(n as u64), dtype, n, n).qr().compute_Q())
    }

    fn with(&self, eigenvalue: impl Fn(usize) -> c64) -> Dense {
        let q = &self.0;
        Mat::from_fn(q.nrows(), q.ncols(), |i, j| q[(i, j)] * eigenvalue(j)) * q.adjoint()
    }

    fn hermitian(&self, spectrum: &[f64]) -> Dense {
        hermitian_part(&self.with(|k| spectrum[k].into()))
    }
}

/// Between 0.5 and 2 in size, every third one negative if asked, with exact repeats from order 5 on.
fn spectrum(n: usize, indefinite: bool) -> Vec<f64> {
    let sign = |k: usize| if indefinite && k % 3 != 1 { -1.0 } else { 1.0 };
    (0..n).map(|k| sign(k) * [0.5, 2.0, 1.25, 0.75, 2.0, 1.0, 1.5][k % 7]).collect()
}

fn noise(dtype: Dtype, n: usize, seed: u64) -> Dense {
    dtype.round(&gaussian(&mut StdRng::seed_from_u64(1000 + seed), dtype, n, n))
}
