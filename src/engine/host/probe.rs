//! Pseudo-random numbers, for sketches and for estimates of errors.

/// A number of mean 0 and variance 1 that looks random, as the kernels' function of this name gives.
pub(super) fn probe(index: usize) -> f64 {
    let mut word = (index as u32).wrapping_add(1);
    word = (word ^ (word >> 16)).wrapping_mul(0x7feb_352d);
    word = (word ^ (word >> 15)).wrapping_mul(0x846c_a68b);
    let size = 0.5 + f64::from(word >> 16) * (0.92 / 65536.0);
    if (word >> 15).is_multiple_of(2) { size } else { -size }
}
