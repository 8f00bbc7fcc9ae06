//! The [scale](eigencube_base::eigh) of each eigenvalue: rounding the matrix moves it by about ε times that.

use cubecl::prelude::*;
use eigencube_base::eigh::EVEN_OCTAVES;

use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// From orthonormal `vectors` and a real number for each, of the size of its eigenvalue.
pub fn eigenvalue_scales(gpu: &Gpu, vectors: &Matrices, values: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, vectors: &Matrices, values: &Buffer) -> Buffer {
        let batch = vectors.batch();
        assert!(values.len::<F>() >= batch.total_rows());
        let launch = |rows: &Buffer, of_columns: bool| {
            // Lanes that share a row read it together.
            let least = if of_columns {
                1
            } else {
                (batch.order / 4).next_power_of_two().min(gpu.limits.plane)
            };
            let lanes = gpu.limits.lanes_per_task(batch.total_rows()).max(least);
            let output = gpu.alloc::<F>(batch.total_rows());
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                find_scales::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows() * lanes),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    vectors.arg(),
                    ScalesLaunch::new(
                        values.arg::<F>(),
                        rows.arg::<F>(),
                        output.arg::<F>(),
                        of_columns,
                    ),
                    LaneConfig::of(gpu, lanes),
                );
            }
            output
        };
        launch(&launch(values, false), true)
    }
    with_precision!(vectors.shape().dtype.precision, run(gpu, vectors, values))
}

/// The scales of the rows come from the `values`, and those of the columns from both.
#[derive(CubeType, CubeLaunch)]
struct Scales<F: Real> {
    values: Box<[F]>,
    rows: Box<[F]>,
    output: Box<[F]>,
    #[cube(comptime)]
    of_columns: bool,
}

/// A lane group per row, or per column.
#[cube(launch_unchecked)]
fn find_scales<F: Real, N: Size>(
    vectors: Operand<F, N>,
    scales: &mut Scales<F>,
    lanes: LaneConfig,
) {
    let (group, n) = (lanes.group(), vectors.rows);
    let tasks = vectors.count * n;
    let task = min(group.flat_index(), tasks - 1);
    let (view, own) = (vectors.view.matrix(task / n), View::row_major(task - task % n, n));
    let scale = if comptime![scales.of_columns] {
        greatest_size::<F>(&scales.values, &own, n, &group)
            * column_weight(&vectors.entries, &view, &scales.rows, &own, task % n, n, &group)
    } else {
        row_scale(&vectors.entries, &view, &scales.values, &own, task % n, n, &group)
    };
    if group.leads() && group.flat_index() < tasks {
        scales.output[task] = scale;
    }
}

/// The largest |number| in the first row of a view.
#[cube]
pub(crate) fn greatest_size<F: Real>(numbers: &[F], view: &View, n: usize, group: &LaneGroup) -> F {
    let mut greatest = F::new(0.0);
    for k in range_stepped(group.lane, n, group.lanes) {
        greatest = max(greatest, numbers[view.index(0usize, k)].abs());
    }
    group.greatest::<F>(greatest)
}

/// A diagonal entry of `V |w| Vᴴ`, which serves as `sᵢ`.
#[cube]
pub(crate) fn row_scale<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: &View,
    values: &[F],
    values_view: &View,
    row: usize,
    n: usize,
    group: &LaneGroup,
) -> F {
    let mut sum = F::new(0.0);
    for k in range_stepped(group.lane, n, group.lanes) {
        sum += values[values_view.index(0usize, k)].abs() * norm_sqr(vectors[view.index(row, k)]);
    }
    group.sum::<F>(sum)
}

/// The scale of a column's eigenvalue over that of the largest, from the `sᵢ` of the `rows`.
#[cube]
pub(crate) fn column_weight<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: &View,
    rows: &[F],
    rows_view: &View,
    col: usize,
    n: usize,
    group: &LaneGroup,
) -> F {
    let even = greatest_size::<F>(rows, rows_view, n, group)
        * constant::<F>(comptime![0.5f64.powi(EVEN_OCTAVES)]);
    let (down, _up) = unit_scales::<F>(magnitude::<F>(even));
    let inverse = reciprocal::<F>(max(even * down, F::new(1.0)));
    let mut sum = F::new(0.0);
    for row in range_stepped(group.lane, n, group.lanes) {
        let weight = min(rows[rows_view.index(0usize, row)] * down * inverse, F::new(1.0));
        sum += weight * norm_sqr(vectors[view.index(row, col)]);
    }
    group.sum::<F>(sum)
}
