//! Weighted sums of matrices that are shifted, cropped or flipped: cuBLAS's `geam`, which also serves as `laset` and `lacpy`.

use cubecl::prelude::*;
use eigencube_base::{MAX_ENTRIES, Shape};

use crate::device::{Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// One term of a [`geam`]. What lies outside the result is cut off.
#[derive(Clone, Debug)]
pub struct Term {
    pub matrices: Matrices,
    pub weight: f64,
    /// A row and a column, as in the next pair.
    pub corner: [isize; 2],
    pub reversed: [bool; 2],
}

impl Term {
    /// At the corner of the result.
    pub(crate) fn new(matrices: Matrices, weight: f64) -> Self {
        Self { matrices, weight, corner: [0; 2], reversed: [false; 2] }
    }

    fn arg<F: Real, N: Size>(&self) -> TermArgLaunch<F, N> {
        let Self { matrices, weight, corner: [top, left], reversed: [rows, cols] } = self;
        let weight = F::from_f64(*weight);
        TermArgLaunch::new(
            matrices.arg(),
            weight,
            *top as i32,
            *left as i32,
            (*rows).into(),
            (*cols).into(),
        )
    }
}

/// The dense sum of up to three `terms`, and of an identity that starts at row `identity`.
pub fn geam(gpu: &Gpu, shape: Shape, identity: Option<usize>, terms: &[Term]) -> Matrices {
    fn run<F: Real>(gpu: &Gpu, shape: Shape, identity: Option<usize>, terms: &[Term]) -> Matrices {
        assert!(shape.entries() <= MAX_ENTRIES && terms.len() <= 3);
        for term in terms {
            let own = term.matrices.shape();
            assert_eq!((own.count, own.dtype), (shape.count, shape.dtype));
        }
        let output = Matrices::alloc(gpu, shape);
        // It lies above the result.
        let absent = Term {
            matrices: Matrices::alloc(gpu, Shape { count: 1, rows: 1, cols: 1, ..shape }),
            weight: 0.0,
            corner: [-1; 2],
            reversed: [false; 2],
        };
        let term = |index| terms.get(index).unwrap_or(&absent);
        // SAFETY: each term is read within its own rows and columns, and has as many matrices as the output.
        unsafe {
            sum_terms::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                TermsLaunch::new(
                    term(0).arg(),
                    term(1).arg(),
                    term(2).arg(),
                    identity.unwrap_or(shape.rows),
                ),
                output.arg(),
            );
        }
        output
    }
    with_precision!(shape.dtype.precision, run(gpu, shape, identity, terms))
}

#[derive(CubeType, CubeLaunch)]
struct TermArg<F: Real, N: Size> {
    matrices: Operand<F, N>,
    weight: F,
    top: i32,
    left: i32,
    reverses_rows: u32,
    reverses_cols: u32,
}

#[cube]
impl<F: Real, N: Size> TermArg<F, N> {
    fn at(&self, matrix: usize, row: usize, col: usize) -> Entry<F, N> {
        let (rows, cols) = (self.matrices.rows, self.matrices.cols);
        // Before the corner, these wrap to more than any extent.
        let (i, j) =
            ((row as i32 - self.top) as u32 as usize, (col as i32 - self.left) as u32 as usize);
        let mut term = zero::<F, N>();
        if i < rows && j < cols {
            let i = select(self.reverses_rows != 0, rows - 1 - i, i);
            let j = select(self.reverses_cols != 0, cols - 1 - j, j);
            term = scaled(self.matrices.read(matrix, i, j), self.weight);
        }
        term
    }
}

#[derive(CubeType, CubeLaunch)]
struct Terms<F: Real, N: Size> {
    first: TermArg<F, N>,
    second: TermArg<F, N>,
    third: TermArg<F, N>,
    identity: usize,
}

#[cube(launch_unchecked)]
fn sum_terms<F: Real, N: Size>(terms: Terms<F, N>, output: &mut Operand<F, N>) {
    let (matrix, row, col) = output.locate(flat_pos());
    if matrix < output.count {
        output.entries[flat_pos()] = terms.first.at(matrix, row, col)
            + terms.second.at(matrix, row, col)
            + terms.third.at(matrix, row, col)
            + kronecker::<F, N>(row, col + terms.identity);
    }
}
