//! The [Taylor polynomial](taylor) of a matrix in blocks.

use cubecl::prelude::*;

use super::super::taylor::{self, MEASURES, Powers, Term};
use super::grid::Cell;
use super::products::{add_product, square, zeros};
use crate::scalar::*;

/// Sets `f` to `exp(B/2ˢ) − I`, and returns `s`.
#[cube]
pub fn taylor_polynomial<F: Real, N: Size>(
    cell: &Cell,
    b: &Array<Entry<F, N>>,
    f: &mut Array<Entry<F, N>>,
    stage: &mut [Entry<F, N>],
    margin: f32,
    n: usize,
) -> u32 {
    let grid = comptime![cell.grid];
    let second = square(cell, b, stage, n);
    let mut third = zeros::<F, N>(grid);
    add_product(cell, &second, b, &mut third, stage, n);
    let sixth = square(cell, &third, stage, n);

    let mut measures = Array::<F>::new(MEASURES);
    measures[0] = block_norm(b, grid.block);
    measures[1] = block_norm(&second, grid.block);
    measures[2] = block_norm(&third, grid.block);
    measures[3] = block_norm(&sixth, grid.block);
    let mut decay = F::new(0.0);
    #[unroll]
    for i in 0..grid.block {
        decay = max(decay, -re(b[i * grid.block + i]));
    }
    measures[4] = select(cell.on_diagonal(), decay, F::new(0.0));
    cell.norms::<F>(&mut measures);
    let halvings = taylor::halvings::<F>(&measures, margin);

    let step = two_to::<F>(-(halvings as i32));
    let mut p = Array::<Entry<F, N>>::new(grid.len());
    let mut q = Array::<Entry<F, N>>::new(grid.len());
    let mut left = Array::<Entry<F, N>>::new(grid.len());
    let mut right = Array::<Entry<F, N>>::new(grid.len());
    #[unroll]
    for index in 0..grid.len() {
        let powers = Powers::<F, N> {
            first: b[index],
            second: second[index],
            third: third[index],
            sixth: sixth[index],
        };
        let powers = powers.scaled(step, comptime![index >= grid.area()].runtime());
        p[index] = powers.term(Term::P);
        q[index] = powers.term(Term::Q);
        right[index] = powers.term(Term::N);
        left[index] = powers.term(Term::L);
        f[index] = powers.term(Term::R);
    }
    add_product(cell, &p, &q, &mut right, stage, n);
    #[unroll]
    for index in 0..grid.len() {
        left[index] += right[index];
    }
    #[unroll]
    for i in 0..grid.block {
        left[i * grid.block + i] +=
            select(cell.on_diagonal(), taylor::shift::<F, N>(), zero::<F, N>());
    }
    add_product(cell, &left, &right, f, stage, n);
    halvings
}

/// The 1-norm of the first layer.
#[cube]
fn block_norm<F: Real, N: Size>(blocks: &Array<Entry<F, N>>, #[comptime] block: usize) -> F {
    let mut norm = F::new(0.0);
    #[unroll]
    for col in 0..block {
        let mut sum = taylor::size(blocks[col]);
        #[unroll]
        for row in 1..block {
            sum += taylor::size(blocks[row * block + col]);
        }
        norm = max(norm, sum);
    }
    norm
}
