//! `A⁻¹B = Pᵀ L*⁻¹ D⁻¹ L⁻¹ P B`.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;
use eigencube_base::solve::Triangle;
use eigencube_base::{MAX_ENTRIES, Shape};

use super::blocks::Pair;
use super::form::*;
use super::indices::{Listing, list_indices};
use super::problem::{Factors, Pivoted, starred};
use crate::dense::laswp::{self, Fill};
use crate::dense::trsm::trsm;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// `A⁻¹B`, or NaN for a failed matrix. The `adjoint` solve, `A⁻ᴴB`, is for gradients, and gives zero there.
pub fn solve(gpu: &Gpu, spec: Spec, factors: &Factors, b: &Matrices, adjoint: bool) -> Buffer {
    let system = System::new(gpu, spec, factors, b.shape().cols, adjoint);
    let origins = system.origins();
    let x = laswp::forward(gpu, &system.conjugated_for_adjoint(b), &origins);
    system.finish(&system.solve_in_order(x), &origins)
}

/// `Pᵀ L⁻ᴴ B` for a square `B` and an exported `l`, both in logical order. Zero for a failed matrix.
pub fn back_substitute(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    l: &Matrices,
    b: &Matrices,
) -> Buffer {
    assert_eq!(l.batch(), spec.batch);
    let system = System::new(gpu, spec, factors, spec.batch.order, true);
    let origins = system.origins();
    let x = laswp::copy(gpu, &system.conjugated_for_adjoint(b));
    trsm(gpu, Triangle::UNIT_LOWER.transposed(), &starred(spec, l), &x);
    system.finish(&x, &origins)
}

#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    gpu: &'a Gpu,
    spec: Spec,
    factors: &'a Factors,
    /// That of the right-hand sides.
    pub shape: Shape,
    adjoint: bool,
}

impl<'a> System<'a> {
    pub fn new(gpu: &'a Gpu, spec: Spec, factors: &'a Factors, cols: usize, adjoint: bool) -> Self {
        let batch = spec.batch;
        let shape = Shape { cols, ..batch.shape() };
        factors.assert_match(spec);
        assert!(shape.entries() <= MAX_ENTRIES, "{cols} columns for {batch:?} are too many");
        Self { gpu, spec, factors, shape, adjoint }
    }

    /// `L*⁻¹ D⁻¹ L⁻¹ X`, for a dense `x` in logical order, which it uses up.
    pub fn solve_in_order(self, x: Matrices) -> Matrices {
        let Self { gpu, spec, factors, .. } = self;
        let l = factors.entries.transposed();
        trsm(gpu, Triangle::UNIT_LOWER, &l, &x);
        let x = with_precision!(spec.batch.dtype.precision, divide(gpu, spec, factors, x));
        trsm(gpu, Triangle::UNIT_LOWER.transposed(), &starred(spec, &l), &x);
        x
    }

    fn origins(self) -> Buffer {
        list_indices(self.gpu, self.spec, &self.factors.pivots, Listing::Logical)
    }

    /// The adjoint of a symmetric matrix is its conjugate, so its solve conjugates what goes in and what comes out.
    fn conjugated_for_adjoint(self, x: &Matrices) -> Matrices {
        assert_eq!(x.shape(), self.shape);
        if self.adjoint && !self.spec.hermitian { x.conjugated() } else { x.clone() }
    }

    /// From solutions in logical order to the result.
    fn finish(self, x: &Matrices, origins: &Buffer) -> Buffer {
        let fill = if self.adjoint { Fill::Zero } else { Fill::Nan };
        let x = self.conjugated_for_adjoint(x);
        laswp::backward(self.gpu, &x, origins, &self.factors.status, fill).into_buffer()
    }
}

/// `D⁻¹X`, for a dense `x` with the rows of the factors, which it uses up.
fn divide<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors, x: Matrices) -> Matrices {
    let (shape, output) = (x.shape(), Matrices::alloc(gpu, x.shape()));
    // SAFETY: `x` comes from a solve with `L`, so it is dense and has the rows of the factors. The output was just allocated
    // for it. A pair has both its rows.
    unsafe {
        divide_by_blocks::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            factors.arg(spec),
            x.arg(),
            output.buffer().arg::<F>(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn divide_by_blocks<F: Real, N: Size>(
    factors: Pivoted<F, N>,
    x: Operand<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (at, cols) = (flat_pos(), x.cols);
    let (matrix, k, _col) = x.locate(at);
    if matrix < x.count {
        let view = factors.ld.view.matrix(matrix);
        let kind = kind_of(factors.pivots[matrix * x.rows + k]);
        if kind == SINGLE {
            output[at] = divided(x.entries[at], factors.diagonal(&view, k));
        } else if kind == FIRST_OF_PAIR {
            let pair = Pair::<F, N>::at(&factors, &view, k);
            let (first, second) = pair.solve_column(x.entries[at], x.entries[at + cols]);
            output[at] = first;
            output[at + cols] = second;
        }
    }
}
