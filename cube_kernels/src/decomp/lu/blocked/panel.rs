//! Eliminates a panel, with a group for each matrix.
//!
//! The group takes a [strip](super::strip) at a time, and first repeats on it the steps of the columns before.

use std::ops::Range;

use cubecl::prelude::*;

use super::spread;
use super::strip::{Config, Strip};
use super::workspace::{Elimination, PANEL, Workspace};
use crate::device::Gpu;
use crate::group::RowGroup;
use crate::group::pivot_exchange::PivotSearch;
use crate::scalar::*;

/// Leaves the interchanges to the caller, also in these columns.
pub(super) fn eliminate<F: Real>(
    gpu: &Gpu,
    work: &Workspace,
    search: &PivotSearch,
    cols: Range<usize>,
) {
    /// With no more columns in a strip, repeating the earlier steps costs more than an exchange between cubes.
    const NARROW: usize = 8;

    let shape = work.lu.shape();
    assert!(cols.len() <= PANEL && cols.end <= work.steps());
    let config = Config::new(&gpu.limits, shape.dtype, shape.rows - cols.start);
    if config.cols <= NARROW
        && (2..=search.most_cubes).contains(&spread::cubes(shape.rows - cols.start))
    {
        return spread::eliminate::<F>(gpu, work, search, cols);
    }
    // SAFETY: the columns were just checked against the workspace, and each unit stops at its last row.
    unsafe {
        eliminate_panel::launch_unchecked::<F>(
            &gpu.client,
            config.group.cubes(gpu, shape.count),
            config.group.dim(),
            shape.dtype.parts(),
            work.arg(),
            cols.start,
            cols.len(),
            config,
        );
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
    let cols = select(group.task() < work.lu.count, cols, 0usize);
    let mut strip = Strip::<F, N>::new(&*work, group.task(), corner, group.row, config);
    let unrolls = comptime![config.unrolls()];
    for first in range_stepped(0usize, cols, config.cols) {
        strip.load(&*work, first, cols);
        for k in 0..first {
            #[unroll(unrolls)]
            for slot in 0..config.slots {
                let multiplier = work.lu.entries[strip.index(slot, k)];
                strip.multipliers[slot] = multiplier;
            }
            strip.repeat_step(k, first - k);
        }
        for k in first..min(first + config.cols, cols) {
            strip.eliminate(&mut group, work, k);
        }
        // The next strip overwrites the leftovers.
        sync_cube();
    }
    strip.store_upper(work, 0usize, cols);
}
