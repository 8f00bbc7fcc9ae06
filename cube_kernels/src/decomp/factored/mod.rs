//! What is computed from triangular factors, whether they are LU's, Cholesky's or the caller's own.

mod adjugate;
mod condition;
mod determinant;
pub(super) mod estimate;
mod factors;
pub(super) mod indices;
mod seed;
mod solve;
mod spread;
mod tasks;

pub use adjugate::det_gradient;
pub use condition::{condition, may_be_marginal, solution_status};
pub use determinant::determinant;
pub use factors::Factors;
pub use seed::determinant_seed;
pub use solve::{solve, solve_diagonal};
