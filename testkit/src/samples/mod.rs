//! Seeded matrices of the kinds that strain a solver.

pub mod general;
pub mod hermitian;
