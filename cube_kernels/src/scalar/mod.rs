//! Arithmetic that lets one kernel source serve f32 and f64, real and complex.

pub(crate) mod elementary;
mod entries;
pub(crate) mod function;
mod points;
mod real;
mod scaling;
pub(crate) mod ties;

pub(crate) use entries::*;
pub(crate) use points::*;
pub(crate) use real::*;
pub(crate) use scaling::*;
