//! How long a row may be for a unit to keep it in registers.
//!
//! Registers have no run-time index. So each step of an elimination shifts the row by one place, which keeps the column
//! in turn at the front.

use eigencube_base::Dtype;

use crate::device::Limits;

/// Orders are rounded up to these.
pub(crate) const CAPACITIES: [usize; 11] = [4, 8, 16, 32, 48, 64, 96, 128, 160, 192, 224];

/// The most entries that a unit holds of a row, which fill half of its registers.
pub(crate) fn longest_row(limits: &Limits, dtype: Dtype) -> usize {
    limits.register_bytes().next_power_of_two() / 2 / dtype.entry_bytes()
}

/// The distance between copies of such rows in shared memory. It keeps them aligned for wide loads, and in different banks.
pub(crate) fn row_pitch(capacity: usize) -> usize {
    capacity + 4
}

/// Rows are worked on in segments of this length, so that one can be skipped once it has shifted out.
pub(crate) const SEGMENT: usize = 32;
