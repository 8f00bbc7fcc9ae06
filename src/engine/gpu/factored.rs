//! The steps on triangular factors, on the kernels.

use eigencube_base::solve::System;
use eigencube_base::{Batch, Shape};
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::{factored, lu, qr};
use eigencube_kernels::dense::one_norm;

use super::buffer::{Buffer, factors_of, memory};
use crate::engine::fused::factored::{FactoredSteps, Solution};
use crate::engine::lapack::Sides;

impl FactoredSteps for Gpu {
    fn fused_gesv(
        &self,
        batch: Batch,
        a: &Buffer,
        b: Sides<Buffer>,
        largest_value: f64,
        keeps_factors: bool,
    ) -> Option<Solution<Buffer>> {
        let b = b.matrices(batch);
        let lu::Solution { x, factors } = lu::solve(
            self,
            &a.matrices(batch),
            lu::Sides { b: b.as_ref(), largest_value },
            keeps_factors,
        )?;
        Some(Solution {
            x: x.into(),
            status: factors.status.into(),
            factors: [factors.entries.into(), factors.indices.into()],
        })
    }

    fn condition(&self, system: System, factors: [&Buffer; 2], status: Option<&Buffer>) -> Buffer {
        factored::condition(self, &factors_of(system, factors), status.map(|status| &status.memory))
            .into()
    }

    fn may_be_marginal(&self, batch: Batch, conditions: &Buffer) -> bool {
        factored::may_be_marginal(self, batch, &conditions.memory)
    }

    fn solution_status(
        &self,
        system: System,
        factors: [&Buffer; 2],
        (shape, x): (Shape, &Buffer),
        conditions: &Buffer,
    ) -> Buffer {
        factored::solution_status(
            self,
            &factors_of(system, factors),
            &x.matrices(shape),
            &conditions.memory,
        )
        .into()
    }

    fn product_of_pivots(
        &self,
        system: System,
        factors: [&Buffer; 2],
        status: &Buffer,
    ) -> [Buffer; 3] {
        factored::determinant(self, &factors_of(system, factors), &status.memory).map(Buffer::from)
    }

    fn determinant_seed(&self, batch: Batch, grads: &Buffer, signs: Option<Buffer>) -> Buffer {
        let entries = Shape { rows: 1, cols: 1, ..batch.into() };
        let grads = grads.matrices(if signs.is_some() { entries } else { entries.real() });
        factored::determinant_seed(self, batch, &grads, signs.as_ref().map(|signs| &signs.memory))
            .into()
    }

    fn det_gradient(&self, batch: Batch, factors: [&Buffer; 2], grads: &Buffer) -> Buffer {
        let factors = factors_of(System::lu(batch), factors);
        factored::det_gradient(
            self,
            &factors,
            &grads.matrices(Shape { rows: 1, cols: 1, ..batch.into() }),
        )
        .into()
    }

    fn mean_norm(&self, batch: Batch, x: &Buffer) -> Buffer {
        one_norm::mean(self, &x.matrices(batch)).into()
    }

    fn reciprocal_norm(&self, batch: Batch, x: &Buffer, status: &Buffer) -> [Buffer; 2] {
        one_norm::reciprocal(self, &x.matrices(batch), &status.memory).map(Buffer::from)
    }

    fn norm_gradient(&self, batch: Batch, x: &Buffer, g_and_r: [&Buffer; 2]) -> Buffer {
        one_norm::gradient(self, &x.matrices(batch), memory(g_and_r)).into()
    }

    fn drop_negligible_diagonal(&self, batch: Batch, r: Buffer) -> Buffer {
        qr::drop_negligible_diagonal(self, &r.matrices(batch));
        r
    }
}
