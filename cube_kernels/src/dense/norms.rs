//! The 2-norms of columns.

use cubecl::prelude::*;

use crate::dense::parts::Extents;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::{View, with_precision};
use crate::{Buffer, Dtype, Gpu, Matrices};

/// A real number for each column of `x`.
pub fn column_norms(gpu: &Gpu, extents: Extents, complex: bool, x: &Matrices) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, extents: Extents, dtype: Dtype, x: &Matrices) -> Buffer {
        let Extents { count, rows, cols, .. } = extents;
        x.assert_covers(count, rows, cols, dtype);
        let (output, lanes) =
            (gpu.alloc::<F>(count * cols), gpu.limits.lanes_per_task(count * cols));
        // SAFETY: each buffer was just checked or allocated for `extents`.
        unsafe {
            measure_columns::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * cols * lanes),
                gpu.flat_dim(),
                dtype.parts(),
                x.buffer.arg::<F>(),
                x.view(),
                output.arg::<F>(),
                count * cols,
                rows,
                cols,
                lanes,
                gpu.limits.plane,
            );
        }
        output
    }
    let dtype = Dtype { precision: extents.precision, complex };
    with_precision!(dtype.precision, run(gpu, extents, dtype, x))
}

/// A team per column.
#[cube(launch_unchecked)]
fn measure_columns<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: View,
    output: &mut [F],
    columns: usize,
    rows: usize,
    cols: usize,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let column = min(team.flat_index(), columns - 1);
    let norm = column_norm(x, &view.matrix(column / cols), column % cols, rows, &team);
    if team.leads() && team.flat_index() < columns {
        output[column] = norm;
    }
}

/// The column is scaled first, so that no square overflows.
#[cube]
pub(crate) fn column_norm<F: Real, N: Size>(
    x: &[Entry<F, N>],
    view: &View,
    col: usize,
    rows: usize,
    team: &Team,
) -> F {
    let mut peak = 0u32;
    for row in range_stepped(team.lane, rows, team.lanes) {
        peak = max(peak, entry_magnitude(x[view.index(row, col)]));
    }
    let (down, up) = unit_scales::<F>(team.greatest::<u32>(peak));
    let mut sum = F::new(0.0);
    for row in range_stepped(team.lane, rows, team.lanes) {
        sum += norm_sqr(scaled(x[view.index(row, col)], down));
    }
    team.sum::<F>(sum).sqrt() * up
}
