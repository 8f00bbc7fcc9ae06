//! The units of a matrix's rows and columns.

use faer::Mat;

use crate::dense::Dense;

#[derive(Clone)]
pub struct Frame {
    pub rows: Vec<f64>,
    pub cols: Vec<f64>,
}

pub fn reciprocals(scales: &[f64]) -> Vec<f64> {
    scales.iter().map(|scale| scale.recip()).collect()
}

impl Frame {
    /// Changes nothing.
    pub fn plain(n: usize) -> Self {
        Self::congruence(&vec![1.0; n])
    }

    /// `D A D`.
    pub fn congruence(scales: &[f64]) -> Self {
        Self { rows: scales.to_vec(), cols: scales.to_vec() }
    }

    /// `D A D⁻¹`.
    pub fn similarity(scales: &[f64]) -> Self {
        Self { rows: scales.to_vec(), cols: reciprocals(scales) }
    }

    pub fn inverse(&self) -> Self {
        Self { rows: reciprocals(&self.rows), cols: reciprocals(&self.cols) }
    }

    pub fn apply(&self, a: &Dense) -> Dense {
        Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] * (self.rows[i] * self.cols[j]))
    }
}
