//! One launch eliminates a panel, and meanwhile subtracts the panel before it from the later columns.
//!
//! That is a look-ahead of one panel: Strazdins, "A comparison of lookahead and algorithmic blocking techniques for parallel
//! matrix factorization", ANU report TR-CS-98-07 (1998). Each cube takes a tile. Those of the panel each factor its diagonal
//! tile for themselves, so that none waits for another. As [on the chip](super::on_chip), the roots are taken last.

use cubecl::prelude::*;
use eigencube_base::{Dtype, Shape, status};

use crate::dense::gemm::tile::{Contiguity, sum_tile};
use crate::dense::gemm::tiling::{Tile, Tiling};
use crate::device::{Buffer, Gpu, Limits, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Its side is the width of a panel.
pub(super) fn tiling(limits: &Limits, dtype: Dtype) -> Tiling {
    /// A unit holds its blocks of two tiles.
    const LARGEST_BLOCK: usize = 4;
    Tiling::largest(limits, dtype, |tiling| {
        let columns = 5 * tiling.side() * dtype.entry_bytes();
        tiling.block <= LARGEST_BLOCK
            && tiling.shared_bytes(dtype.entry_bytes()) + columns <= limits.shared_bytes
    })
}

/// Fills the panel of `l` that begins at row and column `first`. `work` holds what the panels before the last have left of the
/// matrices, which may be cut off on the right. A pivot that is not positive sets the status to `SINGULAR`.
pub(super) fn eliminate<F: Real>(
    gpu: &Gpu,
    tiling: Tiling,
    [work, l]: [&Matrices; 2],
    first: usize,
    status: &Buffer,
) {
    let shape @ Shape { count, rows, cols, dtype } = work.shape();
    assert!(l.shape() == shape && first < cols && cols <= rows && status.len::<u32>() >= count);
    let depth = first.min(tiling.side());
    // The first panel has none before it to subtract.
    let end = if first == 0 { cols.min(tiling.side()) } else { cols };
    // SAFETY: both views were just checked to be of one shape, which the tiles are cut to.
    unsafe {
        eliminate_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count * tiling.tiles(rows - first, end - first)),
            cube_dim(tiling.cube_units()),
            dtype.parts(),
            work.block(first..rows, first..end).arg(),
            FactorLaunch::new(
                l.block(first..rows, first - depth..cols).arg(),
                depth,
                status.arg::<u32>(),
            ),
            tiling,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct Factor<F: Real, N: Size> {
    /// The `depth` columns of the last panel, and then this one's.
    l: Operand<F, N>,
    depth: usize,
    status: Box<[u32]>,
}

/// The cubes go by columns of tiles across the batch, so that the panels start first.
#[cube(launch_unchecked)]
fn eliminate_panel<F: Real, N: Size>(
    work: &mut Operand<F, N>,
    factor: &mut Factor<F, N>,
    #[comptime] tiling: Tiling,
) {
    let (side, block) = (tiling.side(), tiling.block);
    let (rows, cols, depth) = (work.rows, work.cols, factor.depth);
    let down = (rows + side - 1) / side;
    let (matrix, top) = (cube_pos() / down % work.count, cube_pos() % down * side);
    let left = cube_pos() / down / work.count * side;
    if left > top || left >= cols {
        terminate!();
    }
    let (view, l_view) = (work.view.matrix(matrix), factor.l.view.matrix(matrix));
    let tile = Tile { top, left, rows, cols, depth };

    // The second pass of a panel's cube leaves its own tile in `earlier`, and the diagonal one in `latest`.
    let mut earlier = Array::<Entry<F, N>>::new(block * block);
    let mut latest = Array::<Entry<F, N>>::new(block * block);
    #[unroll]
    for at in 0..block * block {
        earlier[at] = zero::<F, N>();
        latest[at] = zero::<F, N>();
    }
    for pass in 0..1 + usize::cast_from(left == 0) {
        let part = Tile { top: select(pass == 0, top, 0usize), left, rows, cols, depth };
        #[unroll]
        for i in 0..block {
            let row = part.read_row(&work.entries, &view, i, tiling);
            #[unroll]
            for j in 0..block {
                earlier[i * block + j] = latest[i * block + j];
                latest[i * block + j] = row[j];
            }
        }
        let sums = sum_tile::<F, F, F, N>(
            &factor.l.entries,
            &l_view,
            &factor.l.entries,
            &l_view.adjoint(),
            &part,
            tiling,
            comptime![Contiguity { a_along_depth: true, b_along_depth: true }],
        );
        #[unroll]
        for at in 0..block * block {
            latest[at] -= sums[at];
        }
        sync_cube();
    }

    let mut pivots = Shared::<[F]>::new_slice(side);
    if left > 0 {
        tile.write_block(&mut work.entries, &view, &latest, tiling);
    } else {
        let failures = eliminate_columns(&mut earlier, &mut latest, &mut pivots, &tile, tiling);
        divide_by_roots(&mut earlier, &pivots, &tile, tiling);
        tile.write_block(&mut factor.l.entries, &l_view.block(0usize, depth), &earlier, tiling);
        if failures > 0 && top == 0 && UNIT_POS == 0 {
            factor.status[matrix] = status::SINGULAR;
        }
    }
}

/// Leaves the columns of `L D` in the `own` block, and `D` in the `pivots`. Returns how many of those are not positive and finite.
#[cube]
fn eliminate_columns<F: Real, N: Size>(
    own: &mut Array<Entry<F, N>>,
    diagonal: &mut Array<Entry<F, N>>,
    pivots: &mut [F],
    tile: &Tile,
    #[comptime] tiling: Tiling,
) -> u32 {
    let (side, block) = (tiling.side(), tiling.block);
    // The column of both tiles, which is zero down to the diagonal. With two copies, one barrier per step is enough.
    let mut columns = Shared::<[Entry<F, N>]>::new_aligned_slice(4 * side, 16usize);
    let mut failures = 0u32;
    #[unroll]
    for j in 0..block {
        let first = comptime![j * tiling.units];
        for k in first.runtime()..min(tile.cols, first + tiling.units) {
            let start = k % 2 * 2 * side;
            if tile.col(j, tiling) == k {
                #[unroll]
                for i in 0..block {
                    let (row, at) = (tile.row(i, tiling) - tile.top, comptime![i * block + j]);
                    columns[start + row] = select(row > k, diagonal[at], zero::<F, N>());
                    columns[start + side + row] =
                        select(tile.top + row > k, own[at], zero::<F, N>());
                    if row == k {
                        pivots[k] = re(diagonal[at]);
                    }
                }
            }
            sync_cube();
            let is_positive = pivots[k] > F::new(0.0) && is_finite::<F>(magnitude::<F>(pivots[k]));
            failures += u32::cast_from(!is_positive);
            let divisor = Divisor::<F, N>::new(from_real::<F, N>(pivots[k]));
            #[unroll]
            for later in j..block {
                let col = tile.col(later, tiling);
                let entry = -conj(divisor.divide(columns[start + col]));
                #[unroll]
                for i in 0..block {
                    let (row, at) = (tile.row(i, tiling) - tile.top, comptime![i * block + later]);
                    diagonal[at] = mul_add(columns[start + row], entry, diagonal[at]);
                    own[at] = mul_add(columns[start + side + row], entry, own[at]);
                }
            }
        }
    }
    failures
}

/// From those columns to the ones of `L`. What lies above the diagonal means nothing.
#[cube]
fn divide_by_roots<F: Real, N: Size>(
    own: &mut Array<Entry<F, N>>,
    pivots: &[F],
    tile: &Tile,
    #[comptime] tiling: Tiling,
) {
    #[unroll]
    for j in 0..tiling.block {
        let col = tile.col(j, tiling);
        let root = from_real::<F, N>(pivots[min(col, tile.cols - 1)].sqrt());
        let divisor = Divisor::<F, N>::new(root);
        #[unroll]
        for i in 0..tiling.block {
            let at = comptime![i * tiling.block + j];
            own[at] = select(tile.row(i, tiling) == col, root, divisor.divide(own[at]));
        }
    }
}
