//! The kernels of `expm`.

use eigencube_base::Batch;
use eigencube_kernels::matfun::expm::{self, Exponential, Pass, Plan};
use eigencube_kernels::{Gpu, Limits, Matrices};

use super::{client, download, failures, limits, upload};
use crate::dense::{Dense, Dtype};
use crate::solver::Mapped;
use crate::solver::expm::ExpmSolver;

/// The kernels of `expm` on a device, with one plan for all orders if there is one.
pub struct ForcedExpm(pub Gpu, Option<Plan>);

impl ForcedExpm {
    pub fn multi_block() -> Self {
        Self(Gpu::with_limits(client(), limits()), Some(Plan::MultiBlock))
    }

    pub fn under(limits: Limits) -> Self {
        Self(Gpu::with_limits(client(), limits), None)
    }

    fn plan(&self, batch: Batch, pass: Pass) -> Plan {
        self.1.unwrap_or_else(|| Plan::choose(self.0.limits(), batch, pass))
    }

    fn forward(&self, dtype: Dtype, matrices: &[Dense]) -> (Batch, Matrices, Exponential) {
        let a = upload(matrices, dtype);
        let batch = a.batch();
        let output = expm::expm(&self.0, self.plan(batch, Pass::Value), &a, dtype.largest());
        (batch, a, output)
    }
}

impl ExpmSolver for ForcedExpm {
    fn is_gpu(&self) -> bool {
        true
    }

    fn orders(&self) -> Vec<usize> {
        // These change the kernel of the plain products, and the number of tiles.
        vec![1, 3, 9, 16, 17, 65]
    }

    fn expm(&self, dtype: Dtype, matrices: &[Dense]) -> Vec<Mapped> {
        let (Batch { order, .. }, _, output) = self.forward(dtype, matrices);
        Mapped::batch(download(output.value, dtype, order, order), failures(output.status))
    }

    fn gradient(&self, dtype: Dtype, matrices: &[Dense], cotangents: &[Dense]) -> Vec<Dense> {
        let (batch, a, output) = self.forward(dtype, matrices);
        let (plan, operands) =
            (self.plan(batch, Pass::Derivative), [&a.adjoint(), &upload(cotangents, dtype)]);
        let gradient = expm::derivative(&self.0, plan, operands, &output.status);
        download(gradient, dtype, batch.order, batch.order)
    }
}
