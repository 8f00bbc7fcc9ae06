//! Runs a method that may fail on each matrix of a batch.

use rayon::prelude::*;

use super::buffers::Buffer;
use super::parallel::least_share;
use super::scalar::Scalar;
use crate::Failure;
use crate::types::status::OK;

/// Gathers each matrix's results, of these `lens`, and its status. Those of a failure are NaN.
pub(super) fn each_matrix<T: Scalar, const N: usize>(
    count: usize,
    lens: [usize; N],
    solve: impl Fn(usize) -> Result<[Vec<T>; N], Failure> + Sync + Send,
) -> ([Buffer<'static>; N], Buffer<'static>) {
    let solved: Vec<_> =
        (0..count).into_par_iter().with_min_len(least_share(lens[0])).map(solve).collect();
    let gather = |slot: usize| {
        let mut entries = vec![T::nan(); count * lens[slot]];
        for (index, results) in solved.iter().enumerate() {
            if let Ok(results) = results {
                entries[index * lens[slot]..][..lens[slot]].copy_from_slice(&results[slot]);
            }
        }
        T::buffer(entries)
    };
    let status =
        solved.iter().map(|results| results.as_ref().err().map_or(OK, |&failure| failure as i32));
    (std::array::from_fn(gather), Buffer::Integers(status.collect()))
}

/// The failure that matrix `index` had before.
pub(super) fn inherit(status: &Buffer, index: usize) -> Result<(), Failure> {
    Failure::from_word(status.as_slice::<i32>()[index]).map_or(Ok(()), Err)
}
