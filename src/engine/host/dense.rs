//! The primitives of dense matrices on the CPU.

use num_complex::Complex64;
use rayon::prelude::*;

use super::grid::{Wide, norm};
use super::scalar::{Scalar, with_scalar};
use super::{Buffer, Host, least_share};
use crate::Failure;
use crate::engine::Form;
use crate::engine::dense::{DenseEngine, Exponents, Extents, Piece};
use crate::types::status;

impl DenseEngine for Host {
    fn join(&self, extents: Extents, re: &Buffer, im: &Buffer) -> Buffer<'static> {
        with_scalar!(extents.dtype.real(), T => {
            T::buffer(re.as_slice::<T>().iter().zip(im.as_slice()).flat_map(|(&re, &im)| [re, im]).collect())
        })
    }

    fn split(&self, extents: Extents, complex: &Buffer) -> [Buffer<'static>; 2] {
        with_scalar!(extents.dtype.real(), T => [0, 1].map(|part| {
            T::buffer(complex.as_slice::<[T; 2]>().iter().map(|entry| entry[part]).collect())
        }))
    }

    fn collage(
        &self,
        extents: Extents,
        identity: Option<usize>,
        pieces: &[Piece<Buffer>],
    ) -> Buffer<'static> {
        with_scalar!(extents.dtype, T => T::buffer(collage::<T>(extents, identity, pieces)))
    }

    fn rescale(
        &self,
        extents: Extents,
        form: Form,
        x: &Buffer,
        exponents: [Exponents<Buffer>; 2],
    ) -> Buffer<'static> {
        let Extents { rows, cols, .. } = extents;
        let [of_rows, of_cols] = exponents
            .map(|(lines, factor)| move |line: usize| factor * lines.as_slice::<i32>()[line]);
        with_scalar!(extents.dtype, T => {
            let mut x = collage::<T>(extents, None, &[Piece::new(x, form, extents)]);
            for (line, row) in x.chunks_exact_mut(cols).enumerate() {
                for (j, x) in row.iter_mut().enumerate() {
                    *x = T::rounded(x.wide().shifted(of_rows(line) + of_cols(line / rows * cols + j)));
                }
            }
            T::buffer(x)
        })
    }

    fn interleave_rows(&self, extents: Extents, x: &Buffer, groups: usize) -> Buffer<'static> {
        let Extents { count, rows, cols, .. } = extents;
        let source = |line: usize| {
            line - line % rows + line % groups * (rows / groups) + line % rows / groups
        };
        with_scalar!(extents.dtype, T => {
            T::buffer((0..count * rows).flat_map(|line| &x.as_slice::<T>()[source(line) * cols..][..cols]).copied().collect())
        })
    }

    fn column_norms(&self, extents: Extents, x: &Buffer) -> Buffer<'static> {
        with_scalar!(extents.dtype, T => Scalar::buffer(column_norms::<T>(extents, x.as_slice())))
    }

    fn screen_results(
        &self,
        extents: Extents,
        x: Buffer<'static>,
        codes: Option<&Buffer>,
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        let mut codes = codes
            .map_or_else(|| vec![status::OK; extents.count], |codes| codes.as_slice().to_vec());
        let x = with_scalar!(extents.dtype, T => {
            let mut x: Vec<T> = x.as_slice().to_vec();
            for (x, code) in x.chunks_mut(extents.rows * extents.cols).zip(&mut codes) {
                if *code == status::OK && !are_within(x, largest_value) {
                    *code = Failure::NonFinite as i32;
                }
                if *code != status::OK {
                    x.fill(T::nan());
                }
            }
            T::buffer(x)
        });
        [x, Buffer::Integers(codes.into())]
    }

    fn zero_failed(&self, extents: Extents, x: Buffer<'static>, codes: &Buffer) -> Buffer<'static> {
        with_scalar!(extents.dtype, T => {
            let mut x: Vec<T> = x.as_slice().to_vec();
            let results = x.chunks_mut(extents.rows * extents.cols).zip(codes.as_slice::<i32>());
            results.filter(|&(_, &code)| code != status::OK).for_each(|(x, _)| bytemuck::fill_zeroes(x));
            T::buffer(x)
        })
    }
}

/// NaN is not.
#[inline]
pub(super) fn is_within(x: Complex64, largest_value: f64) -> bool {
    (x.re.abs() <= largest_value) & (x.im.abs() <= largest_value)
}

/// Without an early exit, so that it vectorises.
#[inline(always)]
pub(super) fn are_within<T: Scalar>(entries: &[T], largest_value: f64) -> bool {
    entries.iter().fold(true, |within, x| within & is_within(x.widen(), largest_value))
}

pub(super) fn column_norms<T: Scalar>(
    Extents { count, rows, cols, .. }: Extents,
    x: &[T],
) -> Vec<T::Part> {
    let of_column = |at: usize| {
        let column = x[at / cols * rows * cols + at % cols..].iter().step_by(cols).take(rows);
        Scalar::narrow(norm(column.flat_map(|x| [x.widen().re.abs(), x.widen().im.abs()])).into())
    };
    (0..count * cols).into_par_iter().with_min_len(least_share(rows)).map(of_column).collect()
}

fn collage<T: Scalar>(
    extents: Extents,
    identity: Option<usize>,
    pieces: &[Piece<Buffer>],
) -> Vec<T> {
    let Extents { count, rows, cols, .. } = extents;
    let term = |piece: &Piece<Buffer>, matrix: usize, place: [usize; 2]| {
        let own = |axis: usize| {
            let len = piece.extents[axis];
            let index =
                place[axis].checked_add_signed(-piece.corner[axis]).filter(|&index| index < len)?;
            Some(if piece.reversed[axis] { len - 1 - index } else { index })
        };
        let (i, j, [rows, cols]) = (own(0)?, own(1)?, piece.extents);
        let entries = &piece.matrices.as_slice::<T>()[matrix * rows * cols..];
        Some(
            piece.weight
                * match piece.form {
                    Form::Plain => entries[i * cols + j].widen(),
                    Form::Adjoint => entries[j * rows + i].widen().conj(),
                },
        )
    };
    let entry = |at: usize| {
        let (matrix, i, j) = (at / (rows * cols), at / cols % rows, at % cols);
        let sum: Complex64 = pieces.iter().filter_map(|piece| term(piece, matrix, [i, j])).sum();
        T::narrow(sum + f64::from(identity.is_some_and(|top| i == top + j)))
    };
    (0..count * rows * cols).into_par_iter().with_min_len(least_share(1)).map(entry).collect()
}
