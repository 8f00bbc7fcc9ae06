//! Matrices of any shape, a panel at a time, as in LAPACK's `?getrf`.

mod equilibrate;
mod interchange;
mod panel;
mod spread;
mod strip;
mod summary;
mod tail;
mod weights;
mod workspace;

use std::ops::Range;

use eigencube_base::lu::Pivoting;
use eigencube_base::solve::Triangle;

use self::workspace::{PANEL, Workspace};
use super::problem::Factorization;
use crate::dense::gemm::{Update, gemm};
use crate::dense::trsm::trsm;
use crate::device::Gpu;
use crate::group::pivot_exchange::PivotSearch;
use crate::scalar::Real;
use crate::view::Matrices;

/// Equilibrated pivoting synchronises with the device, to learn whether any matrix needs weights and whether any pivots grew.
/// While launches are being captured it cannot, and then the solves of a matrix whose pivots grew fail. A tall panel that is
/// [spread](PivotSearch::with_retry) synchronises under any pivoting.
pub(super) fn factor_blocked<F: Real>(
    gpu: &Gpu,
    a: &Matrices,
    pivoting: Pivoting,
) -> Factorization {
    PivotSearch::with_retry(gpu, a.shape().count, |search| factor::<F>(gpu, a, pivoting, search))
}

fn factor<F: Real>(
    gpu: &Gpu,
    a: &Matrices,
    pivoting: Pivoting,
    search: &PivotSearch,
) -> Factorization {
    let work = Workspace::alloc(gpu, a.shape());
    equilibrate::find_exponents::<F>(gpu, &work, a, pivoting);
    if pivoting == Pivoting::Equilibrated {
        weights::weigh_rows::<F>(gpu, &work, a);
    }
    attempt::<F>(gpu, &work, a, search);
    let can_retry = pivoting == Pivoting::Equilibrated && !gpu.is_capturing();
    if can_retry && gpu.any(&work.any_grew, 1) {
        attempt::<F>(gpu, &work, a, search);
    }
    gpu.submit();
    Factorization { entries: work.lu.transposed(), indices: work.indices, status: work.status }
}

/// Reverses the columns of each matrix whose pivots grew in an earlier attempt.
fn attempt<F: Real>(gpu: &Gpu, work: &Workspace, a: &Matrices, search: &PivotSearch) {
    /// An update by one panel is bound by memory, so most of the matrix waits for this many columns.
    const BLOCK: usize = 4 * PANEL;
    equilibrate::copy::<F>(gpu, work, a);
    let corner = tail::corner(&gpu.limits, a.shape().rows).min(work.steps());
    for first in (0..corner).step_by(BLOCK) {
        let block = first..corner.min(first + BLOCK);
        for first in block.clone().step_by(PANEL) {
            let panel = first..block.end.min(first + PANEL);
            panel::eliminate::<F>(gpu, work, search, panel.clone());
            interchange::apply::<F>(gpu, work, panel.clone());
            update(gpu, &work.lu, panel, block.end);
            gpu.pass_on(first == 0);
        }
        update(gpu, &work.lu, block, a.shape().cols);
    }
    if corner < work.steps() {
        tail::eliminate::<F>(gpu, work, corner);
    }
    summary::summarise::<F>(gpu, work);
}

/// Carries the elimination of the columns that are `done` on to those before `end`.
fn update(gpu: &Gpu, lu: &Matrices, done: Range<usize>, end: usize) {
    let (rows, cols) = (done.end..lu.shape().rows, done.end..end);
    if cols.is_empty() {
        return;
    }
    let right = lu.block(done.clone(), cols.clone());
    trsm(gpu, Triangle::UNIT_LOWER, &lu.block(done.clone(), done.clone()), &right);
    if !rows.is_empty() {
        gemm(gpu, &lu.block(rows.clone(), done), &right, &lu.block(rows, cols), Update::Subtract);
    }
}
