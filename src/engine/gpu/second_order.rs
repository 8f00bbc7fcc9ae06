//! The steps of second derivatives on the kernels.

use eigencube_base::Batch;
use eigencube_base::function::Function;
use eigencube_base::ties::Gaps;
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::eigh;
use eigencube_kernels::matfun::hermitian;

use super::buffer::{Buffer, memory};
use crate::engine::fused::second_order::{Perturbation, SecondOrderSteps};

impl SecondOrderSteps for Gpu {
    fn perturb_eigh(
        &self,
        batch: Batch,
        p: &Buffer,
        vectors: &Buffer,
        rows: [&Buffer; 2],
        gaps: Gaps,
    ) -> Perturbation<Buffer> {
        let [rotation, blocks, values] =
            eigh::perturb(self, &p.memory, &vectors.matrices(batch), memory(rows), gaps)
                .map(Buffer::from);
        Perturbation { rotation, blocks, values }
    }

    fn loewner_derivatives(
        &self,
        batch: Batch,
        k_and_p: [&Buffer; 2],
        values: &Buffer,
        function: &Function,
    ) -> [Buffer; 2] {
        hermitian::loewner_derivatives(self, batch, memory(k_and_p), &values.memory, function)
            .map(Buffer::from)
    }
}
