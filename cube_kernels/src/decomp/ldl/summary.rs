//! What the pivots and the blocks of `D` say about each matrix.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;
use eigencube_base::status;

use super::blocks::Pair;
use super::form::*;
use super::problem::{Factors, Pivoted};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, View, locate};

/// The status of entries and pivots that are in the stored form.
pub fn factor_status(gpu: &Gpu, spec: Spec, entries: &Matrices, pivots: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, entries: &Matrices, pivots: &Buffer) -> Buffer {
        let (batch, status) = (spec.batch, gpu.alloc::<u32>(spec.batch.count));
        let factors = Factors {
            entries: entries.clone(),
            pivots: pivots.clone(),
            status: gpu.alloc::<u32>(batch.count),
        };
        factors.assert_match(spec);
        summarize::<F>(gpu, spec, &factors, Summary::Status, 0.0, &status);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            flag_non_finite::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                factors.arg(spec),
                status.arg::<u32>(),
            );
        }
        status
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, entries, pivots))
}

/// What one pass over the blocks of `D` can find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Summary {
    Inertia,
    Eliminated,
    Info,
    /// Singular or not.
    Status,
}

/// Fills `output`, which has three words per matrix for the inertia, and otherwise one.
pub(super) fn summarize<F: Real>(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    summary: Summary,
    tolerance: f64,
    output: &Buffer,
) {
    let lanes = gpu.limits.lanes_per_task(spec.batch.count);
    // SAFETY: the callers checked the factors, and allocated the output for the summary.
    unsafe {
        scan_blocks::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(spec.batch.count * lanes),
            gpu.flat_dim(),
            spec.batch.dtype.parts(),
            factors.arg(spec),
            QueryLaunch::new(
                factors.status.arg::<u32>(),
                output.arg::<u32>(),
                F::from_f64(tolerance),
                summary,
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
}

/// A summary and where it goes. Only the inertia reads the `status` and the `tolerance`.
#[derive(CubeType, CubeLaunch)]
struct Query<F: Real> {
    status: Box<[u32]>,
    output: Box<[u32]>,
    tolerance: F,
    #[cube(comptime)]
    summary: Summary,
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn scan_blocks<F: Real, N: Size>(factors: Pivoted<F, N>, query: &mut Query<F>, lanes: LaneConfig) {
    let summary = comptime![query.summary];
    let (group, count, n) = (lanes.group(), factors.form.count, factors.form.n);
    let matrix = min(group.flat_index(), count - 1);
    let view = factors.ld.view.matrix(matrix);
    let writes = group.leads() && group.flat_index() < count;
    if comptime![summary == Summary::Inertia] {
        let tolerance = query.tolerance;
        let mut largest = F::new(0.0);
        for k in range_stepped(group.lane, n, group.lanes) {
            let (size, _sign) = eigenvalue(&factors, &view, factors.pivots[matrix * n + k], k);
            largest = max(largest, size);
        }
        let least = group.greatest::<F>(largest) * tolerance;
        let mut positive = 0u32;
        let mut negative = 0u32;
        for k in range_stepped(group.lane, n, group.lanes) {
            let (size, sign) = eigenvalue(&factors, &view, factors.pivots[matrix * n + k], k);
            let counts = size > least || tolerance == F::new(0.0);
            positive += u32::cast_from(counts && sign > F::new(0.0));
            negative += u32::cast_from(counts && sign < F::new(0.0));
        }
        let (positive, negative) = (group.sum::<u32>(positive), group.sum::<u32>(negative));
        let is_valid = u32::cast_from(query.status[matrix] != status::NON_FINITE);
        if writes {
            query.output[3 * matrix] = is_valid * positive;
            query.output[3 * matrix + 1] = is_valid * negative;
            query.output[3 * matrix + 2] = is_valid * (n as u32 - positive - negative);
        }
    } else {
        let mut eliminated = 0u32;
        let mut first_zero = n as u32;
        for k in range_stepped(group.lane, n, group.lanes) {
            let kind = kind_of(factors.pivots[matrix * n + k]);
            eliminated += u32::cast_from(kind != NOT_ELIMINATED);
            let mut is_singular = kind == SINGLE && is_zero(factors.diagonal(&view, k));
            // Pivoting makes no such pair, but factors from elsewhere may have one.
            if kind == FIRST_OF_PAIR {
                let determinant = Pair::<F, N>::at(&factors, &view, k).determinant;
                is_singular = is_zero(determinant) || !is_finite::<F>(entry_magnitude(determinant));
            }
            first_zero = select(is_singular, min(first_zero, k as u32), first_zero);
        }
        let (eliminated, first_zero) =
            (group.sum::<u32>(eliminated), group.least::<u32>(first_zero) as usize);
        if writes {
            query.output[matrix] = if comptime![summary == Summary::Eliminated] {
                eliminated
            } else if comptime![summary == Summary::Info] {
                select(first_zero < n, factors.form.reindex(first_zero) as u32 + 1, 0u32)
            } else {
                select(first_zero < n, status::SINGULAR, status::OK)
            };
        }
    }
}

/// A quarter of the size of column `k`'s eigenvalue of `D`, which does not overflow, and a number of its
/// sign, which does not underflow.
#[cube]
fn eigenvalue<F: Real, N: Size>(
    factors: &Pivoted<F, N>,
    view: &View,
    pivot: u32,
    k: usize,
) -> (F, F) {
    let mut sign = re(factors.ld.entries[view.index(k, k)]);
    let quarter = F::new(0.25);
    let mut size = sign.abs() * quarter;
    if kind_of(pivot) != SINGLE {
        let first = k - usize::cast_from(kind_of(pivot) == SECOND_OF_PAIR);
        let pair = Pair::<F, N>::at(factors, view, first);
        let a = re(factors.ld.entries[view.index(first, first)]) * F::new(0.125);
        let c = re(factors.ld.entries[view.index(first + 1, first + 1)]) * F::new(0.125);
        let coupling = re(pair.scale).abs() * quarter;
        size = (a + c).abs() + length::<F>(a - c, coupling);
        sign = times_sign::<F>(F::new(1.0), a + c);
        if k != first {
            size = re(pair.determinant).abs() * coupling * (coupling / size);
            sign *= re(pair.determinant);
        }
    }
    (size, sign)
}

#[cube(launch_unchecked)]
fn flag_non_finite<F: Real, N: Size>(factors: Pivoted<F, N>, status: &mut [u32]) {
    let (matrix, j, i) = locate(flat_pos(), factors.form.n);
    if matrix < factors.form.count && i >= j {
        let pivot = factors.pivots[matrix * factors.form.n + j];
        let x =
            factors.form.stored(&factors.ld.entries, &factors.ld.view.matrix(matrix), pivot, i, j);
        // A pair is divided by its coupling. Units that race all write the same word, and none reads it.
        if entry_magnitude(x) > factors.form.largest || (couples_pair(pivot, i, j) && is_zero(x)) {
            status[matrix] = status::NON_FINITE;
        }
    }
}
