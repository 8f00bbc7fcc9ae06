//! Moves a packed chain of small bulges through one window.
//!
//! Braman, Byers and Mathias, "The multishift QR algorithm, part I", SIMAX 23 (2002). At `time`, bulge `b`
//! is reflected on the rows from `start + time − 3b`. Three rows apart, all can step at once.

use cubecl::prelude::*;

use super::sweep::{BULGES, END, PROGRESS, START, Sweep, SweepBuffers};
use super::window::{Similarities, WindowConfig, Windows, window_of};
use super::work::Work;
use crate::decomp::schur::small_reflector::SmallReflector;
use crate::decomp::schur::workspace::SchurWorkspace;
use crate::device::{cube_dim, cube_pos};
use crate::group::UnitGroupConfig;
use crate::scalar::*;

/// The units that make and apply the reflectors of a chain.
fn chain_units(config: WindowConfig) -> UnitGroupConfig {
    UnitGroupConfig { capacity: config.capacity, width: config.bulges() * (config.lanes + 1) }
}

impl Work<'_> {
    pub(super) fn chase<F: Real>(
        &self,
        similarities: &Similarities,
        sweep: &SweepBuffers,
        time: usize,
    ) {
        let Self { gpu, batch, .. } = *self;
        // SAFETY: the buffers were allocated for `batch` and one capacity, and the sweep's progress lies within both.
        unsafe {
            chase_window::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count),
                cube_dim(chain_units(sweep.config).width),
                batch.dtype.parts(),
                similarities.arg(self),
                sweep.arg(),
                time,
            );
        }
    }
}

#[cube(launch_unchecked)]
fn chase_window<F: Real, N: Size>(
    windows: &mut Windows<F, N>,
    sweep: Sweep<F, N>,
    first_time: usize,
) {
    let config = comptime![sweep.config];
    let (count, n) = (windows.count, windows.n);
    let matrix = min(cube_pos(), count - 1);
    let (start, end) = (
        sweep.progress[matrix * PROGRESS + START] as usize,
        sweep.progress[matrix * PROGRESS + END] as usize,
    );
    let bulges = sweep.progress[matrix * PROGRESS + BULGES] as usize;
    let tail = 3 * (max(bulges, 1usize) - 1);
    let end_time = min(
        first_time + comptime![config.stride()],
        select(bulges == 0, 0usize, end - start - 1 + tail),
    );
    let top = start + max(first_time, tail + 1) - tail - 1;
    let size = select(first_time < end_time, min(end, start + end_time + 3) - top, 0usize);
    let mut workspace = SchurWorkspace::<F, N>::new(size, comptime![chain_units(config)], true);
    if cube_pos() < count {
        let (view, unit) = (window_of(matrix, n, top), UNIT_POS as usize);
        // The last units make the reflectors, while the others still apply the previous ones to `Z`.
        let appliers = comptime![config.bulges() * config.lanes];
        let is_maker = unit >= appliers;
        let bulge = select(is_maker, unit - appliers, unit / config.lanes);
        let lane = unit % config.lanes;
        let first_row = start + max(first_time, 3 * bulge) - 3 * bulge - top;
        workspace.load(&windows.h, &view, 0usize);
        for time in first_time..end_time {
            let is_active =
                bulge < bulges && time >= 3 * bulge && start + time + 1 < end + 3 * bulge;
            let k = start + time - 3 * bulge - top;
            let is_full = top + k + 2 < end;
            if is_active && is_maker {
                if time == 3 * bulge {
                    let shifts = sweep.load_shifts(matrix, bulge);
                    let (x, y, z) = shifts.first_column(&workspace.cells, &workspace.h, k);
                    let (reflector, _beta) = SmallReflector::<F, N>::of(x, y, z);
                    store_reflector(&mut workspace, bulge, &reflector);
                } else {
                    let (reflector, beta) = workspace.bulge_reflector(k, is_full);
                    workspace.clear_bulge(k, is_full, beta);
                    store_reflector(&mut workspace, bulge, &reflector);
                }
            }
            sync_cube();
            let applies = is_active && !is_maker;
            let reflector = SmallReflector::<F, N> {
                tau: workspace.get(size, 3 * bulge),
                second: workspace.get(size, 3 * bulge + 1),
                third: workspace.get(size, 3 * bulge + 2),
            };
            let (down, along) = (workspace.h.row_stride, workspace.h.col_stride);
            if applies {
                let conjugated = reflector.conjugated();
                for col in range_stepped(k + lane, size, config.lanes) {
                    conjugated.apply(
                        &mut workspace.cells,
                        workspace.h.index(k, col),
                        down,
                        is_full,
                    );
                }
            }
            sync_cube();
            if applies {
                for row in range_stepped(lane, min(k + 4, size), config.lanes) {
                    reflector.apply(
                        &mut workspace.cells,
                        workspace.h.index(row, k),
                        along,
                        is_full,
                    );
                }
            }
            sync_cube();
            if applies {
                // `Z` began as the identity, and each bulge ahead has filled two more rows of these columns.
                let filled = min(k + 3 + 2 * bulge, size);
                for row in range_stepped(first_row + lane, filled, config.lanes) {
                    reflector.apply(
                        &mut workspace.cells,
                        workspace.z.index(row, k),
                        along,
                        is_full,
                    );
                }
            }
        }
        sync_cube();
        windows.store(&workspace, &view, matrix, 0usize);
        if unit == 0 {
            windows.set_span(matrix, top, size);
        }
    }
}

/// The spare row takes the reflectors.
#[cube]
fn store_reflector<F: Real, N: Size>(
    workspace: &mut SchurWorkspace<F, N>,
    bulge: usize,
    reflector: &SmallReflector<F, N>,
) {
    let spare = workspace.n;
    workspace.set(spare, 3 * bulge, reflector.tau);
    workspace.set(spare, 3 * bulge + 1, reflector.second);
    workspace.set(spare, 3 * bulge + 2, reflector.third);
}
