//! Substitution for many columns, with one in the registers of each unit, so that no step needs a barrier.
//!
//! Each step moves the column up by one, which keeps the indices of the registers constant.

use cubecl::prelude::*;
use eigencube_base::Shape;
use eigencube_base::solve::Triangle;

use super::triangular::Triangular;
use crate::device::{FLAT_UNITS, Gpu, Limits, cube_pos};
use crate::group::{SEGMENT, longest_row};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

pub(super) const SIDE: usize = 64;
/// It keeps wide loads aligned, and spreads a transposing store over some banks.
const PITCH: usize = SIDE + 4;
const BURST: usize = 16;

pub(super) fn suits(limits: &Limits, b: &Matrices) -> bool {
    let Shape { rows, cols, dtype, .. } = b.shape();
    // Neighbouring units take neighbouring columns, so those must lie side by side.
    b.strides().col == 1
        && rows > SIDE / 2
        && cols >= FLAT_UNITS
        && SIDE <= longest_row(limits, dtype)
        && SIDE * (PITCH + 4) * dtype.entry_bytes() <= limits.shared_bytes
}

pub(super) fn launch<F: Real>(gpu: &Gpu, triangle: Triangle, [a, b]: [&Matrices; 2]) {
    let Shape { count, cols, dtype, .. } = b.shape();
    // SAFETY: `trsm` checked that `a` is square and has the rows of `b`, and gives no more of them than `SIDE`.
    unsafe {
        substitute_by_columns::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count * cols.div_ceil(FLAT_UNITS)),
            gpu.flat_dim(),
            dtype.parts(),
            Triangular::of(a, triangle),
            b.arg(),
        );
    }
}

#[cube(launch_unchecked)]
fn substitute_by_columns<F: Real, N: Size>(a: Triangular<F, N>, b: &mut Operand<F, N>) {
    let (unit, strips) = (UNIT_POS as usize, (b.cols + FLAT_UNITS - 1) / FLAT_UNITS);
    let (matrix, col) = (cube_pos() / strips, cube_pos() % strips * FLAT_UNITS + unit);
    if matrix >= b.count {
        terminate!();
    }
    let view = b.view.matrix(matrix).block(0usize, min(col, b.cols - 1));
    let mut x = Array::<Entry<F, N>>::new(SIDE);
    #[unroll]
    for step in 0..SIDE {
        x[step] = b.entries[view.index(a.row_of(step), 0usize)];
    }

    // Row `k` has the triangle's column of step `k`, from its diagonal on. What follows that reaches no solution.
    let mut columns = Shared::<[Entry<F, N>]>::new_aligned_slice(SIDE * PITCH, 16usize);
    let mut divisors = Shared::<[Entry<F, N>]>::new_slice(3 * SIDE);
    let (flips, spread) = (a.is_column_major(), comptime![FLAT_UNITS / SIDE]);
    let pivot = a.by_steps(matrix, unit % SIDE, unit % SIDE);
    for first in range_stepped(unit / SIDE, SIDE, BURST * spread) {
        let mut loaded = Array::<Entry<F, N>>::new(BURST);
        #[unroll]
        for i in 0..BURST {
            let (row, k) = ordered(flips, first + i * spread, unit % SIDE);
            loaded[i] = a.by_steps(matrix, row, k);
        }
        #[unroll]
        for i in 0..BURST {
            let (row, k) = ordered(flips, first + i * spread, unit % SIDE);
            columns[k * PITCH + (row + SIDE - k) % SIDE] = loaded[i];
        }
    }
    if unit < SIDE {
        Divisor::<F, N>::pivot(pivot).store(&mut divisors, 3 * unit);
    }
    sync_cube();

    for k in 0..b.rows {
        let divisor = Divisor::<F, N>::load(&divisors, 3 * k);
        let solved = select(a.is_unit != 0, x[0], divisor.divide(x[0]));
        if col < b.cols {
            b.entries[view.index(a.row_of(k), 0usize)] = solved;
        }
        #[unroll]
        for segment in 0..SIDE / SEGMENT {
            let first = comptime![segment * SEGMENT];
            if comptime![first == 0] || first + k < b.rows {
                #[unroll]
                for j in comptime![first.max(1)]..comptime![first + SEGMENT] {
                    x[j - 1] = mul_add(-columns[k % SIDE * PITCH + j], solved, x[j]);
                }
            }
        }
    }
}

/// The row and the column of an entry, from its places across memory and along it.
#[cube]
fn ordered(is_column_major: bool, across: usize, along: usize) -> (usize, usize) {
    (select(is_column_major, along, across), select(is_column_major, across, along))
}
