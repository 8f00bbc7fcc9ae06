//! Batched products.

use eigencube_base::GemmShape;
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::parallel::{least_share, parallelism};
use super::scalar::Scalar;
use crate::engine::blas::Form;

pub(super) fn gemm<T: Scalar>(
    shape: GemmShape,
    forms: [Form; 2],
    left: &[T],
    right: &[T],
) -> Vec<T> {
    let GemmShape { count, rows, cols, depth, .. } = shape;
    let par = parallelism(count, rows.min(cols));
    let mut output = vec![T::zeroed(); count * rows * cols];
    (
        output.par_chunks_mut(rows * cols),
        left.par_chunks(rows * depth),
        right.par_chunks(depth * cols),
    )
        .into_par_iter()
        .with_min_len(least_share(rows * cols))
        .for_each(|(output, left, right)| {
            let output = MatMut::from_row_major_slice_mut(output, rows, cols);
            multiply(
                output,
                operand(left, forms[0], rows, depth),
                operand(right, forms[1], depth, cols),
                par,
            );
        });
    output
}

/// Halves the inner dimension of a product that is far deeper than it is wide. faer's running sum would lose four digits
/// over a million rows.
pub(super) fn multiply<T: Scalar>(
    mut output: MatMut<T>,
    (left, conj_left): (MatRef<T>, Conj),
    (right, conj_right): (MatRef<T>, Conj),
    par: Par,
) {
    const LONGEST_RUN: usize = 256;
    let ((rows, cols), depth) = (output.shape(), left.ncols());
    if depth <= (8 * rows.max(cols)).clamp(LONGEST_RUN, LONGEST_RUN * rows.min(cols).max(1)) {
        let one = T::narrow(1.0.into());
        return matmul_with_conj(
            output,
            Accum::Replace,
            left,
            conj_left,
            right,
            conj_right,
            one,
            par,
        );
    }
    let (left, right) = (left.split_at_col(depth / 2), right.split_at_row(depth / 2));
    let mut rest = Mat::zeros(rows, cols);
    multiply(output.as_mut(), (left.0, conj_left), (right.0, conj_right), par);
    multiply(rest.as_mut(), (left.1, conj_left), (right.1, conj_right), par);
    output += rest;
}

fn operand<T>(entries: &[T], form: Form, rows: usize, cols: usize) -> (MatRef<'_, T>, Conj) {
    match form {
        Form::Plain => (MatRef::from_row_major_slice(entries, rows, cols), Conj::No),
        Form::Adjoint => (MatRef::from_column_major_slice(entries, rows, cols), Conj::Yes),
    }
}
