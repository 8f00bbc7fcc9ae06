//! Eigenpairs of a tridiagonal by divide and conquer.
//!
//! Tearing out the coupling `e` between two halves leaves them independent, plus a rank-one term.
//! In the basis of their eigenvectors the matrix is `D + ρ z zᵀ`, whose eigenvalues are the roots of
//! `1 + ρ Σ zᵢ²/(dᵢ − λ)`. A launch works on all merges of a level, across the batch.
//!
//! Cuppen, "A divide and conquer method for the symmetric tridiagonal eigenproblem", Numer. Math.
//! 36 (1981). Gu and Eisenstat, "A divide-and-conquer algorithm for the symmetric tridiagonal
//! eigenproblem", SIMAX 16 (1995).

mod deflation;
mod leaves;
mod on_chip;
mod secular;
mod tree;
mod vectors;

use eigencube_base::Batch;

use self::leaves::LEAF;
use self::tree::Level;
use super::tridiagonal::Tridiagonal;
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;

/// The eigenvalues, in no order, and the real eigenvectors as dense columns.
///
/// `scratch` is overwritten, and must hold a real matrix for each of the batch.
pub(super) fn solve<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    tridiagonal: &Tridiagonal,
    scratch: &Buffer,
) -> (Buffer, Buffer) {
    const LARGE: usize = 256;
    assert!(scratch.len::<F>() >= batch.entries());
    let depth = batch.order.div_ceil(LEAF).next_power_of_two().ilog2();
    let (values, mut vectors) = leaves::solve::<F>(gpu, Level { batch, depth }, tridiagonal);
    if depth == 0 {
        return (values, vectors);
    }

    let mut merged = gpu.alloc::<F>(batch.entries());
    for (merges, depth) in (0..depth).rev().enumerate() {
        let level = Level { batch, depth };
        if on_chip::fits::<F>(&gpu.limits, level) {
            on_chip::merge::<F>(gpu, level, tridiagonal, &values, &vectors, scratch);
        } else {
            let sorted = deflation::sort::<F>(gpu, level, tridiagonal, &values, &vectors);
            let deflated = deflation::deflate::<F>(gpu, level, tridiagonal, &sorted);
            let roots = secular::solve::<F>(gpu, level, tridiagonal, &deflated, &values);
            vectors::rank_one::<F>(gpu, level, &sorted, &deflated, &roots, scratch);
        }
        vectors::multiply::<F>(gpu, level, &vectors, scratch, &merged);
        std::mem::swap(&mut vectors, &mut merged);
        // A large reduction ends with a synchronisation.
        gpu.pass_on(merges == 0 && batch.order > LARGE);
    }
    (values, vectors)
}
