//! `A⁻¹B` from the factors.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, ROWS};
use eigencube_base::{MAX_ENTRIES, Shape};

use super::factors::Factors;
use super::indices::Indices;
use crate::dense::trsm::trsm;
use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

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
    let precision = factors.system.batch.dtype.precision;
    let (source, kind) = b.map_or((&factors.entries, Move::Identity), |b| (b, Move::Sides));
    let x = with_precision!(precision, moved(gpu, factors, source, kind));
    for (triangle, a) in factors.triangles().into_iter().flatten() {
        trsm(gpu, triangle, &a, &x);
    }
    if factors.is_lu() {
        with_precision!(precision, moved(gpu, factors, &x, Move::Solutions))
    } else {
        x
    }
}

fn moved<F: Real>(gpu: &Gpu, factors: &Factors, x: &Matrices, kind: Move) -> Matrices {
    let shape = x.shape();
    assert_eq!(Shape { cols: shape.rows, ..shape }, factors.system.batch.shape());
    assert!(shape.entries() <= MAX_ENTRIES, "{shape:?} has too many entries");
    let output = Matrices::alloc(gpu, shape);
    // SAFETY: `x` and the output have the rows of the factors, which the origins permute.
    unsafe {
        move_rows::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            x.arg(),
            factors.indices(),
            output.buffer().arg::<F>(),
            kind,
        );
    }
    output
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
        let axis = comptime![if kind == Move::Solutions { COLS } else { ROWS }];
        let origin = indices.origin(matrix, axis, row);
        let power = -indices.exponent(matrix, axis, origin);
        if comptime![kind == Move::Solutions] {
            output[(matrix * x.rows + origin) * x.cols + col] =
                shifted(x.read(matrix, row, col), power);
        } else if comptime![kind == Move::Sides] {
            output[flat_pos()] = shifted(x.read(matrix, origin, col), power);
        } else {
            output[flat_pos()] = shifted(kronecker::<F, N>(origin, col), power);
        }
    }
}
