//! The matrix exponential and its Fréchet derivative, by scaling and squaring.
//!
//! The steps are those of the kernels, whose `matfun::expm` gives the reasons and sources.

mod balance;
mod multiplier;
mod solver;
mod steps;
mod taylor;
