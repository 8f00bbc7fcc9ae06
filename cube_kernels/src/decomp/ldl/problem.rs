//! What is factored and what comes of it, for the host and for kernels.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::ldl::Spec;

use super::form::Form;
use crate::device::{Buffer, Gpu};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// `*` of each matrix.
pub fn starred(spec: Spec, matrices: &Matrices) -> Matrices {
    if spec.hermitian { matrices.adjoint() } else { matrices.transposed() }
}

/// What a tier factors. [`factor`](super::factor) has checked `a` and `columns` against the `spec`.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub spec: Spec,
    pub a: &'a Matrices,
    /// At least this many are eliminated.
    pub columns: usize,
}

impl Problem<'_> {
    pub fn batch(&self) -> Batch {
        self.spec.batch
    }

    pub fn arg<F: Real, N: Size>(&self) -> InputLaunch<F, N> {
        InputLaunch::new(Form::of(self.spec), self.a.arg(), self.columns)
    }

    /// The dense entries, the pivots and the status, uninitialised.
    pub fn alloc_output<F: Real>(&self, gpu: &Gpu) -> [Buffer; 3] {
        let batch = self.batch();
        [
            gpu.alloc::<F>(batch.scalars()),
            gpu.alloc::<u32>(batch.total_rows()),
            gpu.alloc::<u32>(batch.count),
        ]
    }
}

/// The kernels' side of a [`Problem`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Input<F: Real, N: Size> {
    pub form: Form,
    pub a: Operand<F, N>,
    pub columns: usize,
}

/// The kernels' side of [`Problem::alloc_output`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    pub entries: Box<[Entry<F, N>]>,
    pub pivots: Box<[u32]>,
    pub status: Box<[u32]>,
}

impl<F: Real, N: Size> Output<F, N> {
    pub fn of([entries, pivots, status]: &[Buffer; 3]) -> OutputLaunch<F, N> {
        OutputLaunch::new(entries.arg::<F>(), pivots.arg::<u32>(), status.arg::<u32>())
    }
}

/// A factorisation, in the [stored form](eigencube_base::ldl).
#[derive(Clone, Debug)]
pub struct Factors {
    pub entries: Matrices,
    /// A word per column. Kernels index by them, so only [`factor`](super::factor) and
    /// [`Pivot::word`](eigencube_base::ldl::Pivot::word) may make them.
    pub pivots: Buffer,
    /// A [status](eigencube_base::status) word per matrix.
    pub status: Buffer,
}

impl Factors {
    /// Panics unless these are factors of the `spec`'s batch.
    pub(super) fn assert_match(&self, spec: Spec) {
        assert_pivoted(spec, &self.entries, &self.pivots);
        assert!(self.status.len::<u32>() >= spec.batch.count);
    }

    /// The entries and the pivots. Kernels that read the status take it beside them.
    pub(super) fn arg<F: Real, N: Size>(&self, spec: Spec) -> PivotedLaunch<F, N> {
        Pivoted::<F, N>::of(spec, &self.entries, &self.pivots)
    }
}

fn assert_pivoted(spec: Spec, ld: &Matrices, pivots: &Buffer) {
    assert_eq!(ld.batch(), spec.batch);
    assert!(pivots.len::<u32>() >= spec.batch.total_rows());
}

/// Matrices that hold `L` and `D`, with the pivots that tell the two apart.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Pivoted<F: Real, N: Size> {
    pub form: Form,
    pub ld: Operand<F, N>,
    pub pivots: Box<[u32]>,
}

impl<F: Real, N: Size> Pivoted<F, N> {
    /// Panics unless both are of the `spec`'s batch.
    pub fn of(spec: Spec, ld: &Matrices, pivots: &Buffer) -> PivotedLaunch<F, N> {
        assert_pivoted(spec, ld, pivots);
        PivotedLaunch::new(Form::of(spec), ld.arg(), pivots.arg::<u32>())
    }
}

#[cube]
impl<F: Real, N: Size> Pivoted<F, N> {
    /// `D(k, k)` of the matrix at `view`.
    pub fn diagonal(&self, view: &View, k: usize) -> Entry<F, N> {
        self.form.diagonal(self.ld.entries[view.index(k, k)])
    }
}

/// A buffer that a kernel always binds, but reads only if it is given. Otherwise that of `stand_in` takes its place.
pub(super) fn optional_arg<F: Real>(buffer: Option<&Buffer>, stand_in: &Matrices) -> BufferArg {
    match buffer {
        Some(buffer) => buffer.arg::<F>(),
        None => stand_in.arg::<F, Const<1>>().entries,
    }
}
