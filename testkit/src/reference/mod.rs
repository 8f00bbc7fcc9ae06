//! Matrices whose answers are known by construction, or from a computation that shares nothing with the crate.

pub mod draw;
pub mod exponential;
pub mod frame;
pub mod function;
pub mod general;
pub mod hermitian;
pub mod jacobi;
pub mod planted;
pub mod projector;

use faer::{Mat, c64};

use crate::dense::{Dense, map};

pub fn table(n: usize, entry: impl Fn(usize, usize) -> f64) -> Dense {
    Mat::from_fn(n, n, |i, j| c64::from(entry(i, j)))
}

pub fn diagonal(values: &[f64]) -> Dense {
    table(values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

pub fn times(a: &Dense, factor: f64) -> Dense {
    map(a, |x| x * factor)
}

/// `a` with the eleven bits of f16 and TF32.
pub fn to_half(a: &Dense) -> Dense {
    let round = |x: f64| {
        let unit = (x.abs().log2().floor() - 10.0).exp2();
        if x == 0.0 { x } else { (x / unit).round() * unit }
    };
    map(a, |x| c64::new(round(x.re), round(x.im)))
}

/// `n` values that fall geometrically from 1 to `1 / condition`.
pub fn falling(n: usize, condition: f64) -> Vec<f64> {
    (0..n).map(|k| condition.powf(-(k as f64) / (n - 1) as f64)).collect()
}
