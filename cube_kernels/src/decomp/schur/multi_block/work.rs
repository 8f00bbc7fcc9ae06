//! The arrays that the launches share.

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::decomp::schur::int_workspace::FIELDS;
use crate::decomp::schur::problem::Problem;
use crate::device::{Buffer, Gpu};
use crate::scalar::*;
use crate::view::Matrices;

/// Everything is dense over the batch.
pub(super) struct Work<'a> {
    pub gpu: &'a Gpu,
    pub batch: Batch,
    pub h: Matrices,
    pub z: Option<Matrices>,
    /// The [integer workspace](crate::decomp::schur::int_workspace).
    pub words: Buffer,
    /// The magnitude of the largest number that a result may hold.
    largest: u32,
}

impl<'a> Work<'a> {
    pub fn new(gpu: &'a Gpu, problem: &Problem, with_z: bool) -> Self {
        let batch = problem.batch();
        assert!(
            batch.total_rows() * FIELDS <= u32::MAX as usize,
            "{batch:?} is too large to index"
        );
        let square = || Matrices::alloc(gpu, batch);
        Self {
            gpu,
            batch,
            h: square(),
            z: with_z.then(square),
            words: gpu.alloc::<i32>(batch.total_rows() * FIELDS),
            largest: problem.largest(),
        }
    }

    /// The size of a buffer that a kernel binds, but does not touch.
    pub fn placeholder(&self) -> Batch {
        Batch { count: 1, order: 1, ..self.batch }
    }

    /// `Z`, or something to bind in its place.
    pub fn z_or_placeholder<F: Real>(&self) -> Buffer {
        match &self.z {
            Some(z) => z.buffer().clone(),
            None => self.gpu.alloc::<F>(self.placeholder().scalars()),
        }
    }

    pub fn arg<F: Real, N: Size>(&self) -> WorkArraysLaunch<F, N> {
        WorkArraysLaunch::new(
            self.h.buffer().arg::<F>(),
            self.z_or_placeholder::<F>().arg::<F>(),
            self.words.arg::<i32>(),
            self.batch.count,
            self.batch.order,
            u32::from(self.z.is_some()),
            self.largest,
        )
    }
}

/// The kernels' side of [`Work`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct WorkArrays<F: Real, N: Size> {
    pub h: Box<[Entry<F, N>]>,
    /// A placeholder if `with_z` is zero.
    pub z: Box<[Entry<F, N>]>,
    pub words: Box<[i32]>,
    pub count: usize,
    pub n: usize,
    pub with_z: u32,
    pub largest: u32,
}
