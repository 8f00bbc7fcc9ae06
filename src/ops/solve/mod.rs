//! `X = A⁻¹B` from the factors of any method, and its backward pass.
//!
//! ```text
//! gB = A⁻ᴴ gX,   gA = proj(−gB Xᴴ),
//! ```
//!
//! where `proj` keeps what the method reads of `A`. These are a solve and a product again, whose own backward passes are of
//! the same two kinds. So the solve has derivatives of every order. The right-hand sides of a [group](grouping) are solved
//! side by side, and each keeps its own status.

mod call;
pub(super) mod grouping;
mod solver;
mod system;

pub(super) use call::{Call, condition};
pub(crate) use call::{solve, solve_adjoint};
pub(crate) use solver::Solver;
pub(super) use system::System;
