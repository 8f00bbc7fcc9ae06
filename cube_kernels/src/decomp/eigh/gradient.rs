//! The two entrywise steps of the backward pass, on `K = Vᴴ gV`.

use cubecl::prelude::*;

use crate::dense::norms::column_norms;
use crate::dense::parts::Extents;
use crate::device::gpu::flat_pos;
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Batch, Buffer, Gpu, Matrices, Ties};

/// Accounts in the dense `k` for the phase convention of complex `vectors`:
/// `Kᵢⱼ −= i·Im(Kⱼⱼ)·conj(Vₘᵢ)/Vₘⱼ`, where `m` is the row of column `j`'s pivot.
pub fn pin_phases(gpu: &Gpu, batch: Batch, k: &Buffer, vectors: &Matrices) {
    fn launch<F: Real>(gpu: &Gpu, batch: Batch, k: &Buffer, vectors: &Matrices) {
        vectors.assert_covers_batch(batch);
        assert!(k.len::<F>() >= batch.scalars());
        // SAFETY: both buffers were just checked against `batch`.
        unsafe {
            pin_phases_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                vectors.buffer.arg::<F>(),
                vectors.view(),
                k.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
    }
    with_precision!(batch.dtype.precision, launch(gpu, batch, k, vectors));
}

/// A unit per column.
#[cube(launch_unchecked)]
fn pin_phases_kernel<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: View,
    k: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let matrix = flat_pos() / n;
    let col = flat_pos() % n;
    if matrix < count {
        pin_phase(vectors, &view.matrix(matrix), k, matrix * n * n, col, n);
    }
}

/// Column `col` of the dense matrix that starts at `corner` in `k`.
#[cube]
pub(super) fn pin_phase<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: &View,
    k: &mut [Entry<F, N>],
    corner: usize,
    col: usize,
    n: usize,
) {
    // The pivot is real and the largest in modulus, so it has the largest real part.
    let mut pivot = F::new(0.0);
    let mut pivot_row = 0usize;
    for row in 0..n {
        let part = re(view.read(vectors, row, col));
        pivot_row = select(part > pivot, row, pivot_row);
        pivot = max(part, pivot);
    }
    let top = corner + col;
    let turn = entry::<F, N>(F::new(0.0), -im(k[top + col * n]) / pivot);
    for row in 0..n {
        k[top + row * n] =
            mul_add(conj(view.read(vectors, pivot_row, row)), turn, k[top + row * n]);
    }
}

/// Which gaps between eigenvalues are divided by.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    pub ties: Ties,
    /// A gap of up to this times `max|w|` is a tie too.
    pub tie_tolerance: f64,
}

/// The dense matrix with `value_grads` on its diagonal and `(K − Kᴴ)ᵢⱼ / 2(wⱼ − wᵢ)` off it, or zero at a tie and
/// where the numerator is rounding error. The `scales` are those of the eigenvalues, of either sign.
pub fn divide_by_gaps(
    gpu: &Gpu,
    batch: Batch,
    k: &Buffer,
    [values, value_grads, scales]: [&Buffer; 3],
    gaps: Gaps,
) -> Buffer {
    fn launch<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        k: &Buffer,
        lines @ [values, value_grads, scales]: [&Buffer; 3],
        gaps: Gaps,
    ) -> Buffer {
        let Batch { count, order: n, dtype } = batch;
        assert!(lines.iter().all(|line| line.len::<F>() >= batch.lines()));
        let extents = Extents { count, rows: n, cols: n, precision: dtype.precision };
        let levels = column_norms(gpu, extents, dtype.complex, &Matrices::dense(k.clone(), n, n));
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            divide_by_gaps_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                dtype.parts(),
                k.arg::<F>(),
                values.arg::<F>(),
                value_grads.arg::<F>(),
                scales.arg::<F>(),
                levels.arg::<F>(),
                output.arg::<F>(),
                count,
                n,
                gaps.ties.arg::<F>(),
                F::from_f64(gaps.tie_tolerance),
            );
        }
        output
    }
    let lines = [values, value_grads, scales];
    with_precision!(batch.dtype.precision, launch(gpu, batch, k, lines, gaps))
}

#[cube(launch_unchecked)]
fn divide_by_gaps_kernel<F: Real, N: Size>(
    k: &[Entry<F, N>],
    values: &[F],
    value_grads: &[F],
    scales: &[F],
    levels: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    ties: TieRule<F>,
    tie_tolerance: F,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let (first, i, j) = (matrix * n, matrix * n + row, matrix * n + col);
        let widest = max(values[first].abs(), values[first + n - 1].abs());
        let quotient = divided_by_gap(
            k[flat_pos()] - conj(k[j * n + row]),
            &Column::<F> { value: values[i], scale: scales[i].abs(), level: levels[i] },
            &Column::<F> { value: values[j], scale: scales[j].abs(), level: levels[j] },
            &ties,
            tie_tolerance * widest,
        );
        output[flat_pos()] = select(row == col, from_real::<F, N>(value_grads[i]), quotient);
    }
}

/// An eigenvalue, its scale, and the norm of its vector's gradient.
#[derive(CubeType)]
pub(super) struct Column<F: Real> {
    pub value: F,
    pub scale: F,
    pub level: F,
}

/// An entry off the diagonal, from that of `K − Kᴴ`. A gap of up to `tied` is a tie.
#[cube]
pub(super) fn divided_by_gap<F: Real, N: Size>(
    difference: Entry<F, N>,
    row: &Column<F>,
    col: &Column<F>,
    ties: &TieRule<F>,
    tied: F,
) -> Entry<F, N> {
    let (skew, gap) = (scaled(difference, F::new(0.5)), col.value - row.value);
    let scale = max(row.scale, col.scale);
    let is_dropped = gap.abs() <= tied
        || ties.is_tie(gap.abs(), scale, max(row.value.abs(), col.value.abs()))
        || ties.is_noise(gap.abs(), scale, larger_part(skew), max(row.level, col.level));
    select(is_dropped, zero::<F, N>(), skew / Vector::new(gap))
}
