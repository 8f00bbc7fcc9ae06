//! What the tests of `expm` run against, and what they compare with.

use eigencube::MatrixFn;
use faer::Mat;

use super::dense::{Dense, Dtype, map};
use super::frontend::Frontend;
use super::subject::Mapped;

/// A way to exponentiate batches: a front end on a device, or one tier of kernels.
pub trait Exponentiator {
    fn is_gpu(&self) -> bool;

    /// Orders on both sides of each threshold at which it changes method.
    fn orders(&self) -> Vec<usize>;

    fn expm(&self, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped>;

    /// The gradient of `Re tr(Gᴴ exp A)`.
    fn gradient(&self, dtype: Dtype, batch: &[Dense], cotangents: &[Dense]) -> Vec<Dense>;
}

impl<F: Frontend> Exponentiator for F {
    fn is_gpu(&self) -> bool {
        Frontend::is_gpu(self)
    }

    fn orders(&self) -> Vec<usize> {
        match Frontend::is_gpu(self) {
            true => vec![1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 25, 32, 33, 48, 49, 64, 65],
            false => vec![1, 2, 3, 8, 17, 65],
        }
    }

    fn expm(&self, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped> {
        Mapped::from_outcome::<F>(&F::general(&self.upload(batch, dtype), MatrixFn::Exp).unwrap())
    }

    fn gradient(&self, dtype: Dtype, batch: &[Dense], cotangents: &[Dense]) -> Vec<Dense> {
        self.pull_back(dtype, batch, cotangents, |a| F::general(a, MatrixFn::Exp).unwrap().value)
    }
}

/// The defining series, summed term by term after plain scaling. For matrices of moderate norm.
pub fn series(a: &Dense) -> Dense {
    let n = a.nrows();
    let squarings = (a.norm_l2() / 2.0).log2().ceil().max(0.0) as i32;
    let small = map(a, |x| x * 0.5f64.powi(squarings));
    let (mut sum, mut term) = (Dense::identity(n, n), Dense::identity(n, n));
    for k in 1..28 {
        term = map(&(term * &small), |x| x / f64::from(k));
        sum += &term;
    }
    (0..squarings).fold(sum, |x, _| &x * &x)
}

/// The Fréchet derivative at `a` along `e`: the corner of the exponential of `[[A, E], [0, A]]`.
pub fn series_derivative(a: &Dense, e: &Dense) -> Dense {
    let (n, scale) = (a.nrows(), e.norm_l2());
    let doubled = Mat::from_fn(2 * n, 2 * n, |i, j| match (i < n, j < n) {
        (true, false) => e[(i, j - n)] / scale,
        (false, true) => 0.0.into(),
        _ => a[(i % n, j % n)],
    });
    map(&series(&doubled).get(..n, n..).to_owned(), |x| x * scale)
}
