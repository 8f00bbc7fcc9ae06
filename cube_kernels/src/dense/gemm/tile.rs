//! One square tile of a product, which a cube sums in its registers.
//!
//! Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", SC 2008.

use cubecl::prelude::*;

use super::operands::Update;
use super::tiling::{SLAB, Tile, Tiling, block_corner, staged_line, supplied_lines};
use crate::device::mma::{mma_f64, pair, quad};
use crate::device::{anchor, resident};
use crate::scalar::*;
use crate::view::View;

/// Which operands are contiguous along the inner dimension. Units fetch in the order of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contiguity {
    pub a_along_depth: bool,
    pub b_along_depth: bool,
}

/// One tile of one product, which is summed in `F`. The whole cube must call it.
#[cube]
pub(crate) fn multiply_tile<F: Real, A: Real, B: Real, C: Real, N: Size>(
    a: &[Entry<A, N>],
    a_view: &View,
    b: &[Entry<B, N>],
    b_view: &View,
    c: &mut [Entry<C, N>],
    c_view: &View,
    tile: &Tile,
    #[comptime] tiling: Tiling,
    #[comptime] contiguity: Contiguity,
    #[comptime] update: Update,
) {
    let sums = sum_tile::<F, A, B, N>(a, a_view, b, b_view, tile, tiling, contiguity);
    store_block(&sums, c, c_view, tile, tiling, update);
}

#[cube]
pub(super) fn store_block<F: Real, C: Real, N: Size>(
    sums: &Array<Entry<F, N>>,
    c: &mut [Entry<C, N>],
    view: &View,
    tile: &Tile,
    #[comptime] tiling: Tiling,
    #[comptime] update: Update,
) {
    #[unroll]
    for i in 0..tiling.block {
        let mut row = Array::<Entry<C, N>>::new(tiling.block);
        #[unroll]
        for j in 0..tiling.block {
            row[j] = converted::<F, C, N>(sums[i * tiling.block + j]);
        }
        if comptime![update != Update::Overwrite] {
            // A row's loads are all in flight before its first store.
            let old = tile.read_row(&*c, view, i, tiling);
            #[unroll]
            for j in 0..tiling.block {
                row[j] = old[j] - row[j];
            }
        }
        tile.write_row(c, view, &row, i, tiling);
    }
}

/// This unit's block of one tile of `A·B`, row by row. The whole cube must call it.
#[cube]
pub(crate) fn sum_tile<F: Real, A: Real, B: Real, N: Size>(
    a: &[Entry<A, N>],
    a_view: &View,
    b: &[Entry<B, N>],
    b_view: &View,
    tile: &Tile,
    #[comptime] tiling: Tiling,
    #[comptime] contiguity: Contiguity,
) -> Array<Entry<F, N>> {
    if comptime![tiling.block == 8 && !tiling.on_tensor_cores && !F::DOUBLE] {
        // These sums just leave room for a second cube, which hides the loads and stores of the first.
        resident(comptime![2usize]);
    }
    let block = tiling.block;
    let slab_len = tiling.slab_len();
    let a_slabs = Slabs::new(tile.top, tile.rows, tile.depth, tiling, contiguity.a_along_depth);
    let b_slabs = Slabs::new(tile.left, tile.cols, tile.depth, tiling, contiguity.b_along_depth);
    let b_transposed = b_view.transposed();

    // Two slabs of each operand, so that one barrier per slab is enough.
    let mut a_staged = Shared::<[Entry<F, N>]>::new_aligned_slice(2 * slab_len, 16usize);
    let mut b_staged = Shared::<[Entry<F, N>]>::new_aligned_slice(2 * slab_len, 16usize);
    let mut a_next = Array::<Entry<A, N>>::new(tiling.fetches());
    let mut b_next = Array::<Entry<B, N>>::new(tiling.fetches());
    let mut sums = Array::<Entry<F, N>>::new(block * block);
    #[unroll]
    for i in 0..block * block {
        sums[i] = zero::<F, N>();
    }

    a_slabs.fetch(a, a_view, 0usize, &mut a_next);
    b_slabs.fetch(b, &b_transposed, 0usize, &mut b_next);
    a_slabs.stage(&a_next, &mut a_staged, 0usize);
    b_slabs.stage(&b_next, &mut b_staged, 0usize);
    a_slabs.fetch(a, a_view, 1usize, &mut a_next);
    b_slabs.fetch(b, &b_transposed, 1usize, &mut b_next);
    for slab in 0..(tile.depth + SLAB - 1) / SLAB {
        sync_cube();
        let base = slab % 2 * slab_len;
        #[unroll]
        for k in 0..SLAB {
            // Midway, so that arithmetic surrounds these steps, and hides the loads wherever the
            // compiler puts them.
            if k == SLAB / 2 {
                a_slabs.stage(&a_next, &mut a_staged, slab_len - base);
                b_slabs.stage(&b_next, &mut b_staged, slab_len - base);
                a_slabs.fetch(a, a_view, slab + 2, &mut a_next);
                b_slabs.fetch(b, &b_transposed, slab + 2, &mut b_next);
            }
            if comptime![!(tiling.on_tensor_cores && F::DOUBLE)] {
                add_step(&a_staged, &b_staged, base, &mut sums, k, tiling);
            } else if k % 4 == 0 {
                add_four_steps(&a_staged, &b_staged, base, &mut sums, k, tiling);
            }
        }
    }

    sums
}

/// Step `k` of the slabs that begin at `base`.
#[cube]
fn add_step<F: Real, N: Size>(
    a: &[Entry<F, N>],
    b: &[Entry<F, N>],
    base: usize,
    sums: &mut Array<Entry<F, N>>,
    #[comptime] k: usize,
    #[comptime] tiling: Tiling,
) {
    let block = tiling.block;
    let (row, col) = block_corner(tiling);
    let mut b_row = Array::<Entry<F, N>>::new(block);
    #[unroll]
    for j in 0..block {
        b_row[j] = b[base + col + comptime![k * tiling.pitch() + tiling.offset(j)]];
    }
    #[unroll]
    for i in 0..block {
        let a_entry = a[base + row + comptime![k * tiling.pitch() + tiling.offset(i)]];
        #[unroll]
        for j in 0..block {
            sums[i * block + j] = mul_add(a_entry, b_row[j], sums[i * block + j]);
        }
    }
}

/// That step and the next three on tensor cores, for real f64.
#[cube]
fn add_four_steps<F: Real, N: Size>(
    a: &[Entry<F, N>],
    b: &[Entry<F, N>],
    base: usize,
    sums: &mut Array<Entry<F, N>>,
    #[comptime] k: usize,
    #[comptime] tiling: Tiling,
) {
    let block = tiling.block;
    let (row, col, step) = supplied_lines(tiling);
    let own = base + step * comptime![tiling.pitch()];
    let (a_first, b_first) = (anchor(own + row), anchor(own + col));
    let mut cols = Array::<F>::new(block / 2);
    #[unroll]
    for j in 0..block / 2 {
        cols[j] = re(b[b_first + comptime![k * tiling.pitch() + tiling.offset(2 * j)]]);
    }
    #[unroll]
    for i in 0..block / 2 {
        let upper = a_first + comptime![k * tiling.pitch() + tiling.offset(2 * i)];
        let rows = pair::<F>(re(a[upper]), re(a[upper + 1]));
        #[unroll]
        for j in 0..block / 2 {
            let at = comptime![2 * i * block + 2 * j];
            let old = quad::<F>(
                re(sums[at]),
                re(sums[at + 1]),
                re(sums[at + block]),
                re(sums[at + block + 1]),
            );
            let new = mma_f64::<F>(rows, cols[j], old);
            #[unroll]
            for place in 0..4usize {
                sums[at + place / 2 * block + place % 2] = from_real::<F, N>(new.extract(place));
            }
        }
    }
}

/// The rows of `A`, or of `Bᵀ`, that a tile needs.
#[derive(CubeType)]
struct Slabs {
    first_row: usize,
    rows: usize,
    depth: usize,
    #[cube(comptime)]
    tiling: Tiling,
    #[cube(comptime)]
    along_depth: bool,
}

#[cube]
impl Slabs {
    fn new(
        first_row: usize,
        rows: usize,
        depth: usize,
        #[comptime] tiling: Tiling,
        #[comptime] along_depth: bool,
    ) -> Slabs {
        Slabs { first_row, rows, depth, tiling, along_depth }
    }

    /// The row and the step, within a slab, of this unit's `fetch`-th entry.
    fn place(&self, #[comptime] fetch: usize) -> (usize, usize) {
        let side = comptime![self.tiling.side()];
        let skipped = comptime![fetch * self.tiling.cube_units()];
        let unit = UNIT_POS as usize;
        if comptime![self.along_depth] {
            (unit / SLAB + skipped / SLAB, unit % SLAB)
        } else {
            (unit % side, unit / side + skipped / side)
        }
    }

    fn fetch<F: Real, N: Size>(
        &self,
        buffer: &[Entry<F, N>],
        view: &View,
        slab: usize,
        fetched: &mut Array<Entry<F, N>>,
    ) {
        #[unroll]
        for fetch in 0..comptime![self.tiling.fetches()] {
            let (row, step) = self.place(fetch);
            let row = self.first_row + staged_line(row, self.tiling);
            let k = slab * SLAB + step;
            let mut value = zero::<F, N>();
            if row < self.rows && k < self.depth {
                value = view.read(buffer, row, k);
            }
            fetched[fetch] = value;
        }
    }

    fn stage<A: Real, F: Real, N: Size>(
        &self,
        fetched: &Array<Entry<A, N>>,
        staged: &mut [Entry<F, N>],
        base: usize,
    ) {
        #[unroll]
        for fetch in 0..comptime![self.tiling.fetches()] {
            let (row, step) = self.place(fetch);
            staged[base + step * comptime![self.tiling.pitch()] + row] =
                converted::<A, F, N>(fetched[fetch]);
        }
    }
}
