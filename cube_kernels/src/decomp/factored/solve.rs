//! `A⁻¹B` from the factors.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, ROWS};
use eigencube_base::{MAX_ENTRIES, Shape};

use super::estimate::{ABSENT, UNIT};
use super::factors::Factors;
use super::indices::Indices;
use super::tasks::TrianglesArg;
use crate::dense::trsm::by_rows::{Block, Chunk};
use crate::dense::trsm::{trsm, trsm_of_triangle, whole_block};
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Move {
    /// To the order and the scale of the factors' rows.
    Sides,
    /// The same for an identity, which is not read.
    Identity,
    /// From those of their columns.
    Solutions,
}

/// Dense. Without `b` it is the inverse. It means nothing for a matrix that has failed.
pub fn solve(gpu: &Gpu, factors: &Factors, b: Option<&Matrices>) -> Matrices {
    solve_sides(gpu, factors, b, b.is_none())
}

/// The same for square matrices that are zero off the diagonal.
pub fn solve_diagonal(gpu: &Gpu, factors: &Factors, b: &Matrices) -> Matrices {
    solve_sides(gpu, factors, Some(b), true)
}

fn solve_sides(gpu: &Gpu, factors: &Factors, b: Option<&Matrices>, is_diagonal: bool) -> Matrices {
    fn run<F: Real>(
        gpu: &Gpu,
        factors: &Factors,
        b: &Matrices,
        kind: Move,
        is_diagonal: bool,
    ) -> Matrices {
        let shape = b.shape();
        assert_eq!(Shape { cols: shape.rows, ..shape }, factors.system.batch.shape());
        assert!(shape.entries() <= MAX_ENTRIES, "{shape:?} has too many entries");
        let x = Matrices::alloc(gpu, shape);
        if let Some(block) = whole_block(&gpu.limits, &x) {
            on_chip::<F>(gpu, factors, [b, &x], kind, block);
            return x;
        }
        move_all::<F>(gpu, factors, [b, &x], kind);
        for (step, (triangle, a)) in factors.triangles().into_iter().flatten().enumerate() {
            // LU's interchanges scatter the diagonal.
            let is_triangular = step == 0 && is_diagonal && !factors.is_lu();
            let substitute = if is_triangular { trsm_of_triangle } else { trsm };
            substitute(gpu, triangle, &a, &x);
        }
        if !factors.is_lu() {
            return x;
        }
        let solutions = Matrices::alloc(gpu, shape);
        move_all::<F>(gpu, factors, [&x, &solutions], Move::Solutions);
        solutions
    }
    let (b, kind) = b.map_or((&factors.entries, Move::Identity), |b| (b, Move::Sides));
    with_precision!(factors.system.batch.dtype.precision, run(gpu, factors, b, kind, is_diagonal))
}

fn move_all<F: Real>(gpu: &Gpu, factors: &Factors, [x, output]: [&Matrices; 2], kind: Move) {
    // SAFETY: `solve` checked that `x` and the output have the rows of the factors, which the origins permute.
    unsafe {
        move_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(x.shape().entries()),
            gpu.flat_dim(),
            x.shape().dtype.parts(),
            x.arg(),
            factors.indices(),
            output.buffer().arg::<F>(),
            kind,
        );
    }
}

/// All the steps in one launch.
fn on_chip<F: Real>(
    gpu: &Gpu,
    factors: &Factors,
    [b, x]: [&Matrices; 2],
    kind: Move,
    block: Block,
) {
    let (cubes, dim) = block.launch_shape(gpu, b.shape());
    // SAFETY: as in `move_all`, and the block holds those rows.
    unsafe {
        solve_on_chip::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            dim,
            b.shape().dtype.parts(),
            TrianglesArg::of(factors, &factors.triangles()),
            b.arg(),
            x.buffer().arg::<F>(),
            kind,
            block,
        );
    }
}

/// The row of the operand that goes with this `row` of the factors, and the exponent that a move applies to it.
#[cube]
fn counterpart(
    indices: &Indices,
    matrix: usize,
    row: usize,
    #[comptime] kind: Move,
) -> (usize, i32) {
    let axis = comptime![if kind == Move::Solutions { COLS } else { ROWS }];
    let origin = indices.origin(matrix, axis, row);
    (origin, -indices.exponent(matrix, axis, origin))
}

#[cube]
fn side<F: Real, N: Size>(
    b: &Operand<F, N>,
    matrix: usize,
    row: usize,
    col: usize,
    #[comptime] kind: Move,
) -> Entry<F, N> {
    if comptime![kind == Move::Identity] {
        kronecker::<F, N>(row, col)
    } else {
        b.read(matrix, row, col)
    }
}

#[cube(launch_unchecked)]
fn move_rows<F: Real, N: Size>(
    x: Operand<F, N>,
    indices: Indices,
    output: &mut [Entry<F, N>],
    #[comptime] kind: Move,
) {
    let (matrix, row, col) = x.locate(flat_pos());
    if matrix < x.count {
        let (origin, power) = counterpart(&indices, matrix, row, kind);
        if comptime![kind == Move::Solutions] {
            output[(matrix * x.rows + origin) * x.cols + col] =
                shifted(x.read(matrix, row, col), power);
        } else {
            output[flat_pos()] = shifted(side(&x, matrix, origin, col, kind), power);
        }
    }
}

#[cube(launch_unchecked)]
fn solve_on_chip<F: Real, N: Size>(
    a: TrianglesArg<F, N>,
    b: Operand<F, N>,
    output: &mut [Entry<F, N>],
    #[comptime] kind: Move,
    #[comptime] block: Block,
) {
    let mut own = Chunk::<F, N>::new(&b, block);
    let (origin, power) = counterpart(&a.indices, own.matrix, own.row, kind);
    #[unroll]
    for col in 0..block.chunk {
        let given = side(&b, own.matrix, origin, min(own.left + col, b.cols - 1), kind);
        own.x[col] = shifted(given, power);
    }
    let end = 2 - u32::cast_from(a.upper.diagonal == ABSENT);
    for factor in u32::cast_from(a.lower.diagonal == ABSENT)..end {
        let is_upper = factor == 1;
        let is_unit = select(is_upper, a.upper.diagonal, a.lower.diagonal) == UNIT;
        let view = View::either(is_upper, &a.upper.view, &a.lower.view);
        own.substitute(&a.stored.entries, &view, is_upper, is_unit);
    }
    let (origin, power) = counterpart(&a.indices, own.matrix, own.row, comptime![Move::Solutions]);
    #[unroll]
    for col in 0..block.chunk {
        if own.cols > col {
            output[(own.matrix * b.rows + origin) * b.cols + own.left + col] =
                shifted(own.x[col], power);
        }
    }
}
