//! Aggressive early deflation, and the loop that alternates it with sweeps.
//!
//! Braman, Byers and Mathias, "The multishift QR algorithm, part II", SIMAX 23 (2002). The window is not
//! reordered to deflate more: its swaps are serial, and cost more here than the sweeps that they save.

use cubecl::prelude::*;
use eigencube_base::status;

use super::chain::{duration, reflectors_len};
use super::sweep::{BULGES, END, PROGRESS, STALLS, START, Sweep, SweepBuffers};
use super::window::{Similarities, WindowConfig, Windows, unit_per_row, window_of};
use super::work::Work;
use crate::decomp::schur::int_workspace::IntWorkspace;
use crate::decomp::schur::iteration::{Progress, Shifts, is_negligible};
use crate::decomp::schur::workspace::SchurWorkspace;
use crate::dense::quasi_triangular::{Block, opens_pair};
use crate::device::{cube_dim, cube_pos};
use crate::group::UnitGroup;
use crate::scalar::*;
use crate::view::Operand;

/// Stalls between exceptional shifts.
const EXCEPTIONAL_STALLS: usize = 4;
/// After this many stalls, the spike need only be small beside the whole window.
const NORMWISE_DEFLATION_STALLS: usize = 6;
const MAX_STALLS: usize = 120;
/// As in LAPACK's `xLAQR0`, which also counts at least ten rows.
const MAX_ROUNDS_PER_ROW: usize = 30;
/// So many windows of a sweep are launched before the host knows its length, and keep the device busy while it finds out. Those
/// beyond the end do nothing.
const EARLY_WINDOWS: usize = 6;

impl Work<'_> {
    pub(super) fn iterate<F: Real>(&self) {
        let Self { gpu, batch, .. } = *self;
        let config = WindowConfig::choose(&gpu.limits, batch.dtype, batch.order.max(16));
        let similarities = Similarities::alloc::<F>(self, config.deflation().next_multiple_of(8));
        let reflectors = gpu.alloc::<F>(batch.count * reflectors_len(config) * batch.dtype.parts());
        let sweep = SweepBuffers::alloc::<F>(self, config);
        let deflated = gpu.alloc::<u32>(batch.count * PROGRESS);
        let units = unit_per_row(config.deflation() + 1).width;
        let rounds = MAX_ROUNDS_PER_ROW * batch.order.max(10);
        let mut unfinished = batch.order;
        for round in 0..rounds {
            let is_last = u32::from(round + 1 == rounds);
            // SAFETY: the buffers were allocated for `batch` and `config`. The first round reads no
            // progress, and each later one reads what the one before wrote.
            unsafe {
                deflate_window::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(batch.count),
                    cube_dim(units),
                    batch.dtype.parts(),
                    similarities.arg(self),
                    self.words.arg::<i32>(),
                    DeflationLaunch::new(sweep.arg(), deflated.arg::<u32>(), round, is_last),
                );
                self.spread::<F>(&similarities);
                plan_sweep::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(batch.count),
                    cube_dim(unit_per_row(PLANNING_UNITS).width),
                    batch.dtype.parts(),
                    self.h.arg(),
                    sweep.arg(),
                    deflated.arg::<u32>(),
                );
            }
            let wait = gpu.start_read(&sweep.progress);
            let take_window = |window: usize| {
                self.chase::<F>(&sweep, &reflectors, window * config.stride());
                self.follow_chain::<F>(&sweep, &reflectors, window * config.stride());
            };
            let early = (unfinished / config.stride()).min(EARLY_WINDOWS);
            (0..early).for_each(take_window);
            gpu.submit();

            let words = wait();
            let matrices = || words.chunks_exact(PROGRESS).take(batch.count);
            unfinished = matrices().map(|words| words[END] as usize).max().unwrap_or(0);
            if unfinished == 0 {
                return;
            }
            let durations = matrices().map(|words| {
                duration((words[END] - words[START]) as usize, words[BULGES] as usize)
            });
            (early..durations.fold(0, usize::max).div_ceil(config.stride())).for_each(take_window);
        }
    }
}

/// One round of early deflation.
#[derive(CubeType, CubeLaunch)]
struct Deflation<F: Real, N: Size> {
    /// It holds the progress before this round, and takes the next shifts.
    sweep: Sweep<F, N>,
    /// The progress after it, which `plan_sweep` completes.
    deflated: Box<[u32]>,
    round: usize,
    is_last_round: u32,
}

/// Splits blocks off the last unfinished rows, for as long as their coupling to the rest, the *spike*, is negligible. A copy of
/// the other rows gives the next shifts.
#[cube(launch_unchecked)]
fn deflate_window<F: Real, N: Size>(
    windows: &mut Windows<F, N>,
    words: &mut [i32],
    deflation: &mut Deflation<F, N>,
) {
    let config = comptime![deflation.sweep.config];
    let (count, n) = (windows.count, windows.n);
    let (round, is_last_round) = (deflation.round, deflation.is_last_round);
    let matrix = min(cube_pos(), count - 1);
    let end =
        if round == 0 { n } else { deflation.sweep.progress[matrix * PROGRESS + END] as usize };
    let stalls = if round == 0 {
        round
    } else {
        deflation.sweep.progress[matrix * PROGRESS + STALLS] as usize
    };
    let size = min(end, comptime![config.deflation()]);
    let top = end - size;
    // Row 0 stands for the one above the window, and column 0 for the spike.
    let mut workspace = SchurWorkspace::<F, N>::new(
        size + 1,
        comptime![unit_per_row(config.deflation() + 1)],
        true,
    );
    if cube_pos() < count {
        let (view, unit, width) =
            (window_of(matrix, n, top), workspace.group.unit, workspace.group.width);
        let subdiagonal = view.index(0usize, 0usize) - min(top, 1usize);
        let coupling = select(top > 0, windows.h[subdiagonal], zero::<F, N>());
        let own_largest = workspace.load(&windows.h, &view, 1usize);
        let largest = from_high_word::<F>(workspace.group.greatest(own_largest));
        let floor = max(
            tiny::<F>(),
            select(stalls >= NORMWISE_DEFLATION_STALLS, epsilon::<F>() * largest, F::new(0.0)),
        );
        let mut progress = Progress::new(size + 1);
        let mut kept = size;
        while progress.goes_on() && progress.end > kept {
            workspace.advance(&mut progress, largest, epsilon::<F>());
            kept = unfinished(&workspace, progress.end, kept, l1_size(coupling), floor);
        }
        let mut bulges = 0usize;
        if 2 * kept > size {
            let mut rest = copy_of(&workspace, kept + 1, config);
            let tolerance = select(stalls == 0, shift_tolerance::<F>(), epsilon::<F>());
            let converged = rest.iterate(largest, tolerance);
            if converged && rest.group.leads() {
                bulges = collect_shifts(&rest, kept, &mut deflation.sweep, matrix);
            }
        }
        workspace.group.sync();
        for row in range_stepped(1 + unit, kept + 1, width) {
            let spike = mul(coupling, conj(workspace.cells[workspace.z.index(1usize, row)]));
            workspace.set(row, 0usize, spike);
        }
        workspace.group.sync();
        workspace.reduce(kept + 1);
        windows.store(&workspace, &view, matrix, 1usize);

        let has_failed =
            progress.has_failed() || stalls >= MAX_STALLS || (is_last_round != 0 && top + kept > 0);
        if has_failed {
            for row in range_stepped(unit, n, width) {
                IntWorkspace::of(matrix, n).record_failure(words, row, status::NO_CONVERGENCE);
            }
        }
        if workspace.group.leads() {
            if top > 0 {
                windows.h[subdiagonal] = workspace.get(1usize, 0usize);
            }
            windows.set_span(matrix, top, size);
            deflation.deflated[matrix * PROGRESS + END] =
                select(has_failed, 0usize, top + kept) as u32;
            deflation.deflated[matrix * PROGRESS + BULGES] = bulges as u32;
            deflation.deflated[matrix * PROGRESS + STALLS] =
                select(kept < size || size == 0, 0usize, stalls + 1) as u32;
        }
    }
}

/// How many of the `kept` rows remain, once the blocks with a negligible spike are taken off the end. The rows before `converged`
/// are not in Schur form.
#[cube]
fn unfinished<F: Real, N: Size>(
    workspace: &SchurWorkspace<F, N>,
    converged: usize,
    kept: usize,
    coupling: F,
    floor: F,
) -> usize {
    let mut last = kept;
    let mut deflates = true;
    while last >= converged && deflates {
        let first = last
            - usize::cast_from(opens_pair(&workspace.cells, &workspace.h, last - 1, workspace.n));
        let size = l1_size(Block::<F>::at::<N>(&workspace.cells, &workspace.h, first, last).first);
        let spike = coupling
            * max(
                l1_size(workspace.cells[workspace.z.index(1usize, first)]),
                l1_size(workspace.cells[workspace.z.index(1usize, last)]),
            );
        deflates =
            spike <= max(floor, epsilon::<F>() * select(size == F::new(0.0), coupling, size));
        last = select(deflates, first - 1, last);
    }
    last
}

/// Shifts bear only on the speed of convergence, and more digits than these would gain less time than they take. After a stall
/// they get all.
#[cube]
fn shift_tolerance<F: Real>() -> F {
    constant::<F>(comptime![F::EPS.powf(0.25)])
}

/// The first `n` rows and columns of `H`, without `Z`.
#[cube]
fn copy_of<F: Real, N: Size>(
    workspace: &SchurWorkspace<F, N>,
    n: usize,
    #[comptime] config: WindowConfig,
) -> SchurWorkspace<F, N> {
    let mut copy =
        SchurWorkspace::<F, N>::new(n, comptime![unit_per_row(config.deflation() + 1)], false);
    let col = copy.group.unit;
    if col < n {
        for row in 0..n {
            copy.set(row, col, workspace.get(row, col));
        }
    }
    copy.group.sync();
    copy
}

/// Pairs the eigenvalues from row `kept` upwards. Returns how many pairs it saved.
#[cube]
fn collect_shifts<F: Real, N: Size>(
    workspace: &SchurWorkspace<F, N>,
    kept: usize,
    sweep: &mut Sweep<F, N>,
    matrix: usize,
) -> usize {
    let max_bulges = comptime![sweep.config.bulges()];
    let mut bulges = 0usize;
    let mut last = kept;
    // The row of a single eigenvalue that has no companion yet, or 0.
    let mut unpaired = 0usize;
    while last > 0 && bulges < max_bulges {
        let first = last
            - usize::cast_from(opens_pair(&workspace.cells, &workspace.h, last - 1, workspace.n));
        if first < last || unpaired > 0 {
            let value = Block::<F>::at::<N>(&workspace.cells, &workspace.h, first, last).first;
            let other = select(first < last, first, unpaired);
            let frequency = select(first < last, im(value), F::new(0.0));
            sweep.store_shifts(
                matrix,
                bulges,
                &Shifts::<F, N> {
                    first: workspace.get(other, other),
                    second: workspace.get(last, last),
                    frequency,
                },
            );
            bulges += 1;
            unpaired = select(first < last, unpaired, 0usize);
        } else {
            unpaired = last;
        }
        last = first - 1;
    }
    bulges
}

/// The units that look for a matrix's last negligible entry.
const PLANNING_UNITS: usize = 128;

/// Finds the last unreduced block, and decides on its sweep. One that fits the window needs none.
#[cube(launch_unchecked)]
fn plan_sweep<F: Real, N: Size>(h: &mut Operand<F, N>, sweep: &mut Sweep<F, N>, deflated: &[u32]) {
    let config = comptime![sweep.config];
    let (count, n) = (h.count, h.rows);
    let mut group = UnitGroup::new(comptime![unit_per_row(PLANNING_UNITS)]);
    if cube_pos() < count {
        let (view, words) = (window_of(cube_pos(), n, 0usize), cube_pos() * PROGRESS);
        let (end, stalls) = (deflated[words + END] as usize, deflated[words + STALLS] as usize);
        let mut split = 0usize;
        for k in range_stepped(1 + group.unit, end, group.width) {
            split = select(
                is_negligible(&h.entries, &view, k, end, epsilon::<F>(), tiny::<F>()),
                k,
                split,
            );
        }
        let start = group.greatest(split as u32) as usize;
        let mut bulges = 0usize;
        if end - start > comptime![config.deflation()] {
            bulges = deflated[words + BULGES] as usize;
            if stalls % EXCEPTIONAL_STALLS == EXCEPTIONAL_STALLS - 1 && group.unit < bulges {
                let row = end - 1 - 2 * group.unit;
                let reach = l1_size(h.entries[view.index(row, row - 1)])
                    + l1_size(h.entries[view.index(row - 1, row - 2)]);
                let attempt = 2 * (stalls / EXCEPTIONAL_STALLS + group.unit);
                sweep.store_shifts(
                    cube_pos(),
                    group.unit,
                    &Shifts::<F, N>::exceptional(h.entries[view.index(row, row)], reach, attempt),
                );
            }
        }
        if group.leads() {
            if start > 0 {
                h.entries[view.index(start, start - 1)] = zero::<F, N>();
            }
            sweep.progress[words + END] = end as u32;
            sweep.progress[words + START] = start as u32;
            sweep.progress[words + BULGES] = bulges as u32;
            sweep.progress[words + STALLS] = stalls as u32;
        }
    }
}
