//! Hermitian eigendecomposition: the [`large`] solver or the [`small`] one, with our checks, scaling and
//! conventions.

mod driver;
mod graded;
mod input;
mod large;
mod output;
mod root_free;
mod scales;
mod small;
mod solver;
mod steps;

pub(super) use self::driver::decompose;
