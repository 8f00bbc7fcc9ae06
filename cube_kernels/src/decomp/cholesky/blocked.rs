//! Matrices of any order, a [panel](super::panel) at a time.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use super::on_chip::root_exponent;
use super::panel;
use crate::dense::gemm::tiling::Tiling;
use crate::dense::gemm::{Update, gemm};
use crate::device::{Buffer, Gpu, Limits, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// From `a` to the dense `l`.
pub(super) fn factor<F: Real>(gpu: &Gpu, [a, l]: [&Matrices; 2], status: &Buffer) {
    let batch @ Batch { order, dtype, .. } = a.batch();
    assert!(l.batch() == batch && status.len::<u32>() >= batch.count);
    let rescale = |matrices: &Matrices, is_done: bool| {
        // SAFETY: each buffer was checked or allocated for `batch`.
        unsafe {
            rescale_triangle::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                dtype.parts(),
                a.arg(),
                matrices.buffer().arg::<F>(),
                status.arg::<u32>(),
                is_done,
            );
        }
    };
    let (work, tiling) = (Matrices::alloc(gpu, batch), panel::tiling(&gpu.limits, dtype));
    rescale(&work, false);
    let mut start = 0;
    while start < order {
        let end = start + block_width(&gpu.limits, Batch { order: order - start, ..batch }, tiling);
        let [own, factor] = [&work, l].map(|x| x.block(start..order, start..end));
        for first in (0..end - start).step_by(tiling.side()) {
            panel::eliminate::<F>(gpu, tiling, [&own, &factor], first, status);
            // The first panel can run while the remaining launches are prepared.
            if start + first == 0 { gpu.submit() } else { gpu.notify() }
        }
        if end < order {
            let (below, rest) =
                (l.block(end..order, start..end), work.block(end..order, end..order));
            gemm(gpu, &below, &below.adjoint(), &rest, Update::SubtractLower);
            gpu.end_piece();
        }
        start = end;
    }
    rescale(l, true);
}

/// How many columns of the `rest` the next panels update. The others wait for one deep product, which is more efficient.
fn block_width(limits: &Limits, rest: Batch, tiling: Tiling) -> usize {
    const MOST_PANELS: usize = 8;
    /// An update of so many tiles takes about as long as the panel that it overlaps.
    const TILES_PER_MULTIPROCESSOR: usize = 4;

    let tiles = rest.count * tiling.tiles(rest.order, rest.order) / 2;
    if tiles <= TILES_PER_MULTIPROCESSOR * limits.multiprocessors {
        return rest.order;
    }
    let panels = limits.tasks_per_launch(rest.entries() as u64 * tiling.side() as u64, rest.dtype);
    rest.order.min(panels.clamp(1, MOST_PANELS) * tiling.side())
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
