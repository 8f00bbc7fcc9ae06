//! Transposes by vector shuffles. One entry at a time, that takes as long as a small factorisation.

use super::parallel::with_simd;

/// The rows that are taken together, so that each row of the output gets whole cache lines.
pub(super) const TILE: usize = 16;
/// The columns of them that are.
const STRIP: usize = 64;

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
    let tiled_rows = rows - rows % TILE;
    with_simd(
        #[inline(always)]
        || {
            if tiled_rows == 0 {
                return;
            }
            // Compilers turn a loop that interleaves four rows into shuffles, but a square of entries into single moves.
            let mut staged = [[[input[0]; 4]; STRIP]; TILE / 4];
            for top in (0..tiled_rows).step_by(TILE) {
                for left in (0..cols).step_by(STRIP) {
                    let width = STRIP.min(cols - left);
                    for (first, staged) in (top..).step_by(4).zip(&mut staged) {
                        let row = |i: usize| &input[(first + i) * from_stride + left..][..width];
                        let (a, b, c, d, staged) =
                            (row(0), row(1), row(2), row(3), &mut staged[..width]);
                        for j in 0..width {
                            staged[j] = [a[j], b[j], c[j], d[j]];
                        }
                    }
                    for j in 0..width {
                        let line = &mut output[(left + j) * to_stride + top..][..TILE];
                        for (part, staged) in line.as_chunks_mut().0.iter_mut().zip(&staged) {
                            *part = staged[j];
                        }
                    }
                }
            }
        },
    );
    for i in tiled_rows..rows {
        for j in 0..cols {
            output[j * to_stride + i] = input[i * from_stride + j];
        }
    }
}
