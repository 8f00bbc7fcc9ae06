//! The steps that judge a finished form or its eigenvectors. Each gives a line to a plane.

use cubecl::prelude::*;

use super::Work;
use crate::decomp::schur::domain::Domain;
use crate::decomp::schur::ledger::Ledger;
use crate::decomp::schur::publish::BalanceOf;
use crate::decomp::schur::sensitivity::Scratch;
use crate::decomp::schur::vectors::Spectrum;
use crate::decomp::schur::{Balance, Eigen};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Buffer, Matrices};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Inspect {
    /// Notes each eigenvalue's scale, and publishes the balance if one is given.
    Scales {
        checks: bool,
    },
    Judge(Domain),
}

impl Inspect {
    fn domain(self) -> Domain {
        if let Self::Judge(domain) = self { domain } else { Domain::Everywhere }
    }
}

impl Work<'_> {
    pub(super) fn inspect<F: Real>(
        &self,
        step: Inspect,
        a: &Matrices,
        balance: Option<&Balance>,
        lenience: f64,
    ) {
        let Self { gpu, batch, .. } = *self;
        let room = if matches!(step, Inspect::Judge(_)) { batch } else { batch.placeholder() };
        let [parts_re, parts_im] = [(); 2].map(|()| gpu.alloc::<F>(room.scalars()));
        // SAFETY: the entry point checked `a` against `batch`, and what a step touches was allocated for it.
        unsafe {
            inspect_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                self.h.arg::<F>(),
                self.z.as_ref().expect("scales come from the vectors").arg::<F>(),
                self.words.arg::<i32>(),
                parts_re.arg::<F>(),
                parts_im.arg::<F>(),
                balance.cloned().unwrap_or_else(|| Balance::alloc::<F>(gpu, 0)).arg::<F>(),
                batch.count,
                batch.order,
                F::from_f64(lenience),
                balance.is_some().into(),
                gpu.limits.plane,
                step,
            );
        }
    }

    /// Clears the word in `tilts` of each matrix whose published vectors its balance has spoiled.
    pub(super) fn drop_harmful_tilts<F: Real>(&self, a: &Matrices, eigen: &Eigen, tilts: &Buffer) {
        let Self { gpu, batch, .. } = *self;
        // SAFETY: the entry point checked `a` against `batch`, and the rest was allocated for it.
        unsafe {
            check_vectors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                self.words.arg::<i32>(),
                eigen.spectrum::<F>(),
                tilts.arg::<u32>(),
                batch.count,
                batch.order,
                gpu.limits.plane,
            );
        }
    }
}

#[cube(launch_unchecked)]
fn inspect_lines<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    h: &[Entry<F, N>],
    z: &[Entry<F, N>],
    words: &mut [i32],
    parts_re: &mut [Entry<F, N>],
    parts_im: &mut [Entry<F, N>],
    balance: &mut BalanceOf<F>,
    count: usize,
    n: usize,
    lenience: F,
    with_balance: u32,
    #[comptime] plane: usize,
    #[comptime] step: Inspect,
) {
    let team = Team::whole_plane(plane);
    let (matrix, line) = (team.flat_index() / n, team.flat_index() % n);
    if matrix < count {
        let (ledger, dense) = (Ledger::of(matrix, n), View::row_major(matrix * n * n, n));
        if comptime![matches!(step, Inspect::Judge(_))] {
            let scratch = Scratch { view: dense.transposed(), line };
            let domain = comptime![step.domain()];
            ledger.judge(words, h, &dense, parts_re, parts_im, &scratch, lenience, &team, domain);
        } else {
            let checks = comptime![step == Inspect::Scales { checks: true }];
            ledger.note_scale(
                words,
                h,
                &dense,
                z,
                &dense,
                a,
                &view.matrix(matrix),
                line,
                &team,
                checks,
            );
            if with_balance != 0 && team.leads() {
                ledger.publish_balance::<F>(&*words, balance, matrix, line);
            }
        }
    }
}

#[cube(launch_unchecked)]
fn check_vectors<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    words: &[i32],
    spectrum: &Spectrum<F>,
    tilts: &mut [u32],
    count: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let (matrix, line) = (team.flat_index() / n, team.flat_index() % n);
    if matrix < count {
        // Units that race here all write the same word, and none reads it.
        if Ledger::of(matrix, n).is_spoiled(
            words,
            a,
            &view.matrix(matrix),
            spectrum,
            matrix,
            line,
            &team,
        ) {
            tilts[matrix] = 0u32;
        }
    }
}
