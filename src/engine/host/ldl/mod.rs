//! The [LDL factorisation](eigencube_base::ldl) on the CPU, and what is computed from it.

mod condition;
mod convert;
mod factor;
mod form;
mod solve;
mod steps;
mod summary;

pub(super) use self::factor::hetrf;
pub(super) use self::solve::hetrs;
