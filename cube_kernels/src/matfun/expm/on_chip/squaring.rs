//! The [squarings](super::super::squaring) of a matrix in blocks.

use cubecl::prelude::*;

use super::super::balance::undo_step;
use super::super::squaring::{doubled, rebased};
use super::grid::Cell;
use super::products::square;
use super::scaling::BlockScaling;
use crate::scalar::*;

/// Takes `x` from `X − I` to `X^(2^times)`, and undoes its scaling. Returns the largest [error](doubled) of
/// this unit's diagonal entries.
#[cube]
pub fn square_repeatedly<F: Real, N: Size>(
    cell: &Cell,
    x: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    scaling: &BlockScaling,
    times: u32,
    n: usize,
) -> F {
    let grid = comptime![cell.grid];
    let block = grid.block;
    let total_rows = comptime![grid.total_rows()];
    // Only a unit on the diagonal keeps its `d` up to date.
    let mut d = Array::<F>::new(block);
    let mut errors = Array::<F>::new(block);
    #[unroll]
    for i in 0..block {
        d[i] = F::cast_from(cell.on_diagonal());
        errors[i] = F::new(0.0);
    }
    // Steps alternate between two copies, so that reading one needs no barrier after it.
    let mut shared_d =
        Shared::<[F]>::new_slice(comptime![if grid.is_single_unit() { 1 } else { 2 * total_rows }]);
    for step in 0..cell.greatest_across_groups(max(times, u32::cast_from(!scaling.is_identity))) {
        if !scaling.is_identity && step == undo_step(times) {
            scaling.undo(cell, x);
        }
        let copy = step as usize % 2 * total_rows;
        if comptime![!grid.is_single_unit()] {
            if cell.on_diagonal() {
                #[unroll]
                for i in 0..block {
                    shared_d[copy + cell.vector_slot(cell.col_of(i))] = d[i];
                }
            }
        }
        let squared = square(cell, &*x, stage, n);
        if step < times {
            #[unroll]
            for i in 0..block {
                errors[i] = doubled(errors[i], x[i * block + i], d[i], n);
            }
            #[unroll]
            for index in 0..grid.len() {
                let weight = if comptime![grid.is_single_unit()] {
                    d[index / block % block] + d[index % block]
                } else {
                    shared_d[copy + cell.vector_slot(cell.row_of(index))]
                        + shared_d[copy + cell.vector_slot(cell.col_of(index))]
                };
                let entry = scaled_add(x[index], weight, squared[index]);
                x[index] = if index < grid.area() { entry } else { scaled(entry, F::new(0.5)) };
            }
            #[unroll]
            for i in 0..block {
                let (entry, kept) = rebased(x[i * block + i], d[i]);
                x[i * block + i] = entry;
                d[i] = kept;
            }
        }
    }
    let mut most = F::new(0.0);
    #[unroll]
    for i in 0..block {
        x[i * block + i] += from_real::<F, N>(d[i]);
        most = max(most, errors[i]);
    }
    select(cell.on_diagonal(), most, F::new(0.0))
}
