//! The convention that fixes an eigenvector's phase: its largest entry is real and positive.

use cubecl::prelude::*;

use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

/// Ranks the entries of a column. Real ones are not squared, which could round two into a tie.
#[cube]
pub fn pivot_size<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { norm_sqr(x) } else { re(x).abs() }
}

/// The largest of the lanes' candidates, and its row. The lowest row wins a tie.
#[cube]
pub fn group_pivot<F: Real, N: Size>(
    group: &LaneGroup,
    candidate: Entry<F, N>,
    row: usize,
) -> (Entry<F, N>, usize) {
    let size = pivot_size(candidate);
    let contends = size == group.greatest::<F>(size);
    let pivot_row = group.least::<u32>(select(contends, row as u32, u32::MAX)) as usize;
    (group.loose_sum(select(row == pivot_row, candidate, zero::<F, N>())), pivot_row)
}

/// The factor of modulus 1 that makes `pivot`, the largest entry of a unit column, positive.
#[cube]
pub fn phase<F: Real, N: Size>(pivot: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        scaled(conj(pivot), inverse_sqrt::<F>(norm_sqr(pivot)))
    } else {
        from_real::<F, N>(times_sign::<F>(F::new(1.0), re(pivot)))
    }
}

/// The [`phase`] for a matrix that succeeded, and NaN, which spreads to the whole column, otherwise.
#[cube]
pub fn phase_or_nan<F: Real, N: Size>(pivot: Entry<F, N>, succeeded: bool) -> Entry<F, N> {
    select(succeeded, phase(pivot), not_a_number::<F, N>())
}

/// `x·phase`, without the imaginary rounding error that the pivot would keep.
#[cube]
pub fn oriented<F: Real, N: Size>(
    x: Entry<F, N>,
    phase: Entry<F, N>,
    make_real: bool,
) -> Entry<F, N> {
    let product = mul(x, phase);
    select(make_real, real_part(product), product)
}

/// The row and the value of a column's pivot. It is real and the largest in modulus, so it has the largest real part.
#[cube]
pub fn find_pivot<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    view: &View,
    col: usize,
    n: usize,
) -> (usize, F) {
    let mut pivot = F::new(0.0);
    let mut pivot_row = 0usize;
    for row in 0..n {
        let part = re(view.read(vectors, row, col));
        pivot_row = select(part > pivot, row, pivot_row);
        pivot = max(part, pivot);
    }
    (pivot_row, pivot)
}
