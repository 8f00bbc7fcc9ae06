//! Register-tiled products: a cube per square tile of the result.
//!
//! Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra", SC 2008.

use cubecl::prelude::*;
use eigencube_base::GemmShape;

use super::operands::{Operands, Product, Update, store};
use crate::device::{Gpu, Limits, cube_dim, cube_pos, place_in_square};
use crate::scalar::*;
use crate::view::View;

/// Steps of the inner dimension that are staged in shared memory at once.
const SLAB: usize = 8;
/// What a unit reads from a slab in one wide load.
const RUN_BYTES: usize = 16;

/// How a cube covers its tile: `units` by `units` units, each with `block` by `block` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    units: usize,
    pub block: usize,
    /// Consecutive entries of a block.
    run: usize,
}

impl Tiling {
    /// Units and blocks, from the most reuse per load to the least padding.
    const CHOICES: [(usize, usize); 4] = [(16, 8), (16, 4), (8, 4), (8, 2)];
    /// The most scalars that a unit's sums may have. A complex product already reuses each load.
    const BLOCK_SCALARS: usize = 64;
    /// Up to this depth, as in a panel's update, a product is mostly bound by the latency of its output. Small blocks leave
    /// registers for more cubes, which hide it.
    const SHALLOW: usize = 64;

    /// The largest tiling that fits the device, fills it, and is not mostly padding.
    pub(crate) fn choose(limits: &Limits, shape: GemmShape) -> Self {
        let entry_bytes = shape.dtype.entry_bytes();
        let suits = |tiling: &Self| {
            let tiles = tiling.tiles(shape.rows, shape.cols);
            tiling.block.pow(2) * shape.dtype.parts() <= Self::BLOCK_SCALARS
                && (tiling.block <= 4 || shape.depth > Self::SHALLOW)
                && tiling.cube_units() <= limits.units
                && 4 * tiling.slab_len() * entry_bytes <= limits.shared_bytes
                && 2 * tiles * tiling.side().pow(2) <= 3 * shape.rows * shape.cols
                && shape.count * tiles >= limits.multiprocessors
        };
        let choices @ [.., smallest] = Self::CHOICES.map(|(units, block)| Self {
            units,
            block,
            run: block.min(RUN_BYTES / entry_bytes),
        });
        choices.into_iter().find(suits).unwrap_or(smallest)
    }

    pub(crate) fn side(self) -> usize {
        self.units * self.block
    }

    pub(crate) fn cube_units(self) -> usize {
        self.units * self.units
    }

    pub(crate) fn tiles(self, rows: usize, cols: usize) -> usize {
        rows.div_ceil(self.side()) * cols.div_ceil(self.side())
    }

    /// The padding spreads a transposing store over the banks, and keeps runs aligned.
    fn pitch(self) -> usize {
        self.side() + self.run
    }

    fn slab_len(self) -> usize {
        SLAB * self.pitch()
    }

    /// Entries of each slab that one unit fetches.
    fn fetches(self) -> usize {
        SLAB * self.side() / self.cube_units()
    }
}

/// Which operands are contiguous along the inner dimension. Units fetch in the order of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contiguity {
    pub a_along_depth: bool,
    pub b_along_depth: bool,
}

pub(super) fn launch<F: Real, A: Real, B: Real, C: Real>(gpu: &Gpu, product: Product) {
    let (shape, [a, b, _]) = (product.shape::<F>(), product.operands);
    let tiling = Tiling::choose(&gpu.limits, shape);
    let contiguity =
        Contiguity { a_along_depth: a.strides().col == 1, b_along_depth: b.strides().row == 1 };
    // SAFETY: `shape` checked the three operands.
    unsafe {
        gemm_tiled::launch_unchecked::<F, A, B, C>(
            &gpu.client,
            gpu.cubes(shape.count * tiling.tiles(shape.rows, shape.cols)),
            cube_dim(tiling.cube_units()),
            shape.dtype.parts(),
            product.arg(),
            tiling,
            contiguity,
        );
    }
}

#[cube(launch_unchecked)]
fn gemm_tiled<F: Real, A: Real, B: Real, C: Real, N: Size>(
    operands: &mut Operands<A, B, C, N>,
    #[comptime] tiling: Tiling,
    #[comptime] contiguity: Contiguity,
) {
    let (rows, cols) = (operands.c.rows, operands.c.cols);
    let (matrix, top, left) = locate_tile(rows, cols, tiling);
    let is_needed = left <= top || comptime![operands.update != Update::SubtractLower];
    if matrix < operands.c.count && is_needed {
        let (a_view, b_view, depth) = operands.factors(matrix);
        let c_view = operands.c.view.matrix(matrix);
        multiply_tile::<F, A, B, C, N>(
            &operands.a.entries,
            &a_view,
            &operands.b.entries,
            &b_view,
            &mut operands.c.entries,
            &c_view,
            &Tile { top, left, rows, cols, depth },
            tiling,
            contiguity,
            operands.update,
        );
    }
}

/// Which product this cube works on, and the corner of its tile, when each takes `rows` by `cols`.
#[cube]
pub(crate) fn locate_tile(
    rows: usize,
    cols: usize,
    #[comptime] tiling: Tiling,
) -> (usize, usize, usize) {
    let side = tiling.side();
    let across = (cols + side - 1) / side;
    let down = (rows + side - 1) / side;
    let band = cube_pos() / across;
    (band / down, band % down * side, cube_pos() % across * side)
}

/// A tile's corner, and the extents of the product that it belongs to.
#[derive(CubeType)]
pub(crate) struct Tile {
    pub top: usize,
    pub left: usize,
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

#[cube]
impl Tile {
    /// The `i`-th row of this unit's block. It may lie beyond the product.
    pub fn row(&self, #[comptime] i: usize, #[comptime] tiling: Tiling) -> usize {
        let (row, _col) = block_corner(tiling);
        self.top + row + comptime![block_offset(i, tiling)]
    }

    pub fn col(&self, #[comptime] j: usize, #[comptime] tiling: Tiling) -> usize {
        let (_row, col) = block_corner(tiling);
        self.left + col + comptime![block_offset(j, tiling)]
    }

    /// Row `i` of this unit's block in a matrix of the product's shape. Entries beyond it repeat its edge.
    pub fn read_row<F: Real, N: Size>(
        &self,
        matrix: &[Entry<F, N>],
        view: &View,
        #[comptime] i: usize,
        #[comptime] tiling: Tiling,
    ) -> Array<Entry<F, N>> {
        let row = min(self.row(i, tiling), self.rows - 1);
        let mut entries = Array::<Entry<F, N>>::new(tiling.block);
        #[unroll]
        for j in 0..tiling.block {
            entries[j] = matrix[view.index(row, min(self.col(j, tiling), self.cols - 1))];
        }
        entries
    }

    pub fn write_row<F: Real, N: Size>(
        &self,
        matrix: &mut [Entry<F, N>],
        view: &View,
        entries: &Array<Entry<F, N>>,
        #[comptime] i: usize,
        #[comptime] tiling: Tiling,
    ) {
        let row = self.row(i, tiling);
        #[unroll]
        for j in 0..tiling.block {
            let col = self.col(j, tiling);
            if row < self.rows && col < self.cols {
                matrix[view.index(row, col)] = entries[j];
            }
        }
    }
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
    #[unroll]
    for i in 0..tiling.block {
        let row = tile.row(i, tiling);
        if row < tile.rows {
            #[unroll]
            for j in 0..tiling.block {
                let col = tile.col(j, tiling);
                if col < tile.cols {
                    store(
                        c,
                        c_view.index(row, col),
                        converted::<F, C, N>(sums[i * tiling.block + j]),
                        update,
                    );
                }
            }
        }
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

    let (unit_row, unit_col) = block_corner(tiling);
    a_slabs.fetch(a, a_view, 0usize, &mut a_next);
    b_slabs.fetch(b, &b_transposed, 0usize, &mut b_next);
    a_slabs.stage(&a_next, &mut a_staged, 0usize);
    b_slabs.stage(&b_next, &mut b_staged, 0usize);
    a_slabs.fetch(a, a_view, 1usize, &mut a_next);
    b_slabs.fetch(b, &b_transposed, 1usize, &mut b_next);
    for slab in 0..(tile.depth + SLAB - 1) / SLAB {
        sync_cube();
        let base = slab % 2 * slab_len;
        let a_first = base + unit_row;
        let b_first = base + unit_col;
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
            let mut b_row = Array::<Entry<F, N>>::new(block);
            #[unroll]
            for j in 0..block {
                b_row[j] =
                    b_staged[b_first + comptime![k * tiling.pitch() + block_offset(j, tiling)]];
            }
            #[unroll]
            for i in 0..block {
                let a_entry =
                    a_staged[a_first + comptime![k * tiling.pitch() + block_offset(i, tiling)]];
                #[unroll]
                for j in 0..block {
                    sums[i * block + j] = mul_add(a_entry, b_row[j], sums[i * block + j]);
                }
            }
        }
    }

    sums
}

/// This unit's first row and column in its tile.
#[cube]
fn block_corner(#[comptime] tiling: Tiling) -> (usize, usize) {
    let (row, col) = place_in_square(UNIT_POS as usize, tiling.units);
    (row * tiling.run, col * tiling.run)
}

/// Where a unit's `i`-th row or column lies, from its first. Neighbouring units take neighbouring
/// runs, so that their wide loads fall in different banks.
fn block_offset(i: usize, tiling: Tiling) -> usize {
    i / tiling.run * tiling.run * tiling.units + i % tiling.run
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
            let row = self.first_row + row;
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
