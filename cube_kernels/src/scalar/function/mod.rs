//! The scalar functions that are applied to the eigenvalues of Hermitian matrices.

mod divided_differences;
mod domain;
mod rule;
mod value;

pub(crate) use self::divided_differences::{
    Sample, distance_of_change, named_difference, sampled_difference, second_derivative,
};
pub(crate) use self::domain::{Domain, Spectrum};
pub(crate) use self::rule::Rule;
pub(crate) use self::value::{evaluate, is_root};
