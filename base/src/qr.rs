//! `A = Q R`.

/// A diagonal entry of `R` within this many ε of its column's norm is rounding: the column depends on those before it.
pub const NEGLIGIBLE_EPSILONS: f64 = 16.0;
