//! The steps that give each line to a unit, as launches of their own.

use cubecl::prelude::*;

use super::Work;
use crate::decomp::schur::ledger::*;
use crate::decomp::schur::vectors::Spectrum;
use crate::decomp::schur::{Eigen, Form};
use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Buffer, Matrices};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Prepare {
    Open,
    Isolate,
    Tilt,
    Measure,
    Place {
        sorts: bool,
    },
    Load,
    /// Clears the rounding errors that the reduction's products leave under the subdiagonal.
    Tidy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Finish {
    Snap,
    ClearNullBlock,
    Phase,
    Publish,
    PairUp,
    Copy,
}

/// The word that a line leaves if it moves in a round. It is zero for `Open`.
pub(super) fn stamp(step: Prepare, round: usize) -> u32 {
    let phase = match step {
        Prepare::Isolate => 1,
        Prepare::Tilt => 2,
        _ => 0,
    };
    phase << 16 | round as u32
}

impl Work<'_> {
    pub(super) fn prepare<F: Real>(
        &self,
        step: Prepare,
        a: &Matrices,
        last_moved: &Buffer,
        tilts: Option<&Buffer>,
        round: usize,
    ) {
        let Self { gpu, batch, .. } = *self;
        assert!(step != Prepare::Tilt || tilts.is_some());
        // SAFETY: the entry point checked `a` against `batch`, and what a step touches was allocated for it.
        unsafe {
            prepare_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                self.h.arg::<F>(),
                self.z_or_nothing::<F>().arg::<F>(),
                self.words.arg::<i32>(),
                last_moved.arg::<u32>(),
                tilts.unwrap_or(&a.buffer).arg::<u32>(),
                batch.count,
                batch.order,
                round,
                stamp(step, round),
                self.z.is_some().into(),
                step,
            );
        }
    }

    /// Only the steps that write a `form` need one.
    pub(super) fn finish<F: Real>(&self, steps: &[Finish], form: Option<&Form>, lenience: f64) {
        let Self { gpu, batch, .. } = *self;
        assert!(
            form.is_some() && self.z.is_some()
                || !steps
                    .iter()
                    .any(|step| matches!(step, Finish::Phase | Finish::Publish | Finish::Copy))
        );
        let form = form.cloned().unwrap_or_else(|| Form::alloc::<F>(gpu, batch.placeholder()));
        let phases = gpu.alloc::<F>(batch.lines() * batch.dtype.parts());
        for &step in steps {
            // SAFETY: every buffer that a step touches was allocated for `batch`.
            unsafe {
                finish_lines::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.lines()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    self.h.arg::<F>(),
                    self.z_or_nothing::<F>().arg::<F>(),
                    self.words.arg::<i32>(),
                    phases.arg::<F>(),
                    form.t.arg::<F>(),
                    form.z.arg::<F>(),
                    form.status.arg::<u32>(),
                    batch.count,
                    batch.order,
                    self.largest,
                    F::from_f64(lenience),
                    step,
                );
            }
        }
    }

    /// `Z·X`, for the eigenvectors `X` of the form.
    pub(super) fn times_vectors<F: Real>(&self, z: &Buffer) -> Buffer {
        let Self { gpu, batch, .. } = *self;
        let (heads, x) = (gpu.alloc::<F>(batch.lines()), gpu.alloc::<F>(batch.scalars()));
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            substitute_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.h.arg::<F>(),
                self.words.arg::<i32>(),
                heads.arg::<F>(),
                batch.count,
                batch.order,
                gpu.limits.plane,
            );
            unfold_vectors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.h.arg::<F>(),
                self.words.arg::<i32>(),
                heads.arg::<F>(),
                x.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        gemm::product(gpu, Shape::square(batch), &self.dense(z), &self.dense(&x).transposed())
    }

    /// With `Z·X` in the place of `Z`.
    pub(super) fn publish_spectrum<F: Real>(&self) -> Eigen {
        let Self { gpu, batch, .. } = *self;
        let eigen = Eigen::alloc::<F>(gpu, batch, self.z.is_some());
        // SAFETY: every buffer was allocated for `batch`, but those of vectors that are not wanted.
        unsafe {
            publish_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                self.h.arg::<F>(),
                self.z_or_nothing::<F>().arg::<F>(),
                self.words.arg::<i32>(),
                eigen.spectrum::<F>(),
                eigen.status.arg::<u32>(),
                batch.count,
                batch.order,
                self.z.is_some().into(),
            );
        }
        eigen
    }
}

#[cube(launch_unchecked)]
fn prepare_lines<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    h: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    words: &mut [i32],
    last_moved: &mut [u32],
    tilts: &[u32],
    count: usize,
    n: usize,
    round: usize,
    stamp: u32,
    with_z: u32,
    #[comptime] step: Prepare,
) {
    let (matrix, line) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let (ledger, view, dense) =
            (Ledger::of(matrix, n), view.matrix(matrix), View::row_major(matrix * n * n, n));
        let mut moved = false;
        if comptime![step == Prepare::Open] {
            ledger.open(words, a, &view, line);
            moved = true;
        } else if comptime![step == Prepare::Isolate] {
            moved = ledger.isolate(words, a, &view, line, round);
        } else if comptime![step == Prepare::Tilt] {
            if tilts[matrix] != 0 {
                moved = ledger.tilt(words, a, &view, line, round);
            }
        } else if comptime![step == Prepare::Measure] {
            ledger.measure(words, a, &view, line, round);
        } else if comptime![matches!(step, Prepare::Place { .. })] {
            ledger.place::<F>(
                words,
                line,
                comptime![step == Prepare::Place { sorts: true }].runtime(),
            );
        } else if comptime![step == Prepare::Load] {
            ledger.load_column(&*words, a, &view, h, &dense, line);
            if with_z != 0 {
                ledger.load_permutation(&*words, z, &dense, line);
            }
        } else {
            for row in line + 2..n {
                h[dense.index(row, line)] = zero::<F, N>();
            }
        }
        // Units that race here all write the same word, and none reads it.
        if moved {
            last_moved[0] = stamp;
        }
    }
}

#[cube(launch_unchecked)]
fn finish_lines<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    z: &[Entry<F, N>],
    words: &mut [i32],
    phases: &mut [Entry<F, N>],
    t: &mut [Entry<F, N>],
    vectors: &mut [Entry<F, N>],
    codes: &mut [u32],
    count: usize,
    n: usize,
    largest: u32,
    lenience: F,
    #[comptime] step: Finish,
) {
    let (matrix, line) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let (ledger, dense) = (Ledger::of(matrix, n), View::row_major(matrix * n * n, n));
        if comptime![step == Finish::Snap] {
            ledger.snap(words, h, &dense, line);
        } else if comptime![step == Finish::ClearNullBlock] {
            ledger.clear_null_block(words, h, &dense, line, lenience);
        } else if comptime![step == Finish::Phase] {
            phases[flat_pos()] = ledger.phase(words, &*h, &dense, z, &dense, line, largest);
        } else if comptime![step == Finish::Publish] {
            let row = View::row_major(matrix * n, n);
            let code = ledger
                .publish(&*words, &*h, &dense, z, &dense, &*phases, &row, t, vectors, matrix, line);
            if line == 0 {
                codes[matrix] = code;
            }
        } else if comptime![step == Finish::PairUp] {
            ledger.pair_up(words, &*h, &dense, line, largest);
        } else {
            ledger.copy_column(&*words, &*h, &dense, z, &dense, t, vectors, matrix, line);
        }
    }
}

/// A plane per vector.
#[cube(launch_unchecked)]
fn substitute_lines<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    words: &[i32],
    heads: &mut [F],
    count: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    // The longest first.
    let (matrix, line) = (team.flat_index() / n, n - 1 - team.flat_index() % n);
    if matrix < count {
        let ledger = Ledger::of(matrix, n);
        let last = words[ledger.at(PARTNER, line)] as usize;
        if last >= line && words[ledger.at(VERDICT, line)] == 0 {
            let (first, second) =
                ledger.substitute(words, h, &View::row_major(matrix * n * n, n), line, &team);
            if team.leads() {
                heads[matrix * n + last] = second;
                heads[matrix * n + line] = first;
            }
        }
    }
}

/// Writes `Xᵀ`.
#[cube(launch_unchecked)]
fn unfold_vectors<F: Real, N: Size>(
    h: &[Entry<F, N>],
    words: &[i32],
    heads: &[F],
    x: &mut [Entry<F, N>],
    count: usize,
    n: usize,
) {
    let (matrix, line, i) = locate(flat_pos(), n);
    if matrix < count {
        let rest = from_real::<F, N>(select(i == line, heads[matrix * n + line], F::new(0.0)));
        x[flat_pos()] =
            select(i < Ledger::of(matrix, n).stored_rows(words, line), h[flat_pos()], rest);
    }
}

#[cube(launch_unchecked)]
fn publish_lines<F: Real, N: Size>(
    h: &[Entry<F, N>],
    v: &[Entry<F, N>],
    words: &[i32],
    spectrum: &mut Spectrum<F>,
    codes: &mut [u32],
    count: usize,
    n: usize,
    with_vectors: u32,
) {
    let (matrix, line) = (flat_pos() / n, flat_pos() % n);
    if matrix < count {
        let (ledger, dense) = (Ledger::of(matrix, n), View::row_major(matrix * n * n, n));
        let code = ledger.publish_value(words, h, &dense, spectrum, matrix, line);
        if with_vectors != 0 {
            ledger.publish_vector(words, v, &dense, spectrum, matrix, line, code);
        }
        if line == 0 {
            codes[matrix] = code;
        }
    }
}
