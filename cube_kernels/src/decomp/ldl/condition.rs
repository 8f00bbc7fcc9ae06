//! Whether a solve by the factors has a correct digit.
//!
//! The factors are exact for a matrix that differs by about `ε|L||D||L*|`: Higham, *Accuracy and Stability of
//! Numerical Algorithms* (2002), Theorem 11.3. Solves for a few probes give the size `u` of each unknown, and solves
//! for errors of size `ε|L||D||L*|u` show how far those move it. Each unknown is compared with itself, so the units of
//! rows and columns do not matter. A first `u` can be tiny by accident, so the errors take its place once. That is a step of
//! the power method towards the condition number under the best scaling. Kenney and Laub, "Small-sample statistical condition estimates for general matrix
//! functions", SISC 15 (1994).

use cubecl::prelude::*;

use super::form::*;
use super::solve::System;
use super::{Factors, Spec};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::{View, with_precision};
use crate::{Buffer, Gpu, status};

const PROBES: usize = 8;
/// The largest relative error that leaves a digit.
const MOST_ERROR: f64 = 0.125;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    /// Right-hand sides of the size of the pivots' roots, so that nothing overflows.
    Seed,
    /// `u`, from their solutions.
    Measure,
    /// `|L*|u`.
    Gather,
    /// Right-hand sides of size `ε|L||D||L*|u`.
    Perturb,
    Compare,
}

/// The status of the factors, with `SINGULAR` added for each matrix whose solves would have no correct digit.
pub fn solve_status(gpu: &Gpu, spec: Spec, factors: &Factors) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors) -> Buffer {
        let (batch, system) = (spec.batch, System::new(gpu, spec, factors, PROBES, false));
        let lanes = gpu.limits.lanes_per_task(batch.lines());
        let status = gpu.alloc::<u32>(batch.count);
        let launch = |step, probes: &Buffer, sizes: &Buffer| {
            let (new_probes, new_sizes) = (system.alloc::<F>(), gpu.alloc::<F>(batch.lines()));
            // SAFETY: the system checked the factors, and the rest was allocated for it.
            unsafe {
                probe_lines::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.lines() * lanes),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    spec.form(),
                    factors.entries.buffer.arg::<F>(),
                    factors.entries.view(),
                    factors.pivots.arg::<u32>(),
                    factors.status.arg::<u32>(),
                    probes.arg::<F>(),
                    sizes.arg::<F>(),
                    new_probes.arg::<F>(),
                    new_sizes.arg::<F>(),
                    status.arg::<u32>(),
                    lanes,
                    gpu.limits.plane,
                    step,
                );
            }
            if matches!(step, Step::Seed | Step::Perturb) { new_probes } else { new_sizes }
        };
        let unread = &factors.entries.buffer;
        let perturbed = |solutions: Buffer| {
            let sizes = launch(Step::Measure, &solutions, unread);
            let gathered = launch(Step::Gather, unread, &sizes);
            (system.solve_in_order::<F>(launch(Step::Perturb, unread, &gathered)), sizes)
        };
        let (errors, _) = perturbed(system.solve_in_order::<F>(launch(Step::Seed, unread, unread)));
        let (errors, sizes) = perturbed(errors);
        launch(Step::Compare, &errors, &sizes);
        status
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors))
}

/// A team per line. Independent errors add as squares.
#[cube(launch_unchecked)]
fn probe_lines<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    codes: &[u32],
    probes: &[Entry<F, N>],
    sizes: &[F],
    new_probes: &mut [Entry<F, N>],
    new_sizes: &mut [F],
    screened: &mut [u32],
    lanes: usize,
    #[comptime] plane: usize,
    #[comptime] step: Step,
) {
    let (team, n) = (Team::new(lanes, plane), form.n);
    let line = min(team.flat_index(), form.count * n - 1);
    let (matrix, own, first) = (line / n, line % n, line - line % n);
    let (view, writes) = (view.matrix(matrix), team.leads() && team.flat_index() < form.count * n);

    let mut size = F::new(0.0);
    let mut strays = 0u32;
    if comptime![step == Step::Seed] {
        let (diagonal, coupling, _other) = block_row(&form, entries, &view, pivots[line], own);
        size = max(diagonal, coupling).sqrt();
    } else if comptime![step == Step::Gather] {
        for i in range_stepped(own + team.lane, n, lanes) {
            size = length::<F>(
                size,
                multiplier(entries, &view, pivots[line], i, own) * sizes[first + i],
            );
        }
        size = team.norm::<F>(size);
    } else if comptime![step == Step::Perturb] {
        for k in range_stepped(team.lane, own + 1, lanes) {
            let (diagonal, coupling, other) =
                block_row(&form, entries, &view, pivots[first + k], k);
            let term = length::<F>(diagonal * sizes[first + k], coupling * sizes[first + other]);
            size = length::<F>(size, multiplier(entries, &view, pivots[first + k], own, k) * term);
        }
        // Each entry is rounded once per column that is eliminated before it.
        let roundings = max(F::cast_from(n).sqrt() * F::new(0.25), F::new(1.0));
        size = team.norm::<F>(size) * epsilon::<F>() * roundings;
    } else {
        for k in 0..PROBES {
            // A maximum passes over NaN. Under this bound, the next steps cannot overflow and make any.
            let bound = constant::<F>(comptime![if F::DOUBLE { 1e270 } else { 1e30 }]);
            strays += u32::cast_from(!is_within(probes[line * PROBES + k], bound));
            size = length::<F>(size, modulus(probes[line * PROBES + k]));
        }
        size *= constant::<F>(comptime![(PROBES as f64).sqrt().recip()]);
    }

    if writes {
        if comptime![step == Step::Seed || step == Step::Perturb] {
            for k in 0..PROBES {
                let index = (own * PROBES + k) * 2 + comptime![usize::from(step == Step::Perturb)];
                new_probes[line * PROBES + k] = from_real::<F, N>(size * probe::<F>(index));
            }
        } else if comptime![step != Step::Compare] {
            new_sizes[line] = size;
        }
        if comptime![step == Step::Seed] {
            if own == 0 {
                screened[matrix] = codes[matrix];
            }
        } else {
            if comptime![step == Step::Compare] {
                strays += u32::cast_from(size > sizes[line] * constant::<F>(MOST_ERROR));
            }
            // Units that race here all write the same word, and none reads it.
            if codes[matrix] == status::OK && strays > 0 {
                screened[matrix] = status::SINGULAR;
            }
        }
    }
}

/// `|L(i, j)|`, for `i` ≥ `j`, given column `j`'s pivot.
#[cube]
fn multiplier<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    view: &View,
    pivot: u32,
    i: usize,
    j: usize,
) -> F {
    let stored = select(couples_pair(pivot, i, j), F::new(0.0), modulus(entries[view.index(j, i)]));
    select(i == j, F::new(1.0), stored)
}

/// Row `k` of `|D|`: its diagonal entry, the other entry of its block or zero, and that entry's column.
#[cube]
fn block_row<F: Real, N: Size>(
    form: &Form,
    entries: &[Entry<F, N>],
    view: &View,
    pivot: u32,
    k: usize,
) -> (F, F, usize) {
    let kind = kind_of(pivot);
    let other =
        k + usize::cast_from(kind == FIRST_OF_PAIR) - usize::cast_from(kind == SECOND_OF_PAIR);
    let coupling = modulus(entries[view.index(max(k, other), min(k, other))]);
    (
        modulus(form.diagonal(entries[view.index(k, k)])),
        select(other == k, F::new(0.0), coupling),
        other,
    )
}
