//! What every method is given, and what it fills.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::function::Function;

use crate::device::{Buffer, Gpu};
use crate::scalar::function::Rule;
use crate::scalar::{Entry, Real};
use crate::view::Matrices;

/// What to decompose.
#[derive(Clone, Debug)]
pub struct Problem {
    /// Only the lower triangle is read. For the upper one, pass the [adjoint](Matrices::adjoint).
    pub lower: Matrices,
    pub with_vectors: bool,
    /// An eigenvalue beyond this counts as overflow: the caller may round to a narrower type.
    pub largest_value: f64,
}

impl Problem {
    pub fn batch(&self) -> Batch {
        self.lower.batch()
    }
}

/// Dense results. Those of a failed matrix are NaN.
#[derive(Clone, Debug)]
pub struct Decomposition {
    pub values: Buffer,
    /// Eigenvectors in columns, each with its largest entry real and positive. A placeholder when
    /// they were not asked for.
    pub vectors: Buffer,
    /// A [status](eigencube_base::status) word per matrix.
    pub status: Buffer,
}

/// A function, and the dense matrices that its value goes to.
pub(super) struct Fused {
    pub function: Function,
    pub value: Buffer,
}

/// What a matrix function needs beside the decomposition.
pub(super) struct ForFunction<'a> {
    pub function: &'a Function,
    /// Gets the scale of each eigenvalue.
    pub scales: &'a Buffer,
    /// The value that the decomposition's launch wrote. It is replaced too.
    pub fused: Option<&'a Fused>,
}

/// The kernels' side of a [`Decomposition`] and of a [`Fused`] function, for those that do all their work in one launch.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    pub values: Box<[F]>,
    pub vectors: Box<[Entry<F, N>]>,
    pub status: Box<[u32]>,
    pub largest_value: F,
    /// This and the next are placeholders without a function.
    pub rule: Rule<F>,
    pub function_value: Box<[Entry<F, N>]>,
    #[cube(comptime)]
    pub with_function: bool,
}

impl Decomposition {
    pub(super) fn arg<F: Real, N: Size>(
        &self,
        gpu: &Gpu,
        problem: &Problem,
        fused: Option<&Fused>,
    ) -> OutputLaunch<F, N> {
        let (rule, function_value) = match fused {
            Some(Fused { function, value }) => (Rule::<F>::of(function), value.arg::<F>()),
            None => (Rule::<F>::unused(), gpu.alloc::<F>(problem.batch().dtype.parts()).arg::<F>()),
        };
        OutputLaunch::new(
            self.values.arg::<F>(),
            self.vectors.arg::<F>(),
            self.status.arg::<u32>(),
            F::from_f64(problem.largest_value),
            rule,
            function_value,
            fused.is_some(),
        )
    }
}
