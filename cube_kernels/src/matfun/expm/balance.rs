//! The coordinates that a matrix is exponentiated in: `Bᵢⱼ = Aᵢⱼ·2^(eⱼ − eᵢ − halvings)`.
//!
//! The exponents `e` even out the largest entries of each row and column, as in Osborne, "On
//! pre-conditioning of matrices", JACM 7 (1960). All lines move at once, by half of Osborne's step,
//! which never raises the largest entry. Entries under 1 cause no squaring, so they count as 1, and
//! a matrix without large entries is left alone.

use cubecl::prelude::*;

use crate::scalar::*;
use crate::view::View;

/// Each sweep at least halves the imbalance between two lines.
pub const MAX_SWEEPS: usize = 12;

/// A line moves once the peaks of its row and column differ by this many octaves.
pub const LEAST_IMBALANCE: i32 = 4;

/// The lowest power in the error of the Taylor polynomial.
const ERROR_ORDER: i32 = super::taylor::DEGREE + 1;

/// The *peak* of entry (`row`, `col`) of a balanced matrix: ⌊log₂⌋ of its size, and at least 0.
#[cube]
pub fn peak<F: Real>(magnitude: u32, row_exponent: i32, col_exponent: i32) -> u32 {
    let octaves = exponent::<F>(magnitude) + col_exponent - row_exponent;
    select(magnitude == 0, 0i32, max(octaves, 0i32)) as u32
}

/// The magnitudes of entries (`line`, `other`) and (`other`, `line`).
#[cube]
pub fn crossing<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    line: usize,
    other: usize,
) -> (u32, u32) {
    (entry_magnitude(a[view.index(line, other)]), entry_magnitude(a[view.index(other, line)]))
}

/// The exponent of a line after a sweep.
#[cube]
pub fn swept<F: Real>(exponent: i32, row_peak: u32, col_peak: u32) -> i32 {
    // The difference of two exponents stays one that a float can have.
    let limit = bias::<F>() / 2;
    max(min(exponent + (row_peak as i32 - col_peak as i32) / LEAST_IMBALANCE, limit), -limit)
}

/// How one matrix is brought into range.
#[derive(CubeType)]
pub struct Frame {
    /// If not, the matrix is replaced by zero.
    pub finite: bool,
    /// Whether the exponents are applied.
    pub balanced: bool,
    /// Enough that neither the sixth power nor its derivative can overflow. Each is undone by a squaring.
    pub halvings: i32,
    /// Octaves by which the norm must be overrated. Undoing the balance magnifies the error of the
    /// polynomial, which has to be small beside the matrix that the caller gave.
    pub margin: f32,
    /// No norm of the matrix, before the halvings, reaches 2 to this power.
    norm_octaves: i32,
}

#[cube]
impl Frame {
    /// From the `largest` magnitude as given, the highest peak once balanced, the largest |exponent|,
    /// and ⌈log₂ n⌉.
    pub fn new<F: Real>(largest: u32, balanced_peak: u32, reach: u32, order_octaves: i32) -> Frame {
        let finite = is_finite::<F>(largest);
        let given_peak = peak::<F>(largest, 0i32, 0i32) as i32;
        let spread = 2 * reach as i32;
        let balanced = finite && (given_peak - balanced_peak as i32 - 1) * ERROR_ORDER > spread;
        // The modulus of a complex entry is under 2^(peak + 2).
        let octaves = select(balanced, balanced_peak as i32, exponent::<F>(largest));
        let norm_octaves = select(finite, octaves + 2 + order_octaves, 0i32);
        Frame {
            finite,
            balanced,
            halvings: max(norm_octaves - bias::<F>() / 8 - 1, 0i32),
            margin: select(
                balanced,
                f32::cast_from(spread) * comptime![1.0 / ERROR_ORDER as f32],
                0.0f32,
            ),
            norm_octaves,
        }
    }

    /// A bound on all squarings, which is known before any power is.
    pub fn most_squarings(&self) -> u32 {
        max(self.norm_octaves + i32::cast_from(self.margin.ceil()), 0i32) as u32
    }

    /// The power of two by which balancing multiplies entry (`row`, `col`).
    pub fn tilt(&self, row_exponent: i32, col_exponent: i32) -> i32 {
        select(self.balanced, col_exponent - row_exponent, 0i32)
    }

    /// An entry of `B`, from that of `A` and its [`tilt`](Self::tilt).
    pub fn enter<F: Real, N: Size>(&self, x: Entry<F, N>, tilt: i32) -> Entry<F, N> {
        select(self.finite, shifted(x, tilt - self.halvings), zero::<F, N>())
    }
}

/// The squaring before which a matrix that takes `squarings` of them returns to the caller's
/// coordinates. It is the last, because a result can be in range there and out of range in its frame.
/// With none, it is the first that does not happen.
#[cube]
pub fn leaving_step(squarings: u32) -> u32 {
    max(squarings, 1u32) - 1
}

/// Above every negative power of two that a tilted entry can reach.
const HEIGHT_OF_ONE: i32 = 4096;

/// ⌊log₂⌋ of an entry once it is tilted, as a positive number. That of zero is 0.
#[cube]
pub fn height<F: Real, N: Size>(x: Entry<F, N>, tilt: i32) -> u32 {
    let magnitude = entry_magnitude(x);
    select(magnitude == 0, 0i32, exponent::<F>(magnitude) + tilt + HEIGHT_OF_ONE) as u32
}

/// The power of two to take out of a direction whose greatest [`height`] is extreme.
///
/// The derivative is linear in it, so only the range matters. Going no nearer to 1 than this leaves
/// room for a tiny direction to meet a huge exponential, and the reverse.
#[cube]
pub fn excess<F: Real>(height: u32) -> i32 {
    let octaves = height as i32 - HEIGHT_OF_ONE;
    let limit = bias::<F>() / 4;
    select(height == 0, 0i32, octaves - max(min(octaves, limit), -limit))
}
