//! `solve_riccati` and `solve_discrete_riccati`.

use candle_core::Result;

use super::call::outcome;
use super::matrix::{CandleMatrix, operand};
use crate::ops::riccati::{Time, solve_riccati};
use crate::types::results::Outcome;

/// Algebraic Riccati equations, whose solutions give optimal controllers and Kalman filters.
///
/// `A` and `Q` are `[..., n, n]`, `B` is `[..., n, m]` and `R` is `[..., m, m]`, with batch dimensions that broadcast. Only the
/// Hermitian parts of `Q` and `R` count, and neither need be definite. All four have gradients. On a GPU the call synchronises
/// with the device once per step of its iteration, and so does its backward pass.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // The cost of steering x′ = 1.5x + u, at a price of 1 for u² and none for x².
/// let scalar = |x: f64| Tensor::new(&[[x]], &Device::Cpu);
/// let x = scalar(1.5)?.solve_discrete_riccati(&scalar(1.0)?, &scalar(0.0)?, &scalar(1.0)?)?;
/// approx::assert_relative_eq!(x.to_vec2::<f64>()?[0][0], 1.25, epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Failure
///
/// An equation whose closed loop no solution makes stable is [`NoStabilisingSolution`](crate::Failure::NoStabilisingSolution).
/// One whose solution rounding would leave no digit is [`IllConditioned`](crate::Failure::IllConditioned). Either yields NaN and
/// gradients of zero.
///
/// # Errors
///
/// If the operands do not fit or differ in dtype or device, or if the dtype or the device is unsupported.
pub trait CandleRiccati: CandleMatrix {
    /// The `X` with `Aᴴ X + X A − X B R⁻¹ Bᴴ X + Q = 0` that makes `A − B R⁻¹ Bᴴ X` stable, as SciPy's `solve_continuous_are` gives
    /// it. A singular `R` is [`Singular`](crate::Failure::Singular).
    fn solve_riccati(&self, b: &Self, q: &Self, r: &Self) -> Result<Self> {
        Ok(self.solve_riccati_with_status(b, q, r)?.value)
    }

    /// [`solve_riccati`](Self::solve_riccati), with the status of each equation.
    fn solve_riccati_with_status(&self, b: &Self, q: &Self, r: &Self) -> Result<Outcome<Self>> {
        outcome("solve_riccati", |f| {
            solve_riccati(f, Time::Continuous, [self, b, q, r].map(operand))
        })
    }

    /// The `X` with `Aᴴ X A − X − Aᴴ X B K + Q = 0` that makes `A − B K` stable, where `K = (R + Bᴴ X B)⁻¹ Bᴴ X A`, as SciPy's
    /// `solve_discrete_are` gives it. `A` may be singular, and so may `R` if `R + Bᴴ X B` is not.
    fn solve_discrete_riccati(&self, b: &Self, q: &Self, r: &Self) -> Result<Self> {
        Ok(self.solve_discrete_riccati_with_status(b, q, r)?.value)
    }

    /// [`solve_discrete_riccati`](Self::solve_discrete_riccati), with the status of each equation.
    fn solve_discrete_riccati_with_status(
        &self,
        b: &Self,
        q: &Self,
        r: &Self,
    ) -> Result<Outcome<Self>> {
        outcome("solve_discrete_riccati", |f| {
            solve_riccati(f, Time::Discrete, [self, b, q, r].map(operand))
        })
    }
}

impl<M: CandleMatrix> CandleRiccati for M {}
