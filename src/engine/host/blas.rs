//! Products, sums and other steps on dense matrices.

use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::{Batch, GemmShape, Shape};
use num_complex::Complex64;
use rayon::prelude::*;

use super::buffers::{Buffer, Host};
use super::entrywise::{matrix_at, tabulate};
use super::factored::trsm;
use super::gemm::gemm;
use super::parallel::least_share;
use super::probe::probe;
use super::reductions::{are_within, norm};
use super::scalar::{Scalar, Wide, with_scalar};
use super::vectors::fill_transposed;
use crate::Failure;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::{Blas, Core, Exponents, Form, Lines, Term};
use crate::types::status::OK;

impl Blas for Host {
    fn gemm(&self, shape: GemmShape, forms: [Form; 2], a: &Buffer, b: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => T::buffer(gemm(shape, forms, a.as_slice(), b.as_slice())))
    }

    fn geam(
        &self,
        shape: Shape,
        identity: Option<usize>,
        terms: &[Term<Buffer>],
    ) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => T::buffer(geam::<T>(shape, identity, terms)))
    }

    fn combine_triangles(
        &self,
        shape: Shape,
        form: Form,
        x: &Buffer,
        weights: Weights,
    ) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => T::buffer(combine_triangles::<T>(shape, form, x.as_slice(), weights)))
    }

    fn trsm(
        &self,
        shape: Shape,
        triangle: Triangle,
        forms: [Form; 2],
        a: &Buffer,
        b: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => {
            let mut x = combine_triangles::<T>(shape, forms[1], b.as_slice(), Weights::own([1.0; 3]));
            trsm(shape, triangle, forms[0], a.as_slice(), &mut x);
            T::buffer(x)
        })
    }

    fn unpermute_rows(
        &self,
        shape: Shape,
        x: &Buffer,
        origins: &Buffer,
        status: &Buffer,
    ) -> Buffer<'static> {
        let Shape { rows, cols, .. } = shape;
        with_scalar!(shape.dtype, T => {
            let mut output = vec![T::narrow(Complex64::ZERO); shape.entries()];
            for (i, (row, &origin)) in x.as_slice().chunks_exact(cols).zip(origins.as_slice::<i32>()).enumerate() {
                if status.as_slice::<i32>()[i / rows] == OK {
                    output[(i - i % rows + origin as usize) * cols..][..cols].copy_from_slice(row);
                }
            }
            T::buffer(output)
        })
    }

    fn congruence(
        &self,
        batch: Batch,
        v: &Buffer,
        core: Core<Buffer>,
        status: &Buffer,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            let v: &[T] = v.as_slice();
            let left = match core {
                Core::Diagonal(diagonal) => dgmm(batch.into(), v, Lines::Columns, diagonal.as_slice()),
                Core::Full(full) => gemm(GemmShape::square(batch), [Plain, Plain], v, full.as_slice()),
            };
            let product = gemm(GemmShape::square(batch), [Plain, Adjoint], &left, v);
            T::buffer(hermitian_part(batch, &product, status.as_slice()))
        })
    }

    fn dgmm(&self, shape: Shape, x: &Buffer, lines: Lines, factors: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => T::buffer(dgmm::<T>(shape, x.as_slice(), lines, factors.as_slice())))
    }

    fn larnv(&self, shape: Shape, first: u32) -> Buffer<'static> {
        let numbers = (0..shape.rows * shape.cols).map(|at| probe(first as usize + at));
        with_scalar!(shape.dtype, T => T::buffer(numbers.map(|x| T::narrow(x.into())).collect::<Vec<_>>().repeat(shape.count)))
    }

    fn column_norms(&self, shape: Shape, form: Form, x: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => Scalar::buffer(column_norms::<T>(shape, form, x.as_slice())))
    }

    fn rescale(
        &self,
        shape: Shape,
        form: Form,
        x: &Buffer,
        exponents: [Exponents<Buffer>; 2],
    ) -> Buffer<'static> {
        let Shape { rows, cols, .. } = shape;
        let [of_rows, of_cols] = exponents
            .map(|(exponents, factor)| move |i: usize| factor * exponents.as_slice::<i32>()[i]);
        with_scalar!(shape.dtype, T => {
            let mut x = geam::<T>(shape, None, &[Term::new(x, form, shape)]);
            for (i, row) in x.chunks_exact_mut(cols).enumerate() {
                for (j, x) in row.iter_mut().enumerate() {
                    *x = T::rounded(x.wide().shifted(of_rows(i) + of_cols(i / rows * cols + j)));
                }
            }
            T::buffer(x)
        })
    }

    fn interleave_rows(&self, shape: Shape, x: &Buffer, groups: usize) -> Buffer<'static> {
        let Shape { count, rows, cols, .. } = shape;
        let source =
            |row: usize| row - row % rows + row % groups * (rows / groups) + row % rows / groups;
        with_scalar!(shape.dtype, T => {
            T::buffer((0..count * rows).flat_map(|row| &x.as_slice::<T>()[source(row) * cols..][..cols]).copied().collect())
        })
    }

    fn join(&self, shape: Shape, re: &Buffer, im: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype.real(), T => {
            T::buffer(re.as_slice::<T>().iter().zip(im.as_slice()).flat_map(|(&re, &im)| [re, im]).collect())
        })
    }

    fn split(&self, shape: Shape, complex: &Buffer) -> [Buffer<'static>; 2] {
        with_scalar!(shape.dtype.real(), T => [0, 1].map(|part| {
            T::buffer(complex.as_slice::<[T; 2]>().iter().map(|entry| entry[part]).collect())
        }))
    }

    fn check_output(
        &self,
        shape: Shape,
        x: Buffer<'static>,
        status: Option<&Buffer>,
        largest_value: f64,
    ) -> [Buffer<'static>; 2] {
        let mut status =
            status.map_or_else(|| vec![OK; shape.count], |status| status.as_slice().to_vec());
        let x = with_scalar!(shape.dtype, T => {
            let mut x: Vec<T> = x.as_slice().to_vec();
            for (x, word) in x.chunks_mut(shape.rows * shape.cols).zip(&mut status) {
                if *word == OK && !are_within(x, largest_value) {
                    *word = Failure::NonFinite as i32;
                }
                if *word != OK {
                    x.fill(T::nan());
                }
            }
            T::buffer(x)
        });
        [x, Buffer::Integers(status.into())]
    }

    fn zero_failed(&self, shape: Shape, x: Buffer<'static>, status: &Buffer) -> Buffer<'static> {
        with_scalar!(shape.dtype, T => {
            let mut x: Vec<T> = x.as_slice().to_vec();
            let results = x.chunks_mut(shape.rows * shape.cols).zip(status.as_slice::<i32>());
            results.filter(|&(_, &word)| word != OK).for_each(|(x, _)| bytemuck::fill_zeroes(x));
            T::buffer(x)
        })
    }

    fn download(&self, shape: Shape, x: &Buffer<'static>) -> Option<Vec<f64>> {
        let numbers: Vec<f64> = with_scalar!(shape.dtype, T => {
            x.as_slice::<T>().get(..shape.entries())?.iter().map(|x| x.widen().re).collect()
        });
        numbers.iter().all(|x| x.is_finite()).then_some(numbers)
    }

    fn may_have_failed(&self, _: usize, status: &Buffer) -> bool {
        status.as_slice::<i32>().iter().any(|&word| word != OK)
    }

    fn replace_failed(&self, shape: Shape, both: [&Buffer; 2], status: &Buffer) -> Buffer<'static> {
        fn replace<T: bytemuck::Pod>(count: usize, both: [&Buffer; 2], status: &[i32]) -> Vec<T> {
            let [first, second] = both.map(Buffer::as_slice::<T>);
            let len = first.len() / count;
            let pick = |at: usize| if status[at / len] == OK { first[at] } else { second[at] };
            (0..first.len()).map(pick).collect()
        }
        let (count, status) = (shape.count, status.as_slice());
        match both[0] {
            Buffer::Single(_) => Buffer::Single(replace(count, both, status).into()),
            Buffer::Double(_) => Buffer::Double(replace(count, both, status).into()),
            Buffer::Integers(_) => Buffer::Integers(replace(count, both, status).into()),
        }
    }
}

fn geam<T: Scalar>(shape: Shape, identity: Option<usize>, terms: &[Term<Buffer>]) -> Vec<T> {
    let Shape { count, rows, cols, .. } = shape;
    let entry_of = |term: &Term<Buffer>, matrix: usize, place: [usize; 2]| {
        let lens = [term.shape.rows, term.shape.cols];
        let own = |axis: usize| {
            let len = lens[axis];
            let index =
                place[axis].checked_add_signed(-term.corner[axis]).filter(|&index| index < len)?;
            Some(if term.reversed[axis] { len - 1 - index } else { index })
        };
        let (i, j, [rows, cols]) = (own(0)?, own(1)?, lens);
        let entries = &term.matrices.as_slice::<T>()[matrix * rows * cols..];
        Some(
            term.weight
                * match term.form {
                    Plain => entries[i * cols + j].widen(),
                    Adjoint => entries[j * rows + i].widen().conj(),
                },
        )
    };
    let entry = |at: usize| {
        let (matrix, i, j) = (at / (rows * cols), at / cols % rows, at % cols);
        let sum: Complex64 = terms.iter().filter_map(|term| entry_of(term, matrix, [i, j])).sum();
        T::narrow(sum + f64::from(identity.is_some_and(|top| i == top + j)))
    };
    (0..count * rows * cols).into_par_iter().with_min_len(least_share(1)).map(entry).collect()
}

fn combine_triangles<T: Scalar>(
    Shape { rows, cols, .. }: Shape,
    form: Form,
    x: &[T],
    weights: Weights,
) -> Vec<T> {
    let mut output = vec![T::zeroed(); x.len()];
    let matrices = (output.par_chunks_mut(rows * cols), x.par_chunks(rows * cols)).into_par_iter();
    matrices.with_min_len(least_share(rows * cols)).for_each(|(output, x)| {
        let given = |i: usize, j: usize| match form {
            Plain => x[i * cols + j].widen(),
            Adjoint => x[j * rows + i].widen().conj(),
        };
        fill_transposed(output, cols, |i, j| {
            let place = usize::from(i <= j) + usize::from(i < j);
            let [own, adjoint] = [weights.own[place], weights.adjoint[place]];
            let mut sum = if own == 0.0 { Complex64::ZERO } else { given(i, j) * own };
            if adjoint != 0.0 {
                sum += given(j, i).conj() * adjoint;
                sum.im = if i == j { 0.0 } else { sum.im };
            }
            T::narrow(sum)
        });
    });
    output
}

fn dgmm<T: Scalar>(
    Shape { rows, cols, .. }: Shape,
    x: &[T],
    lines: Lines,
    factors: &[T::Part],
) -> Vec<T> {
    let mut output = x.to_vec();
    output.par_chunks_mut(cols).with_min_len(least_share(cols)).enumerate().for_each(
        |(row, entries)| {
            for (col, entry) in entries.iter_mut().enumerate() {
                let line = if lines == Lines::Rows { row } else { row / rows * cols + col };
                *entry = T::rounded(entry.wide() * factors[line].widen().re);
            }
        },
    );
    output
}

/// `(A + Aᴴ)/2`, or zero for a failed matrix.
fn hermitian_part<T: Scalar>(batch: Batch, a: &[T], status: &[i32]) -> Vec<T> {
    tabulate(batch, |index| {
        let a = matrix_at(a, index, batch.order);
        move |row, col| match status[index] {
            OK => (a(row, col) + a(col, row).conj()) / 2.0,
            _ => Complex64::ZERO,
        }
    })
}

pub(super) fn column_norms<T: Scalar>(
    Shape { count, rows, cols, .. }: Shape,
    form: Form,
    x: &[T],
) -> Vec<T::Part> {
    let [down, across] = if form == Plain { [cols, 1] } else { [1, rows] };
    let of_column = |at: usize| {
        let column =
            x[at / cols * rows * cols + at % cols * across..].iter().step_by(down).take(rows);
        Scalar::narrow(norm(column.flat_map(|x| [x.widen().re.abs(), x.widen().im.abs()])).into())
    };
    (0..count * cols).into_par_iter().with_min_len(least_share(rows)).map(of_column).collect()
}
