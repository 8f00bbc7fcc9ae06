//! The steps on an LDL factorisation, on the kernels.

use eigencube_base::ldl::{Count, Part, Spec};
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::ldl;

use super::buffer::Buffer;
use crate::engine::fused::ldl::LdlSteps;
use crate::engine::lapack::Factors;

impl LdlSteps for Gpu {
    fn export(&self, spec: Spec, factors: Factors<Buffer>, part: Part) -> Buffer {
        ldl::export(self, spec, &factors.of(spec), part).into()
    }

    fn import(&self, spec: Spec, input: &Buffer, pivots: &Buffer, part: Part) -> Buffer {
        ldl::import(self, spec, &input.matrices(spec.batch), &pivots.memory, part).into()
    }

    fn factor_status(&self, spec: Spec, entries: &Buffer, pivots: &Buffer) -> Buffer {
        ldl::factor_status(self, spec, &entries.matrices(spec.batch), &pivots.memory).into()
    }

    fn count(&self, spec: Spec, factors: Factors<Buffer>, count: Count) -> Buffer {
        ldl::count(self, spec, &factors.of(spec), count).into()
    }

    fn determinant(&self, spec: Spec, factors: Factors<Buffer>) -> [Buffer; 2] {
        ldl::determinant(self, spec, &factors.of(spec)).map(Buffer::from)
    }

    fn back_substitute(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        l: &Buffer,
        b: Buffer,
        starred: bool,
    ) -> Buffer {
        let [l, b] = [l, &b].map(|matrices| matrices.matrices(spec.batch));
        let b = if starred { ldl::starred(spec, &b) } else { b };
        ldl::back_substitute(self, spec, &factors.of(spec), &l, &b).into()
    }

    fn project(&self, spec: Spec, m: Buffer, factor: f64, status: &Buffer) -> Buffer {
        ldl::project(self, spec, &m.memory, factor, &status.memory).into()
    }

    fn gradient_core(
        &self,
        spec: Spec,
        factors: Factors<Buffer>,
        grads: Buffer,
        h: Buffer,
    ) -> Buffer {
        ldl::gradient_core(self, spec, &factors.of(spec), &grads.memory, &h.memory).into()
    }
}
