//! Powers of two and logarithms, from the bits of a double.

const FRACTION_BITS: i32 = 52;
const BIAS: i32 = 1023;

pub(super) const LINEAR_LOG2_ERROR: f64 = 0.0861;

/// 2^`power`, which must be a normal number.
#[inline]
pub(super) fn two_to(power: i32) -> f64 {
    f64::from_bits(((power + BIAS) as u64) << FRACTION_BITS)
}

/// ⌊log₂⌋ of a finite, positive number.
#[inline]
pub(super) fn floor_log2(size: f64) -> Option<i32> {
    let bits = size.to_bits();
    (size > 0.0 && size.is_finite()).then(|| match (bits >> FRACTION_BITS) as i32 {
        0 => bits.ilog2().cast_signed() + 1 - BIAS - FRACTION_BITS,
        field => field - BIAS,
    })
}

/// log₂ of a normal number, exact at powers of two and linear between them, so too small by at most
/// [`LINEAR_LOG2_ERROR`].
#[inline]
pub(super) fn linear_log2(x: f64) -> f64 {
    (x.to_bits().cast_signed() - 1f64.to_bits().cast_signed()) as f64 * two_to(-FRACTION_BITS)
}
