//! Eliminates a tall panel with a unit for each row, in several cubes that [exchange](crate::group::pivot_exchange) their pivots.

use std::ops::Range;

use cubecl::prelude::*;

use super::strip::{Config, Strip};
use super::workspace::{Elimination, PANEL, Workspace};
use crate::device::Gpu;
use crate::group::pivot_exchange::{Candidates, MOST_CUBES, PivotExchange, PivotSearch};
use crate::group::{MaxEntry, RowGroup, RowGroupConfig};
use crate::scalar::*;

const UNITS: usize = 256;

/// The cubes of each matrix, for a panel of so many `rows`.
pub(super) fn cubes(rows: usize) -> usize {
    rows.div_ceil(UNITS)
}

/// As [`panel::eliminate`](super::panel::eliminate), with the same result.
pub(super) fn eliminate<F: Real>(
    gpu: &Gpu,
    work: &Workspace,
    search: &PivotSearch,
    cols: Range<usize>,
) {
    let shape = work.lu.shape();
    let cubes = cubes(shape.rows - cols.start);
    assert!(cols.len() <= PANEL && cols.end <= work.steps() && cubes > 1);
    let config = Config { group: RowGroupConfig::new(&gpu.limits, UNITS), slots: 1, cols: PANEL };
    // SAFETY: the columns were just checked against the workspace, and each unit stops at its last row.
    unsafe {
        eliminate_across_cubes::launch_unchecked::<F>(
            &gpu.client,
            config.group.cubes(gpu, shape.count * cubes),
            config.group.dim(),
            shape.dtype.parts(),
            work.arg(),
            search.arg(gpu, (shape.count, shape.dtype), cubes, PANEL),
            cols.start,
            cols.len(),
            config,
            gpu.limits.plane,
        );
    }
}

#[cube(launch_unchecked)]
fn eliminate_across_cubes<F: Real, N: Size>(
    work: &mut Elimination<F, N>,
    exchange: &mut PivotExchange,
    corner: usize,
    cols: usize,
    #[comptime] config: Config,
    #[comptime] plane: usize,
) {
    let (matrix, rank) = (exchange.matrix(), exchange.rank());
    if matrix >= work.lu.count {
        terminate!();
    }
    let mut group = RowGroup::new(config.group);
    let mut candidates = Candidates::<F>::new(plane);
    let (unit, rows) = (UNIT_POS as usize, work.lu.rows - corner);
    let mut strip = Strip::<F, N>::new(&*work, matrix, corner, rank * UNITS + group.row, config);
    strip.load(&*work, 0usize, cols);
    for k in 0..cols {
        let (own_best, start) = (strip.choose_pivot(&mut group, k), k * PANEL);
        strip.post(own_best, start);
        if unit < PANEL {
            exchange.send_entry(k, unit, strip.upper[start + unit]);
        } else if unit == PANEL {
            // A cube may have no row left, and NaN must not win.
            let size = l1_size(strip.upper[start]);
            let size = select(own_best < rows && size > F::new(0.0), size, F::new(0.0));
            let key = (own_best * MOST_CUBES + rank) as u32;
            exchange.send_best::<F, N>(k, &MaxEntry::<F> { size, key });
        }
        sync_cube();
        candidates.receive::<N>(exchange, k);
        let key = candidates.best(exchange.cubes).key as usize;
        if unit < PANEL {
            strip.upper[start + unit] = exchange.receive_entry::<F, N>(k, key % MOST_CUBES, unit);
        }
        strip.interchange(work, k, key / MOST_CUBES);
        sync_cube();
        strip.subtract_pivot_row(work, k);
    }
    strip.store_upper(work, 0usize, cols);
}
