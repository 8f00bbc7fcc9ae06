//! The ways in which units cooperate: within a plane, within a cube, and between cubes.

pub(crate) mod grid_exchange;
pub(crate) mod lanes;
pub(crate) mod units;
