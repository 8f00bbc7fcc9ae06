//! `A = Q R` by Householder reflectors.
//!
//! faer's own QR drops what remains of a column below `16·rows·ε` of its norm, which in f32 is all of it at a million rows.

mod driver;
mod reflectors;

pub(super) use driver::{factor, parts};
