//! The steps of the generalized eigenproblem on the kernels.

use eigencube_base::Batch;
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::pencil;

use super::buffer::{Buffer, memory};
use crate::engine::fused::pencil::PencilSteps;

impl PencilSteps for Gpu {
    fn growths(&self, batch: Batch, pencil: [&Buffer; 2], x: &Buffer) -> Buffer {
        pencil::growths(self, &pencil.map(|m| m.matrices(batch)), &x.memory).into()
    }

    fn first_failures(
        &self,
        batch: Batch,
        factors: Buffer,
        growths: Buffer,
        bound: f64,
        reduced: Buffer,
    ) -> Buffer {
        let statuses = [&factors.memory, &reduced.memory];
        pencil::first_failures(self, batch, statuses, &growths.memory, bound);
        factors
    }

    fn orient(&self, batch: Batch, v: Buffer, normalises: bool) -> Buffer {
        pencil::orient(self, batch, &v.memory, normalises);
        v
    }

    fn pencil_cores(
        &self,
        batch: Batch,
        [k, m]: [Buffer; 2],
        rows: [&Buffer; 2],
        tolerance: f64,
    ) -> [Buffer; 2] {
        let n = pencil::cores(self, batch, memory([&k, &m]), memory(rows), tolerance);
        [m, n.into()]
    }
}
