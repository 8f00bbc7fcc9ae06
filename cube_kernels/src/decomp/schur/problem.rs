//! What every plan takes and returns, on the host and in kernels.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::schur::Domain;

use crate::device::{Buffer, Gpu};
use crate::scalar::*;
use crate::view::{Matrices, View};

#[derive(Clone, Debug)]
pub struct Problem {
    pub matrices: Matrices,
    /// An entry beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Problem {
    pub fn batch(&self) -> Batch {
        self.matrices.batch()
    }

    /// The magnitude of `largest_value`.
    pub(super) fn largest(&self) -> u32 {
        self.batch().dtype.precision.magnitude_of(self.largest_value)
    }
}

/// What a balanced form is for.
#[derive(Clone, Copy, Debug)]
pub struct Purpose {
    /// A matrix with an eigenvalue outside it fails.
    pub domain: Domain,
    /// An eigenvalue may be moved by this times its scale, onto the negative axis or from there to zero.
    pub tolerance: f64,
}

/// Dense factors, and a [status](eigencube_base::status) word per matrix. The largest entry in each column of `z`
/// is real and positive.
#[derive(Clone, Debug)]
pub struct Form {
    pub t: Buffer,
    pub z: Buffer,
    pub status: Buffer,
}

impl Form {
    pub(super) fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let [t, z] = [(); 2].map(|()| gpu.alloc::<F>(batch.scalars()));
        Self { t, z, status: gpu.alloc::<u32>(batch.count) }
    }

    pub(super) fn factors<F: Real, N: Size>(&self) -> FactorsLaunch<F, N> {
        FactorsLaunch::new(self.t.arg::<F>(), self.z.arg::<F>())
    }

    pub(super) fn arg<F: Real, N: Size>(&self) -> FormOutputLaunch<F, N> {
        FormOutputLaunch::new(self.factors::<F, N>(), self.status.arg::<u32>())
    }
}

/// The kernels' side of a [`Form`].
#[derive(CubeType, CubeLaunch)]
pub struct FormOutput<F: Real, N: Size> {
    pub factors: Factors<F, N>,
    pub status: Box<[u32]>,
}

#[derive(CubeType, CubeLaunch)]
pub struct Factors<F: Real, N: Size> {
    pub t: Box<[Entry<F, N>]>,
    pub z: Box<[Entry<F, N>]>,
}

/// A form is that of the matrix `Aᵢⱼ·2^(exponentsⱼ − exponentsᵢ)`.
#[derive(Clone, Debug)]
pub struct Balance {
    pub exponents: Buffer,
    /// The [scale](eigencube_base::eigh) of each eigenvalue, or zero if it is exact. They keep their first order under a root.
    pub scales: Buffer,
}

impl Balance {
    pub(super) fn alloc<F: Real>(gpu: &Gpu, rows: usize) -> Self {
        Self { exponents: gpu.alloc::<i32>(rows), scales: gpu.alloc::<F>(rows) }
    }

    pub(super) fn arg<F: Real>(&self) -> BalanceOutputLaunch<F> {
        BalanceOutputLaunch::new(self.exponents.arg::<i32>(), self.scales.arg::<F>())
    }
}

/// The kernels' side of a [`Balance`].
#[derive(CubeType, CubeLaunch)]
pub struct BalanceOutput<F: Real> {
    pub exponents: Box<[i32]>,
    pub scales: Box<[F]>,
}

/// The dense real and imaginary parts of each result.
#[derive(Clone, Debug)]
pub struct Eigen {
    pub values: [Buffer; 2],
    /// These hold nothing unless they were asked for.
    pub vectors: [Buffer; 2],
    pub status: Buffer,
}

impl Eigen {
    pub(super) fn alloc<F: Real>(gpu: &Gpu, batch: Batch, with_vectors: bool) -> Self {
        let [values, vectors] = [batch.total_rows(), batch.entries() * usize::from(with_vectors)]
            .map(|len| [(); 2].map(|()| gpu.alloc::<F>(len)));
        Self { values, vectors, status: gpu.alloc::<u32>(batch.count) }
    }

    pub(super) fn spectrum<F: Real>(&self) -> SpectrumLaunch<F> {
        let Self { values, vectors, .. } = self;
        SpectrumLaunch::new(
            values[0].arg::<F>(),
            values[1].arg::<F>(),
            vectors[0].arg::<F>(),
            vectors[1].arg::<F>(),
        )
    }
}

/// The kernels' side of the values and vectors of an [`Eigen`].
#[derive(CubeType, CubeLaunch)]
pub struct Spectrum<F: Real> {
    pub values_re: Box<[F]>,
    pub values_im: Box<[F]>,
    pub vectors_re: Box<[F]>,
    pub vectors_im: Box<[F]>,
}

#[cube]
impl<F: Real> Spectrum<F> {
    pub fn vector_entry(&self, column: &View, row: usize) -> Point<F> {
        point::<F>(
            self.vectors_re[column.index(row, 0usize)],
            self.vectors_im[column.index(row, 0usize)],
        )
    }
}
