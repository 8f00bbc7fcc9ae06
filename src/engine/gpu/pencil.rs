//! The primitives of the generalized eigenproblem on the kernels.

use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::pencil;

use super::Buffer;
use crate::engine::Batch;
use crate::engine::pencil::PencilEngine;

impl PencilEngine for Gpu {
    fn inverse_root(&self, batch: Batch, d: Buffer) -> Buffer {
        pencil::inverse_root(self, batch.into(), &d.memory);
        d
    }

    fn growths(&self, batch: Batch, pencil: [&Buffer; 2], x: &Buffer) -> Buffer {
        pencil::growths(self, batch.into(), &pencil.map(|m| m.square(batch)), &x.memory).into()
    }

    fn first_failures(
        &self,
        batch: Batch,
        factors: Buffer,
        growths: Buffer,
        bound: f64,
        reduced: Buffer,
    ) -> Buffer {
        let codes = [&factors.memory, &reduced.memory];
        pencil::first_failures(self, batch.into(), codes, &growths.memory, bound);
        factors
    }

    fn orient(&self, batch: Batch, v: Buffer) -> Buffer {
        pencil::orient(self, batch.into(), &v.memory);
        v
    }

    fn pencil_cores(
        &self,
        batch: Batch,
        [k, m]: [Buffer; 2],
        lines: [&Buffer; 2],
        tolerance: f64,
    ) -> [Buffer; 2] {
        let lines = lines.map(|line| &line.memory);
        let n = pencil::cores(self, batch.into(), [&k.memory, &m.memory], lines, tolerance);
        [m, n.into()]
    }
}
