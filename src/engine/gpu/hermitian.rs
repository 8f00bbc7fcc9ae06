//! The steps of Hermitian functions on the kernels.

use eigencube_base::Batch;
use eigencube_base::function::{DividedDifferences, Floor, Function};
use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::eigh::Plan;
use eigencube_kernels::matfun::hermitian;

use super::buffer::{Buffer, memory};
use super::pieces::{Cost, in_pieces};
use crate::engine::fused::hermitian::HermitianSteps;
use crate::engine::lapack::{Decomposition, EighProblem};

impl HermitianSteps for Gpu {
    fn hermitian_function(
        &self,
        problem: EighProblem,
        function: &Function,
        a: &Buffer,
    ) -> (Buffer, Decomposition<Buffer>) {
        in_pieces(self, problem.batch, Cost::Hermitian, |items| {
            let piece = a.hermitian(problem, items);
            let plan = Plan::choose(self.limits(), piece.lower.batch());
            let (value, factors) = hermitian::apply(self, plan, &piece, function);
            (Buffer::from(value), Decomposition::of(factors, problem))
        })
    }

    fn arguments(
        &self,
        batch: Batch,
        floor: Option<Floor>,
        values: &Buffer,
        status: &Buffer,
    ) -> Buffer {
        hermitian::arguments(self, batch, &values.memory, &status.memory, floor).into()
    }

    fn safe_arguments(&self, batch: Batch, rows: [&Buffer; 3], largest_value: f64) -> [Buffer; 2] {
        hermitian::safe_arguments(self, batch, memory(rows), largest_value).map(Buffer::from)
    }

    fn assemble(
        &self,
        batch: Batch,
        vectors: &Buffer,
        f_values: &Buffer,
        status: &Buffer,
        largest_value: f64,
    ) -> [Buffer; 2] {
        let (value, status) = hermitian::assemble(
            self,
            &vectors.matrices(batch),
            memory([f_values, status]),
            largest_value,
        );
        [value.into(), status.into()]
    }

    fn loewner_product(
        &self,
        batch: Batch,
        k: Buffer,
        values: &Buffer,
        differences: DividedDifferences<&Buffer>,
    ) -> Buffer {
        let differences = differences.map(|row| &row.memory);
        hermitian::loewner_product(self, batch, &k.memory, &values.memory, differences).into()
    }

    fn real_diagonal(&self, batch: Batch, k: &Buffer, status: &Buffer) -> Buffer {
        hermitian::real_diagonal(self, batch, &k.memory, &status.memory).into()
    }
}
