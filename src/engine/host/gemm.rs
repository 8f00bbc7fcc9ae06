//! Batched products.

use eigencube_base::GemmShape;
use faer::linalg::matmul::matmul_with_conj;
use faer::{Accum, Conj, MatMut, MatRef};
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
            let (left, conj_left) = operand(left, forms[0], rows, depth);
            let (right, conj_right) = operand(right, forms[1], depth, cols);
            let output = MatMut::from_row_major_slice_mut(output, rows, cols);
            matmul_with_conj(
                output,
                Accum::Replace,
                left,
                conj_left,
                right,
                conj_right,
                T::narrow(1.0.into()),
                par,
            );
        });
    output
}

fn operand<T>(entries: &[T], form: Form, rows: usize, cols: usize) -> (MatRef<'_, T>, Conj) {
    match form {
        Form::Plain => (MatRef::from_row_major_slice(entries, rows, cols), Conj::No),
        Form::Adjoint => (MatRef::from_column_major_slice(entries, rows, cols), Conj::Yes),
    }
}
