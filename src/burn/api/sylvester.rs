//! `solve_sylvester` and the Lyapunov equations.

use super::call::or_panic;
use super::matrix::BurnMatrix;
use crate::burn::adapter::Burn;
use crate::ops::stein::solve_discrete_lyapunov;
use crate::ops::sylvester::solve_sylvester;
use crate::types::results::Outcome;

/// Linear matrix equations, for operands of any one rank whose batch dimensions broadcast.
///
/// They are solved through Schur forms, which the gradients of all operands reuse, and so synchronise where
/// [`BurnSchur`](crate::BurnSchur) does. An equation without a unique solution is
/// [`Singular`](crate::Failure::Singular), and yields NaN and gradients of zero.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// // One A and one B, of different orders, and a batch of two right-hand sides.
/// let a = Tensor::<3>::from_data([[[1.0, 1.0], [0.0, 2.0]]], &Device::flex());
/// let b = Tensor::<3>::from_data([[[1.0]]], &Device::flex());
/// let c = Tensor::<3>::from_data([[[3.0], [3.0]], [[2.0], [0.0]]], &Device::flex());
/// let x: Vec<f32> = a.solve_sylvester(b, c).into_data().iter().collect();
/// approx::assert_relative_eq!(x[..], [1.0, 1.0, 1.0, 0.0], epsilon = 1e-5);
/// ```
///
/// # Panics
///
/// As for [`BurnSchur`](crate::BurnSchur), and if the operands do not fit or differ in dtype or device.
pub trait BurnSylvester: BurnMatrix {
    /// `X` with `A X + X B = C`, for `B` of shape `[..., m, m]` and `C` of `[..., n, m]`. No eigenvalue of `A` may
    /// be the negative of one of `B`.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// let [a, b, c] = [1.0, 3.0, 8.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// assert_eq!(a.solve_sylvester(b, c).into_scalar::<f32>(), 2.0);
    /// ```
    #[must_use]
    #[track_caller]
    fn solve_sylvester(self, b: Self, c: Self) -> Self {
        self.solve_sylvester_with_status(b, c).value
    }

    /// [`solve_sylvester`](Self::solve_sylvester), with the status of each equation.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// let [a, b, c] = [1.0, -1.0, 8.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// assert_eq!(a.solve_sylvester_with_status(b, c).status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn solve_sylvester_with_status(self, b: Self, c: Self) -> Outcome<Self> {
        solve("solve_sylvester", self, Some(b), c)
    }

    /// `X` with `A X + X Aᴴ = Q`. It takes one Schur form, and `Q` need not be Hermitian.
    ///
    /// ```
    /// use burn::tensor::{Device, Tensor};
    /// use eigencube::prelude::*;
    ///
    /// // The stationary variance of dx = −2x dt + dW.
    /// let [drift, noise] = [-2.0, 1.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// assert_eq!(drift.solve_lyapunov(-noise).into_scalar::<f32>(), 0.25);
    /// ```
    #[must_use]
    #[track_caller]
    fn solve_lyapunov(self, q: Self) -> Self {
        self.solve_lyapunov_with_status(q).value
    }

    /// [`solve_lyapunov`](Self::solve_lyapunov), with the status of each equation.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // Without a drift there is no stationary variance.
    /// let [drift, noise] = [0.0, 1.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// assert_eq!(drift.solve_lyapunov_with_status(-noise).status.to_vec(), [Some(Failure::Singular)]);
    /// ```
    #[track_caller]
    fn solve_lyapunov_with_status(self, q: Self) -> Outcome<Self> {
        solve("solve_lyapunov", self, None, q)
    }

    /// `X` with `A X Aᴴ − X + Q = 0`, as SciPy's function of this name gives it. `A` need not be stable, but no eigenvalue of
    /// it may be the reciprocal of another's conjugate, or of its own.
    ///
    /// ```
    /// # use burn::tensor::{Device, Tensor};
    /// # use eigencube::prelude::*;
    /// // The stationary variance of x′ = x/2 + noise.
    /// let [decay, noise] = [0.5, 3.0].map(|x| Tensor::<2>::from_data([[x]], &Device::flex()));
    /// approx::assert_relative_eq!(decay.solve_discrete_lyapunov(noise).into_scalar::<f32>(), 4.0, epsilon = 1e-6);
    /// ```
    #[must_use]
    #[track_caller]
    fn solve_discrete_lyapunov(self, q: Self) -> Self {
        self.solve_discrete_lyapunov_with_status(q).value
    }

    /// [`solve_discrete_lyapunov`](Self::solve_discrete_lyapunov), with the status of each equation.
    #[track_caller]
    fn solve_discrete_lyapunov_with_status(self, q: Self) -> Outcome<Self> {
        let method = "solve_discrete_lyapunov";
        Outcome::from_raw(
            method,
            or_panic(method, solve_discrete_lyapunov(&Burn, self.into_operand(), q.into_operand())),
        )
    }
}

impl<M: BurnMatrix> BurnSylvester for M {}

#[track_caller]
fn solve<M: BurnMatrix>(method: &'static str, a: M, b: Option<M>, c: M) -> Outcome<M> {
    let solution =
        solve_sylvester(&Burn, a.into_operand(), b.map(M::into_operand), c.into_operand());
    Outcome::from_raw(method, or_panic(method, solution))
}
