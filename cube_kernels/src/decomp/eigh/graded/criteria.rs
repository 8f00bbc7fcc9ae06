//! Measures the scales of a matrix's rows, and decides from them whether it is graded.

use cubecl::prelude::*;
use eigencube_base::eigh::{GRADED_RANGE, NEAR_POLE, RANGE_NEAR_POLE, RESOLVED_OCTAVES};

use crate::decomp::eigh::problem::ForFunction;
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

/// How much of a row [`may_be_graded`] searches for an entry that rules it out.
const MOST_SEARCHED: usize = 256;

pub(super) fn has_pole(function: Option<&ForFunction>) -> u32 {
    function.is_some_and(|wanted| wanted.function.has_pole()).into()
}

/// The least and the largest of some sizes.
#[derive(CubeType)]
pub(super) struct Range<F: Real> {
    pub least: F,
    pub greatest: F,
}

#[cube]
impl<F: Real> Range<F> {
    /// Of the |numbers| in the first row of a view. Both ends are zero if one is not finite.
    pub fn of(
        numbers: &[F],
        view: &View,
        n: usize,
        group: &LaneGroup,
        #[comptime] skips_zeros: bool,
    ) -> Range<F> {
        let mut least = u32::MAX.runtime();
        let mut greatest = 0u32;
        for k in range_stepped(group.lane, n, group.lanes) {
            let size = magnitude::<F>(numbers[view.index(0usize, k)]);
            least = select(size == 0 && skips_zeros, least, min(least, size));
            greatest = max(greatest, size);
        }
        let (least, greatest) = (group.least::<u32>(least), group.greatest::<u32>(greatest));
        let is_valid = is_finite::<F>(greatest);
        Range::<F> {
            least: from_high_word::<F>(select(is_valid, min(least, greatest), 0u32)),
            greatest: from_high_word::<F>(select(is_valid, greatest, 0u32)),
        }
    }

    /// For eigenvalues. Those of a matrix that failed may be small too.
    fn has_small(&self) -> bool {
        self.least <= shifted_real::<F>(self.greatest, -RESOLVED_OCTAVES.runtime())
    }

    /// For row scales, given the eigenvalues.
    pub fn is_graded(&self, values: &Range<F>, has_pole: u32) -> bool {
        let is_near_pole = is_near_pole::<F>(values.least, values.greatest, has_pole);
        let range =
            select(is_near_pole, constant::<F>(RANGE_NEAR_POLE), constant::<F>(GRADED_RANGE));
        values.has_small() && self.least * range < self.greatest
    }
}

#[cube]
pub(super) fn widest<F: Real>(values: &[F], matrix: usize, n: usize) -> F {
    max(values[matrix * n].abs(), values[matrix * n + n - 1].abs())
}

/// A matrix is not graded unless this holds for one of its rows. A few entries rule out most rows: no scale exceeds the
/// `widest` eigenvalue, and that of a row is at least the square of any of its entries over that.
#[cube]
pub(super) fn may_be_graded<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    row: usize,
    n: usize,
    value: F,
    widest: F,
    has_pole: u32,
) -> bool {
    let enough = widest * constant::<F>(comptime![GRADED_RANGE.sqrt().recip()]);
    let mut size = F::new(0.0);
    let mut searched = 0usize;
    while size < enough && searched < min(n, MOST_SEARCHED) {
        #[unroll]
        for step in 0..4usize {
            size = max(size, larger_part(view.read_hermitian(a, row, (row + searched + step) % n)));
        }
        searched += 4;
    }
    // A function that failed at the scale of the widest eigenvalue has left NaN.
    size < enough
        || !is_finite::<F>(magnitude::<F>(value))
        || is_near_pole::<F>(value.abs(), widest, has_pole)
}

#[cube]
fn is_near_pole<F: Real>(size: F, widest: F, has_pole: u32) -> bool {
    has_pole != 0 && size <= widest * constant::<F>(comptime![NEAR_POLE * F::EPS])
}

/// The largest entry in a row of a Hermitian matrix, or NaN.
#[cube]
pub(super) fn row_maximum<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    row: usize,
    n: usize,
    group: &LaneGroup,
) -> F {
    let mut largest = 0u32;
    for col in range_stepped(group.lane, n, group.lanes) {
        largest = max(largest, entry_magnitude(view.read_hermitian(a, row, col)));
    }
    from_high_word::<F>(group.greatest::<u32>(largest))
}

/// `sᵢ = max(|Aᵢᵢ|, maxⱼ |Aᵢⱼ|²/mⱼ)`, for the rows' `maxima` `m`. That is the diagonal of a definite matrix, and stands
/// in for a diagonal that is zero. It is NaN if the row is not finite.
#[cube]
pub(super) fn row_scale<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    maxima: &[F],
    maxima_view: &View,
    row: usize,
    n: usize,
    group: &LaneGroup,
) -> F {
    let mut scale = larger_part(view.read_lower(a, row, row));
    for col in range_stepped(group.lane, n, group.lanes) {
        let size = larger_part(view.read_hermitian(a, row, col));
        let largest = maxima[maxima_view.index(0usize, col)];
        scale = max(scale, size * (size / select(largest > F::new(0.0), largest, F::new(1.0))));
    }
    let (scale, own) = (group.greatest::<F>(scale), maxima[maxima_view.index(0usize, row)]);
    select(is_finite::<F>(magnitude::<F>(own)), scale, nan::<F>())
}
