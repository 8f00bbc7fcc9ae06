//! Products of [`Dual`] matrices, each fused with the sum that follows it.

use cubecl::prelude::*;

use super::super::squaring::{doubled, rebased};
use super::{Dual, Split};
use crate::dense::gemm::tiled::{Contiguity, Tile, Tiling, locate_tile, sum_tile};
use crate::dense::gemm::{
    Shape, {self},
};
use crate::device::gpu::cube_dim;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Matrices};

const ROW_MAJOR: Contiguity = Contiguity { a_along_depth: true, b_along_depth: false };

// What one launch of a squaring computes, for a matrix `F` and its derivative `E`.
/// `F·F + (dᵢ + dⱼ) ∘ F`, and the next `d`.
const VALUE: u32 = 0;
/// `(F·E + (dᵢ + dⱼ) ∘ E)/2`. The half stands for the halving that the direction never had.
const DERIVATIVE: u32 = 1;
/// Adds `E·F/2`.
const REST_OF_DERIVATIVE: u32 = 2;

pub(super) fn product<F: Real>(gpu: &Gpu, batch: Batch, left: &Dual, right: &Dual) -> Dual {
    let dense = |buffer: &Buffer| Matrices::dense(buffer.clone(), batch.order, batch.order);
    let times = |left, right| gemm::product(gpu, Shape::square(batch), &dense(left), &dense(right));
    let value = times(&left.value, &right.value);
    let derivative = left.derivative.is_some().then(|| {
        let sum = times(&left.value, right.last());
        add_product::<F>(gpu, batch, [left.last(), &right.value], &sum, None);
        sum
    });
    Dual { value, derivative }
}

/// `sum += left·right`, and then `total += sum`.
pub(super) fn accumulate<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    [left, right]: [&Dual; 2],
    sum: &Dual,
    total: Option<&Dual>,
) {
    let add = |operands, sum, total| add_product::<F>(gpu, batch, operands, sum, total);
    add([&left.value, &right.value], &sum.value, total.map(|total| &total.value));
    if let Some(derivative) = &sum.derivative {
        add([&left.value, right.last()], derivative, None);
        add([left.last(), &right.value], derivative, total.map(Dual::last));
    }
}

fn add_product<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    [left, right]: [&Buffer; 2],
    sum: &Buffer,
    total: Option<&Buffer>,
) {
    let (tiling, cubes) = geometry(gpu, batch);
    let unused = || gpu.alloc::<F>(batch.dtype.parts());
    // SAFETY: every buffer was allocated for `batch`, but for a `total` that the kernel is told to skip.
    unsafe {
        add_product_kernel::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            cube_dim(tiling.cube_units()),
            batch.dtype.parts(),
            left.arg::<F>(),
            right.arg::<F>(),
            sum.arg::<F>(),
            total.cloned().unwrap_or_else(unused).arg::<F>(),
            batch.count,
            batch.order,
            u32::from(total.is_some()),
            tiling,
        );
    }
}

/// Squaring number `step`, for the matrices that take so many.
pub(super) fn square<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    from: &Split,
    to: &Split,
    squarings: &Buffer,
    step: usize,
) {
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
                left.arg::<F>(),
                right.arg::<F>(),
                from.d.arg::<F>(),
                squarings.arg::<u32>(),
                output.arg::<F>(),
                to.d.arg::<F>(),
                to.errors.arg::<F>(),
                batch.count,
                batch.order,
                step as u32,
                part,
                tiling,
            );
        }
    }
}

fn geometry(gpu: &Gpu, batch: Batch) -> (Tiling, CubeCount) {
    let tiling = Tiling::choose(&gpu.limits, Shape::square(batch));
    (tiling, gpu.cubes(batch.count * tiling.tiles(batch.order, batch.order)))
}

#[cube(launch_unchecked)]
fn add_product_kernel<F: Real, N: Size>(
    left: &[Entry<F, N>],
    right: &[Entry<F, N>],
    sum: &mut [Entry<F, N>],
    total: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    has_total: u32,
    #[comptime] tiling: Tiling,
) {
    let (matrix, top, first_col) = locate_tile(n, n, tiling);
    if matrix < count {
        let view = View::row_major(matrix * n * n, n);
        let tile = Tile { top, left: first_col, rows: n, cols: n, depth: n };
        let products = sum_tile(left, &view, right, &view, &tile, tiling, ROW_MAJOR);
        #[unroll]
        for i in 0..tiling.block {
            // A row's loads are all in flight before its first store.
            let mut sums = tile.read_row(&*sum, &view, i, tiling);
            #[unroll]
            for j in 0..tiling.block {
                sums[j] += products[i * tiling.block + j];
            }
            tile.write_row(sum, &view, &sums, i, tiling);
            if has_total != 0 {
                let totals = tile.read_row(&*total, &view, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    sums[j] += totals[j];
                }
                tile.write_row(total, &view, &sums, i, tiling);
            }
        }
    }
}

#[cube(launch_unchecked)]
fn square_kernel<F: Real, N: Size>(
    left: &[Entry<F, N>],
    right: &[Entry<F, N>],
    d: &[F],
    squarings: &[u32],
    output: &mut [Entry<F, N>],
    next_d: &mut [F],
    errors: &mut [F],
    count: usize,
    n: usize,
    step: u32,
    part: u32,
    #[comptime] tiling: Tiling,
) {
    let (matrix, top, first_col) = locate_tile(n, n, tiling);
    if matrix < count && step < squarings[min(matrix, count - 1)] {
        let view = View::row_major(matrix * n * n, n);
        let tile = Tile { top, left: first_col, rows: n, cols: n, depth: n };
        let products = sum_tile(left, &view, right, &view, &tile, tiling, ROW_MAJOR);
        let factor = select(part == VALUE, F::new(1.0), F::new(0.5));
        let mut col_d = Array::<F>::new(tiling.block);
        #[unroll]
        for j in 0..tiling.block {
            let stored = d[matrix * n + min(tile.col(j, tiling), n - 1)];
            col_d[j] = select(step == 0, F::new(1.0), stored);
        }
        #[unroll]
        for i in 0..tiling.block {
            let row = tile.row(i, tiling);
            let line = matrix * n + min(row, n - 1);
            let row_d = select(step == 0, F::new(1.0), d[line]);
            let mut entries = Array::<Entry<F, N>>::new(tiling.block);
            if part == REST_OF_DERIVATIVE {
                let begun = tile.read_row(&*output, &view, i, tiling);
                #[unroll]
                for j in 0..tiling.block {
                    entries[j] = scaled_add(products[i * tiling.block + j], factor, begun[j]);
                }
            } else {
                let own = tile.read_row(right, &view, i, tiling);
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
                next_d[line] = kept;
                let error = select(step == 0, F::new(0.0), errors[line]);
                errors[line] = doubled(error, right[view.index(row, row)], row_d, n);
            }
            tile.write_row(output, &view, &entries, i, tiling);
        }
    }
}
