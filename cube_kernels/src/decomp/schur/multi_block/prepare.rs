//! The steps that permute, balance and load a matrix, as launches of their own. Each gives an index to a unit.

use cubecl::prelude::*;

use super::work::{Work, WorkArrays};
use crate::decomp::schur::int_workspace::IntWorkspace;
use crate::device::{Buffer, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Prepare {
    Initialize,
    Isolate,
    Balance,
    Measure,
    Place {
        sorts: bool,
    },
    Load,
    /// Clears the rounding errors that the reduction's products leave under the subdiagonal.
    ClearBelowSubdiagonal,
}

/// The word that an index leaves if it moves in a round. It is zero for `Initialize`.
pub(super) fn stamp(step: Prepare, round: usize) -> u32 {
    let phase = match step {
        Prepare::Isolate => 1,
        Prepare::Balance => 2,
        _ => 0,
    };
    phase << 16 | round as u32
}

impl Work<'_> {
    /// Only [`Prepare::Balance`] needs `balances`. It skips each matrix whose word there is zero.
    pub(super) fn prepare<F: Real>(
        &self,
        step: Prepare,
        a: &Matrices,
        last_moved: &Buffer,
        balances: Option<&Buffer>,
        round: usize,
    ) {
        let Self { gpu, batch, .. } = *self;
        let round =
            PrepareRoundLaunch::new(last_moved.arg::<u32>(), round, stamp(step, round), step);
        if step == Prepare::Balance {
            let balances = balances.expect("a word says which matrices to balance");
            // SAFETY: `a` is the problem's matrices, and the other buffers were allocated for their batch.
            unsafe {
                balance_indices::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    a.arg(),
                    BalancingLaunch::new(self.words.arg::<i32>(), balances.arg::<u32>()),
                    round,
                );
            }
        } else {
            // SAFETY: `a` is the problem's matrices, and what a step touches was allocated for their batch.
            unsafe {
                prepare_indices::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows()),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    a.arg(),
                    self.arg(),
                    round,
                );
            }
        }
    }
}

/// One round of a step.
#[derive(CubeType, CubeLaunch)]
struct PrepareRound {
    /// One word, with the stamp of the last round in which an index moved.
    last_moved: Box<[u32]>,
    number: usize,
    stamp: u32,
    #[cube(comptime)]
    step: Prepare,
}

#[cube]
impl PrepareRound {
    fn record(&mut self, moved: bool) {
        // Units that race here all write the same word, and none reads it.
        if moved {
            self.last_moved[0] = self.stamp;
        }
    }
}

/// Every step but [`Prepare::Balance`].
#[cube(launch_unchecked)]
fn prepare_indices<F: Real, N: Size>(
    a: Operand<F, N>,
    work: &mut WorkArrays<F, N>,
    round: &mut PrepareRound,
) {
    let step = comptime![round.step];
    let n = work.n;
    let (matrix, index) = (flat_pos() / n, flat_pos() % n);
    if matrix < work.count {
        let (iwork, view) = (IntWorkspace::of(matrix, n), a.view.matrix(matrix));
        let dense = View::row_major(matrix * n * n, n);
        let mut moved = false;
        if comptime![step == Prepare::Initialize] {
            iwork.initialize(&mut work.words, &a.entries, &view, index);
            moved = true;
        } else if comptime![step == Prepare::Isolate] {
            moved = iwork.isolate(&mut work.words, &a.entries, &view, index, round.number);
        } else if comptime![step == Prepare::Measure] {
            iwork.measure(&mut work.words, &a.entries, &view, index, round.number);
        } else if comptime![matches!(step, Prepare::Place { .. })] {
            iwork.place::<F>(
                &mut work.words,
                index,
                comptime![step == Prepare::Place { sorts: true }].runtime(),
            );
        } else if comptime![step == Prepare::Load] {
            iwork.load_column(&work.words, &a.entries, &view, &mut work.h, &dense, index);
            if work.with_z != 0 {
                iwork.load_permutation(&work.words, &mut work.z, &dense, index);
            }
        } else {
            for row in index + 2..n {
                work.h[dense.index(row, index)] = zero::<F, N>();
            }
        }
        round.record(moved);
    }
}

/// The integer workspace, and a word for each matrix that is zero unless it is to be balanced.
#[derive(CubeType, CubeLaunch)]
struct Balancing {
    words: Box<[i32]>,
    balances: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn balance_indices<F: Real, N: Size>(
    a: Operand<F, N>,
    balancing: &mut Balancing,
    round: &mut PrepareRound,
) {
    let n = a.rows;
    let (matrix, index) = (flat_pos() / n, flat_pos() % n);
    if matrix < a.count {
        if balancing.balances[matrix] != 0 {
            let (iwork, view) = (IntWorkspace::of(matrix, n), a.view.matrix(matrix));
            let moved = iwork.balance(&mut balancing.words, &a.entries, &view, index, round.number);
            round.record(moved);
        }
    }
}
