//! The further steps of `eigh` on the kernels.

use eigencube_base::Batch;
use eigencube_base::ties::Gaps;
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::eigh;
use eigencube_kernels::dense::scales;

use super::buffer::{Buffer, memory};
use crate::engine::fused::eigh::EighSteps;

impl EighSteps for Gpu {
    fn pin_phases(&self, batch: Batch, k: Buffer, vectors: &Buffer) -> Buffer {
        eigh::pin_phases(self, &k.memory, &vectors.matrices(batch));
        k
    }

    fn eigenvalue_scales(&self, batch: Batch, vectors: &Buffer, values: &Buffer) -> Buffer {
        scales::eigenvalue_scales(self, &vectors.matrices(batch), &values.memory).into()
    }

    fn divide_by_gaps(&self, batch: Batch, k: &Buffer, rows: [&Buffer; 3], gaps: Gaps) -> Buffer {
        eigh::divide_by_gaps(self, &k.matrices(batch), memory(rows), gaps).into()
    }

    fn cost_of_heev(&self, order: usize) -> Option<usize> {
        /// Below it, the short launches and the synchronisations of the rounds take as long as `heev`.
        const LEAST_ORDER: usize = 3072;
        (order >= LEAST_ORDER && !self.is_capturing()).then_some(8 * order)
    }

    fn fused_eigh_gradient(
        &self,
        batch: Batch,
        vectors_and_grads: [&Buffer; 2],
        values_and_grads: [&Buffer; 2],
        status: &Buffer,
        gaps: Gaps,
    ) -> Option<Buffer> {
        let matrices = vectors_and_grads.map(|matrices| matrices.matrices(batch));
        eigh::tiny_gradient(
            self,
            matrices.each_ref(),
            memory(values_and_grads),
            &status.memory,
            gaps,
        )
        .map(Buffer::from)
    }
}
