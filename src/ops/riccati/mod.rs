//! The stabilising solution of an algebraic Riccati equation, and its backward pass.
//!
//! With the gain `K` and the closed loop `F = A − B K`, the equation is
//!
//! ```text
//! Fᴴ X + X F + Kᴴ R K + Q = 0,     K = R⁻¹ Bᴴ X                in continuous time,
//! Fᴴ X F − X + Kᴴ R K + Q = 0,     K = (R + Bᴴ X B)⁻¹ Bᴴ X A    in discrete time.
//! ```
//!
//! For any guess at `X`, the correction solves an equation of the same kind, in `F` and the residual of the guess. So one
//! [doubling](doubling) serves three ends. From a definite start it finds the stabilising solution, even where `Q` does not see
//! an unstable mode or `R` is singular. From there it refines that solution: Mehrmann and Tan, "Defect correction methods for
//! the solution of algebraic Riccati equations", IEEE Trans. Automat. Control 33 (1988). Last it checks it, on a residual that
//! is lowered by its own rounding error. That run converges only if the closed loop stays stable, and estimates the error.
//!
//! The residual is stationary in `K`, so the backward pass holds `K` fixed. With the solution `Λ` of `F Λ + Λ Fᴴ + gX = 0`, or
//! of `F Λ Fᴴ − Λ + gX = 0`,
//!
//! ```text
//! gA = 2 X Λ  or  2 X F Λ,   gB = −gA Kᴴ,   gQ = Λ,   gR = K Λ Kᴴ.
//! ```

mod call;
mod doubling;
mod passes;

pub(crate) use call::solve_riccati;
pub(crate) use doubling::Time;
