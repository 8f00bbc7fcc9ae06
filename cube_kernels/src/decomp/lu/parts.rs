//! `L`, `U` and the permutation, for a caller who wants to see them.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, Pivoting, ROWS};
use eigencube_base::{Shape, status};

use super::blocked::factor_blocked;
use crate::decomp::factored::indices::Indices;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The dense `L` and `U` of matrices of any shape, with LAPACK's pivots. Then the row of `A` that each of theirs comes from,
/// and the status. They are NaN only for a matrix that is not finite.
pub fn parts(gpu: &Gpu, a: &Matrices) -> ([Matrices; 2], [Buffer; 2]) {
    fn run<F: Real>(gpu: &Gpu, a: &Matrices) -> ([Matrices; 2], [Buffer; 2]) {
        let (shape, factors) = (a.shape(), factor_blocked::<F>(gpu, a, Pivoting::Plain));
        let steps = shape.rows.min(shape.cols);
        let [l, u] = [Shape { cols: steps, ..shape }, Shape { rows: steps, ..shape }]
            .map(|shape| Matrices::alloc(gpu, shape));
        let origins = gpu.alloc::<u32>(shape.count * shape.rows);
        // SAFETY: each buffer was just allocated for its part of `shape`.
        unsafe {
            split_factors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                StoredLaunch::new(
                    factors.entries.transposed().arg(),
                    Indices::of(&factors.indices, shape, false),
                    factors.status.arg::<u32>(),
                ),
                PartsLaunch::new(
                    l.buffer().arg::<F>(),
                    u.buffer().arg::<F>(),
                    origins.arg::<u32>(),
                ),
            );
        }
        ([l, u], [origins, factors.status])
    }
    with_precision!(a.shape().dtype.precision, run(gpu, a))
}

#[derive(CubeType, CubeLaunch)]
struct Stored<F: Real, N: Size> {
    lu: Operand<F, N>,
    indices: Indices,
    status: Box<[u32]>,
}

#[derive(CubeType, CubeLaunch)]
struct Parts<F: Real, N: Size> {
    l: Box<[Entry<F, N>]>,
    u: Box<[Entry<F, N>]>,
    origins: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn split_factors<F: Real, N: Size>(stored: Stored<F, N>, parts: &mut Parts<F, N>) {
    let (matrix, row, col) = stored.lu.locate(flat_pos());
    if matrix < stored.lu.count {
        let (rows, cols) = (stored.lu.rows, stored.lu.cols);
        let (steps, entry) = (min(rows, cols), stored.lu.read(matrix, row, col));
        let is_finite = stored.status[matrix] != status::NON_FINITE;
        if col < steps {
            let lower = select(row > col, entry, kronecker::<F, N>(row, col));
            parts.l[(matrix * rows + row) * steps + col] =
                select(is_finite, lower, not_a_number::<F, N>());
        }
        if row < steps {
            let upper = select(
                row > col,
                zero::<F, N>(),
                shifted(entry, stored.indices.exponent(matrix, COLS, col)),
            );
            parts.u[(matrix * steps + row) * cols + col] =
                select(is_finite, upper, not_a_number::<F, N>());
        }
        if col == 0 {
            parts.origins[matrix * rows + row] = stored.indices.origin(matrix, ROWS, row) as u32;
        }
    }
}
