//! Between the stored [`form`](super::form) and the matrices that callers see.

use cubecl::prelude::*;

use super::form::*;
use super::{Factors, Spec};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Buffer, Gpu, Matrices, status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Unit triangular.
    L,
    /// Block diagonal, with both triangles.
    D,
    /// Both in one triangle, with each column of `L` as it was when it was eliminated.
    Lapack,
}

/// Dense, and NaN for a matrix that is not finite.
pub fn export(gpu: &Gpu, spec: Spec, factors: &Factors, part: Part) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors, part: Part) -> Buffer {
        let batch = spec.batch;
        factors.assert_covers(batch);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            export_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                factors.entries.buffer.arg::<F>(),
                factors.entries.view(),
                factors.pivots.arg::<u32>(),
                factors.status.arg::<u32>(),
                output.arg::<F>(),
                part,
            );
        }
        if part == Part::Lapack {
            let dense = Matrices::dense(output.clone(), batch.order, batch.order);
            interchange::<F>(gpu, spec, &dense, &factors.pivots, true);
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors, part))
}

/// Dense entries in the stored form. It is the adjoint of [`export`], and for LAPACK's form its inverse.
pub fn import(gpu: &Gpu, spec: Spec, input: &Matrices, pivots: &Buffer, part: Part) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        spec: Spec,
        input: &Matrices,
        pivots: &Buffer,
        part: Part,
    ) -> Buffer {
        let batch = spec.batch;
        input.assert_covers_batch(batch);
        assert!(pivots.len::<u32>() >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            import_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                input.buffer.arg::<F>(),
                input.view(),
                pivots.arg::<u32>(),
                output.arg::<F>(),
                part,
            );
        }
        if part == Part::Lapack {
            let lower = Matrices::dense(output.clone(), batch.order, batch.order).transposed();
            interchange::<F>(gpu, Spec { mirrored: false, ..spec }, &lower, pivots, false);
        }
        output
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, input, pivots, part))
}

/// Applies to each column of `L` the interchanges that came after it, or `undoes` them.
fn interchange<F: Real>(gpu: &Gpu, spec: Spec, l: &Matrices, pivots: &Buffer, undoes: bool) {
    // SAFETY: the callers checked or allocated both buffers for the batch. Pivots name its lines.
    unsafe {
        interchange_columns::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(spec.batch.lines()),
            gpu.flat_dim(),
            spec.batch.dtype.parts(),
            spec.form(),
            l.buffer.arg::<F>(),
            l.view(),
            pivots.arg::<u32>(),
            u32::from(undoes),
        );
    }
}

#[cube(launch_unchecked)]
fn export_entries<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    codes: &[u32],
    output: &mut [Entry<F, N>],
    #[comptime] part: Part,
) {
    let (matrix, row, col) = locate(flat_pos(), form.n);
    if matrix < form.count {
        let (row, col) = (form.mirror(row), form.mirror(col));
        let (i, j) = (max(row, col), min(row, col));
        let pivot = pivots[matrix * form.n + j];
        let x = form.stored(entries, &view.matrix(matrix), pivot, i, j);
        let x = match part {
            Part::L => select(row > col && !is_in_d(pivot, i, j), x, kronecker::<F, N>(i, j)),
            Part::D => select(is_in_d(pivot, i, j), form.completed(x, row, col), zero::<F, N>()),
            Part::Lapack => select(row >= col, x, zero::<F, N>()),
        };
        output[flat_pos()] = select(codes[matrix] == status::NON_FINITE, not_a_number::<F, N>(), x);
    }
}

#[cube(launch_unchecked)]
fn import_entries<F: Real, N: Size>(
    form: Form,
    input: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    output: &mut [Entry<F, N>],
    #[comptime] part: Part,
) {
    let (matrix, row, col) = locate(flat_pos(), form.n);
    if matrix < form.count {
        let (i, j) = (max(row, col), min(row, col));
        let (view, pivot) = (view.matrix(matrix), pivots[matrix * form.n + j]);
        let x = view.read(input, form.mirror(i), form.mirror(j));
        let x = match part {
            Part::L => select(is_in_d(pivot, i, j), zero::<F, N>(), x),
            Part::D => {
                let across = form.star(view.read(input, form.mirror(j), form.mirror(i)));
                select(is_in_d(pivot, i, j), select(i == j, x, x + across), zero::<F, N>())
            }
            Part::Lapack => x,
        };
        let is_kept = select(couples_pair(pivot, i, j), row > col, row <= col);
        output[flat_pos()] = select(is_kept, x, zero::<F, N>());
    }
}

/// A unit per column.
#[cube(launch_unchecked)]
fn interchange_columns<F: Real, N: Size>(
    form: Form,
    l: &mut [Entry<F, N>],
    view: View,
    pivots: &[u32],
    undoes: u32,
) {
    let (matrix, j) = (flat_pos() / form.n, flat_pos() % form.n);
    if matrix < form.count {
        let view = view.matrix(matrix);
        let first = j + 1 + usize::cast_from(kind_of(pivots[flat_pos()]) == FIRST_OF_PAIR);
        for step in first..form.n {
            let k = select(undoes != 0, form.n - 1 - (step - first), step);
            let partner = partner_of(pivots[matrix * form.n + k]);
            if partner != k {
                let own = view.index(form.mirror(k), form.mirror(j));
                let other = view.index(form.mirror(partner), form.mirror(j));
                let (x, y) = (l[own], l[other]);
                l[own] = y;
                l[other] = x;
            }
        }
    }
}
