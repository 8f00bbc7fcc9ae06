//! The coordinates that a matrix is exponentiated in: `Bᵢⱼ = Aᵢⱼ·2^(eⱼ − eᵢ − halvings)`.
//!
//! The exponents `e` even out the largest entries of each row and column, as in Osborne, "On
//! pre-conditioning of matrices", JACM 7 (1960). All exponents move at once, by half of Osborne's step,
//! which never raises the largest entry. Entries under 1 cause no squaring, so they count as 1, and
//! a matrix without large entries is left alone.

use cubecl::prelude::*;
use eigencube_base::expm::ERROR_ORDER;
use eigencube_base::schur::LEAST_IMBALANCE;

use crate::scalar::*;
use crate::view::View;

/// ⌊log₂⌋ of the size of entry (`row`, `col`) of a balanced matrix, and at least 0.
#[cube]
pub fn clamped_log2<F: Real>(magnitude: u32, row_exponent: i32, col_exponent: i32) -> u32 {
    let octaves = exponent::<F>(magnitude) + col_exponent - row_exponent;
    select(magnitude == 0, 0i32, max(octaves, 0i32)) as u32
}

/// The magnitudes of entries (`index`, `other`) and (`other`, `index`).
#[cube]
pub fn row_and_col_magnitudes<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: &View,
    index: usize,
    other: usize,
) -> (u32, u32) {
    (entry_magnitude(a[view.index(index, other)]), entry_magnitude(a[view.index(other, index)]))
}

/// The exponent of an index after a sweep, from the largest [`clamped_log2`] in its row and in its column.
#[cube]
pub fn next_exponent<F: Real>(exponent: i32, row_max: u32, col_max: u32) -> i32 {
    // The difference of two exponents stays one that a float can have.
    let limit = bias::<F>() / 2;
    max(min(exponent + (row_max as i32 - col_max as i32) / LEAST_IMBALANCE, limit), -limit)
}

/// How one matrix is brought into range.
#[derive(CubeType)]
pub struct Scaling {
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
impl Scaling {
    /// From the `largest` magnitude as given, the largest [`clamped_log2`] once balanced, the largest |exponent|,
    /// and ⌈log₂ n⌉.
    pub fn new<F: Real>(
        largest: u32,
        balanced_log2: u32,
        max_exponent: u32,
        order_octaves: i32,
    ) -> Scaling {
        let finite = is_finite::<F>(largest);
        let given_log2 = clamped_log2::<F>(largest, 0i32, 0i32) as i32;
        let spread = 2 * max_exponent as i32;
        let balanced = finite && (given_log2 - balanced_log2 as i32 - 1) * ERROR_ORDER > spread;
        // The modulus of a complex entry is under 2^(octaves + 2).
        let octaves = select(balanced, balanced_log2 as i32, exponent::<F>(largest));
        let norm_octaves = select(finite, octaves + 2 + order_octaves, 0i32);
        Scaling {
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
    pub fn balance_exponent(&self, row_exponent: i32, col_exponent: i32) -> i32 {
        select(self.balanced, col_exponent - row_exponent, 0i32)
    }

    /// An entry of `B`, from that of `A` and its [`balance_exponent`](Self::balance_exponent).
    pub fn apply<F: Real, N: Size>(&self, x: Entry<F, N>, shift: i32) -> Entry<F, N> {
        select(self.finite, shifted(x, shift - self.halvings), zero::<F, N>())
    }
}

/// The squaring before which a matrix that takes `squarings` of them returns to the caller's
/// coordinates. It is the last, because a result can be in range there and out of range while balanced.
/// With none, it is the first that does not happen.
#[cube]
pub fn undo_step(squarings: u32) -> u32 {
    max(squarings, 1u32) - 1
}

/// Above every negative power of two that a balanced entry can reach.
const LOG2_BIAS: i32 = 4096;

/// ⌊log₂⌋ of `x·2^shift`, biased to a positive number. That of zero is 0.
#[cube]
pub fn biased_log2<F: Real, N: Size>(x: Entry<F, N>, shift: i32) -> u32 {
    let magnitude = entry_magnitude(x);
    select(magnitude == 0, 0i32, exponent::<F>(magnitude) + shift + LOG2_BIAS) as u32
}

/// The power of two to take out of a direction whose largest [`biased_log2`] is extreme.
///
/// The derivative is linear in it, so only the range matters. Going no nearer to 1 than this leaves
/// room for a tiny direction to meet a huge exponential, and the reverse.
#[cube]
pub fn direction_exponent<F: Real>(largest_log2: u32) -> i32 {
    let octaves = largest_log2 as i32 - LOG2_BIAS;
    let limit = bias::<F>() / 4;
    select(largest_log2 == 0, 0i32, octaves - max(min(octaves, limit), -limit))
}
