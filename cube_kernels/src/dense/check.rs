//! Finds the matrices of a result that are out of range, and blanks those that failed.

use cubecl::prelude::*;

use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::with_precision;
use crate::{Buffer, Gpu, Precision, status};

/// `count` dense results of `scalars` scalars each.
#[derive(Clone, Copy, Debug)]
pub struct Results {
    pub count: usize,
    pub scalars: usize,
    pub precision: Precision,
}

impl Precision {
    /// The [`magnitude`] of a positive number.
    pub(crate) fn magnitude_of(self, value: f64) -> u32 {
        match self {
            Self::Single => (value as f32).to_bits(),
            Self::Double => (value.to_bits() >> 32) as u32,
        }
    }
}

/// The most scalars that a team reads by itself.
const PIECE: usize = 4096;

/// `status`, with a failure added for each result in `x` that has a scalar beyond `largest_value`. Every
/// result that failed becomes NaN. Without a `status`, none has failed so far.
pub fn screen(
    gpu: &Gpu,
    results: Results,
    x: &Buffer,
    status: Option<&Buffer>,
    largest_value: f64,
) -> Buffer {
    let screened = gpu.alloc::<u32>(results.count);
    let largest = results.precision.magnitude_of(largest_value);
    let passes: &[_] = if results.scalars <= PIECE {
        &[Pass::Whole]
    } else {
        &[Pass::Copy, Pass::Flag, Pass::Blank]
    };
    for &pass in passes {
        with_precision!(
            results.precision,
            launch(gpu, results, [x, &screened], status, largest, pass)
        );
    }
    screened
}

/// Sets each result in `x` to zero if its `status` is a failure.
pub fn zero_failed(gpu: &Gpu, results: Results, x: &Buffer, status: &Buffer) {
    let unused = gpu.alloc::<u32>(results.count);
    with_precision!(
        results.precision,
        launch(gpu, results, [x, &unused], Some(status), 0, Pass::Zero)
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    /// The next three at once, for results of one piece.
    Whole,
    Copy,
    Flag,
    Blank,
    Zero,
}

fn launch<F: Real>(
    gpu: &Gpu,
    results: Results,
    [x, screened]: [&Buffer; 2],
    given: Option<&Buffer>,
    largest: u32,
    pass: Pass,
) {
    let Results { count, scalars, .. } = results;
    let status = given.cloned().unwrap_or_else(|| gpu.alloc::<u32>(count));
    assert!(x.len::<F>() >= count * scalars && status.len::<u32>() >= count);
    // Complex scalars can outnumber a 32-bit index, but their pairs cannot.
    let parts = 2 - scalars % 2;
    let lanes = (scalars / 4).next_power_of_two().min(gpu.limits.plane);
    // SAFETY: each buffer was checked or allocated for `results`.
    unsafe {
        screen_pieces::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(count * scalars.div_ceil(PIECE) * lanes),
            gpu.flat_dim(),
            parts,
            x.arg::<F>(),
            status.arg::<u32>(),
            screened.arg::<u32>(),
            count,
            scalars / parts,
            PIECE / parts,
            largest,
            given.is_some().into(),
            lanes,
            gpu.limits.plane,
            pass,
        );
    }
}

#[cube(launch_unchecked)]
fn screen_pieces<F: Real, N: Size>(
    x: &mut [Entry<F, N>],
    codes: &[u32],
    screened: &mut [u32],
    count: usize,
    len: usize,
    piece: usize,
    largest: u32,
    has_codes: u32,
    lanes: usize,
    #[comptime] plane: usize,
    #[comptime] pass: Pass,
) {
    let team = Team::new(lanes, plane);
    let pieces = (len + piece - 1) / piece;
    let is_real = team.flat_index() / pieces < count;
    let (matrix, skipped) =
        (min(team.flat_index() / pieces, count - 1), team.flat_index() % pieces * piece);
    let first = matrix * len + skipped + team.lane;
    let end = select(is_real, matrix * len + min(skipped + piece, len), 0usize);
    let mut code = if has_codes != 0 { codes[matrix] } else { status::OK.runtime() };
    if comptime![pass == Pass::Whole || pass == Pass::Flag] {
        let mut peak = 0u32;
        for at in range_stepped(first, end, lanes) {
            peak = max(peak, entry_magnitude(x[at]));
        }
        let overflows = team.greatest::<u32>(peak) > largest;
        code = select(code == status::OK && overflows, status::NON_FINITE, code);
    }
    if comptime![pass == Pass::Blank] {
        code = screened[matrix];
    } else if comptime![pass != Pass::Zero] {
        // Teams that race here all write the same word, and none reads it.
        if is_real && team.leads() && (code != status::OK || comptime![pass != Pass::Flag]) {
            screened[matrix] = code;
        }
    }
    if comptime![pass != Pass::Copy && pass != Pass::Flag] {
        if code != status::OK {
            for at in range_stepped(first, end, lanes) {
                x[at] = if comptime![pass == Pass::Zero] {
                    zero::<F, N>()
                } else {
                    not_a_number::<F, N>()
                };
            }
        }
    }
}
