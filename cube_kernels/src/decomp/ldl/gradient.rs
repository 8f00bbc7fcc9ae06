//! The entrywise steps of the backward passes.

use cubecl::prelude::*;

use super::blocks::Pair;
use super::form::*;
use super::{Factors, Spec};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Buffer, Gpu, Matrices, status};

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
                spec.form(),
                m.arg::<F>(),
                status.arg::<u32>(),
                output.arg::<F>(),
                F::from_f64(factor / 2.0),
            );
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, m, factor, status))
}

#[cube(launch_unchecked)]
fn project_entries<F: Real, N: Size>(
    form: Form,
    m: &[Entry<F, N>],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    half: F,
) {
    let (matrix, row, col) = locate(flat_pos(), form.n);
    if matrix < form.count {
        let across = form.star(m[(matrix * form.n + col) * form.n + row]);
        let mean = scaled(m[flat_pos()], half) + scaled(across, half);
        output[flat_pos()] = select(codes[matrix] == status::OK, mean, zero::<F, N>());
    }
}

/// The dense multiple of the identity whose adjoint solve is a determinant's gradient. With `signs`,
/// `grads` has an entry `g` per sign `s`, and the multiple is `i·Im(s̄g)`. Without, it is the real `g`.
pub fn determinant_seed(gpu: &Gpu, spec: Spec, grads: &Matrices, signs: Option<&Buffer>) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, grads: &Matrices, signs: Option<&Buffer>) -> Buffer {
        let batch = spec.batch;
        let dtype = if signs.is_some() { batch.dtype } else { batch.dtype.real() };
        grads.assert_covers(batch.count, 1, 1, dtype);
        assert!(signs.is_none_or(|signs| signs.len::<F>() >= batch.count * dtype.parts()));
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer that is read was just checked or allocated for `batch`.
        unsafe {
            seed_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                grads.buffer.arg::<F>(),
                grads.view(),
                signs.unwrap_or(&grads.buffer).arg::<F>(),
                output.arg::<F>(),
                signs.is_some(),
            );
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, grads, signs))
}

#[cube(launch_unchecked)]
fn seed_entries<F: Real, N: Size>(
    form: Form,
    grads: &[F],
    view: View,
    signs: &[F],
    output: &mut [Entry<F, N>],
    #[comptime] of_sign: bool,
) {
    let (matrix, row, col) = locate(flat_pos(), form.n);
    if matrix < form.count {
        let (at, complex) = (view.matrix(matrix).offset, is_complex::<N>());
        let mut seed = zero::<F, N>();
        if comptime![!of_sign] {
            seed = from_real::<F, N>(grads[at]);
        } else if comptime![complex] {
            let turn =
                signs[2 * matrix] * grads[2 * at + 1] - signs[2 * matrix + 1] * grads[2 * at];
            seed = entry::<F, N>(F::new(0.0), turn);
        }
        output[flat_pos()] = select(row == col, seed, zero::<F, N>());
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
        factors.assert_covers(batch);
        assert!(grads.len::<F>().min(h.len::<F>()) >= batch.scalars());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`. A pair has both its lines.
        unsafe {
            core_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                factors.entries.buffer.arg::<F>(),
                factors.entries.view(),
                factors.pivots.arg::<u32>(),
                grads.arg::<F>(),
                h.arg::<F>(),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors, grads, h))
}

#[cube(launch_unchecked)]
fn core_entries<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    grads: &[Entry<F, N>],
    h: &[Entry<F, N>],
    output: &mut [Entry<F, N>],
) {
    let (at, n) = (flat_pos(), form.n);
    let (matrix, i, j) = locate(at, n);
    if matrix < form.count {
        let (view, pivot) = (view.matrix(matrix), pivots[matrix * n + j]);
        let mut x = zero::<F, N>();
        if i >= j {
            if is_in_d(pivot, i, j) {
                x = form.stored(grads, &View::row_major(matrix * n * n, n), pivot, i, j);
            } else if kind_of(pivot) == SINGLE {
                x = divided(h[at], conj(form.diagonal(entries[view.index(j, j)])));
            } else {
                let back = usize::cast_from(kind_of(pivot) == SECOND_OF_PAIR);
                let pair = Pair::<F, N>::at(&form, entries, &view, j - back);
                let (first, second) = pair.solve_column(conj(h[at - back]), conj(h[at - back + 1]));
                x = conj(select(back == 0, first, second));
            }
        }
        output[at] = x;
    }
}
