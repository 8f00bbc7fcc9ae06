//! Householder reduction to a real tridiagonal. Its `n` dependent steps dominate, so each method
//! keeps the matrix as near as it fits: in registers, in shared memory, or in global memory.

mod cube_output;
mod one_cube;
mod packed;
mod panels;
mod registers;
mod row_cyclic;
mod staged;
mod streamed;
mod tail;

pub(super) use self::one_cube::{OnChipLayout, Storage, in_one_cube};
pub(super) use self::packed::Packing;
pub(super) use self::panels::{PANEL, panels_fit};
pub(super) use self::registers::Grid;
pub(super) use self::row_cyclic::RowCyclicPlan;
pub(super) use self::staged::{Rest, Stages, in_stages};
