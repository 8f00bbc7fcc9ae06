//! What every method fills.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::svd::{Problem, Sizes};

use crate::device::{Buffer, Gpu};
use crate::scalar::{Entry, Real};
use crate::view::Matrices;

/// Dense results. Those of a failed matrix are NaN.
#[derive(Clone, Debug)]
pub struct Triplets {
    pub values: Buffer,
    /// If they were asked for.
    pub vectors: Option<Vectors>,
    /// A [status](eigencube_base::status) word per matrix.
    pub status: Buffer,
}

#[derive(Clone, Debug)]
pub struct Vectors {
    pub u: Matrices,
    /// The largest entry of each row is real and positive.
    pub vh: Matrices,
    /// The [scale](eigencube_base::svd) of each value.
    pub scales: Buffer,
}

impl Triplets {
    /// Uninitialised.
    pub(super) fn alloc(gpu: &Gpu, problem: Problem) -> Self {
        let sizes = Sizes::thin(problem.shape);
        let row = || Matrices::alloc(gpu, sizes.values()).into_buffer();
        let vectors = || Vectors {
            u: Matrices::alloc(gpu, sizes.u()),
            vh: Matrices::alloc(gpu, sizes.vh()),
            scales: row(),
        };
        Self {
            values: row(),
            vectors: problem.with_vectors.then(vectors),
            status: gpu.alloc::<u32>(problem.shape.count),
        }
    }

    /// With other vectors, made from `U` and `Vᴴ`.
    pub(super) fn map(self, change: impl FnOnce(Matrices, Matrices) -> [Matrices; 2]) -> Self {
        let vectors = self.vectors.map(|Vectors { u, vh, scales }| {
            let [u, vh] = change(u, vh);
            Vectors { u, vh, scales }
        });
        Self { vectors, ..self }
    }

    pub(super) fn arg<F: Real, N: Size>(&self, gpu: &Gpu, problem: Problem) -> OutputLaunch<F, N> {
        let unused = || {
            Matrices::alloc(gpu, Shape { count: 1, rows: 1, cols: 1, ..problem.shape })
                .into_buffer()
        };
        let [u, vh, scales] = self.vectors.clone().map_or_else(
            || [(); 3].map(|()| unused()),
            |Vectors { u, vh, scales }| [u.into_buffer(), vh.into_buffer(), scales],
        );
        OutputLaunch::new(
            u.arg::<F>(),
            vh.arg::<F>(),
            scales.arg::<F>(),
            self.values.arg::<F>(),
            self.status.arg::<u32>(),
            F::from_f64(problem.largest_value),
            problem.with_vectors.into(),
        )
    }
}

/// The kernels' side of [`Triplets`], for those that do all their work in one launch.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    /// These three are placeholders without vectors.
    pub u: Box<[Entry<F, N>]>,
    pub vh: Box<[Entry<F, N>]>,
    pub scales: Box<[F]>,
    pub values: Box<[F]>,
    pub status: Box<[u32]>,
    pub largest_value: F,
    pub with_vectors: u32,
}
