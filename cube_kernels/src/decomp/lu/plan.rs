//! Which method factors a batch. The thresholds between methods are all here.

use eigencube_base::Batch;

use super::on_chip::OnChip;
use super::thread::Thread;
use crate::dense::substitution::{burst, chunk_for};
use crate::device::Limits;
use crate::group::CAPACITIES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    /// One launch, with a matrix in the registers of each unit.
    Thread(Thread),
    /// One launch, with the matrix in shared memory and a unit for each row.
    OnChip(OnChip),
    /// A cube eliminates a panel, and a product updates the rest. It fits every batch, and solves nothing.
    Blocked,
}

const LARGEST_THREAD_ORDER: usize = 4;
/// One group takes the right-hand sides in turn, so more than these and the order are better spread over the device.
const MOST_COLS: usize = 16;

impl Plan {
    /// For `cols` right-hand sides, which may be none.
    pub fn choose(limits: &Limits, batch: Batch, cols: usize) -> Self {
        let Batch { order, dtype, .. } = batch;
        let thread = Thread { order, cols };
        if order <= LARGEST_THREAD_ORDER
            && cols <= order
            && thread.shared_bytes(dtype) <= limits.shared_bytes
        {
            return Self::Thread(thread);
        }
        let Some(capacity) = CAPACITIES.into_iter().find(|&capacity| order <= capacity) else {
            return Self::Blocked;
        };
        let chunk = if cols == 0 { 0 } else { chunk_for(cols, dtype) };
        // A chunk takes a barrier for each row, however wide it is.
        let wider = (cols > 4 * burst(dtype)).then_some(2 * chunk);
        wider
            .into_iter()
            .chain([chunk])
            .map(|chunk| OnChip::new(limits, dtype, capacity, chunk))
            .find(|config| cols <= order.max(MOST_COLS) && config.fits(limits, dtype))
            .map_or(Self::Blocked, Self::OnChip)
    }
}
