//! Matrices of any order, a panel at a time, as in LAPACK's `?lasyf`.
//!
//! Both triangles are kept, so that any column can be read as a contiguous row. A panel ends after
//! `PANEL − 1` or `PANEL` columns, so only the device knows where the next one starts. The host
//! enqueues enough rounds for the shorter kind, and those beyond the end do nothing.

mod interchange;
mod panel;
mod update;

use cubecl::prelude::*;

use super::form::{Form, NOT_ELIMINATED, pivot};
use super::plan::PANEL;
use super::{Spec, summary};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Buffer, Gpu, Matrices};

/// What the rounds share. Everything is dense over the batch.
struct Work {
    spec: Spec,
    entries: Buffer,
    pivots: Buffer,
    /// The panel's `PANEL` columns of `L·D`, each contiguous.
    products: Buffer,
    /// Where each line has got to within the panel.
    positions: Buffer,
    /// For each column of the panel, the line that has come to it. Then for each, where its own went.
    moves: Buffer,
}

/// A word per matrix: the columns that were done before a round, and after it.
struct Round {
    start: Buffer,
    end: Buffer,
}

pub(super) fn factor<F: Real>(gpu: &Gpu, spec: Spec, a: &Matrices, columns: usize) -> [Buffer; 3] {
    let batch = spec.batch;
    let work = Work {
        spec,
        entries: gpu.alloc::<F>(batch.scalars()),
        pivots: gpu.alloc::<u32>(batch.lines()),
        products: gpu.alloc::<F>(batch.lines() * PANEL * batch.dtype.parts()),
        positions: gpu.alloc::<u32>(batch.lines()),
        moves: gpu.alloc::<u32>(batch.count * 2 * PANEL),
    };
    let mut round =
        Round { start: gpu.alloc::<u32>(batch.count), end: gpu.alloc::<u32>(batch.count) };
    // SAFETY: `factor` checked `a` against `batch`, and the rest was just allocated for it.
    unsafe {
        complete::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            a.buffer.arg::<F>(),
            a.view(),
            spec.form(),
            work.entries.arg::<F>(),
            work.pivots.arg::<u32>(),
            round.start.arg::<u32>(),
        );
    }
    for done in (0..columns).step_by(PANEL - 1) {
        panel::eliminate::<F>(gpu, &work, &round, columns);
        interchange::apply::<F>(gpu, &work, &round);
        update::subtract::<F>(gpu, &work, &round, batch.order - columns.min(done + PANEL - 1));
        std::mem::swap(&mut round.start, &mut round.end);
        gpu.notify();
    }
    let Work { entries, pivots, .. } = work;
    let dense = Matrices::dense(entries.clone(), batch.order, batch.order);
    let status = summary::screen(gpu, spec, &dense, &pivots);
    [entries, pivots, status]
}

#[cube(launch_unchecked)]
fn complete<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    form: Form,
    entries: &mut [Entry<F, N>],
    pivots: &mut [u32],
    done: &mut [u32],
) {
    let (matrix, j, i) = locate(flat_pos(), form.n);
    if matrix < form.count {
        entries[flat_pos()] = form.given(a, &view.matrix(matrix), i, j);
        if j == 0 {
            pivots[matrix * form.n + i] = pivot(i, NOT_ELIMINATED);
            if i == 0 {
                done[matrix] = 0u32;
            }
        }
    }
}
