//! Reorders a Schur form a window at a time. Half a window of chosen lines travels up together.
//!
//! Kressner, "Block algorithms for reordering standard and generalized Schur forms", TOMS 32 (2006).

use cubecl::prelude::*;

use super::Work;
use super::spread::{turn_of, window_of};
use crate::decomp::schur::blocks::opens_pair;
use crate::decomp::schur::ledger::*;
use crate::decomp::schur::plan::Window;
use crate::decomp::schur::tableau::Tableau;
use crate::device::gpu::{cube_dim, cube_pos, flat_pos};
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Buffer, Matrices, status};

impl Work<'_> {
    /// Takes over a finished form.
    pub(super) fn adopt<F: Real>(&self, [t, z]: [&Matrices; 2], status: &Buffer, chosen: &Buffer) {
        let Self { gpu, batch, .. } = *self;
        // SAFETY: the entry point checked the arguments against `batch`, and the rest was allocated for it.
        unsafe {
            copy_form::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                t.buffer.arg::<F>(),
                t.view(),
                z.buffer.arg::<F>(),
                z.view(),
                status.arg::<u32>(),
                chosen.arg::<u32>(),
                self.h.arg::<F>(),
                self.z.as_ref().expect("a form has vectors").arg::<F>(),
                self.words.arg::<i32>(),
                batch.count,
                batch.order,
            );
        }
    }

    pub(super) fn sort<F: Real>(&self) {
        let Self { gpu, batch, .. } = *self;
        let capacity = Window::choose(&gpu.limits, batch.dtype, batch.order).capacity;
        let turns = self.turns::<F>(capacity);
        // A group holds at least a quarter of a window, and moves at least that far in a round.
        let rounds = (batch.order.div_ceil(capacity / 4) + 2).pow(2);
        for round in 0..rounds {
            // SAFETY: the buffers were allocated for `batch` and `capacity`.
            unsafe {
                sort_window::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes(batch.count),
                    cube_dim(Window::staffing(capacity).width),
                    batch.dtype.parts(),
                    self.h.arg::<F>(),
                    self.words.arg::<i32>(),
                    turns.entries.arg::<F>(),
                    turns.spans.arg::<u32>(),
                    batch.count,
                    batch.order,
                    u32::from(round + 1 == rounds),
                    capacity,
                );
            }
            self.spread::<F>(&turns);
            let is_idle = || {
                gpu.read(&turns.spans).chunks_exact(2).take(batch.count).all(|span| span[1] == 0)
            };
            if batch.order < capacity || (round % 8 == 0 && is_idle()) {
                return;
            }
        }
    }
}

#[cube(launch_unchecked)]
fn copy_form<F: Real, N: Size>(
    t: &[Entry<F, N>],
    t_view: View,
    vectors: &[Entry<F, N>],
    vectors_view: View,
    codes: &[u32],
    chosen: &[u32],
    h: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    words: &mut [i32],
    count: usize,
    n: usize,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        h[flat_pos()] = t_view.matrix(matrix).read(t, row, col);
        z[flat_pos()] = vectors_view.matrix(matrix).read(vectors, row, col);
        if row == 0 {
            let ledger = Ledger::of(matrix, n);
            words[ledger.at(CHOSEN, col)] = i32::cast_from(chosen[matrix * n + col] != 0);
            words[ledger.at(VERDICT, col)] = codes[matrix] as i32;
            words[ledger.at(LIFT, col)] = 0;
        }
    }
}

#[cube(launch_unchecked)]
fn sort_window<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    words: &mut [i32],
    turns: &mut [Entry<F, N>],
    spans: &mut [u32],
    count: usize,
    n: usize,
    is_last_round: u32,
    #[comptime] capacity: usize,
) {
    if cube_pos() < count {
        let ledger = Ledger::of(cube_pos(), n);
        let (top, size) =
            next_span(&*h, &window_of(cube_pos(), n, 0usize), &*words, &ledger, capacity);
        let mut tableau = Tableau::<F, N>::new(size, comptime![Window::staffing(capacity)], true);
        let view = window_of(cube_pos(), n, top);
        tableau.load(&*h, &view, 0usize);
        let (placed, is_stable) = tableau.sort(&*words, &ledger, top);
        sync_cube();
        tableau.store(h, &view, turns, &turn_of(cube_pos(), capacity), 0usize);
        for line in range_stepped(tableau.crew.unit, size, tableau.crew.width) {
            words[ledger.at(CHOSEN, top + line)] = i32::cast_from(line < placed);
            ledger.condemn(
                words,
                top + line,
                select(is_stable && is_last_round == 0, status::OK, status::NO_CONVERGENCE),
            );
        }
        if tableau.crew.leads() {
            spans[2 * cube_pos()] = top as u32;
            spans[2 * cube_pos() + 1] = size as u32;
        }
    }
}

/// The window that ends with the first group of chosen lines that are out of place. It is empty if
/// there are none, or if the matrix has failed.
#[cube]
fn next_span<F: Real, N: Size>(
    h: &[Entry<F, N>],
    view: &View,
    words: &[i32],
    ledger: &Ledger,
    #[comptime] capacity: usize,
) -> (usize, usize) {
    let n = ledger.n;
    // The lines before `first` are in place, and the group ends before `end`.
    let mut first = 0usize;
    let mut end = 0usize;
    let mut travellers = 0usize;
    let mut k = select(ledger.greatest(words, VERDICT) == 0, 0usize, n);
    while k < n && (travellers + 2 < capacity / 2 || k + 2 <= first + capacity) {
        let next = k + 1 + usize::cast_from(opens_pair(h, view, k, n));
        if words[ledger.at(CHOSEN, k)] != 0 || words[ledger.at(CHOSEN, next - 1)] != 0 {
            travellers += select(k == first, 0usize, next - k);
            first = select(k == first, next, first);
            end = next;
        }
        k = next;
    }
    let mut top = max(first, max(end, capacity) - capacity);
    if top > first {
        top += usize::cast_from(opens_pair(h, view, top - 1, n));
    }
    (min(top, n - 1), end - top)
}
