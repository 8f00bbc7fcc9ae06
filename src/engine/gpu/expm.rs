//! The exponential on the kernels.

use eigencube_base::Batch;
use eigencube_kernels::Gpu;
use eigencube_kernels::matfun::expm::{self, Pass, Plan};

use super::buffer::Buffer;
use crate::engine::fused::expm::ExpmSteps;

impl ExpmSteps for Gpu {
    fn expm(&self, batch: Batch, a: &Buffer, largest_value: f64) -> [Buffer; 2] {
        let plan = Plan::choose(self.limits(), batch, Pass::Value);
        let output = expm::expm(self, plan, &a.matrices(batch), largest_value);
        [output.value.into(), output.status.into()]
    }

    fn expm_gradient(&self, batch: Batch, a: &Buffer, status: &Buffer, grads: &Buffer) -> Buffer {
        let plan = Plan::choose(self.limits(), batch, Pass::Derivative);
        let operands = [&a.matrices(batch).adjoint(), &grads.matrices(batch)];
        expm::derivative(self, plan, operands, &status.memory).into()
    }
}
