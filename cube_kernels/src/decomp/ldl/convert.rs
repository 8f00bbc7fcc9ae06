//! Between the [stored form](eigencube_base::ldl) and the matrices that callers see.

use cubecl::prelude::*;
use eigencube_base::ldl::{Part, Spec};
use eigencube_base::status;

use super::form::*;
use super::problem::{Factors, Pivoted};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, locate};

/// Dense, and NaN for a matrix that is not finite.
pub fn export(gpu: &Gpu, spec: Spec, factors: &Factors, part: Part) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors, part: Part) -> Buffer {
        let batch = spec.batch;
        factors.assert_match(spec);
        let output = Matrices::alloc(gpu, batch);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            export_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                factors.arg(spec),
                factors.status.arg::<u32>(),
                ConvertedLaunch::new(output.buffer().arg::<F>(), part),
            );
        }
        if part == Part::Lapack {
            interchange::<F>(gpu, spec, &output, &factors.pivots, true);
        }
        output.into_buffer()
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
        let output = Matrices::alloc(gpu, batch);
        // SAFETY: `Pivoted::of` checks the input against `batch`, and the output was just allocated for it.
        unsafe {
            import_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                Pivoted::of(spec, input, pivots),
                ConvertedLaunch::new(output.buffer().arg::<F>(), part),
            );
        }
        if part == Part::Lapack {
            interchange::<F>(gpu, spec.logical(), &output.transposed(), pivots, false);
        }
        output.into_buffer()
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, input, pivots, part))
}

/// Applies to each column of `L` the interchanges that came after it, or `undoes` them.
fn interchange<F: Real>(gpu: &Gpu, spec: Spec, l: &Matrices, pivots: &Buffer, undoes: bool) {
    // SAFETY: `Pivoted::of` checks both buffers against the batch. Pivots name its rows.
    unsafe {
        interchange_columns::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(spec.batch.total_rows()),
            gpu.flat_dim(),
            spec.batch.dtype.parts(),
            Pivoted::of(spec, l, pivots),
            u32::from(undoes),
        );
    }
}

/// The dense output of a conversion, and which part the caller's matrices hold.
#[derive(CubeType, CubeLaunch)]
struct Converted<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    #[cube(comptime)]
    part: Part,
}

#[cube(launch_unchecked)]
fn export_entries<F: Real, N: Size>(
    factors: Pivoted<F, N>,
    status: &[u32],
    output: &mut Converted<F, N>,
) {
    let part = comptime![output.part];
    let (matrix, row, col) = locate(flat_pos(), factors.form.n);
    if matrix < factors.form.count {
        let (row, col) = (factors.form.reindex(row), factors.form.reindex(col));
        let (i, j) = (max(row, col), min(row, col));
        let pivot = factors.pivots[matrix * factors.form.n + j];
        let x =
            factors.form.stored(&factors.ld.entries, &factors.ld.view.matrix(matrix), pivot, i, j);
        let x = match part {
            Part::L => select(row > col && !is_in_d(pivot, i, j), x, kronecker::<F, N>(i, j)),
            Part::D => {
                select(is_in_d(pivot, i, j), factors.form.completed(x, row, col), zero::<F, N>())
            }
            Part::Lapack => select(row >= col, x, zero::<F, N>()),
        };
        output.entries[flat_pos()] =
            select(status[matrix] == status::NON_FINITE, not_a_number::<F, N>(), x);
    }
}

#[cube(launch_unchecked)]
fn import_entries<F: Real, N: Size>(input: Pivoted<F, N>, output: &mut Converted<F, N>) {
    let part = comptime![output.part];
    let (matrix, row, col) = locate(flat_pos(), input.form.n);
    if matrix < input.form.count {
        let (i, j) = (max(row, col), min(row, col));
        let (view, pivot) = (input.ld.view.matrix(matrix), input.pivots[matrix * input.form.n + j]);
        let x = view.read(&input.ld.entries, input.form.reindex(i), input.form.reindex(j));
        let x = match part {
            Part::L => select(is_in_d(pivot, i, j), zero::<F, N>(), x),
            Part::D => {
                let across = input.form.star(view.read(
                    &input.ld.entries,
                    input.form.reindex(j),
                    input.form.reindex(i),
                ));
                select(is_in_d(pivot, i, j), select(i == j, x, x + across), zero::<F, N>())
            }
            Part::Lapack => x,
        };
        let is_kept = select(couples_pair(pivot, i, j), row > col, row <= col);
        output.entries[flat_pos()] = select(is_kept, x, zero::<F, N>());
    }
}

/// A unit per column.
#[cube(launch_unchecked)]
fn interchange_columns<F: Real, N: Size>(factors: &mut Pivoted<F, N>, undoes: u32) {
    let n = factors.form.n;
    let (matrix, j) = (flat_pos() / n, flat_pos() % n);
    if matrix < factors.form.count {
        let view = factors.ld.view.matrix(matrix);
        let first = j + 1 + usize::cast_from(kind_of(factors.pivots[flat_pos()]) == FIRST_OF_PAIR);
        for step in first..n {
            let k = select(undoes != 0, n - 1 - (step - first), step);
            let partner = partner_of(factors.pivots[matrix * n + k]);
            if partner != k {
                let own = view.index(factors.form.reindex(k), factors.form.reindex(j));
                let other = view.index(factors.form.reindex(partner), factors.form.reindex(j));
                let (x, y) = (factors.ld.entries[own], factors.ld.entries[other]);
                factors.ld.entries[own] = y;
                factors.ld.entries[other] = x;
            }
        }
    }
}
