//! Matrices of any shape, a panel at a time, as in LAPACK's `?getrf`.

mod equilibrate;
mod interchange;
mod panel;
mod summary;
mod workspace;

use eigencube_base::Shape;
use eigencube_base::lu::Pivoting;
use eigencube_base::solve::Triangle;

use self::workspace::{PANEL, Workspace};
use super::problem::Factorization;
use crate::dense::gemm::{Update, gemm};
use crate::dense::trsm::trsm;
use crate::device::Gpu;
use crate::scalar::Real;
use crate::view::Matrices;

/// Equilibrated pivoting synchronises with the device, to learn whether any pivots grew. While launches are being captured it
/// cannot, and then the solves of such a matrix fail.
pub(super) fn factor_blocked<F: Real>(
    gpu: &Gpu,
    a: &Matrices,
    pivoting: Pivoting,
) -> Factorization {
    let work = Workspace::alloc(gpu, a.shape());
    equilibrate::find_exponents::<F>(gpu, &work, a, pivoting);
    attempt::<F>(gpu, &work, a);
    let can_retry = pivoting == Pivoting::Equilibrated && !gpu.is_capturing();
    if can_retry && gpu.read(&work.any_grew).first().is_some_and(|&word| word != 0) {
        attempt::<F>(gpu, &work, a);
    }
    gpu.submit();
    Factorization { entries: work.lu.transposed(), indices: work.indices, status: work.status }
}

/// Reverses the columns of each matrix whose pivots grew in an earlier attempt.
fn attempt<F: Real>(gpu: &Gpu, work: &Workspace, a: &Matrices) {
    let Shape { rows, cols, .. } = a.shape();
    equilibrate::copy::<F>(gpu, work, a);
    for first in (0..work.steps()).step_by(PANEL) {
        let end = work.steps().min(first + PANEL);
        panel::eliminate::<F>(gpu, work, first..end);
        interchange::apply::<F>(gpu, work, first..end);
        if end < cols {
            let right = work.lu.block(first..end, end..cols);
            trsm(gpu, Triangle::UNIT_LOWER, &work.lu.block(first..end, first..end), &right);
            if end < rows {
                let [below, rest] =
                    [first..end, end..cols].map(|cols| work.lu.block(end..rows, cols));
                gemm(gpu, &below, &right, &rest, Update::Subtract);
            }
        }
        gpu.notify();
    }
    summary::summarise::<F>(gpu, work);
}
