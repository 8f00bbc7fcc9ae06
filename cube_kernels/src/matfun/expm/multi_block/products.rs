//! Products of [`Dual`] matrices, each fused with the sum that follows it.

use cubecl::prelude::*;
use eigencube_base::{Batch, GemmShape};

use super::super::squaring::{doubled, rebased};
use super::dual::{Dual, Split};
use crate::dense::gemm::halves::{self, Halves, sum_split_tile};
use crate::dense::gemm::tile::Contiguity;
use crate::dense::gemm::tiling::{Tile, Tiling, locate_tile};
use crate::dense::gemm::{self, Accuracy};
use crate::device::{Buffer, Gpu, cube_dim};
use crate::scalar::*;
use crate::view::{Dims, Matrices, View};

const ROW_MAJOR: Contiguity = Contiguity { a_along_depth: true, b_along_depth: false };

// What one launch of a squaring computes, for a matrix `F` and its derivative `E`.
/// `F·F + (dᵢ + dⱼ) ∘ F`, and the next `d`.
const VALUE: u32 = 0;
/// `(F·E + (dᵢ + dⱼ) ∘ E)/2`. The half stands for the halving that the direction never had.
const DERIVATIVE: u32 = 1;
/// Adds `E·F/2`.
const REST_OF_DERIVATIVE: u32 = 2;

pub(super) fn product<F: Real>(gpu: &Gpu, left: &Dual, right: &Dual) -> Dual {
    let value = gemm::product(gpu, &left.value, &right.value);
    let derivative = left.derivative.is_some().then(|| {
        let sum = gemm::product(gpu, &left.value, right.last());
        add_product::<F>(gpu, [left.last(), &right.value], &sum, None);
        sum
    });
    Dual { value, derivative }
}

/// `sum += left·right`, and then `total += sum`.
pub(super) fn accumulate<F: Real>(
    gpu: &Gpu,
    [left, right]: [&Dual; 2],
    sum: &Dual,
    total: Option<&Dual>,
) {
    let add = |factors, sum, total| add_product::<F>(gpu, factors, sum, total);
    add([&left.value, &right.value], &sum.value, total.map(|total| &total.value));
    if let Some(derivative) = &sum.derivative {
        add([&left.value, right.last()], derivative, None);
        add([left.last(), &right.value], derivative, total.map(Dual::last));
    }
}

fn add_product<F: Real>(
    gpu: &Gpu,
    factors: [&Matrices; 2],
    sum: &Matrices,
    total: Option<&Matrices>,
) {
    let batch = sum.batch();
    let (tiling, cubes) = geometry(gpu, batch);
    let unused = || gpu.alloc::<F>(batch.dtype.parts());
    // SAFETY: every buffer was allocated for `batch`, but for a `total` that the kernel is told to skip.
    unsafe {
        add_product_kernel::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            cube_dim(tiling.cube_units()),
            batch.dtype.parts(),
            factors_arg(gpu, factors, tiling),
            AccumulatorsLaunch::new(
                sum.buffer().arg::<F>(),
                total.map(Matrices::buffer).cloned().unwrap_or_else(unused).arg::<F>(),
                u32::from(total.is_some()),
            ),
        );
    }
}

/// Squaring number `step`, for the matrices that take so many.
pub(super) fn square<F: Real>(
    gpu: &Gpu,
    from: &Split,
    to: &Split,
    squarings: &Buffer,
    step: usize,
) {
    let batch = from.f.batch();
    let (tiling, cubes) = geometry(gpu, batch);
    let (f, e) = (&from.f.value, from.f.last());
    let parts = [
        (VALUE, f, f, &to.f.value),
        (DERIVATIVE, f, e, to.f.last()),
        (REST_OF_DERIVATIVE, e, f, to.f.last()),
    ];
    let wanted = if from.f.derivative.is_some() { &parts[..] } else { &parts[..1] };
    for &(part, left, right, output) in wanted {
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            square_kernel::launch_unchecked::<F>(
                &gpu.client,
                cubes.clone(),
                cube_dim(tiling.cube_units()),
                batch.dtype.parts(),
                factors_arg(gpu, [left, right], tiling),
                SquaringLaunch::new(
                    from.d.arg::<F>(),
                    squarings.arg::<u32>(),
                    output.buffer().arg::<F>(),
                    to.d.arg::<F>(),
                    to.errors.arg::<F>(),
                    step as u32,
                    part,
                ),
            );
        }
    }
}

fn geometry(gpu: &Gpu, batch: Batch) -> (Tiling, CubeCount) {
    let tiling = halves::tiling(&gpu.limits, GemmShape::square(batch));
    (tiling, gpu.cubes(batch.count * tiling.tiles(batch.order, batch.order)))
}

fn factors_arg<F: Real, N: Size>(
    gpu: &Gpu,
    [left, right]: [&Matrices; 2],
    tiling: Tiling,
) -> FactorsLaunch<F, N> {
    FactorsLaunch::new(
        left.buffer().arg::<F>(),
        right.buffer().arg::<F>(),
        halves::split(gpu, tiling, [left, right], Accuracy::Componentwise),
        Dims::of(left.batch()),
        tiling,
    )
}

/// Dense matrices, and how their products are tiled.
#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real, N: Size> {
    left: Box<[Entry<F, N>]>,
    right: Box<[Entry<F, N>]>,
    halves: ComptimeOption<Halves>,
    dims: Dims,
    #[cube(comptime)]
    tiling: Tiling,
}

#[cube]
impl<F: Real, N: Size> Factors<F, N> {
    /// This unit's block of a `tile` of product number `matrix`, whose factors have this `view`.
    fn sum_tile(&self, matrix: usize, view: &View, tile: &Tile) -> Array<Entry<F, N>> {
        sum_split_tile::<F, F, F, N>(
            &self.halves,
            matrix,
            &self.left,
            view,
            &self.right,
            view,
            tile,
            self.tiling,
            ROW_MAJOR,
        )
    }
}

/// `sum` gains the product, and then `total` gains `sum`.
#[derive(CubeType, CubeLaunch)]
struct Accumulators<F: Real, N: Size> {
    sum: Box<[Entry<F, N>]>,
    total: Box<[Entry<F, N>]>,
    has_total: u32,
}

#[cube(launch_unchecked)]
fn add_product_kernel<F: Real, N: Size>(factors: Factors<F, N>, output: &mut Accumulators<F, N>) {
    let (count, n) = (factors.dims.count, factors.dims.n);
    let tiling = comptime![factors.tiling];
    let (matrix, top, first_col) = locate_tile(n, n, tiling);
    if matrix < count {
        let view = View::row_major(matrix * n * n, n);
        let tile = Tile { top, left: first_col, rows: n, cols: n, depth: n };
        let products = factors.sum_tile(matrix, &view, &tile);
        #[unroll]
        for i in 0..tiling.block {
            // A row's loads are all in flight before its first store.
            let mut sums = tile.read_row(&output.sum, &view, i, tiling);
            #[unroll]
            for j in 0..tiling.block {
                sums[j] += products[i * tiling.block + j];
            }
            tile.write_row(&mut output.sum, &view, &sums, i, tiling);
            if output.has_total != 0 {
                let totals = tile.read_row(&output.total, &view, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    sums[j] += totals[j];
                }
                tile.write_row(&mut output.total, &view, &sums, i, tiling);
            }
        }
    }
}

/// One `part` of squaring number `step`, from one [`Split`] to the other.
#[derive(CubeType, CubeLaunch)]
struct Squaring<F: Real, N: Size> {
    d: Box<[F]>,
    squarings: Box<[u32]>,
    output: Box<[Entry<F, N>]>,
    next_d: Box<[F]>,
    errors: Box<[F]>,
    step: u32,
    part: u32,
}

#[cube(launch_unchecked)]
fn square_kernel<F: Real, N: Size>(factors: Factors<F, N>, state: &mut Squaring<F, N>) {
    let (count, n) = (factors.dims.count, factors.dims.n);
    let (step, part) = (state.step, state.part);
    let tiling = comptime![factors.tiling];
    let (matrix, top, first_col) = locate_tile(n, n, tiling);
    if matrix < count && step < state.squarings[min(matrix, count - 1)] {
        let view = View::row_major(matrix * n * n, n);
        let tile = Tile { top, left: first_col, rows: n, cols: n, depth: n };
        let products = factors.sum_tile(matrix, &view, &tile);
        let factor = select(part == VALUE, F::new(1.0), F::new(0.5));
        let mut col_d = Array::<F>::new(tiling.block);
        #[unroll]
        for j in 0..tiling.block {
            let stored = state.d[matrix * n + min(tile.col(j, tiling), n - 1)];
            col_d[j] = select(step == 0, F::new(1.0), stored);
        }
        #[unroll]
        for i in 0..tiling.block {
            let row = tile.row(i, tiling);
            let batch_row = matrix * n + min(row, n - 1);
            let row_d = select(step == 0, F::new(1.0), state.d[batch_row]);
            let mut entries = Array::<Entry<F, N>>::new(tiling.block);
            if part == REST_OF_DERIVATIVE {
                let begun = tile.read_row(&state.output, &view, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    entries[j] = scaled_add(products[i * tiling.block + j], factor, begun[j]);
                }
            } else {
                let own = tile.read_row(&factors.right, &view, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    let sum = scaled_add(own[j], row_d + col_d[j], products[i * tiling.block + j]);
                    entries[j] = scaled(sum, factor);
                }
            }
            // Tiles and blocks are square, so a diagonal entry is on the diagonal of its block.
            if part == VALUE && row == tile.col(i, tiling) && row < n {
                let (entry, kept) = rebased(entries[i], row_d);
                entries[i] = entry;
                state.next_d[batch_row] = kept;
                let error = select(step == 0, F::new(0.0), state.errors[batch_row]);
                state.errors[batch_row] =
                    doubled(error, factors.right[view.index(row, row)], row_d, n);
            }
            tile.write_row(&mut state.output, &view, &entries, i, tiling);
        }
    }
}
