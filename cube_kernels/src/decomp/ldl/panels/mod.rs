//! Matrices of any order, a panel at a time, as in LAPACK's `?lasyf`.
//!
//! Both triangles are kept, so that any column can be read as a contiguous row. A panel ends after
//! `PANEL − 1` or `PANEL` columns, so only the device knows where the next one starts. The host
//! enqueues enough rounds for the shorter kind, and those beyond the end do nothing.

mod interchange;
mod panel;
mod plan;
mod rows;
mod update;
mod workspace;

use cubecl::prelude::*;
use eigencube_base::Shape;

use self::workspace::{PANEL, Round, Workspace};
use super::form::{NOT_ELIMINATED, pivot};
use super::problem::{Input, Problem};
use super::summary::factor_status;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::pivot_exchange::PivotSearch;
use crate::scalar::*;
use crate::view::{Matrices, locate};

pub(super) fn factor<F: Real>(gpu: &Gpu, problem: Problem) -> [Buffer; 3] {
    PivotSearch::with_retry(gpu, problem.batch().count, |search| attempt::<F>(gpu, problem, search))
}

fn attempt<F: Real>(gpu: &Gpu, problem: Problem, search: &PivotSearch) -> [Buffer; 3] {
    let (Problem { spec, columns, .. }, batch) = (problem, problem.batch());
    let work = Workspace {
        spec,
        columns,
        entries: Matrices::alloc(gpu, batch),
        pivots: gpu.alloc::<u32>(batch.total_rows()),
        products: Matrices::alloc(gpu, Shape { rows: PANEL, ..batch.shape() }),
        moves: gpu.alloc::<u32>(batch.count * 2 * PANEL),
    };
    let mut round =
        Round { start: gpu.alloc::<u32>(batch.count), end: gpu.alloc::<u32>(batch.count) };
    // SAFETY: `factor` checked the problem against `batch`, and the rest was just allocated for it.
    unsafe {
        complete::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            problem.arg(),
            InitialStateLaunch::new(
                work.entries.buffer().arg::<F>(),
                work.pivots.arg::<u32>(),
                round.start.arg::<u32>(),
            ),
        );
    }
    for done in (0..columns).step_by(PANEL - 1) {
        panel::eliminate::<F>(gpu, &work, &round, search, batch.order - done);
        interchange::apply::<F>(gpu, &work, &round);
        update::subtract::<F>(gpu, &work, &round, batch.order - columns.min(done + PANEL - 1));
        std::mem::swap(&mut round.start, &mut round.end);
        gpu.pass_on(done == 0);
    }
    let status = factor_status(gpu, spec, &work.entries, &work.pivots);
    [work.entries.into_buffer(), work.pivots, status]
}

/// What the first round starts from: both triangles, and no column eliminated.
#[derive(CubeType, CubeLaunch)]
struct InitialState<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    pivots: Box<[u32]>,
    done: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn complete<F: Real, N: Size>(input: Input<F, N>, state: &mut InitialState<F, N>) {
    let n = input.form.n;
    let (matrix, j, i) = locate(flat_pos(), n);
    if matrix < input.form.count {
        state.entries[flat_pos()] =
            input.form.given(&input.a.entries, &input.a.view.matrix(matrix), i, j);
        if j == 0 {
            state.pivots[matrix * n + i] = pivot(i, NOT_ELIMINATED);
            if i == 0 {
                state.done[matrix] = 0u32;
            }
        }
    }
}
