//! Applies the similarity of a diagonal window to the rest of `H`, and to `Z`.

use cubecl::prelude::*;

use super::Work;
use crate::Buffer;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::View;

/// The lines that a cube multiplies.
const STRIP: usize = 32;
/// Units that share a line.
const GROUPS: usize = 8;

/// What a window's launch leaves for each matrix.
pub(super) struct Turns {
    pub capacity: usize,
    /// A unitary matrix, in a square of that side.
    pub entries: Buffer,
    /// The window's first line, and how many it has. With none, nothing happens.
    pub spans: Buffer,
}

impl Work<'_> {
    pub(super) fn turns<F: Real>(&self, capacity: usize) -> Turns {
        let Self { gpu, batch, .. } = *self;
        assert!(
            batch.count * capacity * capacity <= u32::MAX as usize,
            "{batch:?} is too large to index"
        );
        Turns {
            capacity,
            entries: gpu.alloc::<F>(batch.count * capacity * capacity * batch.dtype.parts()),
            spans: gpu.alloc::<u32>(2 * batch.count),
        }
    }

    pub(super) fn spread<F: Real>(&self, turns: &Turns) {
        let Self { gpu, batch, .. } = *self;
        let (strips, sides) = (batch.order.div_ceil(STRIP), 2 + usize::from(self.z.is_some()));
        // SAFETY: the buffers were allocated for `batch`, and a span lies within the order and the capacity.
        unsafe {
            spread_turns::launch_unchecked::<F>(
                &gpu.client,
                gpu.cubes(batch.count * strips * sides),
                cube_dim(STRIP * GROUPS),
                batch.dtype.parts(),
                self.h.arg::<F>(),
                self.z_or_nothing::<F>().arg::<F>(),
                turns.entries.arg::<F>(),
                turns.spans.arg::<u32>(),
                batch.count,
                batch.order,
                strips,
                sides,
                turns.capacity,
            );
        }
    }
}

#[cube]
pub(super) fn turn_of(matrix: usize, #[comptime] capacity: usize) -> View {
    View::row_major(matrix * comptime![capacity * capacity], capacity)
}

/// The window of a dense matrix that starts at line `top`.
#[cube]
pub(super) fn window_of(matrix: usize, n: usize, top: usize) -> View {
    View::row_major((matrix * n + top) * n + top, n)
}

/// The sides are the rows of `H` above the window, its columns to the right, and the rows of `Z`.
#[cube(launch_unchecked)]
fn spread_turns<F: Real, N: Size>(
    h: &mut [Entry<F, N>],
    z: &mut [Entry<F, N>],
    turns: &[Entry<F, N>],
    spans: &[u32],
    count: usize,
    n: usize,
    strips: usize,
    sides: usize,
    #[comptime] capacity: usize,
) {
    let mut strip = Shared::<[Entry<F, N>]>::new_slice(comptime![STRIP * (capacity + 1)]);
    let mut turn =
        Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![capacity * capacity], 16usize);
    let (matrix, side) = (cube_pos() / strips / sides, cube_pos() / strips % sides);
    let (top, size) = (
        spans[2 * min(matrix, count - 1)] as usize,
        spans[2 * min(matrix, count - 1) + 1] as usize,
    );
    let is_right = side == 1;
    let (first, end) = (
        cube_pos() % strips * STRIP + select(is_right, top + size, 0usize),
        select(side == 0, top, n),
    );
    if matrix < count && size > 0 && first < end {
        let (unit, units, run) =
            (UNIT_POS as usize, comptime![STRIP * GROUPS], comptime![capacity / GROUPS]);
        let lines = View {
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
            let x = turns[turn_of(matrix, capacity).index(i, j)];
            if comptime![area.is_multiple_of(units)] || at < area {
                turn[at] = select(is_right, conj(x), x);
            }
        }
        #[unroll]
        for round in 0..run {
            let (line, k) = place(unit + round * units, is_right, capacity);
            let at = lines.index(min(line, end - first - 1), min(k, size - 1));
            strip[line * (capacity + 1) + k] = if side == 2 { z[at] } else { h[at] };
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
                sums[j] = mul_add(x, turn[k * capacity + group + j], sums[j]);
            }
        }
        sync_cube();
        #[unroll]
        for j in 0..run {
            strip[own + group + j] = sums[j];
        }
        sync_cube();
        for round in 0..run {
            let (line, k) = place(unit + round * units, is_right, capacity);
            if first + line < end && k < size {
                let x = strip[line * (capacity + 1) + k];
                if side == 2 {
                    z[lines.index(line, k)] = x;
                } else {
                    h[lines.index(line, k)] = x;
                }
            }
        }
    }
}

/// A line of the strip and a place along it, in the order of memory.
#[cube]
fn place(position: usize, is_right: bool, #[comptime] capacity: usize) -> (usize, usize) {
    (
        select(is_right, position % STRIP, position / capacity),
        select(is_right, position / STRIP, position % capacity),
    )
}
