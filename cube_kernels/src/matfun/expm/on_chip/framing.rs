//! Taking a team's matrix into its [`Frame`], and its result out again.

use cubecl::prelude::*;

use super::super::balance::{
    Frame, LEAST_IMBALANCE, MAX_SWEEPS, {self},
};
use super::grid::Cell;
use crate::scalar::*;
use crate::view::View;

#[derive(CubeType)]
pub struct Framing {
    pub frame: Frame,
    /// Two vectors for each team, between which the sweeps alternate.
    exponents: Shared<[i32]>,
    /// Where the final one starts.
    current: usize,
    /// The power of two that was taken out of the direction.
    excess: i32,
    /// Most matrices are in range as they are.
    pub untouched: bool,
}

#[cube]
impl Framing {
    /// `blocks` holds this unit's part of the matrix in `a`.
    pub fn enter<F: Real, N: Size>(
        cell: &Cell,
        a: &[Entry<F, N>],
        view: &View,
        blocks: &mut Array<Entry<F, N>>,
        n: usize,
    ) -> Framing {
        let grid = comptime![cell.grid];
        let lines = comptime![grid.teams * grid.capacity()];
        let largest = largest_in_layer(cell, &*blocks, 0usize);
        let mut is_extreme = false.runtime();
        if comptime![grid.layers > 1] {
            let size =
                from_real::<F, N>(from_high_word::<F>(largest_in_layer(cell, &*blocks, 1usize)));
            is_extreme = balance::excess::<F>(balance::height(size, 0i32)) != 0;
        }

        let mut exponents = Shared::<[i32]>::new_slice(2 * lines);
        let mut current = 0usize;
        let mut peak = balance::peak::<F>(largest, 0i32, 0i32);
        let mut reach = 0u32;
        let is_large = largest >= high_word::<F>(two_to::<F>(LEAST_IMBALANCE.runtime()));
        let untouched = cell.pace(u32::cast_from(is_large || is_extreme)) == 0;
        if !untouched {
            let (last, last_peak, last_reach) = sweep(cell, a, view, &mut exponents, n);
            current = last;
            peak = last_peak;
            reach = last_reach;
        }
        let order_octaves = comptime![grid.capacity().next_power_of_two().ilog2() as i32];
        let frame = Frame::new::<F>(largest, peak, reach, order_octaves.runtime());
        let mut framing = Framing { frame, exponents, current, excess: 0i32.runtime(), untouched };
        if !untouched {
            let area = grid.area();
            if comptime![grid.layers > 1] {
                let mut height = 0u32;
                #[unroll]
                for index in 0..area {
                    height = max(
                        height,
                        balance::height(blocks[area + index], framing.tilt(cell, index)),
                    );
                }
                framing.excess = balance::excess::<F>(cell.greatest(height));
            }
            #[unroll]
            for index in 0..grid.len() {
                let tilt = framing.tilt(cell, index);
                blocks[index] = if index < area {
                    framing.frame.enter(blocks[index], tilt)
                } else {
                    shifted(blocks[index], tilt - framing.excess)
                };
            }
        }
        framing
    }

    /// Takes `blocks` back to the caller's coordinates.
    pub fn leave<F: Real, N: Size>(&self, cell: &Cell, blocks: &mut Array<Entry<F, N>>) {
        let grid = comptime![cell.grid];
        #[unroll]
        for index in 0..grid.len() {
            let tilt = self.tilt(cell, index);
            blocks[index] = if index < grid.area() {
                scaled(blocks[index], two_to::<F>(-tilt))
            } else {
                shifted(blocks[index], self.excess - tilt)
            };
        }
    }

    fn tilt(&self, cell: &Cell, #[comptime] index: usize) -> i32 {
        self.frame.tilt(
            self.exponents[self.current + cell.line(cell.row_of(index))],
            self.exponents[self.current + cell.line(cell.col_of(index))],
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

/// Sweeps until no line moves. Returns where the exponents start, the highest peak and their reach.
#[cube]
fn sweep<F: Real, N: Size>(
    cell: &Cell,
    a: &[Entry<F, N>],
    view: &View,
    exponents: &mut [i32],
    n: usize,
) -> (usize, u32, u32) {
    let grid = comptime![cell.grid];
    let lines = comptime![grid.teams * grid.capacity()];
    for line in range_stepped(cell.unit, grid.capacity(), grid.team_units()) {
        exponents[cell.line(line)] = 0i32;
        exponents[lines + cell.line(line)] = 0i32;
    }
    cell.sync();

    let mut sweeps = 0usize;
    let mut current = 0usize;
    let mut peak = 0u32;
    let mut reach = 0u32;
    let mut any_moved = true;
    while any_moved && sweeps <= MAX_SWEEPS {
        current = sweeps % 2 * lines;
        let mut moved = false;
        peak = 0u32;
        reach = 0u32;
        for line in range_stepped(cell.unit, n, grid.team_units()) {
            let own = exponents[current + cell.line(line)];
            let mut row_peak = 0u32;
            let mut col_peak = 0u32;
            for other in 0..n {
                let theirs = exponents[current + cell.line(other)];
                let (in_row, in_col) = balance::crossing(a, view, line, other);
                row_peak = max(row_peak, balance::peak::<F>(in_row, own, theirs));
                col_peak = max(col_peak, balance::peak::<F>(in_col, theirs, own));
            }
            let next = balance::swept::<F>(own, row_peak, col_peak);
            exponents[lines - current + cell.line(line)] = next;
            moved = moved || next != own;
            peak = max(peak, row_peak);
            reach = max(reach, max(own, -own) as u32);
        }
        any_moved = cell.pace(cell.greatest(u32::cast_from(moved))) != 0;
        sweeps += 1;
    }
    (current, cell.greatest(peak), cell.greatest(reach))
}
