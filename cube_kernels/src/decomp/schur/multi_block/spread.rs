//! Applies the similarity of a diagonal window to the rest of `H`, and to `Z`.

use cubecl::prelude::*;

use super::window::{Similarities, Windows, unitary_of};
use super::work::Work;
use crate::device::{cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::View;

/// The rows or columns that a cube multiplies.
const STRIP: usize = 32;
/// Units that share one of them.
const GROUPS: usize = 8;

impl Work<'_> {
    pub(super) fn spread<F: Real>(&self, similarities: &Similarities) {
        let Self { gpu, batch, .. } = *self;
        let (strips, sides) = (batch.order.div_ceil(STRIP), 2 + usize::from(self.z.is_some()));
        // SAFETY: the buffers were allocated for `batch`, and a span lies within the order and the capacity.
        unsafe {
            spread_similarity::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count * strips * sides),
                cube_dim(STRIP * GROUPS),
                batch.dtype.parts(),
                similarities.arg(self),
                self.z_or_placeholder::<F>().arg::<F>(),
                StripGridLaunch::new(strips, sides),
            );
        }
    }
}

/// The cubes of one matrix: one for each strip of each side.
#[derive(CubeType, CubeLaunch)]
struct StripGrid {
    strips: usize,
    /// The sides are the rows of `H` above the window, its columns to the right, and the rows of `Z`.
    sides: usize,
}

#[cube(launch_unchecked)]
fn spread_similarity<F: Real, N: Size>(
    windows: &mut Windows<F, N>,
    z: &mut [Entry<F, N>],
    grid: StripGrid,
) {
    let capacity = comptime![windows.capacity];
    let (count, n, strips, sides) = (windows.count, windows.n, grid.strips, grid.sides);
    let mut strip = Shared::<[Entry<F, N>]>::new_slice(comptime![STRIP * (capacity + 1)]);
    let mut unitary =
        Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![capacity * capacity], 16usize);
    let (matrix, side) = (cube_pos() / strips / sides, cube_pos() / strips % sides);
    let (top, size) = (
        windows.spans[2 * min(matrix, count - 1)] as usize,
        windows.spans[2 * min(matrix, count - 1) + 1] as usize,
    );
    let is_right = side == 1;
    let (first, end) = (
        cube_pos() % strips * STRIP + select(is_right, top + size, 0usize),
        select(side == 0, top, n),
    );
    if matrix < count && size > 0 && first < end {
        let (unit, units, run) =
            (UNIT_POS as usize, comptime![STRIP * GROUPS], comptime![capacity / GROUPS]);
        let vectors = View {
            offset: matrix * n * n + select(is_right, top * n + first, first * n + top),
            matrix_stride: 0,
            row_stride: select(is_right, 1usize, n),
            col_stride: select(is_right, n, 1usize),
            conjugate: 0,
        };
        // Unrolled, so that many reads are under way at once. Places beyond the window repeat its edge.
        let area = comptime![capacity * capacity];
        #[unroll]
        for round in 0..comptime![area.div_ceil(units)] {
            let at = unit + round * units;
            let (i, j) = (min(at / capacity, size - 1), min(at % capacity, size - 1));
            let x = windows.unitaries[unitary_of(matrix, capacity).index(i, j)];
            if comptime![area.is_multiple_of(units)] || at < area {
                unitary[at] = select(is_right, conj(x), x);
            }
        }
        #[unroll]
        for round in 0..run {
            let (vector, k) = place(unit + round * units, is_right, capacity);
            let at = vectors.index(min(vector, end - first - 1), min(k, size - 1));
            strip[vector * (capacity + 1) + k] = if side == 2 { z[at] } else { windows.h[at] };
        }
        sync_cube();

        let (own, group) = (unit % STRIP * (capacity + 1), unit / STRIP * run);
        let mut sums = Array::<Entry<F, N>>::new(run);
        #[unroll]
        for j in 0..run {
            sums[j] = zero::<F, N>();
        }
        for k in 0..size {
            let x = strip[own + k];
            #[unroll]
            for j in 0..run {
                sums[j] = mul_add(x, unitary[k * capacity + group + j], sums[j]);
            }
        }
        sync_cube();
        #[unroll]
        for j in 0..run {
            strip[own + group + j] = sums[j];
        }
        sync_cube();
        for round in 0..run {
            let (vector, k) = place(unit + round * units, is_right, capacity);
            if first + vector < end && k < size {
                let x = strip[vector * (capacity + 1) + k];
                if side == 2 {
                    z[vectors.index(vector, k)] = x;
                } else {
                    windows.h[vectors.index(vector, k)] = x;
                }
            }
        }
    }
}

/// A row or column of the strip, and a place along it, in the order of memory.
#[cube]
fn place(position: usize, is_right: bool, #[comptime] capacity: usize) -> (usize, usize) {
    (
        select(is_right, position % STRIP, position / capacity),
        select(is_right, position / STRIP, position % capacity),
    )
}
