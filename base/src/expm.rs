//! The matrix exponential: `exp(B) − I` to degree 18 in five products, after balancing.
//!
//! With `P`, `Q`, `N`, `L` and `R` linear in `B`, `B²`, `B³` and `B⁶`,
//!
//! ```text
//! W = N + P·Q,    exp(B) − I ≈ R + (L + shift·I + W)·W.
//! ```
//!
//! This is the scheme of Bader, Blanes and Casas, "Computing the matrix exponential with an
//! optimized Taylor polynomial approximation", Mathematics 7 (2019), with its constant terms
//! multiplied out, so that the identity is never added and rounded.

use crate::Precision;

pub const DEGREE: i32 = 18;
/// The lowest power in the error of the Taylor polynomial.
pub const ERROR_ORDER: i32 = DEGREE + 1;

/// `P`, `Q`, `N`, `L` and `R` in terms of `B`, `B²`, `B³` and `B⁶`.
pub const WEIGHTS: [[f64; 4]; 5] = [
    [-0.10036558103014462, -0.00802924648241157, -0.00089213849804573, 0.0],
    [0.0, -0.09233646193671186, -0.016936493900208172, -1.400867981820361e-5],
    [-0.06764045190713819, 0.06759613017704597, 0.029555257042931552, -1.391802575160607e-5],
    [1.680158138789062, 0.05717798464788655, -0.0069821012248805206, 3.349750170860705e-5],
    [0.24591022090110862, 1.3626670832081904, 0.4989210256916943, -0.0006409274300585366],
];
/// What the diagonal of `L` gains.
pub const SHIFT: f64 = -11.148502971774368;

/// Each sweep of balancing at least halves the imbalance between two indices.
pub const MAX_BALANCE_SWEEPS: usize = 12;

/// The norm up to which the polynomial's backward error is below rounding.
pub const fn radius(precision: Precision) -> f64 {
    match precision {
        Precision::Single => 3.01,
        Precision::Double => 1.09,
    }
}

/// log₂ of the most roundings that an entry may be in error by. That many are about a hundredth.
pub const fn most_error_octaves(precision: Precision) -> i32 {
    match precision {
        Precision::Single => 17,
        Precision::Double => 46,
    }
}
