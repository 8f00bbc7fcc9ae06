//! `exp(B) − I` to degree 18 in five products, and how often `B` must be halved for it.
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

use cubecl::prelude::*;

use crate::scalar::*;

pub const DEGREE: i32 = 18;

/// The matrices that are combined from the powers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    P,
    Q,
    N,
    L,
    R,
}

impl Term {
    #[rustfmt::skip]
    fn weights(self) -> [f64; 4] {
        match self {
            Self::P => [-0.10036558103014462, -0.00802924648241157, -0.00089213849804573, 0.0],
            Self::Q => [0.0, -0.09233646193671186, -0.016936493900208172, -1.400867981820361e-5],
            Self::N => [-0.06764045190713819, 0.06759613017704597, 0.029555257042931552, -1.391802575160607e-5],
            Self::L => [1.680158138789062, 0.05717798464788655, -0.0069821012248805206, 3.349750170860705e-5],
            Self::R => [0.24591022090110862, 1.3626670832081904, 0.4989210256916943, -0.0006409274300585366],
        }
    }
}

/// What the diagonal of `L` gains. A derivative gains nothing.
#[cube]
pub fn shift<F: Real, N: Size>() -> Entry<F, N> {
    from_real::<F, N>(constant::<F>(-11.148502971774368))
}

/// One entry of each of `B`, `B²`, `B³` and `B⁶`, or of their derivatives.
#[derive(CubeType)]
pub struct Powers<F: Real, N: Size> {
    pub first: Entry<F, N>,
    pub second: Entry<F, N>,
    pub third: Entry<F, N>,
    pub sixth: Entry<F, N>,
}

#[cube]
impl<F: Real, N: Size> Powers<F, N> {
    /// Those of `B·step`. The direction of a derivative is not scaled, so that it cannot underflow,
    /// and the squarings make up for it.
    pub fn scaled(&self, step: F, is_derivative: bool) -> Powers<F, N> {
        let first = select(is_derivative, F::new(1.0), step);
        let third = first * step * step;
        Powers::<F, N> {
            first: scaled(self.first, first),
            second: scaled(self.second, first * step),
            third: scaled(self.third, third),
            sixth: scaled(scaled(self.sixth, third), step * step * step),
        }
    }

    pub fn term(&self, #[comptime] term: Term) -> Entry<F, N> {
        let weights = comptime![term.weights()];
        let mut sum = scaled(self.third, constant::<F>(comptime![weights[2]]));
        if comptime![term != Term::P] {
            sum = scaled_add(self.sixth, constant::<F>(comptime![weights[3]]), sum);
        }
        sum = scaled_add(self.second, constant::<F>(comptime![weights[1]]), sum);
        if comptime![term != Term::Q] {
            sum = scaled_add(self.first, constant::<F>(comptime![weights[0]]), sum);
        }
        sum
    }
}

/// How many numbers [`halvings`] needs: the norms of the four powers, then the largest `−Re Bᵢᵢ`.
pub const MEASURES: usize = 5;

/// What an entry adds to a norm: at least its modulus, without a root or a square.
#[cube]
pub fn size<F: Real, N: Size>(x: Entry<F, N>) -> F {
    let complex = is_complex::<N>();
    if comptime![complex] {
        let (real, imaginary) = (re(x).abs(), im(x).abs());
        fma(min(real, imaginary), F::new(0.4143), max(real, imaginary))
    } else {
        re(x).abs()
    }
}

/// How often `B` must be halved, given its [`MEASURES`] and its frame's `margin`.
///
/// The error is bounded by `‖Bᵏ‖^(1/k)` for `k` above the degree, which can be far below `‖B‖`:
/// Al-Mohy and Higham, "A new scaling and squaring algorithm for the matrix exponential", SIMAX 31
/// (2009). Products of the known norms bound those from 19 to 24, and so all the rest.
///
/// The diagonal is also kept above −1. The series of e⁻³ loses two digits to cancellation, and no
/// exponential is smaller in norm than that of the mean of its diagonal.
#[cube]
pub fn halvings<F: Real>(measures: &Array<F>, margin: f32) -> u32 {
    let first = rough_log2::<F>(measures[0]);
    let second = rough_log2::<F>(measures[1]);
    let third = rough_log2::<F>(measures[2]);
    let sixth = rough_log2::<F>(measures[3]);
    let mut rest = Array::<f32>::new(6usize);
    rest[0] = first;
    rest[1] = second;
    rest[2] = third;
    rest[3] = min(second + second, first + third);
    rest[4] = second + third;
    rest[5] = sixth;

    let allowance = margin - comptime![radius::<F>().log2()];
    let mut octaves = max(rough_log2::<F>(measures[4]), 0.0f32);
    #[unroll]
    for i in 0..6usize {
        let root = comptime![1.0 / (DEGREE as usize + 1 + i) as f32];
        octaves = max(octaves, fma(fma(sixth, 3.0f32, rest[i]), root, allowance));
    }
    u32::cast_from(octaves.ceil())
}

/// The norm up to which the polynomial's backward error is below rounding.
fn radius<F: Real>() -> f32 {
    if F::DOUBLE { 1.09 } else { 3.01 }
}
