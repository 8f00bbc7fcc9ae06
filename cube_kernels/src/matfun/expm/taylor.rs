//! The terms of the [Taylor polynomial](eigencube_base::expm) for `exp(B) − I`, and how often `B` must be halved for it.

use cubecl::prelude::*;
use eigencube_base::expm::{ERROR_ORDER, SHIFT, WEIGHTS, radius};

use crate::scalar::*;

/// The matrices that are combined from the powers, in the order of [`WEIGHTS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    P,
    Q,
    N,
    L,
    R,
}

/// What the diagonal of `L` gains. A derivative gains nothing.
#[cube]
pub fn shift<F: Real, N: Size>() -> Entry<F, N> {
    from_real::<F, N>(constant::<F>(SHIFT))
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
        let weights = comptime![WEIGHTS[term as usize]];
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

/// How often `B` must be halved, given its [`MEASURES`] and the `margin` of its scaling.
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

    let allowance = margin - comptime![(radius(F::PRECISION) as f32).log2()];
    let mut octaves = max(rough_log2::<F>(measures[4]), 0.0f32);
    #[unroll]
    for i in 0..6usize {
        let root = comptime![1.0 / (ERROR_ORDER as usize + i) as f32];
        octaves = max(octaves, fma(fma(sixth, 3.0f32, rest[i]), root, allowance));
    }
    u32::cast_from(octaves.ceil())
}
