//! The steps of a Riccati equation on the kernels.

use eigencube_base::Batch;
use eigencube_kernels::Gpu;
use eigencube_kernels::matfun::riccati;

use super::buffer::{Buffer, memory};
use crate::engine::fused::riccati::RiccatiSteps;

impl RiccatiSteps for Gpu {
    fn balance_riccati(
        &self,
        batch: Batch,
        operands: [&Buffer; 3],
        log_det: &Buffer,
    ) -> [Buffer; 2] {
        riccati::balance(self, batch, memory(operands), &log_det.memory).map(Buffer::from)
    }

    fn find_decayed(&self, batch: Batch, norms: &Buffer) -> Option<Buffer> {
        riccati::find_decayed(self, batch, &norms.memory).map(Buffer::from)
    }

    fn riccati_status(&self, batch: Batch, norms: [&Buffer; 3], status: &Buffer) -> Buffer {
        riccati::check(self, batch, memory(norms), &status.memory).into()
    }
}
