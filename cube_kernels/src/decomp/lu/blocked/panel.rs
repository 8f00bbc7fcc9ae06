//! Eliminates a panel, with a group for each matrix.
//!
//! Each unit keeps to its own rows of global memory. A column is brought up to date only when its turn comes, as in Crout's
//! method, so that it is written once. The finished rows stay in shared memory.

use std::ops::Range;

use cubecl::prelude::*;

use super::workspace::{Elimination, PANEL, Workspace};
use crate::dense::substitution::{Square, burst};
use crate::device::Gpu;
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    group: RowGroupConfig,
    /// The loads that a unit has under way.
    burst: usize,
}

pub(super) fn eliminate<F: Real>(gpu: &Gpu, work: &Workspace, cols: Range<usize>) {
    /// Each is compiled. The first is a full plane on every device, so that groups share no cube.
    const WIDTHS: [usize; 3] = [64, 256, 1024];
    let shape = work.lu.shape();
    assert!(cols.len() <= PANEL && cols.end <= work.steps());
    let width =
        WIDTHS.into_iter().find(|&width| shape.rows - cols.start <= width).unwrap_or(usize::MAX);
    let group = RowGroupConfig::new(&gpu.limits, width.min(WIDTHS[2]));
    // SAFETY: the columns were just checked against the workspace, and each unit stops at its last row.
    unsafe {
        eliminate_panel::launch_unchecked::<F>(
            &gpu.client,
            group.cubes(gpu, shape.count),
            group.dim(),
            shape.dtype.parts(),
            work.arg(),
            cols.start,
            cols.len(),
            Config { group, burst: burst(shape.dtype) / 2 },
        );
    }
}

/// The first row of those whose `size` is the largest. Integers order as positive floats do.
#[cube]
fn first_largest<F: Real>(group: &mut RowGroup, size: F, row: usize) -> usize {
    let mut is_largest = high_word::<F>(size) == group.greatest(high_word::<F>(size));
    if F::DOUBLE {
        let low = select(is_largest, low_word::<F>(size), 0u32);
        let greatest = group.greatest(low);
        is_largest = is_largest && low == greatest;
    }
    (0xffff_ffffu32
        - group.greatest_before_barrier(select(is_largest, 0xffff_ffffu32 - row as u32, 0u32)))
        as usize
}

/// Copies a `row` of the panel, which is this unit's own, to shared memory.
#[cube]
fn post_row<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    row: &View,
    cols: usize,
    posted: &mut [Entry<F, N>],
    #[comptime] burst: usize,
) {
    for first in range_stepped(0usize, cols, burst) {
        let mut loaded = Array::<Entry<F, N>>::new(burst);
        #[unroll]
        for i in 0..burst {
            loaded[i] = entries[row.index(0usize, min(first + i, cols - 1))];
        }
        #[unroll]
        for i in 0..burst {
            posted[first + i] = loaded[i];
        }
    }
}

#[cube(launch_unchecked)]
fn eliminate_panel<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    corner: usize,
    cols: usize,
    #[comptime] config: Config,
) {
    let mut group = RowGroup::new(config.group);
    let (matrix, rows, unit) = (group.task(), work.lu.rows - corner, group.row);
    let (width, burst) = (config.group.width, config.burst);
    let view = work.lu.view.matrix(matrix).block(corner, corner);
    let mut done = Square::<F, N>::new(&group, PANEL);
    let mut pivot_row = Shared::<[Entry<F, N>]>::new_slice(PANEL);
    let mut displaced_row = Shared::<[Entry<F, N>]>::new_slice(PANEL);

    // One step more divides the last column by its pivot.
    for k in 0..select(matrix < work.lu.count, cols + 1, 0usize) {
        let last = max(k, 1usize) - 1;
        let divisor = Divisor::<F, N>::pivot(done.get(last, last));
        let mut best = F::new(0.0);
        let mut best_row = rows;
        for row in range_stepped(select(unit >= k, unit, unit + width), rows, width) {
            let mut multiplier = zero::<F, N>();
            if k > 0 {
                multiplier = divisor.divide(work.lu.entries[view.index(row, last)]);
            }
            if k < cols {
                let mut x = work.lu.entries[view.index(row, k)];
                for first in range_stepped(0usize, last, burst) {
                    let mut loaded = Array::<Entry<F, N>>::new(burst);
                    #[unroll]
                    for i in 0..burst {
                        loaded[i] = work.lu.entries[view.index(row, min(first + i, last - 1))];
                    }
                    #[unroll]
                    for i in 0..burst {
                        if first + i < last {
                            x = mul_add(-loaded[i], done.get(first + i, k), x);
                        }
                    }
                }
                if k > 0 {
                    x = mul_add(-multiplier, done.get(last, k), x);
                }
                work.lu.entries[view.index(row, k)] = x;
                best_row = select(l1_size(x) > best || best_row == rows, row, best_row);
                best = select(l1_size(x) > best, l1_size(x), best);
            }
            if k > 0 {
                work.lu.entries[view.index(row, last)] = multiplier;
            }
        }

        if k < cols {
            let chosen = first_largest::<F>(&mut group, best, best_row);
            if chosen % width == unit {
                post_row(
                    &work.lu.entries,
                    &view.block(chosen, 0usize),
                    cols,
                    &mut pivot_row,
                    comptime![2 * burst],
                );
                work.pivots[matrix * work.steps + corner + k] = (corner + chosen) as u32;
            }
            if unit == k && chosen != k {
                post_row(
                    &work.lu.entries,
                    &view.block(k, 0usize),
                    cols,
                    &mut displaced_row,
                    comptime![2 * burst],
                );
            }
            sync_cube();
            if chosen % width == unit && chosen != k {
                for col in 0..cols {
                    work.lu.entries[view.index(chosen, col)] = displaced_row[col];
                }
            }
            if unit < cols {
                let mut x = pivot_row[unit];
                for j in 0..select(unit > k, k, 0usize) {
                    x = mul_add(-pivot_row[j], done.get(j, unit), x);
                }
                done.set(k, unit, x);
            }
            sync_cube();
        }
    }
    if matrix < work.lu.count && unit < cols {
        for col in 0..cols {
            work.lu.entries[view.index(unit, col)] = done.get(unit, col);
        }
    }
}
