//! Subtracts a panel from the columns after it.

use cubecl::prelude::*;
use eigencube_base::{Batch, GemmShape};

use super::super::form::Form;
use super::workspace::{Bounds, PANEL, Round, Workspace};
use crate::dense::gemm::tile::{Contiguity, sum_tile};
use crate::dense::gemm::tiling::{Tile, Tiling, locate_tile};
use crate::device::{Gpu, cube_dim};
use crate::scalar::*;
use crate::view::View;

/// No matrix has more than `rest` columns left.
pub(super) fn subtract<F: Real>(gpu: &Gpu, work: &Workspace, round: &Round, rest: usize) {
    if rest == 0 {
        return;
    }
    let batch = work.spec.batch;
    // That of a middling round, so that one kernel serves all.
    let half = Batch { order: batch.order.div_ceil(2), ..batch };
    let tiling = Tiling::choose(&gpu.limits, GemmShape { depth: PANEL, ..GemmShape::square(half) });
    // SAFETY: every buffer was allocated for `batch`, and tiles stop at its order.
    unsafe {
        subtract_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * tiling.tiles(rest, rest)),
            cube_dim(tiling.cube_units()),
            batch.dtype.parts(),
            TrailingLaunch::new(
                Form::of(work.spec),
                work.entries.buffer().arg::<F>(),
                work.products.buffer().arg::<F>(),
                rest,
            ),
            round.arg(),
            tiling,
        );
    }
}

/// The matrices whose trailing blocks are updated, and the panel's products that update them.
#[derive(CubeType, CubeLaunch)]
struct Trailing<F: Real, N: Size> {
    form: Form,
    entries: Box<[Entry<F, N>]>,
    products: Box<[Entry<F, N>]>,
    /// No trailing block is larger.
    most_rest: usize,
}

#[cube(launch_unchecked)]
fn subtract_panel<F: Real, N: Size>(
    work: &mut Trailing<F, N>,
    round: Bounds,
    #[comptime] tiling: Tiling,
) {
    let (matrix, top, left) = locate_tile(work.most_rest, work.most_rest, tiling);
    if matrix < work.form.count {
        let (n, start, end) =
            (work.form.n, round.starts[matrix] as usize, round.ends[matrix] as usize);
        let multipliers = View {
            offset: (matrix * n + start) * n + end,
            matrix_stride: 0,
            row_stride: 1,
            col_stride: n,
            conjugate: work.form.hermitian,
        };
        let tile = Tile { top, left, rows: n - end, cols: n - end, depth: end - start };
        let sums = sum_tile::<F, F, F, N>(
            &work.entries,
            &multipliers,
            &work.products,
            &View::row_major(matrix * n * PANEL + end, n),
            &tile,
            tiling,
            comptime![Contiguity { a_along_depth: false, b_along_depth: false }],
        );
        let rest = View::row_major((matrix * n + end) * n + end, n);
        #[unroll]
        for i in 0..tiling.block {
            if tile.row(i, tiling) < tile.rows {
                let mut row = tile.read_row(&work.entries, &rest, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    row[j] -= sums[i * tiling.block + j];
                }
                tile.write_row(&mut work.entries, &rest, &row, i, tiling);
            }
        }
    }
}
