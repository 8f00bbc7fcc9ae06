//! The ways in which units cooperate: within a plane, within a cube, and between cubes.

pub(crate) mod grid_exchange;
mod lanes;
mod max_entry;
pub(crate) mod pivot_exchange;
mod registers;
mod rows;
mod units;

pub(crate) use lanes::{LaneConfig, LaneGroup, total};
pub(crate) use max_entry::MaxEntry;
pub(crate) use registers::{CAPACITIES, SEGMENT, longest_row, row_pitch};
pub(crate) use rows::{RowGroup, RowGroupConfig};
pub(crate) use units::{UnitGroup, UnitGroupConfig, order_of};
