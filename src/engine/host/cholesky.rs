//! `A = L Lᴴ` by faer, on rows and columns that are scaled by powers of two as the kernels' are.

use std::cmp::Ordering;

use eigencube_base::Batch;
use faer::MatMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use rayon::prelude::*;

use super::buffers::Buffer;
use super::exponent::two_to;
use super::parallel::{least_share, parallelism, with_simd};
use super::reductions::are_within;
use super::scalar::{Scalar, Wide};
use super::vectors::{fill_transposed, normal_exponent};
use crate::Failure;
use crate::types::status::OK;
use crate::types::view::Uplo;

/// `L` and the status.
pub(super) fn factor<T: Scalar>(batch: Batch, uplo: Uplo, a: &[T]) -> [Buffer<'static>; 2] {
    let (n, par) = (batch.order, parallelism(batch.count, batch.order));
    let (mut l, mut status) = (vec![T::zeroed(); a.len()], vec![OK; batch.count]);
    let workspace = || {
        let scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(n, par, Default::default()));
        (vec![T::zeroed(); n * n], vec![0.0; n], scratch)
    };
    (a.par_chunks(n * n), l.par_chunks_mut(n * n), &mut status)
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(workspace, |(work, scales, scratch), (a, l, word)| {
            let given = |i: usize, j: usize| match uplo {
                _ if i == j => T::Wide::real(a[i * n + i].widen().re),
                Uplo::Lower => a[i * n + j].wide(),
                Uplo::Upper => T::conj_impl(&a[j * n + i]).wide(),
            };
            for (i, scale) in scales.iter_mut().enumerate() {
                *scale = two_to(-(normal_exponent(given(i, i).larger_part()) >> 1));
            }
            for (j, column) in work.chunks_exact_mut(n).enumerate() {
                for (i, slot) in column.iter_mut().enumerate().skip(j) {
                    *slot = T::rounded(given(i, j) * scales[i] * scales[j]);
                }
            }
            let lower = MatMut::from_column_major_slice_mut(work, n, n);
            let outcome = cholesky_in_place(
                lower,
                Default::default(),
                par,
                MemStack::new(scratch),
                Default::default(),
            );
            scales.iter_mut().for_each(|scale| *scale = scale.recip());
            fill_transposed(l, n, |i, j| match i.cmp(&j) {
                Ordering::Greater => T::rounded(work[j * n + i].wide() * scales[i]),
                // faer leaves rounding in the imaginary part.
                Ordering::Equal => T::narrow((work[j * n + i].widen().re * scales[i]).into()),
                Ordering::Less => T::zeroed(),
            });
            if outcome.is_err() || !with_simd(|| are_within(l, f64::MAX)) {
                let is_finite = (0..n).all(|i| (0..=i).all(|j| given(i, j).widen().is_finite()));
                *word = if is_finite { Failure::Singular } else { Failure::NonFinite } as i32;
                l.fill(T::nan());
            }
        });
    [T::buffer(l), Buffer::Integers(status.into())]
}
