//! The entrywise steps of the backward passes.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;
use eigencube_base::status;

use super::blocks::Pair;
use super::form::*;
use super::problem::{Factors, Pivoted};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{View, locate};

/// `factor·(M + M*)/2` for a dense `M`, or zero for a failed matrix.
pub fn project(gpu: &Gpu, spec: Spec, m: &Buffer, factor: f64, status: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, m: &Buffer, factor: f64, status: &Buffer) -> Buffer {
        let batch = spec.batch;
        assert!(m.len::<F>() >= batch.scalars() && status.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            project_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                Form::of(spec),
                ProjectionLaunch::new(m.arg::<F>(), status.arg::<u32>(), F::from_f64(factor / 2.0)),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, m, factor, status))
}

#[derive(CubeType, CubeLaunch)]
struct Projection<F: Real, N: Size> {
    m: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    half_factor: F,
}

#[cube(launch_unchecked)]
fn project_entries<F: Real, N: Size>(
    form: Form,
    projection: Projection<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (matrix, row, col) = locate(flat_pos(), form.n);
    if matrix < form.count {
        let half = projection.half_factor;
        let across = form.star(projection.m[(matrix * form.n + col) * form.n + row]);
        let mean = scaled(projection.m[flat_pos()], half) + scaled(across, half);
        output[flat_pos()] = select(projection.status[matrix] == status::OK, mean, zero::<F, N>());
    }
}

/// The dense lower triangle that has `grads`, which are dense and in the stored form, in the blocks of
/// `D`, and `H·D⁻ᴴ` under them.
pub fn gradient_core(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    grads: &Buffer,
    h: &Buffer,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        spec: Spec,
        factors: &Factors,
        grads: &Buffer,
        h: &Buffer,
    ) -> Buffer {
        let batch = spec.batch;
        factors.assert_match(spec);
        assert!(grads.len::<F>().min(h.len::<F>()) >= batch.scalars());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`. A pair has both its columns.
        unsafe {
            core_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                factors.arg(spec),
                CoreTermsLaunch::new(grads.arg::<F>(), h.arg::<F>()),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors, grads, h))
}

/// What the core is made from: in the blocks of `D`, and under them.
#[derive(CubeType, CubeLaunch)]
struct CoreTerms<F: Real, N: Size> {
    grads: Box<[Entry<F, N>]>,
    h: Box<[Entry<F, N>]>,
}

#[cube(launch_unchecked)]
fn core_entries<F: Real, N: Size>(
    factors: Pivoted<F, N>,
    terms: CoreTerms<F, N>,
    output: &mut [Entry<F, N>],
) {
    let (at, n) = (flat_pos(), factors.form.n);
    let (matrix, i, j) = locate(at, n);
    if matrix < factors.form.count {
        let (view, pivot) = (factors.ld.view.matrix(matrix), factors.pivots[matrix * n + j]);
        let mut x = zero::<F, N>();
        if i >= j {
            if is_in_d(pivot, i, j) {
                x = factors.form.stored(
                    &terms.grads,
                    &View::row_major(matrix * n * n, n),
                    pivot,
                    i,
                    j,
                );
            } else if kind_of(pivot) == SINGLE {
                x = divided(terms.h[at], conj(factors.diagonal(&view, j)));
            } else {
                let back = usize::cast_from(kind_of(pivot) == SECOND_OF_PAIR);
                let pair = Pair::<F, N>::at(&factors, &view, j - back);
                let (first, second) =
                    pair.solve_column(conj(terms.h[at - back]), conj(terms.h[at - back + 1]));
                x = conj(select(back == 0, first, second));
            }
        }
        output[at] = x;
    }
}
