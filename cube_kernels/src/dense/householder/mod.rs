//! Householder reflectors `H = I − τ v vᴴ`, with LAPACK's conventions.
//!
//! Golub and Van Loan, *Matrix Computations*, 4th ed., §5.1 and §8.3.1.

mod block;
mod generate;

pub(crate) use block::{larfb, larft};
pub(crate) use generate::{Reflector, larfg, reflected, shift_term};
