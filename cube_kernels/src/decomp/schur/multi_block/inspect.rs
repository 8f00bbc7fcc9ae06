//! The steps that estimate the errors of a finished form's eigenvalues. Each gives an eigenvalue to a plane.

use cubecl::prelude::*;
use eigencube_base::schur::Domain;

use super::work::{Work, WorkArrays};
use crate::decomp::schur::int_workspace::IntWorkspace;
use crate::decomp::schur::problem::{Balance, BalanceOutput};
use crate::decomp::schur::sensitivity::Scratch;
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Inspect {
    /// Records each eigenvalue's scale, and writes the balance if one is given.
    Scales {
        checks: bool,
    },
    Classify(Domain),
}

impl Inspect {
    fn domain(self) -> Domain {
        if let Self::Classify(domain) = self { domain } else { Domain::Everywhere }
    }
}

impl Work<'_> {
    pub(super) fn inspect<F: Real>(
        &self,
        step: Inspect,
        a: &Matrices,
        balance: Option<&Balance>,
        tolerance: f64,
    ) {
        let Self { gpu, batch, .. } = *self;
        assert!(self.z.is_some(), "scales come from the vectors");
        let room = if matches!(step, Inspect::Classify(_)) { batch } else { self.placeholder() };
        let [parts_re, parts_im] = [(); 2].map(|()| gpu.alloc::<F>(room.scalars()));
        // SAFETY: `a` is the problem's matrices, and what a step touches was allocated for their batch.
        unsafe {
            inspect_eigenvalues::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.arg(),
                self.arg(),
                InspectionLaunch::new(
                    parts_re.arg::<F>(),
                    parts_im.arg::<F>(),
                    F::from_f64(tolerance),
                    balance.cloned().unwrap_or_else(|| Balance::alloc::<F>(gpu, 0)).arg::<F>(),
                    u32::from(balance.is_some()),
                    gpu.limits.plane,
                    step,
                ),
            );
        }
    }
}

#[derive(CubeType, CubeLaunch)]
struct Inspection<F: Real, N: Size> {
    /// This and the next hold the [`Scratch`] of [`Inspect::Classify`].
    parts_re: Box<[Entry<F, N>]>,
    parts_im: Box<[Entry<F, N>]>,
    tolerance: F,
    /// A placeholder if `with_balance` is zero.
    balance: BalanceOutput<F>,
    with_balance: u32,
    #[cube(comptime)]
    plane: usize,
    #[cube(comptime)]
    step: Inspect,
}

#[cube(launch_unchecked)]
fn inspect_eigenvalues<F: Real, N: Size>(
    a: Operand<F, N>,
    work: &mut WorkArrays<F, N>,
    inspection: &mut Inspection<F, N>,
) {
    let step = comptime![inspection.step];
    let (group, n) = (LaneGroup::full_plane(inspection.plane), work.n);
    let (matrix, index) = (group.flat_index() / n, group.flat_index() % n);
    if matrix < work.count {
        let (iwork, dense) = (IntWorkspace::of(matrix, n), View::row_major(matrix * n * n, n));
        if comptime![matches!(step, Inspect::Classify(_))] {
            let scratch = Scratch { view: dense.transposed(), col: index };
            let domain = comptime![step.domain()];
            iwork.classify(
                &mut work.words,
                &work.h,
                &dense,
                &mut inspection.parts_re,
                &mut inspection.parts_im,
                &scratch,
                inspection.tolerance,
                &group,
                domain,
            );
        } else {
            let checks = comptime![step == Inspect::Scales { checks: true }];
            iwork.record_scale(
                &mut work.words,
                &work.h,
                &dense,
                &work.z,
                &dense,
                &a.entries,
                &a.view.matrix(matrix),
                index,
                &group,
                checks,
            );
            if inspection.with_balance != 0 && group.leads() {
                iwork.write_balance::<F>(&work.words, &mut inspection.balance, matrix, index);
            }
        }
    }
}
