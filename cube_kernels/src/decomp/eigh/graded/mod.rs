//! Small eigenvalues of graded matrices, accurate to their own [scales](crate::dense::scales).
//!
//! Householder's reduction errs by ε‖A‖ in every eigenvalue. That is all that a matrix of even rows determines, but
//! one in mixed units, or padded with a large number, determines its small eigenvalues far better. So a matrix is
//! decomposed again if its rows are that uneven: by [`jacobi`] if it fits shared memory, and else by [`ritz`].

mod jacobi;
mod ritz;

use cubecl::prelude::*;

use super::{Decomposition, Fused, Plan, Problem};
use crate::group::lanes::Team;
use crate::scalar::function::Function;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Limits};

/// An eigenvalue within this many octaves of the largest loses too little to be refined.
const RESOLVED_OCTAVES: i32 = 8;
/// The ratio of the largest to the least row scale from which a matrix is graded.
const GRADED_RANGE: f64 = 1024.0;
/// The same, if a function has a pole at zero and an eigenvalue is within `NEAR_POLE` roundings of it.
const RANGE_NEAR_POLE: f64 = 8.0;
const NEAR_POLE: f64 = 512.0;

/// How much of a row is searched for an entry that [clears](is_doubtful) it.
const MOST_SEARCHED: usize = 256;

/// What a matrix function needs beside the decomposition.
pub(super) struct ForFunction<'a> {
    pub function: &'a Function,
    /// Gets the scale of each eigenvalue.
    pub scales: &'a Buffer,
    /// The value that the decomposition's launch wrote. It is replaced too.
    pub fused: Option<&'a Fused>,
}

/// Whether [`refine`] needs one launch and no wait, and can replace a fused value.
pub(super) fn fits_on_chip(limits: &Limits, batch: Batch) -> bool {
    jacobi::staffing(limits, batch).is_some()
}

/// Replaces the `output` of each graded matrix. Unless it [fits on the chip](fits_on_chip), it waits for the device.
pub(super) fn refine<F: Real>(
    gpu: &Gpu,
    plan: Plan,
    problem: &Problem,
    function: Option<&ForFunction>,
    output: &Decomposition,
) {
    match jacobi::staffing(&gpu.limits, problem.batch) {
        Some(staffing) => jacobi::launch::<F>(gpu, staffing, problem, function, output),
        None => ritz::refine::<F>(gpu, plan, problem, function, output),
    }
}

fn has_pole(function: Option<&ForFunction>) -> u32 {
    function.is_some_and(|wanted| wanted.function.has_pole()).into()
}

/// The least and the largest of some sizes.
#[derive(CubeType)]
struct Range<F: Real> {
    least: F,
    greatest: F,
}

#[cube]
impl<F: Real> Range<F> {
    /// Of the |numbers| in the first row of a view. Both ends are zero if one is not finite.
    fn of(
        numbers: &[F],
        view: &View,
        n: usize,
        team: &Team,
        #[comptime] skips_zeros: bool,
    ) -> Range<F> {
        let mut least = u32::MAX.runtime();
        let mut greatest = 0u32;
        for k in range_stepped(team.lane, n, team.lanes) {
            let size = magnitude::<F>(numbers[view.index(0usize, k)]);
            least = select(size == 0 && skips_zeros, least, min(least, size));
            greatest = max(greatest, size);
        }
        let (least, greatest) = (team.least::<u32>(least), team.greatest::<u32>(greatest));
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
    fn is_graded(&self, values: &Range<F>, has_pole: u32) -> bool {
        let is_near_pole = is_near_pole::<F>(values.least, values.greatest, has_pole);
        let range =
            select(is_near_pole, constant::<F>(RANGE_NEAR_POLE), constant::<F>(GRADED_RANGE));
        values.has_small() && self.least * range < self.greatest
    }
}

#[cube]
fn widest<F: Real>(values: &[F], matrix: usize, n: usize) -> F {
    max(values[matrix * n].abs(), values[matrix * n + n - 1].abs())
}

/// A matrix is not graded unless one of its lines is doubtful. A few entries clear most lines: no scale exceeds the
/// `widest` eigenvalue, and that of a row is at least the square of any of its entries over that.
#[cube]
fn is_doubtful<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    line: usize,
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
            size =
                max(size, larger_part(view.read_hermitian(a, line, (line + searched + step) % n)));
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
fn row_peak<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    row: usize,
    n: usize,
    team: &Team,
) -> F {
    let mut peak = 0u32;
    for col in range_stepped(team.lane, n, team.lanes) {
        peak = max(peak, entry_magnitude(view.read_hermitian(a, row, col)));
    }
    from_high_word::<F>(team.greatest::<u32>(peak))
}

/// `sᵢ = max(|Aᵢᵢ|, maxⱼ |Aᵢⱼ|²/peakⱼ)`. That is the diagonal of a definite matrix, and stands in for a diagonal that
/// is zero. It is NaN if the row is not finite.
#[cube]
fn row_scale<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    peaks: &[F],
    peaks_view: &View,
    row: usize,
    n: usize,
    team: &Team,
) -> F {
    let mut scale = larger_part(view.read_lower(a, row, row));
    for col in range_stepped(team.lane, n, team.lanes) {
        let size = larger_part(view.read_hermitian(a, row, col));
        let peak = peaks[peaks_view.index(0usize, col)];
        scale = max(scale, size * (size / select(peak > F::new(0.0), peak, F::new(1.0))));
    }
    let (scale, own) = (team.greatest::<F>(scale), peaks[peaks_view.index(0usize, row)]);
    select(is_finite::<F>(magnitude::<F>(own)), scale, nan::<F>())
}
