//! Matrices on the host, in complex f64, where results are checked.

use faer::{Mat, c64};
use rand::rngs::StdRng;
use rand_distr::{Distribution, StandardNormal};

pub type Dense = Mat<c64>;

/// The entry types that are computed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    F32,
    F64,
    C64,
    C128,
}

impl Dtype {
    pub const ALL: [Self; 4] = [Self::F32, Self::F64, Self::C64, Self::C128];

    pub fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    pub fn is_double(self) -> bool {
        matches!(self, Self::F64 | Self::C128)
    }

    pub fn epsilon(self) -> f64 {
        if self.is_double() { f64::EPSILON } else { f32::EPSILON.into() }
    }

    pub fn largest(self) -> f64 {
        if self.is_double() { f64::MAX } else { f32::MAX.into() }
    }

    /// The bound on the residual and on the loss of orthogonality at order `n`.
    pub fn tolerance(self, n: usize) -> f64 {
        (4 * n).max(50) as f64 * self.epsilon()
    }

    /// `a` as this type stores it.
    pub fn round(self, a: &Dense) -> Dense {
        let round = |x: f64| if self.is_double() { x } else { (x as f32).into() };
        map(a, |x| c64::new(round(x.re), if self.is_complex() { round(x.im) } else { 0.0 }))
    }
}

pub fn map(a: &Dense, f: impl Fn(c64) -> c64) -> Dense {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| f(a[(i, j)]))
}

/// The entries in row-major order.
pub fn entries(a: &Dense) -> impl Iterator<Item = c64> {
    (0..a.nrows()).flat_map(move |i| (0..a.ncols()).map(move |j| a[(i, j)]))
}

/// The largest part of any entry, to scale by before anything is squared.
pub fn largest_part(a: &Dense) -> f64 {
    entries(a).fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.re.abs()).max(x.im.abs()))
}

/// Splits row-major entries into `rows` by `cols` matrices.
pub fn matrices(entries: &[c64], rows: usize, cols: usize) -> Vec<Dense> {
    entries
        .chunks(rows * cols)
        .map(|entries| Mat::from_fn(rows, cols, |i, j| entries[i * cols + j]))
        .collect()
}

/// Independent entries of unit variance.
pub fn gaussian(rng: &mut StdRng, dtype: Dtype, rows: usize, cols: usize) -> Dense {
    let mut normal = || StandardNormal.sample(rng);
    Mat::from_fn(rows, cols, |_, _| match dtype.is_complex() {
        true => c64::new(normal(), normal()) / 2f64.sqrt(),
        false => normal().into(),
    })
}

pub fn hermitian_part(a: &Dense) -> Dense {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] / 2.0 + a[(j, i)].conj() / 2.0)
}

pub fn scale_columns(a: &Dense, factors: &[f64]) -> Dense {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * factors[j])
}
