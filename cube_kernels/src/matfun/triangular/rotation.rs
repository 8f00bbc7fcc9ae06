//! To and from the complex basis in which a real Schur form is triangular.

use cubecl::prelude::*;
use eigencube_base::{Batch, MAX_ENTRIES, Shape};

use crate::dense::quasi_triangular::RowRotation;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand, locate_in};

/// Which entries are kept on the way in. The rest become zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    All,
    AboveBlocks,
    /// Of the form itself, whose diagonal becomes its eigenvalues.
    Triangle,
}

/// The forms whose blocks rotate the rows, and the columns.
pub(super) struct Basis<'a> {
    pub gpu: &'a Gpu,
    /// That of the matrices that are rotated, in the forms' own dtype.
    pub shape: Shape,
    forms: [&'a Matrices; 2],
}

impl<'a> Basis<'a> {
    pub fn new(gpu: &'a Gpu, forms: [&'a Matrices; 2]) -> Self {
        let [left, right] = forms.map(Matrices::batch);
        let shape = Shape { cols: right.order, ..left.shape() };
        assert!(right == Batch { order: right.order, ..left } && shape.entries() <= MAX_ENTRIES);
        Self { gpu, shape, forms }
    }

    pub fn of(gpu: &'a Gpu, t: &'a Matrices) -> Self {
        Self::new(gpu, [t; 2])
    }

    pub fn triangular<F: Real>(&self) -> Buffer {
        self.enter::<F>(self.forms[0], Part::Triangle)
    }

    /// `Gᴴ M G`, dense and complex.
    pub fn enter<F: Real>(&self, m: &Matrices, part: Part) -> Buffer {
        let Self { gpu, shape, .. } = *self;
        assert_eq!(m.shape(), shape);
        let output = gpu.alloc::<F>(2 * shape.entries());
        // SAFETY: `shape` comes from the forms, and the rest was just checked or allocated for it.
        unsafe {
            enter_basis::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                self.arg(),
                m.arg(),
                RotatedLaunch::new(output.arg::<F>(), part),
            );
        }
        output
    }

    /// `G X Gᴴ` in the forms' own dtype, from a result of [`enter`](Self::enter).
    pub fn leave<F: Real>(&self, x: &Buffer) -> Buffer {
        let Self { gpu, shape, .. } = *self;
        if shape.dtype.complex {
            return x.clone();
        }
        assert!(x.len::<F>() >= 2 * shape.entries());
        let output = gpu.alloc::<F>(shape.entries());
        // SAFETY: as in `enter`.
        unsafe {
            leave_basis::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                shape.dtype.parts(),
                self.arg(),
                x.arg::<F>(),
                output.arg::<F>(),
            );
        }
        output
    }

    fn arg<F: Real, N: Size>(&self) -> FormsLaunch<F, N> {
        let [left, right] = self.forms;
        FormsLaunch::new(left.arg::<F, N>(), right.arg::<F, N>())
    }
}

/// The kernels' side of a [`Basis`].
#[derive(CubeType, CubeLaunch)]
struct Forms<F: Real, N: Size> {
    left: Operand<F, N>,
    right: Operand<F, N>,
}

#[cube]
fn rotation_at<F: Real, N: Size>(t: &Operand<F, N>, matrix: usize, row: usize) -> RowRotation<F> {
    RowRotation::<F>::of::<N>(&t.entries, &t.view.matrix(matrix), row, t.rows)
}

/// Dense matrices in the complex basis.
#[derive(CubeType, CubeLaunch)]
struct Rotated<F: Real> {
    entries: Box<[Point<F>]>,
    #[cube(comptime)]
    part: Part,
}

#[cube(launch_unchecked)]
fn enter_basis<F: Real, N: Size>(forms: Forms<F, N>, m: Operand<F, N>, output: &mut Rotated<F>) {
    let part = comptime![output.part];
    let (matrix, i, j) = m.locate(flat_pos());
    if matrix < m.count {
        let row = rotation_at::<F, N>(&forms.left, matrix, i);
        let col = rotation_at::<F, N>(&forms.right, matrix, j);
        let view = m.view.matrix(matrix);
        output.entries[flat_pos()] = if comptime![part == Part::Triangle] {
            select(i <= j, row.triangular::<N>(&col, &m.entries, &view), origin::<F>())
        } else {
            select(
                max(i, row.other) < j || comptime![part == Part::All],
                row.entered::<N>(&col, &m.entries, &view),
                origin::<F>(),
            )
        };
    }
}

#[cube(launch_unchecked)]
fn leave_basis<F: Real, N: Size>(forms: Forms<F, N>, x: &[Point<F>], output: &mut [Entry<F, N>]) {
    let (rows, cols) = (forms.left.rows, forms.right.rows);
    let (matrix, i, j) = locate_in(flat_pos(), rows, cols);
    if matrix < forms.left.count {
        let row = rotation_at::<F, N>(&forms.left, matrix, i);
        let col = rotation_at::<F, N>(&forms.right, matrix, j);
        let (own, other) = ((matrix * rows + i) * cols, (matrix * rows + row.other) * cols);
        output[flat_pos()] = narrow::<F, N>(row.left(
            &col,
            x[own + j],
            x[own + col.other],
            x[other + j],
            x[other + col.other],
        ));
    }
}
