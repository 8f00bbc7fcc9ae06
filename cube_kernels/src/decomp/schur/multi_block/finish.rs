//! The steps that adjust and write a finished form, as launches of their own. Each gives a column to a unit.

use cubecl::prelude::*;

use super::work::{Work, WorkArrays};
use crate::decomp::schur::int_workspace::IntWorkspace;
use crate::decomp::schur::problem::{Form, FormOutput};
use crate::device::flat_pos;
use crate::scalar::*;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Finish {
    Snap,
    ClearNullBlock,
    Phase,
    WriteOutput,
    PairUp,
    Copy,
}

impl Work<'_> {
    /// Only the steps that write a `form` need one.
    pub(super) fn finish<F: Real>(&self, steps: &[Finish], form: Option<&Form>, tolerance: f64) {
        let Self { gpu, batch, .. } = *self;
        assert!(
            form.is_some() && self.z.is_some()
                || !steps
                    .iter()
                    .any(|step| matches!(step, Finish::Phase | Finish::WriteOutput | Finish::Copy))
        );
        let form = form.cloned().unwrap_or_else(|| Form::alloc::<F>(gpu, self.placeholder()));
        let phases = gpu.alloc::<F>(batch.total_rows() * batch.dtype.parts());
        for &step in steps {
            // SAFETY: every buffer that a step touches was allocated for `batch`.
            unsafe {
                finish_columns::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    self.arg(),
                    form.arg(),
                    FinishingLaunch::new(phases.arg::<F>(), F::from_f64(tolerance), step),
                );
            }
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct Finishing<F: Real, N: Size> {
    /// One for each column, which [`Finish::Phase`] leaves for [`Finish::WriteOutput`].
    phases: Box<[Entry<F, N>]>,
    tolerance: F,
    #[cube(comptime)]
    step: Finish,
}

#[cube(launch_unchecked)]
fn finish_columns<F: Real, N: Size>(
    work: &mut WorkArrays<F, N>,
    form: &mut FormOutput<F, N>,
    finishing: &mut Finishing<F, N>,
) {
    let step = comptime![finishing.step];
    let (n, largest) = (work.n, work.largest);
    let (matrix, col) = (flat_pos() / n, flat_pos() % n);
    if matrix < work.count {
        let (iwork, dense) = (IntWorkspace::of(matrix, n), View::row_major(matrix * n * n, n));
        if comptime![step == Finish::Snap] {
            iwork.snap(&mut work.words, &mut work.h, &dense, col);
        } else if comptime![step == Finish::ClearNullBlock] {
            iwork.clear_null_block(&mut work.words, &mut work.h, &dense, col, finishing.tolerance);
        } else if comptime![step == Finish::Phase] {
            finishing.phases[flat_pos()] =
                iwork.phase(&mut work.words, &work.h, &dense, &work.z, &dense, col, largest);
        } else if comptime![step == Finish::WriteOutput] {
            let row = View::row_major(matrix * n, n);
            let status_word = iwork.write_output(
                &work.words,
                &work.h,
                &dense,
                &work.z,
                &dense,
                &finishing.phases,
                &row,
                &mut form.factors,
                matrix,
                col,
            );
            if col == 0 {
                form.status[matrix] = status_word;
            }
        } else if comptime![step == Finish::PairUp] {
            iwork.pair_up(&mut work.words, &work.h, &dense, col, largest);
        } else {
            iwork.copy_column(
                &work.words,
                &work.h,
                &dense,
                &work.z,
                &dense,
                &mut form.factors,
                matrix,
                col,
            );
        }
    }
}
