//! Transposes in tiles that fit the vector registers. One entry at a time, that takes as long as a small factorisation.

use super::parallel::with_simd;

/// The side of a tile.
pub(super) const TILE: usize = 8;

/// Of a dense row-major matrix with so many `rows`.
pub(super) fn transpose<T: Copy>(output: &mut [T], input: &[T], rows: usize) {
    let cols = input.len() / rows;
    transpose_block((output, rows), (input, cols), [rows, cols]);
}

/// Of the first `rows` and `cols` of the `input`. Each side comes with the distance between its rows.
pub(super) fn transpose_block<T: Copy>(
    (output, to_stride): (&mut [T], usize),
    (input, from_stride): (&[T], usize),
    [rows, cols]: [usize; 2],
) {
    /// The rows of the input that are taken together, so that each row of the output gets whole cache lines.
    const BAND: usize = 4 * TILE;
    let [tiled_rows, tiled_cols] = [rows, cols].map(|len| len - len % TILE);
    with_simd(
        #[inline(always)]
        || {
            for band in (0..tiled_rows).step_by(BAND) {
                for left in (0..tiled_cols).step_by(TILE) {
                    for top in (band..tiled_rows.min(band + BAND)).step_by(TILE) {
                        let mut tile = [[input[0]; TILE]; TILE];
                        for (i, row) in tile.iter_mut().enumerate() {
                            row.copy_from_slice(&input[(top + i) * from_stride + left..][..TILE]);
                        }
                        for (j, row) in transposed(tile).iter().enumerate() {
                            output[(left + j) * to_stride + top..][..TILE].copy_from_slice(row);
                        }
                    }
                }
            }
        },
    );
    for i in 0..rows {
        for j in if i < tiled_rows { tiled_cols } else { 0 }..cols {
            output[j * to_stride + i] = input[i * from_stride + j];
        }
    }
}

#[inline(always)]
fn transposed<T: Copy>(tile: [[T; TILE]; TILE]) -> [[T; TILE]; TILE] {
    let mut output = tile;
    for (j, row) in output.iter_mut().enumerate() {
        for (slot, given) in row.iter_mut().zip(&tile) {
            *slot = given[j];
        }
    }
    output
}
