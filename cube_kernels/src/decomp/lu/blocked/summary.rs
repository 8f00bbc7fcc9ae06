//! The status of finished factors, and the origins of their rows.

use cubecl::prelude::*;
use eigencube_base::lu::{ROWS, max_growth};

use super::super::problem::factor_status;
use super::workspace::{Elimination, GREW, NOT_FINITE, REVERSED, Records, Workspace, ZERO_PIVOT};
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Operand;

pub(super) fn summarise<F: Real>(gpu: &Gpu, work: &Workspace) {
    let shape = work.lu.shape();
    // SAFETY: each buffer was allocated for `shape`, and the pivots name its rows.
    unsafe {
        flag_entries::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            work.lu.transposed().arg(),
            work.records(),
            shape.dtype.precision.magnitude_of(max_growth(shape.rows)),
        );
        trace_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.count * shape.rows),
            gpu.flat_dim(),
            shape.dtype.parts(),
            work.arg(),
            work.records(),
            work.status.arg::<u32>(),
        );
    }
}

#[cube(launch_unchecked)]
fn flag_entries<F: Real, N: Size>(
    transposed: Operand<F, N>,
    records: &mut Records,
    max_growth: u32,
) {
    let (matrix, col, row) = transposed.locate(flat_pos());
    if matrix < transposed.count {
        let entry = transposed.entries[flat_pos()];
        if entry_magnitude(entry) > max_growth {
            records.set(matrix, GREW, true);
            records.any_grew[0] = 1u32;
        }
        if !is_finite::<F>(entry_magnitude(entry)) {
            records.set(matrix, NOT_FINITE, true);
        }
        if row == col && is_zero(entry) {
            records.set(matrix, ZERO_PIVOT, true);
        }
    }
}

/// A unit per row.
#[cube(launch_unchecked)]
fn trace_rows<F: Real, N: Size>(
    work: Elimination<F, N>,
    records: &mut Records,
    status: &mut [u32],
) {
    let (matrix, row) = (flat_pos() / work.lu.rows, flat_pos() % work.lu.rows);
    if matrix < work.lu.count {
        // No later step moves this row.
        let origin = work.source(matrix, row, 0usize, min(row + 1, work.steps));
        records.indices.set_origin(matrix, ROWS, row, origin);
        if row == 0 {
            let mut interchanges = select(records.has(matrix, REVERSED), work.lu.cols / 2, 0usize);
            for k in 0..work.steps {
                interchanges +=
                    usize::cast_from(work.pivots[matrix * work.steps + k] as usize != k);
            }
            records.indices.set_parity(matrix, interchanges);
            let largest = select(records.has(matrix, NOT_FINITE), 0x7fff_ffffu32, 0u32);
            status[matrix] = factor_status::<F>(largest, records.has(matrix, ZERO_PIVOT));
        }
    }
}
