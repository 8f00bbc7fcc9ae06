//! What several of the kernels take.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::function::Function;

use crate::device::Buffer;
use crate::scalar::Real;
use crate::scalar::function::Rule;

/// The eigenvalues of each matrix, their scales, and the named function that is applied to them.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Spectra<F: Real> {
    pub values: Box<[F]>,
    pub scales: Box<[F]>,
    pub rule: Rule<F>,
    pub count: usize,
    pub n: usize,
}

impl<F: Real> Spectra<F> {
    /// Panics unless the buffers cover `batch`.
    pub fn of(
        batch: Batch,
        [values, scales]: [&Buffer; 2],
        function: &Function,
    ) -> SpectraLaunch<F> {
        assert!(values.len::<F>().min(scales.len::<F>()) >= batch.total_rows());
        SpectraLaunch::new(
            values.arg::<F>(),
            scales.arg::<F>(),
            Rule::<F>::of(function),
            batch.count,
            batch.order,
        )
    }
}

/// A real number for each eigenvalue, and the status of each matrix.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Values<F: Real> {
    pub numbers: Box<[F]>,
    pub status: Box<[u32]>,
    pub count: usize,
    pub n: usize,
}

impl<F: Real> Values<F> {
    /// Panics unless the buffers cover `batch`.
    pub fn of(batch: Batch, numbers: &Buffer, status: &Buffer) -> ValuesLaunch<F> {
        assert!(numbers.len::<F>() >= batch.total_rows() && status.len::<u32>() >= batch.count);
        ValuesLaunch::new(numbers.arg::<F>(), status.arg::<u32>(), batch.count, batch.order)
    }
}
