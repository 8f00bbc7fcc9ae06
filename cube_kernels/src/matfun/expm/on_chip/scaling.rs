//! Applies a [`Scaling`] to the matrix of a group, and undoes it on the result.

use cubecl::prelude::*;
use eigencube_base::expm::MAX_BALANCE_SWEEPS;
use eigencube_base::schur::LEAST_IMBALANCE;

use super::super::balance::{self, Scaling};
use super::grid::Cell;
use crate::scalar::*;
use crate::view::View;

#[derive(CubeType)]
pub struct BlockScaling {
    pub of_matrix: Scaling,
    /// Two vectors for each group, between which the sweeps alternate.
    exponents: Shared<[i32]>,
    /// Where the final one starts.
    current: usize,
    /// The power of two that was taken out of the direction.
    direction_exponent: i32,
    /// Most matrices are in range as they are.
    pub is_identity: bool,
}

#[cube]
impl BlockScaling {
    /// `blocks` holds this unit's part of the matrix in `a`.
    pub fn apply<F: Real, N: Size>(
        cell: &Cell,
        a: &[Entry<F, N>],
        view: &View,
        blocks: &mut Array<Entry<F, N>>,
        n: usize,
    ) -> BlockScaling {
        let grid = comptime![cell.grid];
        let total_rows = comptime![grid.total_rows()];
        let largest = largest_in_layer(cell, &*blocks, 0usize);
        let mut is_extreme = false.runtime();
        if comptime![grid.layers > 1] {
            let size =
                from_real::<F, N>(from_high_word::<F>(largest_in_layer(cell, &*blocks, 1usize)));
            is_extreme = balance::direction_exponent::<F>(balance::biased_log2(size, 0i32)) != 0;
        }

        let mut exponents = Shared::<[i32]>::new_slice(2 * total_rows);
        let mut current = 0usize;
        let mut max_log2 = balance::clamped_log2::<F>(largest, 0i32, 0i32);
        let mut max_exponent = 0u32;
        let is_large = largest >= high_word::<F>(two_to::<F>(LEAST_IMBALANCE.runtime()));
        let is_identity = cell.greatest_across_groups(u32::cast_from(is_large || is_extreme)) == 0;
        if !is_identity {
            let (last, last_max_log2, last_max_exponent) = sweep(cell, a, view, &mut exponents, n);
            current = last;
            max_log2 = last_max_log2;
            max_exponent = last_max_exponent;
        }
        let order_octaves = comptime![grid.capacity().next_power_of_two().ilog2() as i32];
        let of_matrix = Scaling::new::<F>(largest, max_log2, max_exponent, order_octaves.runtime());
        let mut scaling = BlockScaling {
            of_matrix,
            exponents,
            current,
            direction_exponent: 0i32.runtime(),
            is_identity,
        };
        if !is_identity {
            let area = grid.area();
            if comptime![grid.layers > 1] {
                let mut largest_log2 = 0u32;
                #[unroll]
                for index in 0..area {
                    largest_log2 = max(
                        largest_log2,
                        balance::biased_log2(
                            blocks[area + index],
                            scaling.balance_exponent(cell, index),
                        ),
                    );
                }
                scaling.direction_exponent =
                    balance::direction_exponent::<F>(cell.greatest(largest_log2));
            }
            #[unroll]
            for index in 0..grid.len() {
                let shift = scaling.balance_exponent(cell, index);
                blocks[index] = if index < area {
                    scaling.of_matrix.apply(blocks[index], shift)
                } else {
                    shifted(blocks[index], shift - scaling.direction_exponent)
                };
            }
        }
        scaling
    }

    /// Takes `blocks` back to the caller's coordinates.
    pub fn undo<F: Real, N: Size>(&self, cell: &Cell, blocks: &mut Array<Entry<F, N>>) {
        let grid = comptime![cell.grid];
        #[unroll]
        for index in 0..grid.len() {
            let shift = self.balance_exponent(cell, index);
            blocks[index] = if index < grid.area() {
                scaled(blocks[index], two_to::<F>(-shift))
            } else {
                shifted(blocks[index], self.direction_exponent - shift)
            };
        }
    }

    fn balance_exponent(&self, cell: &Cell, #[comptime] index: usize) -> i32 {
        self.of_matrix.balance_exponent(
            self.exponents[self.current + cell.vector_slot(cell.row_of(index))],
            self.exponents[self.current + cell.vector_slot(cell.col_of(index))],
        )
    }
}

#[cube]
fn largest_in_layer<F: Real, N: Size>(
    cell: &Cell,
    blocks: &Array<Entry<F, N>>,
    #[comptime] layer: usize,
) -> u32 {
    let area = comptime![cell.grid.area()];
    let mut largest = 0u32;
    #[unroll]
    for index in 0..area {
        largest = max(largest, entry_magnitude(blocks[layer * area + index]));
    }
    cell.greatest(largest)
}

/// Sweeps until no exponent changes. Returns where the exponents start, the largest
/// [`clamped_log2`](balance::clamped_log2) of a balanced entry, and the largest |exponent|.
#[cube]
fn sweep<F: Real, N: Size>(
    cell: &Cell,
    a: &[Entry<F, N>],
    view: &View,
    exponents: &mut [i32],
    n: usize,
) -> (usize, u32, u32) {
    let grid = comptime![cell.grid];
    let total_rows = comptime![grid.total_rows()];
    for index in range_stepped(cell.unit, grid.capacity(), grid.group_units()) {
        exponents[cell.vector_slot(index)] = 0i32;
        exponents[total_rows + cell.vector_slot(index)] = 0i32;
    }
    cell.sync();

    let mut sweeps = 0usize;
    let mut current = 0usize;
    let mut max_log2 = 0u32;
    let mut max_exponent = 0u32;
    let mut any_moved = true;
    while any_moved && sweeps <= MAX_BALANCE_SWEEPS {
        current = sweeps % 2 * total_rows;
        let mut moved = false;
        max_log2 = 0u32;
        max_exponent = 0u32;
        for index in range_stepped(cell.unit, n, grid.group_units()) {
            let own = exponents[current + cell.vector_slot(index)];
            let mut row_max = 0u32;
            let mut col_max = 0u32;
            for other in 0..n {
                let theirs = exponents[current + cell.vector_slot(other)];
                let (in_row, in_col) = balance::row_and_col_magnitudes(a, view, index, other);
                row_max = max(row_max, balance::clamped_log2::<F>(in_row, own, theirs));
                col_max = max(col_max, balance::clamped_log2::<F>(in_col, theirs, own));
            }
            let next = balance::next_exponent::<F>(own, row_max, col_max);
            exponents[total_rows - current + cell.vector_slot(index)] = next;
            moved = moved || next != own;
            max_log2 = max(max_log2, row_max);
            max_exponent = max(max_exponent, max(own, -own) as u32);
        }
        any_moved = cell.greatest_across_groups(cell.greatest(u32::cast_from(moved))) != 0;
        sweeps += 1;
    }
    (current, cell.greatest(max_log2), cell.greatest(max_exponent))
}
