//! Matrices of any order, a block of columns at a time.

use cubecl::prelude::*;
use eigencube_base::solve::Triangle;
use eigencube_base::status;

use super::on_chip::{self, OnChip, root_exponent};
use crate::dense::gemm::{Update, gemm};
use crate::dense::trsm::trsm;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// From `a` to the dense `l`.
pub(super) fn factor<F: Real>(gpu: &Gpu, config: OnChip, [a, l]: [&Matrices; 2], status: &Buffer) {
    let batch = a.batch();
    assert!(l.batch() == batch && status.len::<u32>() >= batch.count);
    let rescale = |is_done: bool| {
        // SAFETY: each buffer was just checked against `batch`.
        unsafe {
            rescale_triangle::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.arg(),
                l.buffer().arg::<F>(),
                status.arg::<u32>(),
                is_done,
            );
        }
    };
    rescale(false);
    // The odd columns come first, where they make the narrowest solve.
    let odd = (batch.order - 1) % config.capacity() + 1;
    for end in (odd..=batch.order).step_by(config.capacity()) {
        let first = end.saturating_sub(config.capacity());
        let (own, rest) = (first..end, end..batch.order);
        let diagonal = l.block(own.clone(), own.clone());
        on_chip::factor::<F>(gpu, config, [&diagonal; 2], status, true);
        if !rest.is_empty() {
            let below = l.block(rest.clone(), own);
            trsm(gpu, Triangle::LOWER, &diagonal.conjugated(), &below.transposed());
            gemm(
                gpu,
                &below,
                &below.adjoint(),
                &l.block(rest.clone(), rest),
                Update::SubtractLower,
            );
            // The first block can run while the remaining launches are prepared.
            if first == 0 { gpu.submit() } else { gpu.notify() }
        }
    }
    rescale(true);
}

/// Before the factorisation, copies `A` at the scale of its diagonal. When that `is_done`, takes `L` back to the scale of `A`.
#[cube(launch_unchecked)]
fn rescale_triangle<F: Real, N: Size>(
    a: Operand<F, N>,
    l: &mut [Entry<F, N>],
    status: &mut [u32],
    #[comptime] is_done: bool,
) {
    let (matrix, row, col) = a.locate(flat_pos());
    if matrix < a.count {
        let view = a.view.matrix(matrix);
        let power = root_exponent(a.read(matrix, row, row));
        let mut entry = zero::<F, N>();
        if comptime![!is_done] {
            if row >= col {
                let own = scaled(view.read_lower(&a.entries, row, col), two_to::<F>(-power));
                entry = scaled(own, two_to::<F>(-root_exponent(a.read(matrix, col, col))));
            }
            if row + col == 0 {
                status[matrix] = status::OK;
            }
        } else if status[matrix] != status::OK {
            entry = not_a_number::<F, N>();
            // NaN and infinity always reach a pivot. Units that race here all write the same word, which is a failure too.
            if row >= col && !is_finite::<F>(entry_magnitude(view.read_lower(&a.entries, row, col)))
            {
                status[matrix] = status::NON_FINITE;
            }
        } else if row >= col {
            entry = scaled(l[flat_pos()], two_to::<F>(power));
        }
        l[flat_pos()] = entry;
    }
}
