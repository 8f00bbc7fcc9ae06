//! One tile of a product of split operands.

use cubecl::prelude::*;

use super::split::{Halves, HalvesExpand, LO_SCALE, QUADS, SHARERS, SLAB, UNITS};
use crate::dense::gemm::tile::{Contiguity, sum_tile};
use crate::dense::gemm::tiling::{Tile, Tiling, staged_line, supplied_lines};
use crate::device::anchor;
use crate::device::mma::{Quad, mma_f16, pair, quad};
use crate::scalar::*;
use crate::view::View;

/// Quads from one line to the next in shared memory. They put the two lines that a quarter of a plane reads in different banks.
const A_PITCH: usize = 9;
const B_PITCH: usize = 12;

pub(super) fn shared_bytes(tiling: Tiling) -> usize {
    (2 * tiling.side() * (A_PITCH + B_PITCH) + 1) * size_of::<[u32; 4]>()
        + tiling.shared_bytes(size_of::<f32>())
}

/// [`sum_tile`] for the operands of product number `matrix`, from their `halves` if there are any.
#[cube]
pub(crate) fn sum_split_tile<F: Real, A: Real, B: Real, N: Size>(
    halves: &ComptimeOption<Halves>,
    matrix: usize,
    a: &[Entry<A, N>],
    a_view: &View,
    b: &[Entry<B, N>],
    b_view: &View,
    tile: &Tile,
    #[comptime] tiling: Tiling,
    #[comptime] contiguity: Contiguity,
) -> Array<Entry<F, N>> {
    #[comptime]
    match halves {
        ComptimeOption::None => {
            sum_tile::<F, A, B, N>(a, a_view, b, b_view, tile, tiling, contiguity)
        }
        ComptimeOption::Some(halves) => {
            let block = tiling.block;
            let mut is_spoiled = Shared::<[u32]>::new_slice(1usize);
            if UNIT_POS == 0 {
                is_spoiled[0] = 0u32;
            }
            let first_row = matrix * (tile.rows + tile.cols);
            let scaled = halves.sum_scaled(first_row, tile, tiling);

            let mut sums = Array::<Entry<F, N>>::new(block * block);
            let mut is_sound = true;
            #[unroll]
            for i in 0..block {
                let row = halves.lines[first_row + min(tile.row(i, tiling), tile.rows - 1)];
                #[unroll]
                for j in 0..block {
                    let col = halves.lines
                        [first_row + tile.rows + min(tile.col(j, tiling), tile.cols - 1)];
                    let (both, sum) = (row + col, scaled[i * block + j]);
                    is_sound &= sum.abs() >= both.extract(1usize);
                    let power =
                        i32::cast_from(row.extract(0usize)) + i32::cast_from(col.extract(0usize));
                    sums[i * block + j] =
                        from_real::<F, N>(F::cast_from(shifted_real::<f32>(sum, power)));
                }
            }
            if !is_sound {
                is_spoiled[0] = 1u32;
            }
            sync_cube();
            if is_spoiled[0] != 0 {
                let plain = sum_tile::<F, A, B, N>(a, a_view, b, b_view, tile, tiling, contiguity);
                #[unroll]
                for i in 0..block * block {
                    sums[i] = plain[i];
                }
            }
            sums
        }
    }
}

/// The quads of each operand's slab that one unit fetches.
fn fetches(side: usize) -> usize {
    side * QUADS / UNITS
}

/// From a unit's first line. It takes them in pairs.
fn fetched_line(fetch: usize) -> usize {
    fetch / 2 * 2 * UNITS / QUADS + fetch % 2
}

#[cube]
impl Halves {
    /// This unit's block of the product of the scaled lines, which begin at the `first_row`. It holds a barrier.
    fn sum_scaled(&self, first_row: usize, tile: &Tile, #[comptime] tiling: Tiling) -> Array<f32> {
        let (block, side) = (tiling.block, tiling.side());
        let (unit, slabs) = (UNIT_POS as usize, (tile.depth + SLAB - 1) / SLAB);
        let stage_len = comptime![side * (A_PITCH + B_PITCH)];
        let mut staged = Shared::<[Quad<u32>]>::new_aligned_slice(2 * stage_len, 16usize);

        // Lines beyond the product repeat its last.
        let fetches = comptime![fetches(side)];
        let mut sources = Array::<usize>::new(2 * fetches);
        #[unroll]
        for fetch in 0..fetches {
            let line = staged_line(unit / QUADS * 2 + comptime![fetched_line(fetch)], tiling);
            let row = first_row + min(tile.top + line, tile.rows - 1);
            let col = first_row + tile.rows + min(tile.left + line, tile.cols - 1);
            sources[fetch] = row * slabs * QUADS + unit % QUADS;
            sources[fetches + fetch] = col * slabs * QUADS + unit % QUADS;
        }
        let mut next = Array::<Quad<u32>>::new(2 * fetches);
        self.fetch(&sources, 0usize, &mut next, fetches);
        stage(&next, &mut staged, 0usize, side);
        self.fetch(&sources, min(1usize, slabs - 1), &mut next, fetches);

        let mut sums = Array::<f32>::new(block * block);
        #[unroll]
        for i in 0..block * block {
            sums[i] = 0.0f32;
        }
        let (row, col, sharer) = supplied_lines(tiling);
        for slab in 0..slabs {
            sync_cube();
            let base = slab % 2 * stage_len;
            let a_first = anchor(base + row * A_PITCH + sharer);
            let b_first = anchor(base + side * A_PITCH + col * B_PITCH + sharer);
            // Here and below, even places have `hi` and odd ones `lo`.
            let mut cols = Array::<Quad<u32>>::new(block);
            #[unroll]
            for j in 0..block {
                cols[j] = staged
                    [b_first + comptime![tiling.offset(j / 2 * 2) * B_PITCH + j % 2 * SHARERS]];
            }
            #[unroll]
            for i in 0..block / 2 {
                let mut rows = Array::<Quad<u32>>::new(4usize);
                #[unroll]
                for place in 0..4usize {
                    let line = comptime![tiling.offset(2 * i + place / 2)];
                    rows[place] = staged[a_first + comptime![line * A_PITCH + place % 2 * SHARERS]];
                }
                // Arithmetic surrounds these steps, and hides them.
                if i == 1 {
                    stage(&next, &mut staged, stage_len - base, side);
                    self.fetch(&sources, min(slab + 2, slabs - 1), &mut next, fetches);
                }
                add_products(&rows, &cols, &mut sums, i, block);
            }
        }
        sums
    }

    fn fetch(
        &self,
        sources: &Array<usize>,
        slab: usize,
        fetched: &mut Array<Quad<u32>>,
        #[comptime] fetches: usize,
    ) {
        #[unroll]
        for fetch in 0..2 * fetches {
            fetched[fetch] = self.quads[sources[fetch] + slab * QUADS];
        }
    }
}

/// Tensor cores take the words of two rows in turn. So of each pair of rows, the first gets the first two words of both, and the
/// second the others.
#[cube]
fn stage(
    fetched: &Array<Quad<u32>>,
    staged: &mut [Quad<u32>],
    base: usize,
    #[comptime] side: usize,
) {
    let fetches = comptime![fetches(side)];
    let (line, own) = (UNIT_POS as usize / QUADS * 2, base + UNIT_POS as usize % QUADS);
    let (in_a, in_b) = (anchor(own + line * A_PITCH), anchor(own + line * B_PITCH));
    #[unroll]
    for fetch in 0..fetches {
        let skipped = comptime![fetched_line(fetch)];
        let (upper, lower) = (fetched[fetch / 2 * 2], fetched[fetch / 2 * 2 + 1]);
        let word = comptime![fetch % 2 * 2];
        staged[in_a + comptime![skipped * A_PITCH]] = quad::<u32>(
            upper.extract(word),
            lower.extract(word),
            upper.extract(word + 1),
            lower.extract(word + 1),
        );
        staged[in_b + comptime![side * A_PITCH + skipped * B_PITCH]] = fetched[fetches + fetch];
    }
}

/// Adds a slab's products to the rows `2i` and `2i + 1` of a block.
#[cube]
fn add_products(
    rows: &Array<Quad<u32>>,
    cols: &Array<Quad<u32>>,
    sums: &mut Array<f32>,
    #[comptime] i: usize,
    #[comptime] block: usize,
) {
    // For each pair of columns, `hi·hi` and then the correction.
    let mut parts = Array::<Quad<f32>>::new(block);
    #[unroll]
    for j in 0..block {
        parts[j] = Quad::<f32>::new(0.0f32);
    }
    #[unroll]
    for step in 0..6usize {
        let word = comptime![step / 3 * 2];
        let (of_row, of_col) = comptime![[(0usize, 1usize), (0, 0), (1, 0)][step % 3]];
        #[unroll]
        for j in 0..block / 2 {
            let (col, part) = (cols[2 * j + of_col], comptime![2 * j + of_row + of_col]);
            let col = pair::<u32>(col.extract(word), col.extract(word + 1));
            parts[part] = mma_f16(rows[word + of_row], col, parts[part]);
        }
    }
    #[unroll]
    for j in 0..block / 2 {
        let slab = fma(parts[2 * j + 1], Quad::<f32>::new(comptime![1.0 / LO_SCALE]), parts[2 * j]);
        #[unroll]
        for place in 0..4usize {
            sums[(2 * i + place / 2) * block + 2 * j + place % 2] += slab.extract(place);
        }
    }
}
