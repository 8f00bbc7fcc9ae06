//! The engine's buffers, and the views of them that the kernels take.

use std::ops::Range;

use eigencube_base::ldl::Spec;
use eigencube_base::solve::System;
use eigencube_base::{Batch, Dtype, Shape};
use eigencube_kernels::decomp::{eigh, factored, ldl};
use eigencube_kernels::{self as kernels, Gpu, Matrices, Strides};

use crate::engine::Buffers;
use crate::engine::blas::Form;
use crate::engine::lapack::{Decomposition, EighProblem, Factors, Sides};

/// Device memory. Matrices that are not dense carry their strides.
pub(crate) struct Buffer {
    pub memory: kernels::Buffer,
    pub strides: Option<Strides>,
}

impl Buffers for Gpu {
    type Buffer<'a> = Buffer;

    fn shortened<'r, 'a>(buffer: &'r Self::Buffer<'static>) -> &'r Self::Buffer<'a> {
        buffer
    }
}

impl Buffer {
    pub(super) fn matrices(&self, shape: impl Into<Shape>) -> Matrices {
        match self.strides {
            Some(strides) => Matrices::strided(self.memory.clone(), shape, strides),
            None => Matrices::dense(self.memory.clone(), shape),
        }
    }

    /// Matrices that enter in a `form`, and then have this `shape`.
    pub(super) fn operand(&self, form: Form, shape: Shape) -> Matrices {
        let stored = self.matrices(form.stored(shape));
        match form {
            Form::Plain => stored,
            Form::Adjoint => stored.adjoint(),
        }
    }

    /// The `items` of the batch.
    pub(super) fn hermitian(&self, problem: EighProblem, items: Range<usize>) -> eigh::Problem {
        let EighProblem { batch, uplo, with_vectors, largest_value } = problem;
        eigh::Problem {
            lower: self.operand(uplo.into(), batch.into()).items(items),
            with_vectors,
            largest_value,
        }
    }
}

impl From<kernels::Buffer> for Buffer {
    fn from(memory: kernels::Buffer) -> Self {
        Self { memory, strides: None }
    }
}

/// From dense ones.
impl From<Matrices> for Buffer {
    fn from(matrices: Matrices) -> Self {
        matrices.into_buffer().into()
    }
}

impl Factors<'_, Buffer> {
    pub(super) fn of(self, spec: Spec) -> ldl::Factors {
        let [pivots, status] = [self.pivots, self.status].map(|words| words.memory.clone());
        ldl::Factors { entries: self.entries.matrices(spec.batch), pivots, status }
    }
}

pub(super) fn factors_of(system: System, [entries, indices]: [&Buffer; 2]) -> factored::Factors {
    factored::Factors {
        system,
        entries: entries.matrices(system.batch),
        indices: indices.memory.clone(),
    }
}

impl Sides<'_, Buffer> {
    /// Nothing for the identity.
    pub(super) fn matrices(self, batch: Batch) -> Option<Matrices> {
        Some(self.stored()?.matrices(Shape { cols: self.cols(batch), ..batch.into() }))
    }
}

impl Decomposition<Buffer> {
    pub(super) fn of(output: eigh::Decomposition, problem: EighProblem) -> Self {
        let vectors = problem.with_vectors.then(|| output.vectors.into());
        Self { values: output.values.into(), vectors, status: output.status.into() }
    }
}

/// Of buffers that are dense.
pub(super) fn memory<const N: usize>(buffers: [&Buffer; N]) -> [&kernels::Buffer; N] {
    buffers.map(|buffer| &buffer.memory)
}

/// The strides in entries of a tensor whose buffer has `scalars` scalars, if three strides describe
/// it and kernels can index it so.
pub(crate) fn entry_strides(
    dims: &[usize],
    strides: &[usize],
    scalars: usize,
    dtype: Dtype,
) -> Option<Strides> {
    if scalars > u32::MAX as usize {
        return None;
    }
    let (batch_strides, &[row, col]) = strides.split_last_chunk()?;

    // Each batch dimension must continue where the one inside it ends.
    let mut axes = dims.iter().zip(batch_strides).rev().filter(|&(&len, _)| len > 1).peekable();
    let matrix = axes.peek().map_or(0, |&(_, &stride)| stride);
    axes.try_fold(matrix, |expected, (&len, &stride)| {
        (stride == expected).then_some(stride * len)
    })?;

    if !dtype.complex {
        return Some(Strides { matrix, row, col });
    }
    let pairs_align = col == 1 && matrix % 2 == 0 && row % 2 == 0;
    pairs_align.then_some(Strides { matrix: matrix / 2, row: row / 2, col })
}
