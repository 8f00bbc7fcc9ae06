//! Aggressive early deflation, and the loop that alternates it with sweeps.
//!
//! Braman, Byers and Mathias, "The multishift QR algorithm, part II", SIMAX 23 (2002). The window is not
//! reordered to deflate more: its swaps are serial, and cost more here than the sweeps that they save.

use cubecl::prelude::*;

use super::Work;
use super::spread::{turn_of, window_of};
use crate::decomp::schur::blocks::{Block, opens_pair};
use crate::decomp::schur::iteration::{Shifts, is_negligible};
use crate::decomp::schur::ledger::Ledger;
use crate::decomp::schur::plan::Window;
use crate::decomp::schur::tableau::Tableau;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::units::Crew;
use crate::scalar::*;
use crate::status;
use crate::view::View;

// The words of a matrix's progress.
/// The lines from this one on are finished.
pub(super) const END: usize = 0;
/// Where the last unreduced block starts.
pub(super) const START: usize = 1;
/// How many the next sweep has.
pub(super) const BULGES: usize = 2;
/// Rounds since a line last finished.
const STALLS: usize = 3;
pub(super) const PROGRESS: usize = 4;

const EXCEPTIONAL_PERIOD: usize = 4;
/// After this many stalls, the spike need only be small beside the whole window.
const PATIENCE: usize = 6;
const MOST_STALLS: usize = 120;
/// As in LAPACK's `xLAQR0`, which also counts at least ten lines.
const MOST_ROUNDS_PER_LINE: usize = 30;

impl Work<'_> {
    pub(super) fn iterate<F: Real>(&self) {
        let Self { gpu, batch, .. } = *self;
        let window = Window::choose(&gpu.limits, batch.dtype, batch.order.max(16));
        let turns = self.turns::<F>(window.capacity);
        let shifts = gpu.alloc::<F>(batch.count * 3 * window.bulges() * batch.dtype.parts());
        let [progress, deflated] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count * PROGRESS));
        let units = Window::staffing(window.deflation() + 1).width;
        let rounds = MOST_ROUNDS_PER_LINE * batch.order.max(10);
        for round in 0..rounds {
            // SAFETY: the buffers were allocated for `batch` and `window`. The first round reads no
            // progress, and each later one reads what the one before wrote.
            unsafe {
                deflate_window::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(batch.count),
                    cube_dim(units),
                    batch.dtype.parts(),
                    self.h.arg::<F>(),
                    self.words.arg::<i32>(),
                    turns.entries.arg::<F>(),
                    turns.spans.arg::<u32>(),
                    shifts.arg::<F>(),
                    progress.arg::<u32>(),
                    deflated.arg::<u32>(),
                    batch.count,
                    batch.order,
                    round,
                    u32::from(round + 1 == rounds),
                    window,
                );
                self.spread::<F>(&turns);
                plan_sweep::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(batch.count),
                    cube_dim(Window::staffing(PLANNERS).width),
                    batch.dtype.parts(),
                    self.h.arg::<F>(),
                    shifts.arg::<F>(),
                    deflated.arg::<u32>(),
                    progress.arg::<u32>(),
                    batch.count,
                    batch.order,
                    window,
                );
            }
            let words = gpu.read(&progress);
            let matrices = || words.chunks_exact(PROGRESS).take(batch.count);
            if matrices().all(|words| words[END] == 0) {
                return;
            }
            let sweeping = matrices().filter(|words| words[BULGES] > 0);
            let steps =
                sweeping.map(|words| words[END] - words[START] - 1 + 3 * (words[BULGES] - 1)).max();
            for time in (0..steps.unwrap_or(0) as usize).step_by(window.stride()) {
                self.chase::<F>(window, &turns, [&shifts, &progress], time);
                self.spread::<F>(&turns);
            }
        }
    }
}

/// Where a bulge's first shift, second shift and frequency lie.
#[cube]
pub(super) fn shifts_of(matrix: usize, #[comptime] window: Window) -> View {
    View::row_major(matrix * comptime![3 * window.bulges()], 3usize)
}

#[cube]
fn save<F: Real, N: Size>(
    buffer: &mut [Entry<F, N>],
    view: &View,
    bulge: usize,
    shifts: &Shifts<F, N>,
) {
    buffer[view.index(bulge, 0usize)] = shifts.first;
    buffer[view.index(bulge, 1usize)] = shifts.second;
    buffer[view.index(bulge, 2usize)] = from_real::<F, N>(shifts.frequency);
}

/// Brings the last unfinished lines to Schur form. Those whose coupling to the rest, the *spike*, has
/// become negligible are finished, and the others give the next shifts.
#[cube(launch_unchecked)]
fn deflate_window<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    words: &mut [i32],
    turns: &mut [Entry<F, N>],
    spans: &mut [u32],
    shifts: &mut [Entry<F, N>],
    progress: &[u32],
    deflated: &mut [u32],
    count: usize,
    n: usize,
    round: usize,
    is_last_round: u32,
    #[comptime] window: Window,
) {
    let matrix = min(cube_pos(), count - 1);
    let end = if round == 0 { n } else { progress[matrix * PROGRESS + END] as usize };
    let stalls = if round == 0 { round } else { progress[matrix * PROGRESS + STALLS] as usize };
    let size = min(end, comptime![window.deflation()]);
    let top = end - size;
    // Line 0 stands for the one above the window, and its column for the spike.
    let mut tableau =
        Tableau::<F, N>::new(size + 1, comptime![Window::staffing(window.deflation() + 1)], true);
    if cube_pos() < count {
        let (view, unit, width) =
            (window_of(matrix, n, top), tableau.crew.unit, tableau.crew.width);
        let hinge = view.index(0usize, 0usize) - min(top, 1usize);
        let coupling = select(top > 0, h[hinge], zero::<F, N>());
        let own_peak = tableau.load(&*h, &view, 1usize);
        let peak = from_high_word::<F>(tableau.crew.greatest(own_peak));
        let converged = tableau.iterate(peak);

        let floor =
            max(tiny::<F>(), select(stalls >= PATIENCE, epsilon::<F>() * peak, F::new(0.0)));
        let kept = unfinished(&tableau, l1_size(coupling), floor);
        let mut bulges = 0usize;
        if tableau.crew.leads() && 2 * kept > size {
            bulges = collect_shifts(
                &tableau,
                kept,
                shifts,
                &shifts_of(matrix, window),
                comptime![window.bulges()],
            );
        }
        tableau.crew.sync();
        for line in range_stepped(1 + unit, kept + 1, width) {
            let spike = mul(coupling, conj(tableau.cells[tableau.z.index(1usize, line)]));
            tableau.set(line, 0usize, spike);
        }
        tableau.crew.sync();
        tableau.reduce(kept + 1);
        tableau.store(h, &view, turns, &turn_of(matrix, window.capacity), 1usize);

        let has_failed =
            !converged || stalls >= MOST_STALLS || (is_last_round != 0 && top + kept > 0);
        if has_failed {
            for line in range_stepped(unit, n, width) {
                Ledger::of(matrix, n).condemn(words, line, status::NO_CONVERGENCE);
            }
        }
        if tableau.crew.leads() {
            if top > 0 {
                h[hinge] = tableau.get(1usize, 0usize);
            }
            spans[2 * matrix] = top as u32;
            spans[2 * matrix + 1] = size as u32;
            deflated[matrix * PROGRESS + END] = select(has_failed, 0usize, top + kept) as u32;
            deflated[matrix * PROGRESS + BULGES] = bulges as u32;
            deflated[matrix * PROGRESS + STALLS] =
                select(kept < size || size == 0, 0usize, stalls + 1) as u32;
        }
    }
}

/// How many lines remain, once the blocks with a negligible spike are taken off the end.
#[cube]
fn unfinished<F: Real, N: Size>(tableau: &Tableau<F, N>, coupling: F, floor: F) -> usize {
    let mut last = tableau.n - 1;
    let mut deflates = true;
    while last > 0 && deflates {
        let first =
            last - usize::cast_from(opens_pair(&tableau.cells, &tableau.h, last - 1, tableau.n));
        let size = l1_size(Block::<F>::at::<N>(&tableau.cells, &tableau.h, first, last).first);
        let spike = coupling
            * max(
                l1_size(tableau.cells[tableau.z.index(1usize, first)]),
                l1_size(tableau.cells[tableau.z.index(1usize, last)]),
            );
        deflates =
            spike <= max(floor, epsilon::<F>() * select(size == F::new(0.0), coupling, size));
        last = select(deflates, first - 1, last);
    }
    last
}

/// Pairs the eigenvalues from line `kept` upwards. Returns how many pairs it saved.
#[cube]
fn collect_shifts<F: Real, N: Size>(
    tableau: &Tableau<F, N>,
    kept: usize,
    shifts: &mut [Entry<F, N>],
    view: &View,
    #[comptime] most: usize,
) -> usize {
    let mut bulges = 0usize;
    let mut last = kept;
    // The line of a single eigenvalue that has no companion yet, or 0.
    let mut waiting = 0usize;
    while last > 0 && bulges < most {
        let first =
            last - usize::cast_from(opens_pair(&tableau.cells, &tableau.h, last - 1, tableau.n));
        if first < last || waiting > 0 {
            let value = Block::<F>::at::<N>(&tableau.cells, &tableau.h, first, last).first;
            let other = select(first < last, first, waiting);
            let frequency = select(first < last, im(value), F::new(0.0));
            save(
                shifts,
                view,
                bulges,
                &Shifts::<F, N> {
                    first: tableau.get(other, other),
                    second: tableau.get(last, last),
                    frequency,
                },
            );
            bulges += 1;
            waiting = select(first < last, waiting, 0usize);
        } else {
            waiting = last;
        }
        last = first - 1;
    }
    bulges
}

const PLANNERS: usize = 128;

/// Finds the last unreduced block, and decides on its sweep. One that fits the window needs none.
#[cube(launch_unchecked)]
fn plan_sweep<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    shifts: &mut [Entry<F, N>],
    deflated: &[u32],
    progress: &mut [u32],
    count: usize,
    n: usize,
    #[comptime] window: Window,
) {
    let mut crew = Crew::new(comptime![Window::staffing(PLANNERS)]);
    if cube_pos() < count {
        let (view, words) = (window_of(cube_pos(), n, 0usize), cube_pos() * PROGRESS);
        let (end, stalls) = (deflated[words + END] as usize, deflated[words + STALLS] as usize);
        let mut split = 0usize;
        for k in range_stepped(1 + crew.unit, end, crew.width) {
            split = select(is_negligible(&*h, &view, k, end, tiny::<F>()), k, split);
        }
        let start = crew.greatest(split as u32) as usize;
        let mut bulges = 0usize;
        if end - start > comptime![window.deflation()] {
            bulges = deflated[words + BULGES] as usize;
            if stalls % EXCEPTIONAL_PERIOD == EXCEPTIONAL_PERIOD - 1 && crew.unit < bulges {
                let line = end - 1 - 2 * crew.unit;
                let reach = l1_size(h[view.index(line, line - 1)])
                    + l1_size(h[view.index(line - 1, line - 2)]);
                let attempt = 2 * (stalls / EXCEPTIONAL_PERIOD + crew.unit);
                save(
                    shifts,
                    &shifts_of(cube_pos(), window),
                    crew.unit,
                    &Shifts::<F, N>::exceptional(h[view.index(line, line)], reach, attempt),
                );
            }
        }
        if crew.leads() {
            if start > 0 {
                h[view.index(start, start - 1)] = zero::<F, N>();
            }
            progress[words + END] = end as u32;
            progress[words + START] = start as u32;
            progress[words + BULGES] = bulges as u32;
            progress[words + STALLS] = stalls as u32;
        }
    }
}
