//! `solve_sylvester` and the Lyapunov equations.

use candle_core::Result;

use super::call::outcome;
use super::matrix::{CandleMatrix, operand};
use crate::ops::stein::solve_discrete_lyapunov;
use crate::ops::sylvester::solve_sylvester;
use crate::types::results::Outcome;

/// Linear matrix equations on Candle matrices whose batch dimensions broadcast.
///
/// They are solved through Schur forms, which the gradients of all operands reuse, and so synchronise where
/// [`CandleSchur`](crate::CandleSchur) does. An equation without a unique solution is
/// [`Singular`](crate::Failure::Singular), and yields NaN and gradients of zero.
///
/// ```
/// # use candle_core::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // One A and one B, of different orders, and a batch of two right-hand sides.
/// let a = Tensor::new(&[[1.0, 1.0], [0.0, 2.0]], &Device::Cpu)?;
/// let b = Tensor::new(&[[1.0]], &Device::Cpu)?;
/// let c = Tensor::new(&[[[3.0], [3.0]], [[2.0], [0.0]]], &Device::Cpu)?;
/// let x = a.solve_sylvester(&b, &c)?.flatten_all()?.to_vec1::<f64>()?;
/// approx::assert_relative_eq!(x[..], [1.0, 1.0, 1.0, 0.0], epsilon = 1e-12);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
///
/// As for [`CandleEigh`](crate::CandleEigh), and if the operands do not fit or differ in dtype or device.
pub trait CandleSylvester: CandleMatrix {
    /// `X` with `A X + X B = C`, for `B` of shape `[..., m, m]` and `C` of `[..., n, m]`. No eigenvalue of `A` may
    /// be the negative of one of `B`.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let scalar = |x: f32| Tensor::new(&[[x]], &Device::Cpu);
    /// let x = scalar(1.0)?.solve_sylvester(&scalar(3.0)?, &scalar(8.0)?)?;
    /// assert_eq!(x.to_vec2::<f32>()?, [[2.0]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_sylvester(&self, b: &Self, c: &Self) -> Result<Self> {
        Ok(self.solve_sylvester_with_status(b, c)?.value)
    }

    /// [`solve_sylvester`](Self::solve_sylvester), with the status of each equation.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let scalar = |x: f32| Tensor::new(&[[x]], &Device::Cpu);
    /// let x = scalar(1.0)?.solve_sylvester_with_status(&scalar(-1.0)?, &scalar(8.0)?)?;
    /// assert_eq!(x.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_sylvester_with_status(&self, b: &Self, c: &Self) -> Result<Outcome<Self>> {
        outcome("solve_sylvester", |f| {
            solve_sylvester(f, operand(self), Some(operand(b)), operand(c))
        })
    }

    /// `X` with `A X + X Aᴴ = Q`. It takes one Schur form, and `Q` need not be Hermitian.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The stationary variance of dx = −2x dt + dW.
    /// let scalar = |x: f32| Tensor::new(&[[x]], &Device::Cpu);
    /// assert_eq!(scalar(-2.0)?.solve_lyapunov(&scalar(-1.0)?)?.to_vec2::<f32>()?, [[0.25]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_lyapunov(&self, q: &Self) -> Result<Self> {
        Ok(self.solve_lyapunov_with_status(q)?.value)
    }

    /// [`solve_lyapunov`](Self::solve_lyapunov), with the status of each equation.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // Without a drift there is no stationary variance.
    /// let scalar = |x: f32| Tensor::new(&[[x]], &Device::Cpu);
    /// let variance = scalar(0.0)?.solve_lyapunov_with_status(&scalar(-1.0)?)?;
    /// assert_eq!(variance.status.to_vec(), [Some(Failure::Singular)]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_lyapunov_with_status(&self, q: &Self) -> Result<Outcome<Self>> {
        outcome("solve_lyapunov", |f| solve_sylvester(f, operand(self), None, operand(q)))
    }

    /// `X` with `A X Aᴴ − X + Q = 0`, as SciPy's function of this name gives it. `A` need not be stable, but no eigenvalue of
    /// it may be the reciprocal of another's conjugate, or of its own.
    ///
    /// ```
    /// # use candle_core::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The stationary variance of x′ = x/2 + noise.
    /// let scalar = |x: f64| Tensor::new(&[[x]], &Device::Cpu);
    /// let variance = scalar(0.5)?.solve_discrete_lyapunov(&scalar(3.0)?)?;
    /// approx::assert_relative_eq!(variance.to_vec2::<f64>()?[0][0], 4.0, epsilon = 1e-12);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    fn solve_discrete_lyapunov(&self, q: &Self) -> Result<Self> {
        Ok(self.solve_discrete_lyapunov_with_status(q)?.value)
    }

    /// [`solve_discrete_lyapunov`](Self::solve_discrete_lyapunov), with the status of each equation.
    fn solve_discrete_lyapunov_with_status(&self, q: &Self) -> Result<Outcome<Self>> {
        outcome("solve_discrete_lyapunov", |f| {
            solve_discrete_lyapunov(f, operand(self), operand(q))
        })
    }
}

impl<M: CandleMatrix> CandleSylvester for M {}
