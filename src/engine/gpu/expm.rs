//! The exponential on the kernels.

use eigencube_base::Batch;
use eigencube_kernels::Gpu;
use eigencube_kernels::dense::concat::slice;
use eigencube_kernels::matfun::expm::{self, Pass, Plan};

use super::buffer::Buffer;
use super::pieces::{Cost, in_pieces};
use crate::engine::fused::expm::ExpmSteps;

impl ExpmSteps for Gpu {
    fn expm(&self, batch: Batch, a: &Buffer, largest_value: f64) -> [Buffer; 2] {
        in_pieces(self, batch, Cost::Exponential, |items| {
            let a = a.matrices(batch).items(items);
            let output = expm::expm(
                self,
                Plan::choose(self.limits(), a.batch(), Pass::Value),
                &a,
                largest_value,
            );
            [output.value.into(), output.status.into()]
        })
    }

    fn expm_gradient(&self, batch: Batch, a: &Buffer, status: &Buffer, grads: &Buffer) -> Buffer {
        in_pieces(self, batch, Cost::Hermitian, |items| {
            let [a, grads] = [a, grads].map(|x| x.matrices(batch).items(items.clone()));
            let status = slice(self, &status.memory, items);
            let plan = Plan::choose(self.limits(), a.batch(), Pass::Derivative);
            Buffer::from(expm::derivative(self, plan, [&a.adjoint(), &grads], &status))
        })
    }
}
