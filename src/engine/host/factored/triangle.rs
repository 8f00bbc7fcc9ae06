//! Solves and products with one triangle, in place on row-major right-hand sides.
//!
//! faer's own solve multiplies by the reciprocals of the diagonal, which overflow for a subnormal matrix.

use std::ops::Range;

use eigencube_base::Shape;
use eigencube_base::solve::{PROBES, Triangle};
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::engine::blas::Form;
use crate::engine::host::parallel::{least_share, parallelism, with_simd};
use crate::engine::host::scalar::Scalar;
use crate::engine::host::vectors::{axpy, divide, subtract_product};

/// The most rows that are taken without halving.
const LEAF: usize = 16;

/// The rows of a few columns that are taken together.
const RUN: usize = 8;
/// Up to this order, faer's products with a few columns take longer to start than to run.
const LARGEST_NARROW: usize = 256;

/// Overwrites each matrix of `x` with `A⁻¹X`, where `A` enters in its `form` and is then this `triangle`.
pub fn trsm<T: Scalar>(
    Shape { count, rows, cols, .. }: Shape,
    triangle: Triangle,
    form: Form,
    a: &[T],
    x: &mut [T],
) {
    let par = parallelism(count, rows.min(cols));
    (a.par_chunks(rows * rows), x.par_chunks_mut(rows * cols))
        .into_par_iter()
        .with_min_len(least_share(rows * cols))
        .for_each(|(a, x)| {
            Factor::new(
                MatRef::from_row_major_slice(a, rows, rows),
                triangle,
                form == Form::Adjoint,
            )
            .apply(x, true, par);
        });
}

#[derive(Clone, Copy)]
pub(super) struct Factor<'a, T> {
    a: MatRef<'a, T>,
    conj: Conj,
    pub triangle: Triangle,
}

impl<'a, T: Scalar> Factor<'a, T> {
    /// This `triangle` of `a`, or of its `adjoint`.
    pub fn new(a: MatRef<'a, T>, triangle: Triangle, adjoint: bool) -> Self {
        let (a, conj) = if adjoint { (a.transpose(), Conj::Yes) } else { (a, Conj::No) };
        Self { a, conj, triangle }
    }

    #[inline(always)]
    pub fn get(self, i: usize, j: usize) -> T {
        if self.conj == Conj::Yes { T::conj_impl(&self.a[(i, j)]) } else { self.a[(i, j)] }
    }

    /// `X ← A⁻¹X` if it `solves`, and otherwise `X ← A X`. Where the diagonal is zero, so is that row of a solution.
    pub fn apply(self, x: &mut [T], solves: bool, par: Par) {
        self.apply_rows(x, None, solves, par);
    }

    /// `X ← A⁻¹X` for a square `X` that is zero outside this triangle, as it then stays. It skips most of those zeros.
    pub fn solve_triangle(self, x: &mut [T], par: Par) {
        self.apply_rows(x, Some(0), true, par);
    }

    /// If `x` holds rows of a triangle, `top` is the index of the first.
    fn apply_rows(self, x: &mut [T], top: Option<usize>, solves: bool, par: Par) {
        let (n, cols) = (self.a.nrows(), x.len() / self.a.nrows());
        let nonzero = |top: Option<usize>, rows: usize| match top {
            None => 0..cols,
            Some(top) if self.triangle.upper => top..cols,
            Some(top) => 0..top + rows,
        };
        let is_narrow = n <= LEAF || (self.is_column_major() && n <= LARGEST_NARROW);
        match cols {
            1 if is_narrow => return self.apply_narrow::<1>(x, solves),
            PROBES if is_narrow => return self.apply_narrow::<PROBES>(x, solves),
            _ if n <= LEAF => {
                return with_simd(
                    #[inline(always)]
                    || self.apply_leaf(x, nonzero(top, n), solves),
                );
            }
            _ => {}
        }
        let half = (n / 2).next_multiple_of(LEAF / 2);
        let ((top_left, top_right, bottom_left, bottom_right), (above, below)) =
            (self.a.split_at(half, half), x.split_at_mut(half * cols));
        let (above, below) =
            ((top_left, above, top), (bottom_right, below, top.map(|top| top + half)));
        // The rows that depend on no others, and those that depend on them.
        let ((free, free_x, free_top), between, (bound, bound_x, bound_top)) =
            match self.triangle.upper {
                true => (below, top_right, above),
                false => (above, bottom_left, below),
            };
        let add = |sum: &mut [T], known: &[T], weight: f64| {
            let sum = MatMut::from_row_major_slice_mut(sum, between.nrows(), cols);
            let known = MatRef::from_row_major_slice(known, between.ncols(), cols);
            let columns = nonzero(free_top, free.nrows());
            matmul_with_conj(
                sum.get_mut(.., columns.clone()),
                Accum::Add,
                between,
                self.conj,
                known.get(.., columns),
                Conj::No,
                T::narrow(weight.into()),
                par,
            );
        };
        if solves {
            Self { a: free, ..self }.apply_rows(free_x, free_top, solves, par);
            add(bound_x, free_x, -1.0);
            Self { a: bound, ..self }.apply_rows(bound_x, bound_top, solves, par);
        } else {
            Self { a: bound, ..self }.apply_rows(bound_x, bound_top, solves, par);
            add(bound_x, free_x, 1.0);
            Self { a: free, ..self }.apply_rows(free_x, free_top, solves, par);
        }
    }

    /// The same for `N` columns, a run of rows at a time. Unless there is only one run, the triangle must be column-major.
    fn apply_narrow<const N: usize>(self, x: &mut [T], solves: bool) {
        let (x, n, upper) = (x.as_chunks_mut::<N>().0, self.a.nrows(), self.triangle.upper);
        let run = if self.is_column_major() { RUN } else { n };
        let runs = n.div_ceil(run);
        with_simd(
            #[inline(always)]
            || {
                for step in 0..runs {
                    let first = run * if upper == solves { runs - 1 - step } else { step };
                    let len = run.min(n - first);
                    let (above, rest) = x.split_at_mut(first);
                    let (own, below) = rest.split_at_mut(len);
                    let (left, known) = if upper { (first + len, &*below) } else { (0, &*above) };
                    let corner = Self { a: self.a.submatrix(first, first, len, len), ..self };
                    if !solves {
                        corner.apply_by_rows(own, false);
                    }
                    if let Some(a) =
                        self.a.submatrix(first, left, len, known.len()).try_as_col_major()
                    {
                        subtract_product(own, |j| a.col(j).as_slice(), known);
                    }
                    if solves {
                        corner.apply_by_rows(own, true);
                    } else {
                        own.as_flattened_mut().iter_mut().for_each(|x| *x = -*x);
                    }
                }
            },
        );
    }

    fn is_column_major(self) -> bool {
        self.a.row_stride() == 1 && self.conj == Conj::No
    }

    /// `X ← A⁻¹X` if it `solves`, and otherwise `X ← −A X`. Each sum stays in a register.
    #[inline(always)]
    fn apply_by_rows<const N: usize>(self, x: &mut [[T; N]], solves: bool) {
        let (n, Triangle { upper, unit }) = (x.len(), self.triangle);
        for step in 0..n {
            let i = if upper == solves { n - 1 - step } else { step };
            let mut sum = x[i];
            if !solves {
                sum = sum.map(|x| if unit { -x } else { -x * self.get(i, i) });
            }
            // The row that was solved for last comes last.
            for distance in (1..if upper { n - i } else { i + 1 }).rev() {
                let j = if upper { i + distance } else { i - distance };
                let (weight, known) = (self.get(i, j), x[j]);
                sum = std::array::from_fn(|c| sum[c] - weight * known[c]);
            }
            if solves && !unit {
                divide(&mut sum, self.get(i, i));
            }
            x[i] = sum;
        }
    }

    /// A column of the triangle at a time, so that no sum waits for the last.
    #[inline(always)]
    fn apply_leaf(self, x: &mut [T], columns: Range<usize>, solves: bool) {
        let (n, Triangle { upper, unit }) = (self.a.nrows(), self.triangle);
        let cols = x.len() / n;
        for step in 0..n {
            let j = if upper == solves { n - 1 - step } else { step };
            let (above, rest) = x.split_at_mut(j * cols);
            let (own, below) = rest.split_at_mut(cols);
            let own = &mut own[columns.clone()];
            if solves && !unit {
                divide(own, self.get(j, j));
            }
            let (first, others) = if upper { (0, above) } else { (j + 1, below) };
            for (i, row) in (first..).zip(others.chunks_exact_mut(cols)) {
                let weight = if solves { -self.get(i, j) } else { self.get(i, j) };
                axpy(&mut row[columns.clone()], weight, own);
            }
            if !solves && !unit {
                own.iter_mut().for_each(|x| *x *= self.get(j, j));
            }
        }
    }
}
