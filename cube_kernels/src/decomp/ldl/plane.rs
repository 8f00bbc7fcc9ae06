//! The whole factorisation in one launch, with a column in the registers of each lane.
//!
//! No line moves: a lane only tracks where its own has got to, and the interchanges are made on the
//! way out. Lanes show their columns in shared memory, where any can be read by a run-time index.
//! Once a line is eliminated, its place there holds its column of the factors.

use cubecl::prelude::*;

use super::Spec;
use super::blocks::Pair;
use super::form::*;
use super::pivoting::{Peak, is_doubtful, multiplier, settle};
use crate::device::gpu::{cube_dim, cube_pos, unit_by_plane};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Buffer, Dtype, Gpu, Matrices, status};

/// A cube is one plane, which gives `capacity` lanes to each matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lanes {
    capacity: usize,
    plane: usize,
    /// The padding spreads the lanes' wide stores over the banks.
    pitch: usize,
}

impl Lanes {
    pub(super) fn new(capacity: usize, plane: usize, dtype: Dtype) -> Self {
        Self { capacity, plane, pitch: capacity + 16 / dtype.entry_bytes() }
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        self.plane * (self.pitch * dtype.entry_bytes() + size_of::<u32>())
    }

    fn teams(self) -> usize {
        self.plane / self.capacity
    }
}

pub(super) fn factor<F: Real>(
    gpu: &Gpu,
    lanes: Lanes,
    spec: Spec,
    a: &Matrices,
    columns: usize,
) -> [Buffer; 3] {
    let batch = spec.batch;
    let entries = gpu.alloc::<F>(batch.scalars());
    let [pivots, status] = [batch.lines(), batch.count].map(|len| gpu.alloc::<u32>(len));
    // SAFETY: `factor` checked `a` against `batch`, and that `lanes` holds its order. The outputs were
    // just allocated for it.
    unsafe {
        ldl_in_plane::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(lanes.teams())),
            cube_dim(lanes.plane),
            batch.dtype.parts(),
            a.buffer.arg::<F>(),
            a.view(),
            spec.form(),
            entries.arg::<F>(),
            pivots.arg::<u32>(),
            status.arg::<u32>(),
            columns,
            lanes,
        );
    }
    [entries, pivots, status]
}

/// Where the column of one of a team's lines starts in shared memory.
#[cube]
fn start(team: &Team, line: usize, #[comptime] lanes: Lanes) -> usize {
    (line * lanes.teams() + team.index) * lanes.pitch
}

#[cube(launch_unchecked)]
fn ldl_in_plane<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    form: Form,
    entries: &mut [Entry<F, N>],
    pivots: &mut [u32],
    codes: &mut [u32],
    columns: usize,
    #[comptime] lanes: Lanes,
) {
    let team = Team::new(lanes.capacity, lanes.plane);
    let (n, line, nothing) = (form.n, team.lane, zero::<F, N>());
    let mut shown =
        Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![lanes.plane * lanes.pitch], 16usize);
    let mut line_at = Shared::<[u32]>::new_slice(lanes.plane);
    // Surplus teams repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = cube_pos() * lanes.teams() + team.index;
    let view = view.matrix(min(matrix, form.count - 1));

    let own = start(&team, line, lanes);
    let mut column = Array::<Entry<F, N>>::new(lanes.capacity);
    #[unroll]
    for i in 0..lanes.capacity {
        column[i] = form.given(a, &view, min(n - 1, i), min(line, n - 1));
    }
    #[unroll]
    for i in 0..lanes.capacity {
        shown[own + i] = column[i];
    }
    line_at[unit_by_plane(lanes.plane)] = line as u32;
    sync_cube();

    let mut position = line;
    // Of the line that ends up at this lane's number.
    let mut word = pivot(line, NOT_ELIMINATED);
    let mut k = 0usize;
    let mut is_singular = false;
    while team.any_in_plane(k < columns) {
        let is_active = k < columns;
        let is_open = position >= k && line < n;
        let first = line_at[min(k, n - 1) * lanes.teams() + team.index] as usize;
        let first_start = start(&team, first, lanes);
        let (in_first, diagonal) =
            (shown[first_start + line], form.diagonal(shown[first_start + first]));
        let mut peak = Peak::<F>::none();
        peak.offer(
            &form,
            select(is_open && line != first, in_first, nothing),
            min(position, n - 1),
            line,
        );
        peak.share(&team);

        let is_doubtful = is_active && is_doubtful(diagonal, peak.size);
        let rival = select(is_doubtful, peak.name(), first);
        let rival_start = start(&team, rival, lanes);
        let (in_rival, rival_diagonal) =
            (shown[rival_start + line], form.diagonal(shown[rival_start + rival]));
        // The two triangles round apart, but both lines share the first one's peak.
        // NaN must not reach the reduction, where lanes could then disagree.
        let is_larger = is_open && line != rival && line != first && l1_size(in_rival) > peak.size;
        let size = select(is_larger, l1_size(in_rival), peak.size);
        let (moves, pairs) = settle(diagonal, rival_diagonal, peak.size, team.greatest::<F>(size));
        let (moves, is_pair) = (is_doubtful && moves, is_doubtful && pairs);

        let last = select(moves, rival, first);
        let last_start = select(moves, rival_start, first_start);
        let last_diagonal = select(moves, rival_diagonal, diagonal);
        let (partner, seat) =
            (select(moves, peak.position(&form), k), k + usize::cast_from(is_pair));
        let coupling = shown[first_start + last];
        let mut of_first = nothing;
        let mut of_last = select(moves, in_rival, in_first);
        if is_pair {
            let (left, right) = Pair::<F, N>::new(&form, diagonal, coupling, last_diagonal)
                .solve_row(in_first, of_last);
            of_first = left;
            of_last = right;
        } else {
            of_last = multiplier(of_last, last_diagonal);
        }
        let (first_factor, last_factor) = (-form.star(of_first), -form.star(of_last));
        #[unroll]
        for i in 0..lanes.capacity {
            let updated = mul_add(shown[first_start + i], first_factor, column[i]);
            column[i] = mul_add(shown[last_start + i], last_factor, updated);
        }
        sync_cube();

        if is_active {
            is_singular = is_singular || (!is_pair && is_zero(last_diagonal));
            position = select(line == last, seat, select(position == seat, partner, position));
            line_at[position * lanes.teams() + team.index] = line as u32;
            let is_below = position > seat;
            if is_below {
                #[unroll]
                for i in 0..lanes.capacity {
                    shown[own + i] = column[i];
                }
            }
            let above = select(is_pair && line == first, coupling, nothing);
            shown[last_start + line] =
                select(is_below, of_last, select(line == last, last_diagonal, above));
            if is_pair {
                shown[first_start + line] =
                    select(is_below, of_first, select(line == first, diagonal, nothing));
            }
            let kind = select(is_pair, SECOND_OF_PAIR, SINGLE);
            word = select(
                line == seat,
                pivot(partner, kind),
                select(line == k, pivot(k, FIRST_OF_PAIR), word),
            );
            k = seat + 1;
        }
        sync_cube();
    }

    // NaN and infinity move, but never vanish, so the factors show those of the input too.
    let mut largest = 0u32;
    let is_real = line < n && matrix < form.count;
    if is_real {
        for row in 0..n {
            let x = shown
                [start(&team, line_at[row * lanes.teams() + team.index] as usize, lanes) + line];
            let x = select(
                row < k || position > row,
                x,
                select(position == row, form.diagonal(x), nothing),
            );
            largest = max(largest, entry_magnitude(x));
            entries[(matrix * n + row) * n + position] = x;
        }
        pivots[matrix * n + line] = word;
    }
    let is_finite = team.greatest::<u32>(largest) <= form.largest;
    if is_real && team.leads() {
        codes[matrix] = select(
            is_finite,
            select(is_singular, status::SINGULAR, status::OK),
            status::NON_FINITE,
        );
    }
}
