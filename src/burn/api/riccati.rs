//! `solve_riccati` and `solve_discrete_riccati`.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::riccati::{Time, solve_riccati};
use crate::types::results::Outcome;

/// Algebraic Riccati equations, whose solutions give optimal controllers and Kalman filters.
///
/// `A` and `Q` are `[..., n, n]`, `B` is `[..., n, m]` and `R` is `[..., m, m]`, with batch dimensions that broadcast. Only the
/// Hermitian parts of `Q` and `R` count, and neither need be definite. All four have gradients. On a GPU the call synchronises
/// with the device once per step of its iteration, and so does its backward pass.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The cost of steering x′ = 1.5x + u, at a price of 1 for u² and none for x².
/// let [a, b, q, r] = [1.5, 1.0, 0.0, 1.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
/// approx::assert_relative_eq!(a.solve_discrete_riccati(b, q, r).into_scalar::<f32>(), 1.25, epsilon = 1e-6);
/// ```
///
/// # Failure
///
/// An equation whose closed loop no solution makes stable is [`NoStabilisingSolution`](crate::Failure::NoStabilisingSolution).
/// One whose solution rounding would leave no digit is [`IllConditioned`](crate::Failure::IllConditioned). Either yields NaN and
/// gradients of zero.
///
/// # Panics
///
/// If the operands do not fit or differ in dtype or device, or if the dtype or the device is unsupported.
pub trait BurnRiccati: BurnMatrix {
    /// The `X` with `Aᴴ X + X A − X B R⁻¹ Bᴴ X + Q = 0` that makes `A − B R⁻¹ Bᴴ X` stable, as SciPy's `solve_continuous_are` gives
    /// it. A singular `R` is [`Singular`](crate::Failure::Singular).
    #[must_use]
    #[track_caller]
    fn solve_riccati(self, b: Self, q: Self, r: Self) -> Self {
        self.solve_riccati_with_status(b, q, r).value
    }

    /// [`solve_riccati`](Self::solve_riccati), with the status of each equation.
    #[track_caller]
    fn solve_riccati_with_status(self, b: Self, q: Self, r: Self) -> Outcome<Self> {
        solve("solve_riccati", Time::Continuous, [self, b, q, r])
    }

    /// The `X` with `Aᴴ X A − X − Aᴴ X B K + Q = 0` that makes `A − B K` stable, where `K = (R + Bᴴ X B)⁻¹ Bᴴ X A`, as SciPy's
    /// `solve_discrete_are` gives it. `A` may be singular, and so may `R` if `R + Bᴴ X B` is not.
    #[must_use]
    #[track_caller]
    fn solve_discrete_riccati(self, b: Self, q: Self, r: Self) -> Self {
        self.solve_discrete_riccati_with_status(b, q, r).value
    }

    /// [`solve_discrete_riccati`](Self::solve_discrete_riccati), with the status of each equation.
    #[track_caller]
    fn solve_discrete_riccati_with_status(self, b: Self, q: Self, r: Self) -> Outcome<Self> {
        solve("solve_discrete_riccati", Time::Discrete, [self, b, q, r])
    }
}

impl<M: BurnMatrix> BurnRiccati for M {}

#[track_caller]
fn solve<M: BurnMatrix>(method: &'static str, time: Time, operands: [M; 4]) -> Outcome<M> {
    Outcome::from_raw(
        method,
        or_panic(method, solve_riccati(&Burn, time, operands.map(M::into_operand))),
    )
}
