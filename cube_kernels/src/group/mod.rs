//! The ways in which units cooperate: within a plane, within a cube, and between cubes.

pub(crate) mod grid_exchange;
mod lanes;
mod registers;
mod rows;
mod units;

pub(crate) use lanes::{LaneConfig, LaneGroup, total};
pub(crate) use registers::{CAPACITIES, SEGMENT, longest_row, row_pitch};
pub(crate) use rows::{RowGroup, RowGroupConfig};
pub(crate) use units::{UnitGroup, UnitGroupConfig};
