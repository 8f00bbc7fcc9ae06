//! The two entrywise steps of the backward pass, on `K = Vᴴ gV`.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::ties::Gaps;

use super::pivot::find_pivot;
use crate::dense::norms::column_norms;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View, locate};

/// Accounts in the dense `k` for the phase convention of complex `vectors`:
/// `Kᵢⱼ −= i·Im(Kⱼⱼ)·conj(Vₘᵢ)/Vₘⱼ`, where `m` is the row of column `j`'s pivot.
pub fn pin_phases(gpu: &Gpu, k: &Buffer, vectors: &Matrices) {
    fn launch<F: Real>(gpu: &Gpu, k: &Buffer, vectors: &Matrices) {
        let batch = vectors.batch();
        assert!(k.len::<F>() >= batch.scalars());
        // SAFETY: `k` was just checked against the shape of `vectors`.
        unsafe {
            pin_phases_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                vectors.arg(),
                k.arg::<F>(),
            );
        }
    }
    with_precision!(vectors.shape().dtype.precision, launch(gpu, k, vectors));
}

/// A unit per column.
#[cube(launch_unchecked)]
fn pin_phases_kernel<F: Real, N: Size>(vectors: Operand<F, N>, k: &mut [Entry<F, N>]) {
    let n = vectors.rows;
    let matrix = flat_pos() / n;
    let col = flat_pos() % n;
    if matrix < vectors.count {
        pin_phase(&vectors.entries, &vectors.view.matrix(matrix), k, matrix * n * n, col, n);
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
    let (pivot_row, pivot) = find_pivot(vectors, view, col, n);
    let top = corner + col;
    let factor = entry::<F, N>(F::new(0.0), -im(k[top + col * n]) / pivot);
    for row in 0..n {
        k[top + row * n] =
            mul_add(conj(view.read(vectors, pivot_row, row)), factor, k[top + row * n]);
    }
}

/// The eigenvalues, their gradients, and the kernels' side of [`Gaps`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Eigenvalues<F: Real> {
    pub values: Box<[F]>,
    pub grads: Box<[F]>,
    pub ties: TieRule<F>,
    pub tie_tolerance: F,
}

impl<F: Real> Eigenvalues<F> {
    /// Panics unless both buffers have a number for each row of `batch`.
    pub fn of(batch: Batch, [values, grads]: [&Buffer; 2], gaps: Gaps) -> EigenvaluesLaunch<F> {
        assert!(values.len::<F>().min(grads.len::<F>()) >= batch.total_rows());
        EigenvaluesLaunch::new(
            values.arg::<F>(),
            grads.arg::<F>(),
            TieRule::<F>::of(gaps.ties),
            F::from_f64(gaps.tie_tolerance),
        )
    }
}

/// For a dense `k`: the dense matrix with `value_grads` on its diagonal and `(K − Kᴴ)ᵢⱼ / 2(wⱼ − wᵢ)` off it, or zero at
/// a tie and where the numerator is rounding error. The `scales` are those of the eigenvalues, of either sign.
pub fn divide_by_gaps(
    gpu: &Gpu,
    k: &Matrices,
    [values, value_grads, scales]: [&Buffer; 3],
    gaps: Gaps,
) -> Buffer {
    fn launch<F: Real>(
        gpu: &Gpu,
        k: &Matrices,
        [values, value_grads, scales]: [&Buffer; 3],
        gaps: Gaps,
    ) -> Buffer {
        let batch = k.batch();
        assert!(scales.len::<F>() >= batch.total_rows());
        let eigenvalues = Eigenvalues::<F>::of(batch, [values, value_grads], gaps);
        let levels = column_norms(gpu, k);
        let output = gpu.alloc::<F>(batch.scalars());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            divide_by_gaps_kernel::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                k.buffer().arg::<F>(),
                ColumnsLaunch::new(
                    eigenvalues,
                    scales.arg::<F>(),
                    levels.buffer().arg::<F>(),
                    batch.count,
                    batch.order,
                ),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(k.shape().dtype.precision, launch(gpu, k, [values, value_grads, scales], gaps))
}

/// A [`Column`] for each of the `n` eigenvalues of `count` matrices.
#[derive(CubeType, CubeLaunch)]
struct Columns<F: Real> {
    w: Eigenvalues<F>,
    scales: Box<[F]>,
    levels: Box<[F]>,
    count: usize,
    n: usize,
}

#[cube]
impl<F: Real> Columns<F> {
    fn column(&self, index: usize) -> Column<F> {
        Column::<F> {
            value: self.w.values[index],
            scale: self.scales[index].abs(),
            level: self.levels[index],
        }
    }
}

#[cube(launch_unchecked)]
fn divide_by_gaps_kernel<F: Real, N: Size>(
    k: &[Entry<F, N>],
    columns: Columns<F>,
    output: &mut [Entry<F, N>],
) {
    let n = columns.n;
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < columns.count {
        let (first, i, j) = (matrix * n, matrix * n + row, matrix * n + col);
        let widest = max(columns.w.values[first].abs(), columns.w.values[first + n - 1].abs());
        let quotient = divided_by_gap(
            k[flat_pos()] - conj(k[j * n + row]),
            &columns.column(i),
            &columns.column(j),
            &columns.w.ties,
            columns.w.tie_tolerance * widest,
        );
        output[flat_pos()] = select(row == col, from_real::<F, N>(columns.w.grads[i]), quotient);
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
