//! How long a row may be for a unit to keep it in registers.
//!
//! Registers have no run-time index. So each step of an elimination shifts the row by one place, which keeps the column
//! in turn at the front.

use eigencube_base::Batch;

/// Orders are rounded up to these.
const CAPACITIES: [usize; 8] = [4, 8, 16, 32, 48, 64, 96, 128];
const MOST_ROW_BYTES: usize = 512;

/// The lengths that a row of this `batch`'s dtype may have, shortest first.
pub(crate) fn row_capacities(batch: Batch) -> impl DoubleEndedIterator<Item = usize> + Clone {
    CAPACITIES
        .into_iter()
        .filter(move |capacity| capacity * batch.dtype.entry_bytes() <= MOST_ROW_BYTES)
}

/// The distance between copies of such rows in shared memory. It keeps them aligned for wide loads, and in different banks.
pub(crate) fn row_pitch(capacity: usize) -> usize {
    capacity + 4
}

/// Rows are worked on in segments of this length, so that one can be skipped once it has shifted out.
pub(crate) const SEGMENT: usize = 32;
