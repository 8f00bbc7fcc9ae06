//! The GPU engine: a thin layer over the kernel crate.

mod dense;
mod ldl;
mod pencil;
mod schur;
mod triangular;

use eigencube_kernels as kernels;
use kernels::matfun::expm::{
    Pass, {self},
};
use kernels::matfun::hermitian as spectral;
use kernels::scalar::function::Named;
use kernels::{Gpu, Matrices, Strides};

use super::ties::{Gaps, Ties};
use super::{
    Batch, Buffers, Core, Decomposition, Dtype, EighProblem, Engine, Floor, Form, Function,
    Precision, Product, Slopes, ZeroBand,
};
use crate::{Failure, MatrixFn, Uplo};

// The kernel crate cannot see these definitions, so it repeats them.
const _: () = {
    assert!(kernels::status::OK as i32 == crate::types::status::OK);
    assert!(kernels::status::NO_CONVERGENCE == Failure::NoConvergence as u32);
    assert!(kernels::status::NON_FINITE == Failure::NonFinite as u32);
    assert!(kernels::status::SINGULAR == Failure::Singular as u32);
    assert!(kernels::status::NO_REAL_RESULT == Failure::NoRealResult as u32);
    assert!(kernels::status::NO_PRINCIPAL_VALUE == Failure::NoPrincipalValue as u32);
    assert!(kernels::status::ILL_CONDITIONED == Failure::IllConditioned as u32);
    assert!(kernels::MAX_ENTRIES == crate::types::misuse::MAX_GPU_ENTRIES);
};

/// Device memory. Matrices that are not dense carry their strides.
pub(crate) struct Buffer {
    pub memory: kernels::Buffer,
    pub strides: Option<Strides>,
}

impl Buffer {
    fn matrices(&self, rows: usize, cols: usize) -> Matrices {
        match self.strides {
            Some(strides) => Matrices::strided(self.memory.clone(), strides),
            None => Matrices::dense(self.memory.clone(), rows, cols),
        }
    }

    fn square(&self, batch: Batch) -> Matrices {
        self.matrices(batch.order, batch.order)
    }

    fn hermitian(&self, problem: EighProblem) -> kernels::decomp::eigh::Problem {
        let EighProblem { batch, uplo, with_vectors, largest_value } = problem;
        let lower = match uplo {
            Uplo::Lower => self.square(batch),
            Uplo::Upper => self.square(batch).adjoint(),
        };
        kernels::decomp::eigh::Problem { batch: batch.into(), lower, with_vectors, largest_value }
    }

    fn operand(&self, form: Form, rows: usize, cols: usize) -> Matrices {
        let (stored_rows, stored_cols) = form.stored(rows, cols);
        let stored = self.matrices(stored_rows, stored_cols);
        match form {
            Form::Plain => stored,
            Form::Adjoint => stored.adjoint(),
        }
    }
}

impl From<kernels::Buffer> for Buffer {
    fn from(memory: kernels::Buffer) -> Self {
        Self { memory, strides: None }
    }
}

impl From<Precision> for kernels::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::Single => Self::Single,
            Precision::Double => Self::Double,
        }
    }
}

impl From<Dtype> for kernels::Dtype {
    fn from(Dtype { precision, complex }: Dtype) -> Self {
        Self { precision: precision.into(), complex }
    }
}

impl From<Batch> for kernels::Batch {
    fn from(Batch { count, order, dtype }: Batch) -> Self {
        Self { count, order, dtype: dtype.into() }
    }
}

impl From<Floor> for kernels::scalar::function::Floor {
    fn from(Floor { absolute, relative }: Floor) -> Self {
        Self { absolute, relative }
    }
}

impl From<MatrixFn> for Named {
    fn from(function: MatrixFn) -> Self {
        match function {
            MatrixFn::Exp => Self::Exp,
            MatrixFn::Log => Self::Log,
            MatrixFn::Sqrt => Self::Sqrt,
            MatrixFn::Sign => Self::Sign,
            MatrixFn::Pow(p) => Self::Pow(p),
        }
    }
}

impl From<Function> for kernels::scalar::function::Function {
    fn from(Function { named, floor, zero_band, largest_value }: Function) -> Self {
        let ZeroBand { below, above, is_uniform, least_below } = zero_band;
        let zero_band =
            kernels::scalar::function::ZeroBand { below, above, is_uniform, least_below };
        Self { named: named.into(), floor: floor.map(Into::into), zero_band, largest_value }
    }
}

impl From<Ties> for kernels::Ties {
    fn from(Ties { of_scale, of_value, noise, near, near_noise }: Ties) -> Self {
        Self { of_scale, of_value, noise, near, near_noise }
    }
}

impl From<Gaps> for kernels::decomp::eigh::Gaps {
    fn from(Gaps { ties, tie_tolerance }: Gaps) -> Self {
        Self { ties: ties.into(), tie_tolerance }
    }
}

/// Of buffers that are dense.
fn memory<const N: usize>(buffers: [&Buffer; N]) -> [&kernels::Buffer; N] {
    buffers.map(|buffer| &buffer.memory)
}

fn decomposition(
    output: kernels::decomp::eigh::Decomposition,
    problem: EighProblem,
) -> Decomposition<Buffer> {
    Decomposition {
        values: output.values.into(),
        vectors: problem.with_vectors.then(|| output.vectors.into()),
        codes: output.status.into(),
    }
}

impl Buffers for Gpu {
    type Buffer<'a> = Buffer;

    fn shortened<'r, 'a>(buffer: &'r Self::Buffer<'static>) -> &'r Self::Buffer<'a> {
        buffer
    }
}

impl Engine for Gpu {
    fn eigh(&self, problem: EighProblem, a: &Buffer) -> Decomposition<Buffer> {
        decomposition(kernels::decomp::eigh::eigh(self, &a.hermitian(problem)), problem)
    }

    fn matmul(&self, product: Product, left: &Buffer, right: &Buffer) -> Buffer {
        let Product { count, rows, cols, depth, dtype, .. } = product;
        let shape = kernels::dense::gemm::Shape { count, rows, cols, depth, dtype: dtype.into() };
        let (left, right) =
            (left.operand(product.left, rows, depth), right.operand(product.right, depth, cols));
        kernels::dense::gemm::product(self, shape, &left, &right).into()
    }

    fn congruence(&self, batch: Batch, v: &Buffer, core: Core<Buffer>, codes: &Buffer) -> Buffer {
        let core = match core {
            Core::Diagonal(diagonal) => kernels::Core::Diagonal(diagonal.memory),
            Core::Full(full) => kernels::Core::Full(full.memory),
        };
        kernels::congruence(self, batch.into(), &v.square(batch), core, &codes.memory).into()
    }

    fn pin_phases(&self, batch: Batch, k: Buffer, vectors: &Buffer) -> Buffer {
        kernels::decomp::eigh::pin_phases(self, batch.into(), &k.memory, &vectors.square(batch));
        k
    }

    fn eigenvalue_scales(&self, batch: Batch, vectors: &Buffer, values: &Buffer) -> Buffer {
        kernels::dense::scales::eigenvalue_scales(
            self,
            batch.into(),
            &vectors.square(batch),
            &values.memory,
        )
        .into()
    }

    fn divide_by_gaps(&self, batch: Batch, k: &Buffer, lines: [&Buffer; 3], gaps: Gaps) -> Buffer {
        kernels::decomp::eigh::divide_by_gaps(
            self,
            batch.into(),
            &k.memory,
            memory(lines),
            gaps.into(),
        )
        .into()
    }

    fn fused_eigh_gradient(
        &self,
        batch: Batch,
        vectors_and_grads: [&Buffer; 2],
        values_and_grads: [&Buffer; 2],
        codes: &Buffer,
        gaps: Gaps,
    ) -> Option<Buffer> {
        kernels::decomp::eigh::tiny_gradient(
            self,
            batch.into(),
            vectors_and_grads.map(|matrices| matrices.square(batch)).each_ref(),
            memory(values_and_grads),
            &codes.memory,
            gaps.into(),
        )
        .map(Buffer::from)
    }

    fn expm(&self, batch: Batch, a: &Buffer, largest_value: f64) -> [Buffer; 2] {
        let plan = expm::Plan::choose(self.limits(), batch.into(), Pass::Value);
        let output = expm::expm(self, plan, batch.into(), &a.square(batch), largest_value);
        [output.value.into(), output.status.into()]
    }

    fn expm_gradient(&self, batch: Batch, a: &Buffer, codes: &Buffer, grads: &Buffer) -> Buffer {
        let plan = expm::Plan::choose(self.limits(), batch.into(), Pass::Derivative);
        let operands = [&a.square(batch).adjoint(), &grads.square(batch)];
        expm::derivative(self, plan, batch.into(), operands, &codes.memory).into()
    }

    fn apply(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Buffer,
    ) -> (Buffer, Decomposition<Buffer>) {
        let plan = kernels::decomp::eigh::Plan::choose(self.limits(), problem.batch.into());
        let (value, factors) =
            spectral::apply(self, plan, &a.hermitian(problem), &(*function).into());
        (value.into(), decomposition(factors, problem))
    }

    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Buffer,
        codes: &Buffer,
    ) -> Buffer {
        let floor = floor.map(Into::into);
        spectral::arguments(self, batch.into(), &values.memory, &codes.memory, floor).into()
    }

    fn safe_arguments(&self, batch: Batch, lines: [&Buffer; 3], largest_value: f64) -> [Buffer; 2] {
        spectral::safe_arguments(self, batch.into(), memory(lines), largest_value).map(Buffer::from)
    }

    fn assemble(
        &self,
        batch: Batch,
        vectors: &Buffer,
        images: &Buffer,
        codes: &Buffer,
        largest_value: f64,
    ) -> [Buffer; 2] {
        let (v, lines) = (vectors.square(batch), [&images.memory, &codes.memory]);
        let (value, codes) = spectral::assemble(self, batch.into(), &v, lines, largest_value);
        [value.into(), codes.into()]
    }

    fn weigh(&self, batch: Batch, k: Buffer, values: &Buffer, slopes: Slopes<&Buffer>) -> Buffer {
        let slopes = match slopes {
            Slopes::Named(function) => spectral::Slopes::Named(function.into()),
            Slopes::Sampled { floor, images, derivatives, scales } => spectral::Slopes::Sampled {
                floor: floor.map(Into::into),
                images: &images.memory,
                derivatives: &derivatives.memory,
                scales: &scales.memory,
            },
        };
        spectral::weigh(self, batch.into(), &k.memory, &values.memory, slopes).into()
    }

    fn real_diagonal(&self, batch: Batch, k: &Buffer, codes: &Buffer) -> Buffer {
        spectral::real_diagonal(self, batch.into(), &k.memory, &codes.memory).into()
    }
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
