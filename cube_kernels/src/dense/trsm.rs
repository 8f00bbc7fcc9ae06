//! Triangular solves, by substitution within blocks of rows and products between them.

use cubecl::prelude::*;
use eigencube_base::Shape;

use super::gemm::{self, Update};
use crate::device::{FLAT_UNITS, Gpu, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Rows that one launch substitutes in: the first of these that holds the order, or else the last.
const BLOCKS: [usize; 3] = [4, 16, 64];

/// Which triangle of a view holds the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uplo {
    Lower,
    Upper,
}

/// The dense `A⁻¹B`, for the `uplo` triangle of `a` with a unit diagonal: BLAS's `?trsm` from the left. Its `transa` is a
/// view of `a`. The dense `b` is overwritten as workspace.
pub(crate) fn trsm(gpu: &Gpu, uplo: Uplo, a: &Matrices, b: Matrices) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, uplo: Uplo, a: &Matrices, b: Matrices) -> Matrices {
        let shape @ Shape { count, rows: n, cols, dtype } = b.shape();
        assert_eq!(a.shape(), Shape { cols: n, ..shape });
        let (x, backwards) = (Matrices::alloc(gpu, shape), uplo == Uplo::Upper);
        let [.., largest] = BLOCKS;
        let block = BLOCKS.into_iter().find(|&block| n <= block).unwrap_or(largest);
        let blocks = n.div_ceil(block);
        for step in 0..blocks {
            let top = block * if backwards { blocks - 1 - step } else { step };
            let bottom = n.min(top + block);
            // SAFETY: `b` and `x` are dense and of one shape, whose rows hold the block.
            unsafe {
                substitute_block::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.cubes((count * cols).div_ceil(FLAT_UNITS / block)),
                    gpu.flat_dim(),
                    dtype.parts(),
                    a.block(top..bottom, top..bottom).arg(),
                    SubstitutionLaunch::new(
                        b.buffer().arg::<F>(),
                        x.buffer().arg::<F>(),
                        n,
                        cols,
                        top,
                        u32::from(backwards),
                    ),
                    block,
                );
            }
            let rest = if backwards { 0..top } else { bottom..n };
            if !rest.is_empty() {
                gemm::gemm(
                    gpu,
                    &a.block(rest.clone(), top..bottom),
                    &x.block(top..bottom, 0..cols),
                    &b.block(rest, 0..cols),
                    Update::Subtract,
                );
            }
        }
        x
    }
    with_precision!(a.shape().dtype.precision, run(gpu, uplo, a, b))
}

/// Dense right-hand sides and solutions of `rows` by `cols`, and the row at which the block starts.
#[derive(CubeType, CubeLaunch)]
struct Substitution<F: Real, N: Size> {
    b: Box<[Entry<F, N>]>,
    x: Box<[Entry<F, N>]>,
    rows: usize,
    cols: usize,
    top: usize,
    backwards: u32,
}

/// `block` units per column, one for each row of the diagonal block `a`.
#[cube(launch_unchecked)]
fn substitute_block<F: Real, N: Size>(
    a: Operand<F, N>,
    system: &mut Substitution<F, N>,
    #[comptime] block: usize,
) {
    let (size, cols, backwards) = (a.rows, system.cols, system.backwards);
    let unit = UNIT_POS as usize;
    let (own_task, own_row) = (cube_pos() * (FLAT_UNITS / block) + unit / block, unit % block);
    // Surplus units repeat the last row or column, to keep pace with the barriers, and write nothing.
    let (task, row) = (min(own_task, a.count * cols - 1), min(own_row, size - 1));
    let view = a.view.matrix(task / cols);
    let at = (task / cols * system.rows + system.top + row) * cols + task % cols;
    let mut known = Shared::<[Entry<F, N>]>::new_slice(FLAT_UNITS);
    let mut x = system.b[at];
    for step in 0..size {
        let j = select(backwards != 0, size - 1 - step, step);
        let weight = view.read(&a.entries, row, j);
        if own_row == j {
            known[unit] = x;
        }
        sync_cube();
        if select(backwards != 0, row < j, row > j) {
            x = mul_add(-weight, known[unit - own_row + j], x);
        }
    }
    if own_task == task && own_row == row {
        system.x[at] = x;
    }
}
