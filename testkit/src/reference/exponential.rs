//! The exponential and its derivative, from their series.

use faer::Mat;

use crate::dense::{Dense, map};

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
