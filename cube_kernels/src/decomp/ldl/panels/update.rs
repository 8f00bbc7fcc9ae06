//! Subtracts a panel from the columns after it.

use cubecl::prelude::*;

use super::super::form::Form;
use super::super::plan::PANEL;
use super::{Round, Work};
use crate::Gpu;
use crate::dense::gemm::Shape;
use crate::dense::gemm::tiled::{Contiguity, Tile, Tiling, locate_tile, sum_tile};
use crate::device::gpu::cube_dim;
use crate::scalar::*;
use crate::view::View;

/// No matrix has more than `rest` columns left.
pub(super) fn subtract<F: Real>(gpu: &Gpu, work: &Work, round: &Round, rest: usize) {
    if rest == 0 {
        return;
    }
    let batch = work.spec.batch;
    // That of a middling round, so that one kernel serves all.
    let half = crate::Batch { order: batch.order.div_ceil(2), ..batch };
    let tiling = Tiling::choose(&gpu.limits, Shape { depth: PANEL, ..Shape::square(half) });
    // SAFETY: every buffer was allocated for `batch`, and tiles stop at its order.
    unsafe {
        subtract_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * tiling.tiles(rest, rest)),
            cube_dim(tiling.cube_units()),
            batch.dtype.parts(),
            work.spec.form(),
            work.entries.arg::<F>(),
            work.products.arg::<F>(),
            round.start.arg::<u32>(),
            round.end.arg::<u32>(),
            rest,
            tiling,
        );
    }
}

#[cube(launch_unchecked)]
fn subtract_panel<F: Real, N: Size>(
    form: Form,
    entries: &mut [Entry<F, N>],
    products: &[Entry<F, N>],
    starts: &[u32],
    ends: &[u32],
    most_rest: usize,
    #[comptime] tiling: Tiling,
) {
    let (matrix, top, left) = locate_tile(most_rest, most_rest, tiling);
    if matrix < form.count {
        let (n, start, end) = (form.n, starts[matrix] as usize, ends[matrix] as usize);
        let multipliers = View {
            offset: (matrix * n + start) * n + end,
            matrix_stride: 0,
            row_stride: 1,
            col_stride: n,
            conjugate: form.hermitian,
        };
        let tile = Tile { top, left, rows: n - end, cols: n - end, depth: end - start };
        let sums = sum_tile(
            &*entries,
            &multipliers,
            products,
            &View::row_major(matrix * n * PANEL + end, n),
            &tile,
            tiling,
            comptime![Contiguity { a_along_depth: false, b_along_depth: false }],
        );
        let rest = View::row_major((matrix * n + end) * n + end, n);
        #[unroll]
        for i in 0..tiling.block {
            if tile.row(i, tiling) < tile.rows {
                let mut row = tile.read_row(&*entries, &rest, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    row[j] -= sums[i * tiling.block + j];
                }
                tile.write_row(entries, &rest, &row, i, tiling);
            }
        }
    }
}
