//! The entrywise steps in the backward passes of `schur` and `eig`.

use cubecl::prelude::*;

use super::blocks::{eigenvalue, partner};
use crate::device::gpu::flat_pos;
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Batch, Buffer, Gpu, Matrices, Ties};

/// The modulus of each eigenvalue of a form.
pub fn moduli(gpu: &Gpu, batch: Batch, t: &Matrices) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, t: &Matrices) -> Buffer {
        t.assert_covers_batch(batch);
        let output = gpu.alloc::<F>(batch.lines());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            eigenvalue_moduli::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.buffer.arg::<F>(),
                t.view(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, t))
}

#[cube(launch_unchecked)]
fn eigenvalue_moduli<F: Real, N: Size>(
    t: &[Entry<F, N>],
    view: View,
    output: &mut [F],
    count: usize,
    n: usize,
) {
    let matrix = flat_pos() / n;
    if matrix < count {
        output[flat_pos()] = modulus(eigenvalue(t, &view.matrix(matrix), flat_pos() % n, n));
    }
}

/// Dense diagonal matrices, with a one for each eigenvalue of a form that is exactly zero.
pub fn null_lines(gpu: &Gpu, batch: Batch, t: &Matrices) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, t: &Matrices) -> Buffer {
        t.assert_covers_batch(batch);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            mark_null_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.buffer.arg::<F>(),
                t.view(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, t))
}

#[cube(launch_unchecked)]
fn mark_null_lines<F: Real, N: Size>(
    t: &[Entry<F, N>],
    view: View,
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let is_null = is_zero(eigenvalue(t, &view.matrix(matrix), row, n));
        output[flat_pos()] = select(is_null, kronecker::<F, N>(row, col), zero::<F, N>());
    }
}

/// What becomes of a dense `C`, given the form `T` and the scales of its eigenvalues.
#[derive(Clone, Copy, Debug)]
pub enum Skew<'a> {
    /// `Cᴴ − C`, with zero for each entry that is rounding error beside the `levels` of its row and column.
    WithoutNoise { levels: &'a Buffer },
    /// For such a real `C`: a diagonal matrix with `−Cᵢⱼ / 2(Tᵢⱼ + Tⱼᵢ)` in each line `i` that shares a block with a
    /// line `j`, or zero where that divisor is a tie.
    Twists,
}

/// The dense result of that `step`.
pub fn skew(
    gpu: &Gpu,
    batch: Batch,
    t: &Matrices,
    [c, scales]: [&Buffer; 2],
    ties: Ties,
    step: Skew,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        t: &Matrices,
        [c, scales]: [&Buffer; 2],
        ties: Ties,
        step: Skew,
    ) -> Buffer {
        let (levels, twists) = match step {
            Skew::WithoutNoise { levels } => (levels, false),
            Skew::Twists => (scales, true),
        };
        t.assert_covers_batch(batch);
        assert!(c.len::<F>() >= batch.scalars());
        assert!(scales.len::<F>().min(levels.len::<F>()) >= batch.lines());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            skew_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.buffer.arg::<F>(),
                t.view(),
                c.arg::<F>(),
                scales.arg::<F>(),
                levels.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                ties.arg::<F>(),
                twists,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, t, [c, scales], ties, step))
}

#[cube(launch_unchecked)]
fn skew_entries<F: Real, N: Size>(
    t: &[Entry<F, N>],
    view: View,
    c: &[Entry<F, N>],
    scales: &[F],
    levels: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    ties: TieRule<F>,
    #[comptime] twists: bool,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let (view, dense) = (view.matrix(matrix), View::row_major(matrix * n * n, n));
        let other = partner(t, &view, row, n);
        let in_pair = re(t[view.index(row, other)]) + re(t[view.index(other, row)]);
        let mut x = zero::<F, N>();
        if twists {
            let scale = max(scales[matrix * n + row], scales[matrix * n + other]);
            if row == col && other != row && !ties.is_tie(in_pair.abs(), scale, F::new(0.0)) {
                x = c[dense.index(row, other)] / Vector::new(F::new(-2.0) * in_pair);
            }
        } else {
            let (i, j) = (matrix * n + row, matrix * n + col);
            let (own, across) = (eigenvalue(t, &view, row, n), eigenvalue(t, &view, col, n));
            let mut gap = modulus(own - across);
            let complex = is_complex::<N>();
            if comptime![!complex] {
                gap = select(col == other, in_pair.abs(), min(gap, modulus(own - conj(across))));
            }
            let difference = conj(c[dense.index(col, row)]) - c[flat_pos()];
            let (numerator, scale) =
                (larger_part(difference) * F::new(0.5), max(scales[i], scales[j]));
            x = select(
                ties.is_noise(gap, scale, numerator, max(levels[i], levels[j])),
                x,
                difference,
            );
        }
        output[flat_pos()] = x;
    }
}

/// For dense complex eigenvectors `v`: their gradients, without the parts that only change a column's length or the
/// phase of its largest entry. Each column of the result is orthogonal to its vector.
pub fn project_vector_grads(gpu: &Gpu, batch: Batch, [v, grads]: [&Buffer; 2]) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, [v, grads]: [&Buffer; 2]) -> Buffer {
        assert!(batch.dtype.complex && v.len::<F>().min(grads.len::<F>()) >= batch.scalars());
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            project_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                v.arg::<F>(),
                grads.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [v, grads]))
}

/// A unit per column.
#[cube(launch_unchecked)]
fn project_columns<F: Real>(
    v: &[Point<F>],
    grads: &[Point<F>],
    output: &mut [Point<F>],
    count: usize,
    n: usize,
) {
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let dense = View::row_major(matrix * n * n, n);
        let mut overlap = origin::<F>();
        // The pivot is real and the largest in modulus, so it has the largest real part.
        let mut pivot = F::new(0.0);
        let mut pivot_row = 0usize;
        for row in 0..n {
            let at = dense.index(row, col);
            overlap = mul_add(conj(v[at]), grads[at], overlap);
            pivot_row = select(re(v[at]) > pivot, row, pivot_row);
            pivot = max(re(v[at]), pivot);
        }
        let turn = point::<F>(F::new(0.0), im(overlap) / pivot);
        for row in 0..n {
            let at = dense.index(row, col);
            output[at] = scaled_add(v[at], -re(overlap), grads[at])
                - select(row == pivot_row, turn, origin::<F>());
        }
    }
}
