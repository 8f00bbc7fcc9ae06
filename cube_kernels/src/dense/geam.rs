//! Weighted sums of matrices that are shifted, cropped or flipped.

use cubecl::prelude::*;

use crate::dense::parts::Extents;
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate_in, with_precision};
use crate::{Buffer, Dtype, Gpu, MAX_ENTRIES, Matrices};

/// One term of a [`collage`]. What lies outside the result is cut off.
#[derive(Clone, Debug)]
pub struct Piece {
    pub matrices: Matrices,
    pub weight: f64,
    /// Rows and columns, as each of these pairs is.
    pub extents: [usize; 2],
    pub corner: [isize; 2],
    pub reversed: [bool; 2],
}

/// The dense sum of up to three `pieces`, and of an identity that starts at row `identity`.
pub fn collage(
    gpu: &Gpu,
    extents: Extents,
    complex: bool,
    identity: Option<usize>,
    pieces: &[Piece],
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        extents: Extents,
        dtype: Dtype,
        identity: Option<usize>,
        pieces: &[Piece],
    ) -> Buffer {
        let Extents { count, rows, cols, .. } = extents;
        assert!(count * rows * cols <= MAX_ENTRIES && pieces.len() <= 3);
        let output = gpu.alloc::<F>(count * rows * cols * dtype.parts());
        let nothing = Matrices::dense(gpu.alloc::<F>(dtype.parts()), 1, 1);
        let absent = Piece {
            matrices: nothing,
            weight: 0.0,
            extents: [0; 2],
            corner: [0; 2],
            reversed: [false; 2],
        };
        for Piece { matrices, extents: [rows, cols], .. } in pieces {
            matrices.assert_covers(count, *rows, *cols, dtype);
        }
        let [first, second, third] = [0, 1, 2].map(|index| {
            let Piece { matrices, weight, extents: [rows, cols], corner: [top, left], reversed } =
                pieces.get(index).unwrap_or(&absent);
            PlacedLaunch::new(
                matrices.buffer.arg::<F>(),
                matrices.view(),
                F::from_f64(*weight),
                *rows,
                *cols,
                *top as i32,
                *left as i32,
                reversed[0].into(),
                reversed[1].into(),
            )
        });
        // SAFETY: each piece is read within the extents that it was checked for, and the output was
        // just allocated.
        unsafe {
            paste::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * rows * cols),
                gpu.flat_dim(),
                dtype.parts(),
                first,
                second,
                third,
                output.arg::<F>(),
                count,
                rows,
                cols,
                identity.unwrap_or(rows),
            );
        }
        output
    }
    let dtype = Dtype { precision: extents.precision, complex };
    with_precision!(dtype.precision, run(gpu, extents, dtype, identity, pieces))
}

#[derive(CubeType, CubeLaunch)]
struct Placed<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    view: View,
    weight: F,
    rows: usize,
    cols: usize,
    top: i32,
    left: i32,
    reverses_rows: u32,
    reverses_cols: u32,
}

#[cube]
impl<F: Real, N: Size> Placed<F, N> {
    fn at(&self, matrix: usize, row: usize, col: usize) -> Entry<F, N> {
        // Before the corner, these wrap to more than any extent.
        let (i, j) =
            ((row as i32 - self.top) as u32 as usize, (col as i32 - self.left) as u32 as usize);
        let mut term = zero::<F, N>();
        if i < self.rows && j < self.cols {
            let i = select(self.reverses_rows != 0, self.rows - 1 - i, i);
            let j = select(self.reverses_cols != 0, self.cols - 1 - j, j);
            term = scaled(self.view.matrix(matrix).read(&self.entries, i, j), self.weight);
        }
        term
    }
}

#[cube(launch_unchecked)]
fn paste<F: Real, N: Size>(
    first: Placed<F, N>,
    second: Placed<F, N>,
    third: Placed<F, N>,
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
    identity: usize,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        output[flat_pos()] = first.at(matrix, row, col)
            + second.at(matrix, row, col)
            + third.at(matrix, row, col)
            + kronecker::<F, N>(row, col + identity);
    }
}
