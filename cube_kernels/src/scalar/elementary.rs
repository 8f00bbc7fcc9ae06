//! Exponentials, logarithms and powers, to a few roundings.
//!
//! They are built from arithmetic alone: Vulkan has none in f64 and only loose ones in f32, and
//! CubeCL's `log1p` and `expm1` lose small arguments. The argument reductions are those of Cody and
//! Waite, *Software Manual for the Elementary Functions* (1980).

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use cubecl::prelude::*;

use super::{Real, bias, constant, exponent, magnitude, shifted_real};

/// The leading bits of ln 2. Its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693_359_375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

#[cube]
pub fn exp<F: Real>(x: F) -> F {
    shifted_exp::<F>(x, 0i32)
}

/// (eˣ − 1)/x, which is 1 at zero, for `x` ≤ 0.
#[cube]
pub fn exprel<F: Real>(x: F) -> F {
    if x >= constant::<F>(-LN_2 / 2.0) {
        small_exprel::<F>(x)
    } else {
        (exp::<F>(x) - F::new(1.0)) / x
    }
}

/// For a positive, finite `x`.
#[cube]
pub fn ln<F: Real>(x: F) -> F {
    let (octaves, rest) = split_ln::<F>(x);
    fma(F::cast_from(octaves), constant::<F>(LN_2), rest)
}

/// ln(`larger`/`smaller`) for positive numbers, accurate however close or far apart they are.
#[cube]
pub fn ln_ratio<F: Real>(larger: F, smaller: F) -> F {
    if larger <= smaller * constant::<F>(SQRT_2) {
        let excess = (larger - smaller) / smaller;
        small_ln_1p::<F>(excess)
    } else {
        let (larger_octaves, larger_rest) = split_ln::<F>(larger);
        let (smaller_octaves, smaller_rest) = split_ln::<F>(smaller);
        let octaves = F::cast_from(larger_octaves - smaller_octaves);
        fma(octaves, constant::<F>(LN_2), larger_rest - smaller_rest)
    }
}

/// An exponent as a sum, whose `high` part has so few bits that its product with the exponent of a
/// float is exact. A power is then as accurate at 1e30 as it is at 2.
#[derive(CubeType, CubeLaunch)]
pub struct Exponent<F: Real> {
    pub high: F,
    pub low: F,
}

impl<F: Real> Exponent<F> {
    pub fn argument(p: f64) -> ExponentLaunch<F> {
        /// Every power beyond this is 0, 1 or infinite already.
        const LARGEST: f64 = 1e30;
        /// Keeps 12 significant bits.
        const HIGH_BITS: u64 = !0 << 41;

        let p = p.clamp(-LARGEST, LARGEST);
        let high = f64::from_bits(p.to_bits() & HIGH_BITS);
        ExponentLaunch::new(F::from_f64(high), F::from_f64(p - high))
    }
}

#[cube]
impl<F: Real> Exponent<F> {
    pub fn value(&self) -> F {
        self.high + self.low
    }

    /// `x` to this power, for a finite `x` ≥ 0. Of zero it is 1 for the exponent 0, and otherwise 0.
    pub fn power(&self, x: F) -> F {
        let (octaves, rest) = split_ln::<F>(x);
        let octaves = F::cast_from(octaves);
        let exact = self.high * octaves;
        let integer = nearest::<F>(exact);
        let fraction = fma(self.low, octaves, exact - integer);
        let limit = F::cast_from(8 * bias::<F>());
        let power = shifted_exp::<F>(
            fma(fraction, constant::<F>(LN_2), self.value() * rest),
            i32::cast_from(max(min(integer, limit), -limit)),
        );
        select(x > F::new(0.0), power, F::cast_from(self.high == F::new(0.0)))
    }
}

/// eˣ·2^`power`.
#[cube]
fn shifted_exp<F: Real>(x: F, power: i32) -> F {
    let limit = F::cast_from(2 * bias::<F>());
    let x = max(min(x, limit), -limit);
    let octaves = nearest::<F>(x * constant::<F>(LOG2_E));
    let rest = fma(octaves, constant::<F>(-LN_2_LOW), fma(octaves, constant::<F>(-LN_2_HIGH), x));
    let near_one = fma(rest, small_exprel::<F>(rest), F::new(1.0));
    shifted_real::<F>(near_one, i32::cast_from(octaves) + power)
}

/// [`exprel`] by its series, for |x| ≤ ln 2 / 2.
#[cube]
fn small_exprel<F: Real>(x: F) -> F {
    let terms = comptime![if F::DOUBLE { 13usize } else { 7usize }];
    let mut sum = F::new(0.0);
    #[unroll]
    for done in 0..terms {
        let factorial = comptime![(1..=terms - done).product::<usize>() as f64];
        sum = fma(sum, x, constant::<F>(comptime![1.0 / factorial]));
    }
    sum
}

/// `k` and ln `m`, where `x = m·2ᵏ` and `m` lies between 1/√2 and √2.
#[cube]
fn split_ln<F: Real>(x: F) -> (i32, F) {
    // Two steps, because the magnitude of a subnormal f64 may miss its leading digit.
    let coarse = exponent::<F>(magnitude::<F>(x));
    let scaled = shifted_real::<F>(x, -coarse);
    let fine = exponent::<F>(magnitude::<F>(scaled * constant::<F>(SQRT_2)));
    (coarse + fine, small_ln_1p::<F>(shifted_real::<F>(scaled, -fine) - F::new(1.0)))
}

/// ln(1 + x) = 2 artanh(x/(2 + x)) by its series, for 1 + x between 1/√2 and √2.
#[cube]
fn small_ln_1p<F: Real>(x: F) -> F {
    let terms = comptime![if F::DOUBLE { 11usize } else { 5usize }];
    let z = x / (x + F::new(2.0));
    let mut sum = F::new(0.0);
    #[unroll]
    for done in 0..terms {
        sum = fma(sum, z * z, constant::<F>(comptime![2.0 / (2 * (terms - done) - 1) as f64]));
    }
    sum * z
}

#[cube]
fn nearest<F: Real>(x: F) -> F {
    (x + F::new(0.5)).floor()
}
