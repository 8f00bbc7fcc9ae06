//! To and from the complex basis in which a real Schur form is triangular.

use cubecl::prelude::*;

use crate::decomp::schur::blocks::{Block, Rotation, partner};
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{View, locate_in};
use crate::{Batch, Buffer, Gpu, MAX_ENTRIES, Matrices};

/// Which entries are kept on the way in. The rest become zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    AboveBlocks,
    /// Of the form itself, whose diagonal becomes its eigenvalues.
    Triangle,
}

/// The forms whose blocks turn the rows, and the columns.
pub(super) struct Basis<'a> {
    pub gpu: &'a Gpu,
    /// That of the rows' form.
    pub batch: Batch,
    pub cols: usize,
    forms: [&'a Matrices; 2],
}

impl<'a> Basis<'a> {
    pub fn new(gpu: &'a Gpu, forms: [(Batch, &'a Matrices); 2]) -> Self {
        let [(batch, _), (right, _)] = forms;
        assert!(
            right == Batch { order: right.order, ..batch }
                && batch.lines() * right.order <= MAX_ENTRIES
        );
        forms.iter().for_each(|(batch, t)| t.assert_covers_batch(*batch));
        Self { gpu, batch, cols: right.order, forms: forms.map(|(_, t)| t) }
    }

    pub fn of(gpu: &'a Gpu, batch: Batch, t: &'a Matrices) -> Self {
        Self::new(gpu, [(batch, t); 2])
    }

    pub fn entries(&self) -> usize {
        self.batch.lines() * self.cols
    }

    pub fn triangular<F: Real>(&self) -> Buffer {
        self.enter::<F>(self.forms[0], Part::Triangle)
    }

    /// `Gᴴ M G`, dense and complex.
    pub fn enter<F: Real>(&self, m: &Matrices, part: Part) -> Buffer {
        let Self { gpu, batch, cols, forms: [left, right] } = *self;
        m.assert_covers(batch.count, batch.order, cols, batch.dtype);
        let output = gpu.alloc::<F>(2 * self.entries());
        // SAFETY: `new` checked the forms, and the rest was just checked or allocated for their orders.
        unsafe {
            enter_basis::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(self.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                left.buffer.arg::<F>(),
                left.view(),
                right.buffer.arg::<F>(),
                right.view(),
                m.buffer.arg::<F>(),
                m.view(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                cols,
                part,
            );
        }
        output
    }

    /// `G X Gᴴ` in the forms' own dtype, from a result of [`enter`](Self::enter).
    pub fn leave<F: Real>(&self, x: &Buffer) -> Buffer {
        let Self { gpu, batch, cols, forms: [left, right] } = *self;
        if batch.dtype.complex {
            return x.clone();
        }
        assert!(x.len::<F>() >= 2 * self.entries());
        let output = gpu.alloc::<F>(self.entries());
        // SAFETY: as in `enter`.
        unsafe {
            leave_basis::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(self.entries()),
                gpu.flat_dim(),
                1,
                left.buffer.arg::<F>(),
                left.view(),
                right.buffer.arg::<F>(),
                right.view(),
                x.arg::<F>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
                cols,
            );
        }
        output
    }
}

/// A line of a form, with its part of the rotation.
#[derive(CubeType)]
pub(crate) struct Line<F: Real> {
    pub own: usize,
    /// The other line of its block, or itself.
    pub other: usize,
    pub value: Point<F>,
    pub rotation: Rotation<F>,
}

#[cube]
impl<F: Real> Line<F> {
    pub fn of<N: Size>(t: &[Entry<F, N>], view: &View, own: usize, n: usize) -> Line<F> {
        let other = partner(t, view, own, n);
        let block = Block::<F>::around::<N>(t, view, own, other);
        Line::<F> {
            own,
            other,
            value: select(other < own, block.second, block.first),
            rotation: block.rotation,
        }
    }

    /// The entry of `Gᴴ M G` in this row and a `col`.
    pub fn entered<N: Size>(&self, col: &Line<F>, m: &[Entry<F, N>], view: &View) -> Point<F> {
        let mut x = widen(view.read(m, self.own, col.own));
        let complex = is_complex::<N>();
        if comptime![!complex] {
            let other = col.rotation.turn(
                widen(view.read(m, self.other, col.own)),
                widen(view.read(m, self.other, col.other)),
            );
            x = self
                .rotation
                .unturn(col.rotation.turn(x, widen(view.read(m, self.own, col.other))), other);
        }
        x
    }

    /// The same for the form itself, on or above the diagonal.
    pub fn triangular<N: Size>(&self, col: &Line<F>, t: &[Entry<F, N>], view: &View) -> Point<F> {
        select(self.own == col.own, self.value, self.entered::<N>(col, t, view))
    }

    /// The entry of `G X Gᴴ`, from that of `X`, the one `beside` it in its block's other column, and the
    /// two in the other row.
    pub fn left(
        &self,
        col: &Line<F>,
        own: Point<F>,
        beside: Point<F>,
        other: Point<F>,
        other_beside: Point<F>,
    ) -> Point<F> {
        self.rotation
            .turn(col.rotation.unturn(own, beside), col.rotation.unturn(other, other_beside))
    }
}

#[cube(launch_unchecked)]
fn enter_basis<F: Real, N: Size>(
    left: &[Entry<F, N>],
    left_view: View,
    right: &[Entry<F, N>],
    right_view: View,
    m: &[Entry<F, N>],
    view: View,
    output: &mut [Point<F>],
    count: usize,
    rows: usize,
    cols: usize,
    #[comptime] part: Part,
) {
    let (matrix, i, j) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let row = Line::<F>::of::<N>(left, &left_view.matrix(matrix), i, rows);
        let col = Line::<F>::of::<N>(right, &right_view.matrix(matrix), j, cols);
        output[flat_pos()] = if comptime![part == Part::Triangle] {
            select(i <= j, row.triangular::<N>(&col, m, &view.matrix(matrix)), origin::<F>())
        } else {
            select(
                max(i, row.other) < j || comptime![part == Part::Whole],
                row.entered::<N>(&col, m, &view.matrix(matrix)),
                origin::<F>(),
            )
        };
    }
}

#[cube(launch_unchecked)]
fn leave_basis<F: Real, N: Size>(
    left: &[Entry<F, N>],
    left_view: View,
    right: &[Entry<F, N>],
    right_view: View,
    x: &[Point<F>],
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
) {
    let (matrix, i, j) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let row = Line::<F>::of::<N>(left, &left_view.matrix(matrix), i, rows);
        let col = Line::<F>::of::<N>(right, &right_view.matrix(matrix), j, cols);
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
