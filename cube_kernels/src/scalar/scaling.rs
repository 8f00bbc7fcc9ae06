//! Checking a matrix for NaN and infinity, and scaling it so that squares cannot overflow.
//!
//! A *magnitude* is a number's high word without its sign. Magnitudes order as absolute values do,
//! and put NaN above infinity, so an integer maximum keeps the NaN that a float maximum would drop.

use cubecl::prelude::*;

use super::entries::*;
use super::real::*;

#[cube]
pub fn magnitude<F: Real>(x: F) -> u32 {
    high_word::<F>(x) & 0x7fff_ffffu32
}

/// The magnitude of the larger part.
#[cube]
pub fn entry_magnitude<F: Real, N: Size>(x: Entry<F, N>) -> u32 {
    let complex = is_complex::<N>();
    let of_re = magnitude::<F>(re(x));
    if comptime![complex] { max(of_re, magnitude::<F>(im(x))) } else { of_re }
}

#[cube]
pub fn is_finite<F: Real>(magnitude: u32) -> bool {
    (magnitude >> comptime![31 - F::EXPONENT_BITS]) != comptime![(1u32 << F::EXPONENT_BITS) - 1]
}

/// An entry of a matrix whose `largest` magnitude is brought into [1, 2) by a power of two.
///
/// A matrix that is not finite becomes zero, which every algorithm finishes at once.
#[cube]
pub fn normalize<F: Real, N: Size>(x: Entry<F, N>, largest: u32) -> Entry<F, N> {
    Normalizer::<F>::new(largest).apply(x)
}

/// [`normalize`] for the many entries of an unrolled loop.
#[derive(CubeType)]
pub struct Normalizer<F: Real> {
    first: F,
    second: F,
    is_finite: bool,
}

#[cube]
impl<F: Real> Normalizer<F> {
    pub fn new(largest: u32) -> Normalizer<F> {
        let (first, second) = power_of_two::<F>(-exponent::<F>(largest));
        Normalizer::<F> { first, second, is_finite: is_finite::<F>(largest) }
    }

    pub fn apply<N: Size>(&self, x: Entry<F, N>) -> Entry<F, N> {
        select(self.is_finite, scaled(scaled(x, self.first), self.second), zero::<F, N>())
    }
}

/// Undoes [`normalize`].
#[cube]
pub fn denormalize<F: Real>(x: F, largest: u32) -> F {
    let (first, second) = power_of_two::<F>(exponent::<F>(largest));
    x * first * second
}

/// `x·2^power`, which overflows or underflows only if the result does, up to twice the largest
/// exponent. Any further `power` is cut to that.
#[cube]
pub fn shifted<F: Real, N: Size>(x: Entry<F, N>, power: i32) -> Entry<F, N> {
    let (first, second) = limited_power_of_two::<F>(power);
    scaled(scaled(x, first), second)
}

/// [`shifted`], for a real number.
#[cube]
pub fn shifted_real<F: Real>(x: F, power: i32) -> F {
    let (first, second) = limited_power_of_two::<F>(power);
    x * first * second
}

/// 2^`power`, which must be a normal number.
#[cube]
pub fn two_to<F: Real>(power: i32) -> F {
    from_high_word::<F>(((power + bias::<F>()) as u32) << comptime![31 - F::EXPONENT_BITS])
}

/// log₂ of a normal number, too large by at most 0.09: the bits of a float are nearly its logarithm.
#[cube]
pub fn rough_log2<F: Real>(x: F) -> f32 {
    let per_word = comptime![0.5f32.powi(31 - F::EXPONENT_BITS as i32)];
    f32::cast_from(magnitude::<F>(x)) * per_word + (0.0861f32 - f32::cast_from(bias::<F>()))
}

#[cube]
pub fn larger_part<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] { max(re(x).abs(), im(x).abs()) } else { re(x).abs() }
}

/// Whether both parts are at most `largest` in size. NaN is not.
#[cube]
pub fn is_within<F: Real, N: Size>(x: Entry<F, N>, largest: F) -> bool {
    is_finite::<F>(entry_magnitude(x)) && larger_part(x) <= largest
}

#[cube]
fn limited_power_of_two<F: Real>(power: i32) -> (F, F) {
    let limit = 2 * (bias::<F>() - 1);
    power_of_two::<F>(max(min(power, limit), -limit))
}

/// ⌊log₂⌋ of a magnitude, subnormal ones included.
#[cube]
pub fn exponent<F: Real>(magnitude: u32) -> i32 {
    let field = max(magnitude >> comptime![31 - F::EXPONENT_BITS], 1u32);
    let subnormal_zeros = max(u32::leading_zeros(magnitude), F::EXPONENT_BITS) - F::EXPONENT_BITS;
    field as i32 - subnormal_zeros as i32 - bias::<F>()
}

/// Two factors of 2^`exponent`, which itself may not be a normal number.
#[cube]
fn power_of_two<F: Real>(exponent: i32) -> (F, F) {
    let half = exponent >> 1;
    (two_to::<F>(half), two_to::<F>(exponent - half))
}

#[cube]
pub fn bias<F: Real>() -> i32 {
    comptime![(1i32 << (F::EXPONENT_BITS - 1)) - 1].runtime()
}

/// A power of two that brings a finite `magnitude` near 1, and its inverse. Both are normal numbers.
#[cube]
pub fn unit_scales<F: Real>(magnitude: u32) -> (F, F) {
    let shift = comptime![31 - F::EXPONENT_BITS];
    let twice_bias = comptime![(1u32 << F::EXPONENT_BITS) - 2];
    let field = max(min(magnitude >> shift, twice_bias - 1), 1u32);
    (from_high_word::<F>((twice_bias - field) << shift), from_high_word::<F>(field << shift))
}

/// The least number whose roundings are still normal numbers.
#[cube]
pub fn tiny<F: Real>() -> F {
    two_to::<F>(1 - bias::<F>()) / epsilon::<F>()
}

/// `x/y` for a `y` that is not zero.
#[cube]
pub fn divided<F: Real, N: Size>(x: Entry<F, N>, y: Entry<F, N>) -> Entry<F, N> {
    Divisor::<F, N>::new(y).divide(x)
}

/// A number to divide by, without squaring it at its own scale.
///
/// NVIDIA's division branches to a slow path, even for a zero dividend. This has no branch, and quotients
/// share its reciprocal.
#[derive(CubeType)]
pub struct Divisor<F: Real, N: Size> {
    down: F,
    y: Entry<F, N>,
    inverse: Entry<F, N>,
}

#[cube]
impl<F: Real, N: Size> Divisor<F, N> {
    /// `y` is not zero.
    pub fn new(y: Entry<F, N>) -> Divisor<F, N> {
        let (down, _up) = unit_scales::<F>(entry_magnitude(y));
        let y = scaled(y, down);
        let complex = is_complex::<N>();
        let inverse = if comptime![complex] {
            scaled(conj(y), reciprocal::<F>(norm_sqr(y)))
        } else {
            from_real::<F, N>(reciprocal::<F>(re(y)))
        };
        Divisor::<F, N> { down, y, inverse }
    }

    /// A pivot. If it is zero, so are the quotients.
    pub fn pivot(y: Entry<F, N>) -> Divisor<F, N> {
        let plain = Divisor::<F, N>::new(y);
        Divisor::<F, N> {
            down: select(is_zero(y), F::new(0.0), plain.down),
            y: plain.y,
            inverse: select(is_zero(y), zero::<F, N>(), plain.inverse),
        }
    }

    /// In three entries, from `at` on.
    pub fn store(&self, cells: &mut [Entry<F, N>], at: usize) {
        cells[at] = from_real::<F, N>(self.down);
        cells[at + 1] = self.y;
        cells[at + 2] = self.inverse;
    }

    pub fn load(cells: &[Entry<F, N>], at: usize) -> Divisor<F, N> {
        Divisor::<F, N> { down: re(cells[at]), y: cells[at + 1], inverse: cells[at + 2] }
    }

    pub fn divide(&self, x: Entry<F, N>) -> Entry<F, N> {
        let x = scaled(x, self.down);
        // The correction makes a quotient exact wherever it can be, so that equal rows cancel.
        let rough = mul(x, self.inverse);
        mul_add(mul_add(-rough, self.y, x), self.inverse, rough)
    }
}
