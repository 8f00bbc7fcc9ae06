//! Eliminates a panel, with a group for each matrix.
//!
//! The units hold as many columns as fit their [registers](crate::group::longest_row), and first repeat on those the
//! steps of the columns before. No row moves: a unit only tracks the positions that its own have got to.

use std::ops::Range;

use cubecl::prelude::*;

use super::workspace::{Elimination, PANEL, Workspace};
use crate::device::Gpu;
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;

/// Each is compiled. The first is a full plane on every device, so that groups share no cube.
const WIDTHS: [usize; 2] = [128, 512];
/// What a unit holds of the panel.
const REGISTER_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    group: RowGroupConfig,
    /// Rows per unit, which lie the group's width apart.
    slots: usize,
    /// The columns that are held at once.
    strip: usize,
}

/// Leaves the interchanges to the caller, also in these columns.
pub(super) fn eliminate<F: Real>(gpu: &Gpu, work: &Workspace, cols: Range<usize>) {
    let shape = work.lu.shape();
    assert!(cols.len() <= PANEL && cols.end <= work.steps());
    let rows = shape.rows - cols.start;
    let group = RowGroupConfig::new(&gpu.limits, WIDTHS[usize::from(rows > WIDTHS[0])]);
    let slots = rows.div_ceil(group.width).next_power_of_two();
    // The positions and the multipliers need registers too.
    let bytes = if slots > 8 { REGISTER_BYTES / 2 } else { REGISTER_BYTES };
    let strip = (bytes / shape.dtype.entry_bytes() / slots).clamp(1, PANEL);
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
            Config { group, slots, strip },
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

#[cube(launch_unchecked)]
fn eliminate_panel<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    corner: usize,
    cols: usize,
    #[comptime] config: Config,
) {
    let mut group = RowGroup::new(config.group);
    let (matrix, rows, unit) = (group.task(), work.lu.rows - corner, group.row);
    let (width, slots, strip) = (config.group.width, config.slots, config.strip);
    let unrolls = comptime![slots <= 16];
    let cols = select(matrix < work.lu.count, cols, 0usize);
    let view = work.lu.view.matrix(matrix).block(corner, corner);
    // Each pivot row from its diagonal on, followed by leftovers.
    let mut upper = Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![PANEL * PANEL], 16usize);
    let mut own = Array::<Entry<F, N>>::new(comptime![slots * strip]);
    let mut multipliers = Array::<Entry<F, N>>::new(slots);
    let mut positions = Array::<usize>::new(slots);
    #[unroll(unrolls)]
    for slot in 0..slots {
        positions[slot] = unit + slot * width;
    }

    for first in range_stepped(0usize, cols, strip) {
        #[unroll(unrolls)]
        for slot in 0..slots {
            let row = min(unit + slot * width, rows - 1);
            #[unroll]
            for j in 0..strip {
                own[slot * strip + j] = work.lu.entries[view.index(row, min(first + j, cols - 1))];
            }
        }
        for k in 0..first {
            let start = k * PANEL + first - k;
            #[unroll(unrolls)]
            for slot in 0..slots {
                multipliers[slot] =
                    work.lu.entries[view.index(min(unit + slot * width, rows - 1), k)];
            }
            post(&own, &positions, k, &mut upper, start, config);
            #[unroll]
            for j in 0..strip {
                let entry = upper[start + j];
                #[unroll(unrolls)]
                for slot in 0..slots {
                    own[slot * strip + j] =
                        mul_add(-multipliers[slot], entry, own[slot * strip + j]);
                }
            }
        }

        for k in first..min(first + strip, cols) {
            let mut best = F::new(0.0);
            let mut best_row = rows;
            #[unroll(unrolls)]
            for slot in 0..slots {
                let (size, position) = (l1_size(own[slot * strip]), positions[slot]);
                let is_candidate = k <= position && position < rows;
                let is_smaller = size < best;
                let wins = is_candidate && (size > best || (position < best_row && !is_smaller));
                best_row = select(wins, position, best_row);
                best = select(wins && size > best, size, best);
            }
            let chosen = first_largest::<F>(&mut group, best, best_row);
            if unit == 0 {
                work.pivots[matrix * work.steps + corner + k] = (corner + chosen) as u32;
            }
            #[unroll(unrolls)]
            for slot in 0..slots {
                let position = positions[slot];
                positions[slot] =
                    select(position == chosen, k, select(position == k, chosen, position));
            }
            post(&own, &positions, k, &mut upper, k * PANEL, config);

            let divisor = Divisor::<F, N>::pivot(upper[k * PANEL]);
            #[unroll(unrolls)]
            for slot in 0..slots {
                let multiplier = divisor.divide(own[slot * strip]);
                if k < positions[slot] && positions[slot] < rows {
                    work.lu.entries[view.index(unit + slot * width, k)] = multiplier;
                }
                #[unroll]
                for j in 1..strip {
                    own[slot * strip + j - 1] =
                        mul_add(-multiplier, upper[k * PANEL + j], own[slot * strip + j]);
                }
            }
        }
        // The next strip overwrites the leftovers.
        sync_cube();
    }

    #[unroll(unrolls)]
    for slot in 0..slots {
        let k = positions[slot];
        for col in k..cols {
            work.lu.entries[view.index(unit + slot * width, col)] = upper[k * PANEL + col - k];
        }
    }
}

/// Copies the strip of the row at `position` to shared memory. It ends with a barrier.
#[cube]
fn post<F: Real, N: Size>(
    own: &Array<Entry<F, N>>,
    positions: &Array<usize>,
    position: usize,
    upper: &mut [Entry<F, N>],
    start: usize,
    #[comptime] config: Config,
) {
    let unrolls = comptime![config.slots <= 16];
    #[unroll(unrolls)]
    for slot in 0..config.slots {
        if positions[slot] == position {
            #[unroll]
            for j in 0..config.strip {
                upper[start + j] = own[slot * config.strip + j];
            }
        }
    }
    sync_cube();
}
