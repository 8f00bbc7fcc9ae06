//! The CPU engine: faer on each matrix, in parallel over the batch.

mod dense;
mod eigh;
mod entrywise;
mod expm;
mod function;
mod grid;
mod ldl;
mod matmul;
mod pencil;
mod scalar;
mod scales;
mod schur;
mod spectral;
mod triangular;

use std::borrow::Cow;

use faer::Par;

use self::scalar::{Scalar, with_scalar};
use super::Form::{Adjoint, Plain};
use super::ties::Gaps;
use super::{
    Batch, Buffers, Core, Decomposition, EighProblem, Engine, Floor, Function, Product, Slopes,
};

pub(crate) struct Host;

/// Dense row-major data. Complex entries are pairs of scalars.
pub(crate) enum Buffer<'a> {
    Single(Cow<'a, [f32]>),
    Double(Cow<'a, [f64]>),
    Integers(Cow<'a, [i32]>),
}

impl Buffer<'_> {
    /// Numbers from the words that a device stores them in.
    #[cfg(feature = "kernels")]
    pub fn from_words(precision: super::Precision, words: &[u32]) -> Self {
        match precision {
            super::Precision::Single => Self::Single(bytemuck::pod_collect_to_vec(words).into()),
            super::Precision::Double => Self::Double(bytemuck::pod_collect_to_vec(words).into()),
        }
    }

    pub fn as_slice<T: bytemuck::Pod>(&self) -> &[T] {
        match self {
            Self::Single(scalars) => bytemuck::cast_slice(scalars),
            Self::Double(scalars) => bytemuck::cast_slice(scalars),
            Self::Integers(integers) => bytemuck::cast_slice(integers),
        }
    }
}

/// Threads for one matrix. They pay only for a large one, in a batch too small to occupy them.
fn parallelism(count: usize, order: usize) -> Par {
    const SMALLEST_PARALLEL_ORDER: usize = 256;
    if count < rayon::current_num_threads() && order >= SMALLEST_PARALLEL_ORDER {
        Par::rayon(0)
    } else {
        Par::Seq
    }
}

/// The fewest matrices of `entries` entries that are worth handing to another thread.
fn least_share(entries: usize) -> usize {
    const ENTRIES_PER_SHARE: usize = 1024;
    ENTRIES_PER_SHARE.div_ceil(entries)
}

/// Runs `work` compiled for the widest vectors that this CPU has. Only what is inlined into it gains, and no
/// result changes.
#[inline(always)]
fn widely<R>(work: impl FnOnce() -> R) -> R {
    faer::traits::pulp::Arch::new().dispatch(work)
}

impl Buffers for Host {
    type Buffer<'a> = Buffer<'a>;

    fn shortened<'r, 'a>(buffer: &'r Buffer<'static>) -> &'r Buffer<'a> {
        buffer
    }
}

impl Engine for Host {
    fn eigh(&self, problem: EighProblem, a: &Buffer) -> Decomposition<Buffer<'static>> {
        with_scalar!(problem.batch.dtype, T => eigh::decompose::<T>(problem, a.as_slice(), None).0)
    }

    fn matmul(&self, product: Product, left: &Buffer, right: &Buffer) -> Buffer<'static> {
        with_scalar!(product.dtype, T => T::buffer(matmul::multiply(product, left.as_slice(), right.as_slice())))
    }

    fn congruence(
        &self,
        batch: Batch,
        v: &Buffer,
        core: Core<Buffer>,
        codes: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            let v: &[T] = v.as_slice();
            let left = match core {
                Core::Diagonal(diagonal) => entrywise::scale_columns(batch, v, diagonal.as_slice()),
                Core::Full(full) => matmul::multiply(batch.product(Plain, Plain), v, full.as_slice()),
            };
            let product = matmul::multiply(batch.product(Plain, Adjoint), &left, v);
            T::buffer(entrywise::hermitian_part(batch, &product, codes.as_slice()))
        })
    }

    fn pin_phases(&self, batch: Batch, k: Buffer<'static>, vectors: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(entrywise::pin_phases(batch, k.as_slice(), vectors.as_slice())))
    }

    fn eigenvalue_scales(
        &self,
        batch: Batch,
        vectors: &Buffer,
        values: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => Scalar::buffer(scales::of_decompositions::<T>(batch, vectors.as_slice(), values.as_slice())))
    }

    fn divide_by_gaps(
        &self,
        batch: Batch,
        k: &Buffer<'static>,
        lines: [&Buffer; 3],
        gaps: Gaps,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(entrywise::divide_by_gaps(batch, k.as_slice(), lines.map(Buffer::as_slice), gaps))
        })
    }

    fn expm(&self, batch: Batch, a: &Buffer, largest_value: f64) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => expm::exponentiate::<T>(batch, a.as_slice(), largest_value))
    }

    fn expm_gradient(
        &self,
        batch: Batch,
        a: &Buffer,
        codes: &Buffer,
        grads: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(expm::gradient(batch, a.as_slice(), codes.as_slice(), grads.as_slice()))
        })
    }

    fn apply(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Buffer,
    ) -> (Buffer<'static>, Decomposition<Buffer<'static>>) {
        with_scalar!(problem.batch.dtype, T => spectral::apply::<T>(problem, function, a.as_slice()))
    }

    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Buffer,
        codes: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => <T as Scalar>::Part::buffer(
            spectral::arguments(batch, floor, values.as_slice(), codes.as_slice())
        ))
    }

    fn safe_arguments(
        &self,
        batch: Batch,
        [arguments, images, codes]: [&Buffer; 3],
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype.real(), T => {
            spectral::safe_arguments::<T>(batch, [arguments.as_slice(), images.as_slice()], codes.as_slice(), largest_value)
        })
    }

    fn assemble(
        &self,
        batch: Batch,
        vectors: &Buffer,
        images: &Buffer,
        codes: &Buffer,
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => spectral::apply_samples::<T>(
            batch,
            images.as_slice(),
            vectors.as_slice(),
            codes.as_slice(),
            largest_value,
        ))
    }

    fn weigh(
        &self,
        batch: Batch,
        k: Buffer<'static>,
        values: &Buffer,
        slopes: Slopes<&Buffer>,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(spectral::weigh(batch, k.as_slice(), values.as_slice(), &slopes))
        })
    }

    fn real_diagonal(&self, batch: Batch, k: &Buffer<'static>, codes: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            Scalar::buffer(spectral::real_diagonal::<T>(batch, k.as_slice(), codes.as_slice()))
        })
    }
}
