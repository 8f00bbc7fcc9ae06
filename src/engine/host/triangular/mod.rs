//! Equations and functions of Schur forms on the CPU, in the complex basis that makes them triangular.

mod decouple;
mod form;
mod function;
mod parlett;
mod power;
mod recurrence;
mod steps;
mod sylvester;
mod taylor;

pub(super) use self::sylvester::trsyl;
