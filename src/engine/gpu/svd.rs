//! The steps that compute from singular triplets, on the kernels.

use eigencube_base::svd::{CoreRule, Cutoff, Weighing};
use eigencube_base::{Batch, Shape};
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::svd;

use super::buffer::{Buffer, memory};
use crate::engine::blas::Form;
use crate::engine::fused::svd::{CoreOperands, SvdSteps};

impl SvdSteps for Gpu {
    fn orient_rows(&self, shape: Shape, x: Buffer, status: &Buffer) -> Buffer {
        svd::orient_rows(self, &x.matrices(shape), &status.memory);
        x
    }

    fn weigh_values(
        &self,
        batch: Batch,
        kind: Weighing,
        cutoff: Cutoff,
        operands: [&Buffer; 3],
    ) -> [Buffer; 3] {
        svd::weigh(self, batch, kind, cutoff, memory(operands)).map(Buffer::from)
    }

    fn singular_core(
        &self,
        batch: Batch,
        rule: CoreRule,
        operands: CoreOperands<Buffer>,
    ) -> [Buffer; 2] {
        let products = operands.products.map(|x| x.matrices(batch));
        let [values, scales, weights] =
            memory([operands.values, operands.scales, operands.weights]);
        let operands = svd::CoreOperands {
            products: products.each_ref(),
            values,
            scales,
            weights,
            levels: memory(operands.levels),
        };
        let (core, outer) = svd::core(self, rule, operands);
        [core.into(), outer.into()]
    }

    fn fused_singular_gradient(
        &self,
        batch: Batch,
        rule: CoreRule,
        [u, values, vh, scales]: [&Buffer; 4],
        weights: &Buffer,
        (form, grads): (Form, [&Buffer; 2]),
        status: &Buffer,
    ) -> Option<Buffer> {
        let vectors = [u, vh].map(|x| x.matrices(batch));
        let grads = grads.map(|x| x.operand(form, batch.into()));
        let operands = svd::GradientOperands {
            vectors: vectors.each_ref(),
            grads: grads.each_ref(),
            rows: memory([values, scales, weights]),
            status: &status.memory,
        };
        svd::tiny_gradient(self, rule, operands).map(Buffer::from)
    }

    fn pin_singular_phases(
        &self,
        shape: Shape,
        vh_and_grads: [&Buffer; 2],
        products: [&Buffer; 2],
    ) -> Buffer {
        let products = products.map(|x| x.matrices(Shape { cols: shape.rows, ..shape }));
        svd::pin_phases(
            self,
            vh_and_grads.map(|x| x.matrices(shape)).each_ref(),
            products.each_ref(),
        )
        .into()
    }
}
