//! Substitution with a unit for each of several hundred rows, and a cube for each chunk of columns.
//!
//! Each plane has a square of the diagonal. In turn, the planes solve with one of those by shuffles, each for a column, and the
//! later planes then take the solved rows out of theirs.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::solve::Triangle;

use super::triangular::Triangular;
use crate::dense::substitution::chunk_for;
use crate::device::{Gpu, Limits, cube_dim, cube_pos};
use crate::group::{LaneGroup, longest_row};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The solved rows that a unit takes out of its own in one go. No plane is narrower.
const BURST: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Block {
    pub side: usize,
    plane: usize,
    chunk: usize,
}

impl Block {
    /// The largest that the order needs and the device holds.
    pub fn choose(limits: &Limits, Shape { count, rows, cols, dtype }: Shape) -> Option<Self> {
        /// With more rows, the units' squares would not fit a multiprocessor's registers.
        const COLUMN_BYTES: usize = 2048;
        /// With more entries of `B` in a cube, a product updates the later rows sooner.
        const CHUNK_BYTES: usize = 16 << 10;
        /// Beyond one chunk, this saves latency but not work. So it is for launches of about one wave.
        const UNITS_PER_MULTIPROCESSOR: usize = 1024;

        let (plane, chunk, bytes) = (limits.plane, chunk_for(cols, dtype), dtype.entry_bytes());
        if plane < BURST || plane > longest_row(limits, dtype) {
            return None;
        }
        let (cubes, wave) =
            (count * cols.div_ceil(chunk), limits.multiprocessors * UNITS_PER_MULTIPROCESSOR);
        let fits = |&side: &usize| {
            side <= rows.next_power_of_two().min(limits.units).min(COLUMN_BYTES / bytes)
                && side * chunk * bytes <= CHUNK_BYTES
                && (side * (plane + 1) + plane * chunk + 4) * bytes <= limits.shared_bytes
                && (cols <= 4 || cubes * side <= wave)
        };
        [512, 256, 128].into_iter().find(fits).map(|side| Self { side, plane, chunk })
    }
}

pub(super) fn launch<F: Real>(gpu: &Gpu, triangle: Triangle, [a, b]: [&Matrices; 2], block: Block) {
    let Shape { count, cols, dtype, .. } = b.shape();
    // SAFETY: `trsm` checked that `a` is square and has the rows of `b`, and the block holds those.
    unsafe {
        substitute_by_planes::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count * cols.div_ceil(block.chunk)),
            cube_dim(block.side),
            dtype.parts(),
            Triangular::of(a, triangle),
            b.arg(),
            block,
        );
    }
}

#[cube(launch_unchecked)]
fn substitute_by_planes<F: Real, N: Size>(
    a: Triangular<F, N>,
    b: &mut Operand<F, N>,
    #[comptime] block: Block,
) {
    let (plane, chunk) = (block.plane, block.chunk);
    let chunks = (b.cols + chunk - 1) / chunk;
    let (matrix, left) = (cube_pos() / chunks, cube_pos() % chunks * chunk);
    if matrix >= b.count {
        terminate!();
    }
    let group = LaneGroup::full_plane(plane);
    let (lane, top) = (group.lane, group.cube_index() * plane);
    let pitch = comptime![plane + 1];
    let mut squares = Shared::<[Entry<F, N>]>::new_slice(block.side * pitch);
    let mut known = Shared::<[Entry<F, N>]>::new_aligned_slice(plane * chunk, 16usize);

    let (view, row, own) = (b.view.matrix(matrix), a.row_of(top + lane), (top + lane) * pitch);
    let mut x = Array::<Entry<F, N>>::new(chunk);
    #[unroll]
    for col in 0..chunk {
        x[col] = b.entries[view.index(row, min(b.cols - 1, left + col))];
    }

    let flips = a.is_column_major();
    let mut next = Array::<Entry<F, N>>::new(plane);
    fetch_square(&a, matrix, top, 0usize, lane, &mut next, plane);
    for first in range_stepped(0usize, b.rows, plane) {
        if top >= first && top < b.rows {
            #[unroll]
            for i in 0..plane {
                squares[select(flips, own + i, (top + i) * pitch + lane)] = next[i];
            }
        }
        if top == first {
            #[unroll]
            for col in 0..chunk {
                known[lane * chunk + col] = x[col];
            }
        }
        sync_cube();
        if top > first && top < b.rows {
            fetch_square(&a, matrix, top, first + plane, lane, &mut next, plane);
        }
        for col in range_stepped(group.cube_index(), chunk, block.side / plane) {
            let (side, start) = (known[lane * chunk + col], (first + lane) * pitch);
            known[lane * chunk + col] =
                substitute_column(&group, &squares, start, side, a.is_unit != 0, plane);
        }
        sync_cube();
        if top == first {
            #[unroll]
            for col in 0..chunk {
                x[col] = known[lane * chunk + col];
            }
        } else if top > first && top < b.rows {
            for burst in range_stepped(0usize, plane, BURST) {
                #[unroll]
                for j in 0..BURST {
                    let weight = -squares[own + burst + j];
                    #[unroll]
                    for col in 0..chunk {
                        x[col] = mul_add(weight, known[(burst + j) * chunk + col], x[col]);
                    }
                }
            }
        }
        sync_cube();
    }

    #[unroll]
    for col in 0..chunk {
        if top + lane < b.rows && left + col < b.cols {
            b.entries[view.index(row, left + col)] = x[col];
        }
    }
}

/// This lane's entry of the solution, from that of the right-hand `side`. Its row of the triangle begins at `start`.
#[cube]
fn substitute_column<F: Real, N: Size>(
    group: &LaneGroup,
    squares: &[Entry<F, N>],
    start: usize,
    side: Entry<F, N>,
    is_unit: bool,
    #[comptime] plane: usize,
) -> Entry<F, N> {
    let divisor = Divisor::<F, N>::pivot(squares[start + group.lane]);
    let mut x = side;
    #[unroll]
    for j in 0..plane - 1 {
        let passed = group.fetch_entry(select(is_unit, x, divisor.divide(x)), j);
        x = select(group.lane > j, mul_add(-squares[start + j], passed, x), x);
    }
    select(is_unit, x, divisor.divide(x))
}

/// This lane's share of the square whose corner is in the steps `top` and `left`, in the order of memory.
#[cube]
fn fetch_square<F: Real, N: Size>(
    a: &Triangular<F, N>,
    matrix: usize,
    top: usize,
    left: usize,
    lane: usize,
    fetched: &mut Array<Entry<F, N>>,
    #[comptime] plane: usize,
) {
    let flips = a.is_column_major();
    let view = a.matrices.view.matrix(matrix).transposed_if(flips);
    let (down, across) = (select(flips, left, top), a.row_of(select(flips, top, left) + lane));
    #[unroll]
    for i in 0..plane {
        fetched[i] = view.read(&a.matrices.entries, a.row_of(down + i), across);
    }
}
