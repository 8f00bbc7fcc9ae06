//! The primitives of the generalized eigenproblem on the kernels.

use eigencube_kernels::{Gpu, pencil};

use super::Buffer;
use crate::engine::Batch;
use crate::engine::pencil::PencilEngine;

impl PencilEngine for Gpu {
    fn inverse_root(&self, batch: Batch, d: Buffer) -> Buffer {
        pencil::inverse_root(self, batch.into(), &d.memory);
        d
    }

    fn screen_whitener(
        &self,
        batch: Batch,
        b: &Buffer,
        w: &Buffer,
        codes: Buffer,
        bound: f64,
    ) -> Buffer {
        let b = b.square(batch);
        pencil::screen_whitener(self, batch.into(), &b, &w.memory, &codes.memory, bound);
        codes
    }

    fn orient(&self, batch: Batch, v: Buffer, [first, second]: [Buffer; 2]) -> [Buffer; 2] {
        pencil::orient(self, batch.into(), &v.memory, [&first.memory, &second.memory]);
        [v, first]
    }

    fn metric_core(&self, batch: Batch, k: &Buffer, m: &Buffer, values: &Buffer) -> Buffer {
        pencil::metric_core(self, batch.into(), [&k.memory, &m.memory, &values.memory]).into()
    }
}
