//! The *scale* of an eigenvalue: rounding the matrix moves it by about ε times that.
//!
//! If `|Aᵢⱼ| ≤ √(sᵢsⱼ)`, rounding moves the eigenvalue of a unit vector `v` by about `ε·Σ sᵢ|vᵢ|²`: Barlow and
//! Demmel, "Computing accurate eigensystems of scaled diagonally dominant matrices", SINUM 27 (1990). So the
//! scale is the largest |eigenvalue| unless the matrix is graded, and follows the rows that `v` lies in if it is.

use cubecl::prelude::*;

use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::{View, with_precision};
use crate::{Batch, Buffer, Gpu, Matrices};

/// Rows within this many octaves of the largest count as equally large.
pub(crate) const EVEN_OCTAVES: i32 = 3;

/// From orthonormal `vectors` and a real number for each, of the size of its eigenvalue.
pub fn eigenvalue_scales(gpu: &Gpu, batch: Batch, vectors: &Matrices, values: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, vectors: &Matrices, values: &Buffer) -> Buffer {
        vectors.assert_covers_batch(batch);
        assert!(values.len::<F>() >= batch.lines());
        let launch = |rows: &Buffer, of_columns: bool| {
            // Lanes that share a row read it together.
            let least = if of_columns {
                1
            } else {
                (batch.order / 4).next_power_of_two().min(gpu.limits.plane)
            };
            let lanes = gpu.limits.lanes_per_task(batch.lines()).max(least);
            let output = gpu.alloc::<F>(batch.lines());
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                weigh_vectors::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.lines() * lanes),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    vectors.buffer.arg::<F>(),
                    vectors.view(),
                    values.arg::<F>(),
                    rows.arg::<F>(),
                    output.arg::<F>(),
                    batch.lines(),
                    batch.order,
                    lanes,
                    gpu.limits.plane,
                    of_columns,
                );
            }
            output
        };
        launch(&launch(values, false), true)
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, vectors, values))
}

/// A team per row, or per column.
#[cube(launch_unchecked)]
fn weigh_vectors<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: View,
    values: &[F],
    rows: &[F],
    output: &mut [F],
    lines: usize,
    n: usize,
    lanes: usize,
    #[comptime] plane: usize,
    #[comptime] of_columns: bool,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), lines - 1);
    let (view, own) = (view.matrix(line / n), View::row_major(line - line % n, n));
    let scale = if of_columns {
        greatest_size::<F>(values, &own, n, &team)
            * column_weight(vectors, &view, rows, &own, line % n, n, &team)
    } else {
        row_scale(vectors, &view, values, &own, line % n, n, &team)
    };
    if team.leads() && team.flat_index() < lines {
        output[line] = scale;
    }
}

/// The largest |number| in the first row of a view.
#[cube]
pub(crate) fn greatest_size<F: Real>(numbers: &[F], view: &View, n: usize, team: &Team) -> F {
    let mut greatest = F::new(0.0);
    for k in range_stepped(team.lane, n, team.lanes) {
        greatest = max(greatest, numbers[view.index(0usize, k)].abs());
    }
    team.greatest::<F>(greatest)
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
    team: &Team,
) -> F {
    let mut sum = F::new(0.0);
    for k in range_stepped(team.lane, n, team.lanes) {
        sum += values[values_view.index(0usize, k)].abs() * norm_sqr(vectors[view.index(row, k)]);
    }
    team.sum::<F>(sum)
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
    team: &Team,
) -> F {
    let even = greatest_size::<F>(rows, rows_view, n, team)
        * constant::<F>(comptime![0.5f64.powi(EVEN_OCTAVES)]);
    let (down, _up) = unit_scales::<F>(magnitude::<F>(even));
    let inverse = reciprocal::<F>(max(even * down, F::new(1.0)));
    let mut sum = F::new(0.0);
    for row in range_stepped(team.lane, n, team.lanes) {
        let weight = min(rows[rows_view.index(0usize, row)] * down * inverse, F::new(1.0));
        sum += weight * norm_sqr(vectors[view.index(row, col)]);
    }
    team.sum::<F>(sum)
}
