//! Whether a solve by the factors has a correct digit.
//!
//! The factors are exact for a matrix that differs by about `ε|L||D||L*|`: Higham, *Accuracy and Stability of
//! Numerical Algorithms* (2002), Theorem 11.3. Solves for a few probes give the size `u` of each unknown, and solves
//! for errors of size `ε|L||D||L*|u` show how far those move it. Each unknown is compared with itself, so the units of
//! rows and columns do not matter. A first `u` can be tiny by accident, so the errors take its place once. That is a step of
//! the power method towards the condition number under the best scaling. Kenney and Laub, "Small-sample statistical condition estimates for general matrix
//! functions", SISC 15 (1994).

use cubecl::prelude::*;
use eigencube_base::ldl::{PROBES, Spec};
use eigencube_base::solve::MAX_ERROR;
use eigencube_base::status;

use super::form::*;
use super::problem::{Factors, Pivoted, optional_arg};
use super::solve::System;
use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, View};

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
pub(super) fn solve_status(gpu: &Gpu, spec: Spec, factors: &Factors) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors) -> Buffer {
        let (batch, system) = (spec.batch, System::new(gpu, spec, factors, PROBES, false));
        let lanes = gpu.limits.lanes_per_task(batch.total_rows());
        let status = gpu.alloc::<u32>(batch.count);
        let launch = |step: Step, probes: Option<&Buffer>, sizes: Option<&Buffer>| {
            let new_probes = gpu.alloc::<F>(system.shape.scalars());
            let new_sizes = gpu.alloc::<F>(batch.total_rows());
            // SAFETY: the system checked the factors, and the rest of what a step reads was allocated for it.
            unsafe {
                probe_rows::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(batch.total_rows() * lanes),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    factors.arg(spec),
                    EstimateLaunch::new(
                        factors.status.arg::<u32>(),
                        optional_arg::<F>(probes, &factors.entries),
                        optional_arg::<F>(sizes, &factors.entries),
                        status.arg::<u32>(),
                        new_probes.arg::<F>(),
                        new_sizes.arg::<F>(),
                        step,
                    ),
                    LaneConfig::of(gpu, lanes),
                );
            }
            if matches!(step, Step::Seed | Step::Perturb) { new_probes } else { new_sizes }
        };
        let solve = |probes: Buffer| system.solve_in_order(Matrices::dense(probes, system.shape));
        let perturbed = |solutions: Matrices| {
            let sizes = launch(Step::Measure, Some(solutions.buffer()), None);
            let gathered = launch(Step::Gather, None, Some(&sizes));
            (solve(launch(Step::Perturb, None, Some(&gathered))), sizes)
        };
        let (errors, _) = perturbed(solve(launch(Step::Seed, None, None)));
        let (errors, sizes) = perturbed(errors);
        launch(Step::Compare, Some(errors.buffer()), Some(&sizes));
        status
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors))
}

/// What a step reads of the estimate so far, and what it may write. Each row has `PROBES` probes and one size.
#[derive(CubeType, CubeLaunch)]
struct Estimate<F: Real, N: Size> {
    status: Box<[u32]>,
    probes: Box<[Entry<F, N>]>,
    sizes: Box<[F]>,
    new_status: Box<[u32]>,
    new_probes: Box<[Entry<F, N>]>,
    new_sizes: Box<[F]>,
    #[cube(comptime)]
    step: Step,
}

/// A lane group per row. Independent errors add as squares.
#[cube(launch_unchecked)]
fn probe_rows<F: Real, N: Size>(
    factors: Pivoted<F, N>,
    estimate: &mut Estimate<F, N>,
    lanes: LaneConfig,
) {
    let step = comptime![estimate.step];
    let (group, count, n) = (lanes.group(), factors.form.count, factors.form.n);
    let row = min(group.flat_index(), count * n - 1);
    let (matrix, own, first) = (row / n, row % n, row - row % n);
    let view = factors.ld.view.matrix(matrix);
    let writes = group.leads() && group.flat_index() < count * n;

    let mut size = F::new(0.0);
    let mut outliers = 0u32;
    if comptime![step == Step::Seed] {
        let (diagonal, coupling, _other) = block_row(&factors, &view, factors.pivots[row], own);
        size = max(diagonal, coupling).sqrt();
    } else if comptime![step == Step::Gather] {
        for i in range_stepped(own + group.lane, n, group.lanes) {
            size = length::<F>(
                size,
                multiplier(&factors, &view, factors.pivots[row], i, own)
                    * estimate.sizes[first + i],
            );
        }
        size = group.norm::<F>(size);
    } else if comptime![step == Step::Perturb] {
        for k in range_stepped(group.lane, own + 1, group.lanes) {
            let (diagonal, coupling, other) =
                block_row(&factors, &view, factors.pivots[first + k], k);
            let term = length::<F>(
                diagonal * estimate.sizes[first + k],
                coupling * estimate.sizes[first + other],
            );
            size = length::<F>(
                size,
                multiplier(&factors, &view, factors.pivots[first + k], own, k) * term,
            );
        }
        // Each entry is rounded once per column that is eliminated before it.
        let roundings = max(F::cast_from(n).sqrt() * F::new(0.25), F::new(1.0));
        size = group.norm::<F>(size) * epsilon::<F>() * roundings;
    } else {
        for k in 0..PROBES {
            // A maximum passes over NaN. Under this bound, the next steps cannot overflow and make any.
            let bound = constant::<F>(comptime![if F::DOUBLE { 1e270 } else { 1e30 }]);
            outliers += u32::cast_from(!is_within(estimate.probes[row * PROBES + k], bound));
            size = length::<F>(size, modulus(estimate.probes[row * PROBES + k]));
        }
        size *= constant::<F>(comptime![(PROBES as f64).sqrt().recip()]);
    }

    if writes {
        if comptime![step == Step::Seed || step == Step::Perturb] {
            for k in 0..PROBES {
                let index = (own * PROBES + k) * 2 + comptime![usize::from(step == Step::Perturb)];
                estimate.new_probes[row * PROBES + k] = from_real::<F, N>(size * probe::<F>(index));
            }
        } else if comptime![step != Step::Compare] {
            estimate.new_sizes[row] = size;
        }
        if comptime![step == Step::Seed] {
            if own == 0 {
                estimate.new_status[matrix] = estimate.status[matrix];
            }
        } else {
            if comptime![step == Step::Compare] {
                outliers += u32::cast_from(size > estimate.sizes[row] * constant::<F>(MAX_ERROR));
            }
            // Units that race here all write the same word, and none reads it.
            if estimate.status[matrix] == status::OK && outliers > 0 {
                estimate.new_status[matrix] = status::SINGULAR;
            }
        }
    }
}

/// `|L(i, j)|`, for `i` ≥ `j`, given column `j`'s pivot.
#[cube]
fn multiplier<F: Real, N: Size>(
    factors: &Pivoted<F, N>,
    view: &View,
    pivot: u32,
    i: usize,
    j: usize,
) -> F {
    let stored = select(
        couples_pair(pivot, i, j),
        F::new(0.0),
        modulus(factors.ld.entries[view.index(j, i)]),
    );
    select(i == j, F::new(1.0), stored)
}

/// Row `k` of `|D|`: its diagonal entry, the other entry of its block or zero, and that entry's column.
#[cube]
fn block_row<F: Real, N: Size>(
    factors: &Pivoted<F, N>,
    view: &View,
    pivot: u32,
    k: usize,
) -> (F, F, usize) {
    let kind = kind_of(pivot);
    let other =
        k + usize::cast_from(kind == FIRST_OF_PAIR) - usize::cast_from(kind == SECOND_OF_PAIR);
    let coupling = modulus(factors.ld.entries[view.index(max(k, other), min(k, other))]);
    (modulus(factors.diagonal(view, k)), select(other == k, F::new(0.0), coupling), other)
}
