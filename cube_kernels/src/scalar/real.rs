//! The two precisions.

use cubecl::prelude::*;
use eigencube_base::Precision;

/// `f32` or `f64`.
///
/// Under a plain `Float` bound, `#[cube(launch)]` substitutes a placeholder type whose constants
/// are those of f16. A trait of our own keeps the type concrete.
pub trait Real: Float + CubeElement + LaunchArg<RuntimeArg = Self, CompilationArg = ()> {
    const PRECISION: Precision;
    const DOUBLE: bool = matches!(Self::PRECISION, Precision::Double);
    /// The distance from 1 to the next number.
    const EPS: f64 = Self::PRECISION.epsilon();
    const EXPONENT_BITS: u32;

    fn from_f64(value: f64) -> Self;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::Single;
    const EXPONENT_BITS: u32 = 8;

    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::Double;
    const EXPONENT_BITS: u32 = 11;

    fn from_f64(value: f64) -> Self {
        value
    }
}

/// A constant with all its digits. `F::new` would round it to f32.
#[cube]
pub fn constant<F: Real>(#[comptime] value: f64) -> F {
    F::cast_from(value)
}

#[cube]
pub fn epsilon<F: Real>() -> F {
    constant::<F>(F::EPS)
}

/// The square below which an entry of a [normalised](super::normalize) matrix is dropped.
///
/// Entries under ε² change no result, and squares above ε⁴ are far from underflow.
#[cube]
pub fn negligible_square<F: Real>() -> F {
    constant::<F>(comptime![F::EPS.powi(4)])
}

/// A floor for one leg of a rotation. It is under the negligible entries, yet so large that a leg
/// whose square underflows is below rounding beside it, even where subnormals are flushed.
#[cube]
pub fn below_negligible<F: Real>() -> F {
    constant::<F>(comptime![F::EPS.powf(2.125)])
}

/// The 32 bits that hold the sign, the exponent and the leading digits.
#[cube]
pub fn high_word<F: Real>(x: F) -> u32 {
    if F::DOUBLE { u32::cast_from(u64::reinterpret(x) >> 32) } else { u32::reinterpret(x) }
}

/// The other 32 bits of an f64.
#[cube]
pub fn low_word<F: Real>(x: F) -> u32 {
    if F::DOUBLE { u32::cast_from(u64::reinterpret(x) & 0xffff_ffffu64) } else { 0u32.runtime() }
}

#[cube]
pub fn from_high_word<F: Real>(word: u32) -> F {
    if F::DOUBLE { F::reinterpret(u64::cast_from(word) << 32) } else { F::reinterpret(word) }
}

#[cube]
pub fn nan<F: Real>() -> F {
    from_high_word::<F>(0x7fff_ffffu32.runtime())
}

/// 1/√x to within an ulp, for a positive normal `x`.
///
/// On NVIDIA's cards a square root and a division each branch to a slow path, which stalls the chains of
/// rotations that call this. Here, halving the exponent gives a guess within 3.5% (Lomont, "Fast inverse
/// square root", 2003), and each step triples its digits.
#[cube]
pub fn inverse_sqrt<F: Real>(x: F) -> F {
    let seed = comptime![if F::DOUBLE { 0x5fe6_eb50u32 } else { 0x5f37_5a86u32 }];
    let steps = comptime![if F::DOUBLE { 3usize } else { 2usize }];
    let mut y = from_high_word::<F>(seed - (high_word::<F>(x) >> 1));
    #[unroll]
    for _ in 0..steps {
        let error = fma(-x * y, y, F::new(1.0));
        y = fma(y * error, fma(error, F::new(0.375), F::new(0.5)), y);
    }
    y
}

/// 1/x to within an ulp and without a branch, when `x` and 1/x are both normal.
#[cube]
pub fn reciprocal<F: Real>(x: F) -> F {
    let seed = comptime![if F::DOUBLE { 0x7fde_6238u32 } else { 0x7ef3_11c7u32 }];
    let steps = comptime![if F::DOUBLE { 3usize } else { 2usize }];
    // Negating the exponent gives a guess within 5.1%. The subtraction wraps, and keeps the sign.
    let mut y = from_high_word::<F>(seed - high_word::<F>(x));
    #[unroll]
    for _ in 0..steps {
        let error = fma(-x, y, F::new(1.0));
        y = fma(y, fma(error, error, error), y);
    }
    y
}

/// `x`, negated if `sign` is negative.
#[cube]
pub fn times_sign<F: Real>(x: F, sign: F) -> F {
    select(sign < F::new(0.0), -x, x)
}

/// A number of mean 0 and variance 1 that looks random, for an estimate that must give the same bits every time.
///
/// The hash is Wellons's "lowbias32", from "Prospecting for hash functions" (2018).
#[cube]
pub fn probe<F: Real>(index: usize) -> F {
    let mut word = index as u32 + 1;
    word = (word ^ (word >> 16)) * 0x7feb_352du32;
    word = (word ^ (word >> 15)) * 0x846c_a68bu32;
    // Sizes stay between 0.5 and 1.42, so that no entry is left out.
    let size = fma(F::cast_from(word >> 16), constant::<F>(comptime![0.92 / 65536.0]), F::new(0.5));
    select((word >> 15) % 2 == 0, size, -size)
}

/// Calls a function that is generic over [`Real`] with the type of a [`Precision`](eigencube_base::Precision).
macro_rules! with_precision {
    ($precision:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $precision {
            eigencube_base::Precision::Single => $function::<f32>($($argument),*),
            eigencube_base::Precision::Double => $function::<f64>($($argument),*),
        }
    };
}
pub(crate) use with_precision;
