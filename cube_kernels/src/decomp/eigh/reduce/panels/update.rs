//! Brings the trailing matrix up to date after a panel.

use cubecl::prelude::*;
use eigencube_base::{Batch, GemmShape};

use crate::dense::gemm::Update;
use crate::dense::gemm::tile::{Contiguity, multiply_tile};
use crate::dense::gemm::tiling::{Tile, Tiling, locate_tile};
use crate::device::{Buffer, Gpu, cube_dim, flat_pos};
use crate::scalar::*;
use crate::view::{Dims, View, locate};

/// The rows that a panel of this `width` keeps for each matrix: those of `V`, of `W`, of `V` again, and one to spare.
pub(super) fn panel_rows(width: usize) -> usize {
    3 * width + 1
}

/// `A −= [V W] [W V]ᴴ` from row and column `top` on, in the tiles that reach the upper triangle.
pub(super) fn subtract<F: Real>(
    gpu: &Gpu,
    batch @ Batch { count, order: n, dtype }: Batch,
    [a, panel]: [&Buffer; 2],
    width: usize,
    top: usize,
) {
    let size = n - top;
    let shape = GemmShape { count, rows: size, cols: size, depth: 2 * width, dtype };
    let tiling = Tiling::choose(&gpu.limits, shape);
    assert!(panel.len::<F>() >= batch.total_rows() * panel_rows(width) * dtype.parts());
    // SAFETY: the panel was just checked against `batch`, for which `a` was allocated.
    unsafe {
        subtract_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count * tiling.tiles(size, size)),
            cube_dim(tiling.cube_units()),
            dtype.parts(),
            OperandsLaunch::new(a.arg::<F>(), panel.arg::<F>(), width, panel_rows(width), top),
            Dims::of(batch),
            tiling,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct Operands<F: Real, N: Size> {
    a: Box<[Entry<F, N>]>,
    panel: Box<[Entry<F, N>]>,
    width: usize,
    panel_rows: usize,
    top: usize,
}

#[cube(launch_unchecked)]
fn subtract_panel<F: Real, N: Size>(
    operands: &mut Operands<F, N>,
    dims: Dims,
    #[comptime] tiling: Tiling,
) {
    let (n, corner) = (dims.n, operands.top);
    let (matrix, top, left) = locate_tile(n - corner, n - corner, tiling);
    if matrix < dims.count && top <= left {
        let view = View::row_major(matrix * operands.panel_rows * n + corner, n);
        multiply_tile::<F, F, F, F, _>(
            &operands.panel,
            &view.transposed(),
            &operands.panel,
            &view.block(operands.width, 0usize).adjoint().transposed(),
            &mut operands.a,
            &View::row_major((matrix * n + corner) * n + corner, n),
            &Tile { top, left, rows: n - corner, cols: n - corner, depth: 2 * operands.width },
            tiling,
            comptime![Contiguity { a_along_depth: false, b_along_depth: false }],
            Update::Subtract,
        );
    }
}

/// Makes the dense `a` Hermitian from row and column `top` on.
pub(super) fn fill_lower<F: Real>(gpu: &Gpu, batch: Batch, a: &Buffer, top: usize) {
    // SAFETY: `a` was allocated for `batch`.
    unsafe {
        copy_upper::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * (batch.order - top).pow(2)),
            gpu.flat_dim(),
            batch.dtype.parts(),
            a.arg::<F>(),
            Dims::of(batch),
            top,
        );
    }
}

#[cube(launch_unchecked)]
fn copy_upper<F: Real, N: Size>(a: &mut [Entry<F, N>], dims: Dims, top: usize) {
    let (count, n) = (dims.count, dims.n);
    let (matrix, i, j) = locate(flat_pos(), n - top);
    let view = View::row_major((matrix * n + top) * n + top, n);
    if matrix < count && i >= j {
        let upper = a[view.index(j, i)];
        a[view.index(i, j)] = select(i == j, real_part(upper), conj(upper));
    }
}
