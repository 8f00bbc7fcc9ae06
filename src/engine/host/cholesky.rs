//! `A = L Lᴴ` by faer, on rows and columns that are scaled by powers of two as the kernels' are.

use std::ops::RangeInclusive;

use eigencube_base::Batch;
use faer::MatMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use rayon::prelude::*;

use super::buffers::Buffer;
use super::exponent::two_to;
use super::parallel::{least_share, parallelism};
use super::scalar::{Scalar, Wide};
use super::transpose::{TILE, transpose_block};
use super::vectors::normal_exponent;
use crate::Failure;
use crate::types::status::OK;
use crate::types::view::Uplo;

/// Within these, nothing that matters leaves the range, so the scaling would change no result.
const SAFE_SCALES: RangeInclusive<f64> = 1e-4..=1e4;

const CACHE_LINE: usize = 64;

/// Ranges of rows, each of which is copied up to its last diagonal entry.
fn bands(n: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..n).step_by(TILE).map(move |top| (top, n.min(top + TILE)))
}

/// `L` and the status.
pub(super) fn factor<T: Scalar>(batch: Batch, uplo: Uplo, a: &[T]) -> [Buffer<'static>; 2] {
    let (n, par) = (batch.order, parallelism(batch.count, batch.order));
    let (mut l, mut status) = (vec![T::zeroed(); a.len()], vec![OK; batch.count]);
    // Columns start on cache lines, an odd number of them apart, so that a row spreads over the cache.
    let line = CACHE_LINE / size_of::<T>();
    let pitch = (n.div_ceil(line) | 1) * line;
    let workspace = || {
        let scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(n, par, Default::default()));
        (vec![T::zeroed(); n * pitch + line], vec![0.0; n], scratch)
    };
    (a.par_chunks(n * n), l.par_chunks_mut(n * n), &mut status)
        .into_par_iter()
        .with_min_len(least_share(n * n))
        .for_each_init(workspace, |(work, scales, scratch), (a, l, word)| {
            let skipped = work.as_ptr().align_offset(CACHE_LINE).min(line);
            let work = &mut work[skipped..][..n * pitch];
            let given = |i: usize, j: usize| match uplo {
                _ if i == j => T::Wide::real(a[i * n + i].widen().re),
                Uplo::Lower => a[i * n + j].wide(),
                Uplo::Upper => T::conj_impl(&a[j * n + i]).wide(),
            };
            for (i, scale) in scales.iter_mut().enumerate() {
                *scale = two_to(-(normal_exponent(given(i, i).larger_part()) >> 1));
            }
            if uplo == Uplo::Lower {
                for (top, end) in bands(n) {
                    transpose_block(
                        (&mut work[top..], pitch),
                        (&a[top * n..], n),
                        [end - top, end],
                    );
                }
            } else {
                for (column, row) in work.chunks_exact_mut(pitch).zip(a.chunks_exact(n)) {
                    column.iter_mut().zip(row).for_each(|(slot, x)| *slot = T::conj_impl(x));
                }
            }
            let is_scaled = scales.iter().any(|scale| !SAFE_SCALES.contains(scale));
            for (j, column) in work.chunks_exact_mut(pitch).enumerate() {
                column[j] = T::rounded(given(j, j));
                if is_scaled {
                    for (x, &scale) in column[j..].iter_mut().zip(&scales[j..]) {
                        *x = T::rounded(x.wide() * scale * scales[j]);
                    }
                }
            }
            let lower = MatMut::from_column_major_slice_mut(work, pitch, n).get_mut(..n, ..);
            let outcome = cholesky_in_place(
                lower,
                Default::default(),
                par,
                MemStack::new(scratch),
                Default::default(),
            );
            for (top, end) in bands(n) {
                transpose_block((&mut l[top * n..], n), (&work[top..], pitch), [end, end - top]);
                for (i, row) in (top..end).zip(l[top * n..].chunks_exact_mut(n)) {
                    // faer leaves rounding in the imaginary part.
                    row[i] = T::narrow(row[i].widen().re.into());
                    row[i + 1..end].fill(T::zeroed());
                    if is_scaled {
                        let scale = scales[i].recip();
                        row[..=i].iter_mut().for_each(|x| *x = T::rounded(x.wide() * scale));
                    }
                }
            }
            // NaN and infinity always reach a pivot.
            if outcome.is_err() || !(0..n).all(|i| l[i * n + i].widen().is_finite()) {
                let is_finite = (0..n).all(|i| (0..=i).all(|j| given(i, j).widen().is_finite()));
                *word = if is_finite { Failure::Singular } else { Failure::NonFinite } as i32;
                l.fill(T::nan());
            }
        });
    [T::buffer(l), Buffer::Integers(status.into())]
}
