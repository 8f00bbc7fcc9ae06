//! Moves a packed chain of small bulges through one window.
//!
//! Braman, Byers and Mathias, "The multishift QR algorithm, part I", SIMAX 23 (2002). At `time`, bulge `b`
//! is reflected on the lines from `start + time − 3b`. Three lines apart, all can step at once.

use cubecl::prelude::*;

use super::Work;
use super::deflate::{BULGES, END, PROGRESS, START, shifts_of};
use super::spread::{Turns, turn_of, window_of};
use crate::Buffer;
use crate::decomp::schur::iteration::Shifts;
use crate::decomp::schur::mirror::Mirror;
use crate::decomp::schur::plan::Window;
use crate::decomp::schur::tableau::Tableau;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::units::Staffing;
use crate::scalar::*;

fn staffing(window: Window) -> Staffing {
    Staffing { capacity: window.capacity, width: window.bulges() * (window.lanes + 1) }
}

impl Work<'_> {
    pub(super) fn chase<F: Real>(
        &self,
        window: Window,
        turns: &Turns,
        [shifts, progress]: [&Buffer; 2],
        time: usize,
    ) {
        let Self { gpu, batch, .. } = *self;
        // SAFETY: the buffers were allocated for `batch` and `window`, and `progress` lies within both.
        unsafe {
            chase_window::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count),
                cube_dim(staffing(window).width),
                batch.dtype.parts(),
                self.h.arg::<F>(),
                turns.entries.arg::<F>(),
                turns.spans.arg::<u32>(),
                shifts.arg::<F>(),
                progress.arg::<u32>(),
                batch.count,
                batch.order,
                time,
                window,
            );
        }
    }
}

#[cube(launch_unchecked)]
fn chase_window<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    turns: &mut [Entry<F, N>],
    spans: &mut [u32],
    shifts: &[Entry<F, N>],
    progress: &[u32],
    count: usize,
    n: usize,
    first_time: usize,
    #[comptime] window: Window,
) {
    let matrix = min(cube_pos(), count - 1);
    let (start, end) =
        (progress[matrix * PROGRESS + START] as usize, progress[matrix * PROGRESS + END] as usize);
    let bulges = progress[matrix * PROGRESS + BULGES] as usize;
    let tail = 3 * (max(bulges, 1usize) - 1);
    let end_time = min(
        first_time + comptime![window.stride()],
        select(bulges == 0, 0usize, end - start - 1 + tail),
    );
    let top = start + max(first_time, tail + 1) - tail - 1;
    let size = select(first_time < end_time, min(end, start + end_time + 3) - top, 0usize);
    let mut tableau = Tableau::<F, N>::new(size, comptime![staffing(window)], true);
    if cube_pos() < count {
        let (view, unit) = (window_of(matrix, n, top), UNIT_POS as usize);
        // The last units make the mirrors, while the others still apply the previous ones to `Z`.
        let appliers = comptime![window.bulges() * window.lanes];
        let is_maker = unit >= appliers;
        let bulge = select(is_maker, unit - appliers, unit / window.lanes);
        let lane = unit % window.lanes;
        let first_line = start + max(first_time, 3 * bulge) - 3 * bulge - top;
        tableau.load(&*h, &view, 0usize);
        for time in first_time..end_time {
            let is_active =
                bulge < bulges && time >= 3 * bulge && start + time + 1 < end + 3 * bulge;
            let k = start + time - 3 * bulge - top;
            let is_full = top + k + 2 < end;
            if is_active && is_maker {
                if time == 3 * bulge {
                    let saved = shifts_of(matrix, window);
                    let own = Shifts::<F, N> {
                        first: shifts[saved.index(bulge, 0usize)],
                        second: shifts[saved.index(bulge, 1usize)],
                        frequency: re(shifts[saved.index(bulge, 2usize)]),
                    };
                    let (x, y, z) = own.first_column(&tableau.cells, &tableau.h, k);
                    let (mirror, _beta) = Mirror::<F, N>::of(x, y, z);
                    post(&mut tableau, bulge, &mirror);
                } else {
                    let (mirror, beta) = tableau.next_mirror(k, is_full);
                    tableau.clear_bulge(k, is_full, beta);
                    post(&mut tableau, bulge, &mirror);
                }
            }
            sync_cube();
            let applies = is_active && !is_maker;
            let mirror = Mirror::<F, N> {
                tau: tableau.get(size, 3 * bulge),
                second: tableau.get(size, 3 * bulge + 1),
                third: tableau.get(size, 3 * bulge + 2),
            };
            let (down, along) = (tableau.h.row_stride, tableau.h.col_stride);
            if applies {
                let conjugated = mirror.conjugated();
                for col in range_stepped(k + lane, size, window.lanes) {
                    conjugated.apply(&mut tableau.cells, tableau.h.index(k, col), down, is_full);
                }
            }
            sync_cube();
            if applies {
                for row in range_stepped(lane, min(k + 4, size), window.lanes) {
                    mirror.apply(&mut tableau.cells, tableau.h.index(row, k), along, is_full);
                }
            }
            sync_cube();
            if applies {
                // `Z` began as the identity, and each bulge ahead has filled two more rows of these columns.
                let filled = min(k + 3 + 2 * bulge, size);
                for row in range_stepped(first_line + lane, filled, window.lanes) {
                    mirror.apply(&mut tableau.cells, tableau.z.index(row, k), along, is_full);
                }
            }
        }
        sync_cube();
        tableau.store(h, &view, turns, &turn_of(matrix, window.capacity), 0usize);
        if unit == 0 {
            spans[2 * matrix] = top as u32;
            spans[2 * matrix + 1] = size as u32;
        }
    }
}

/// The spare row takes the mirrors.
#[cube]
fn post<F: Real, N: Size>(tableau: &mut Tableau<F, N>, bulge: usize, mirror: &Mirror<F, N>) {
    let spare = tableau.n;
    tableau.set(spare, 3 * bulge, mirror.tau);
    tableau.set(spare, 3 * bulge + 1, mirror.second);
    tableau.set(spare, 3 * bulge + 2, mirror.third);
}
