//! `expm` of general matrices.

use eigencube::MatrixFn;

use super::Mapped;
use crate::dense::{Dense, Dtype};
use crate::frontend::Frontend;

/// A way to exponentiate batches: a front end on a device, or one tier of kernels.
pub trait ExpmSolver {
    fn is_gpu(&self) -> bool;

    /// Orders on both sides of each threshold at which it changes method.
    fn orders(&self) -> Vec<usize>;

    fn expm(&self, dtype: Dtype, batch: &[Dense]) -> Vec<Mapped>;

    /// The gradient of `Re tr(Gᴴ exp A)`.
    fn gradient(&self, dtype: Dtype, batch: &[Dense], cotangents: &[Dense]) -> Vec<Dense>;
}

impl<F: Frontend> ExpmSolver for F {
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
