//! The steps on a Schur form, on the kernels.

use eigencube_base::Batch;
use eigencube_base::schur::Region;
use eigencube_base::ties::Ties;
use eigencube_kernels::decomp::schur;
use eigencube_kernels::dense::similarity::similarity;
use eigencube_kernels::{Gpu, Matrices};

use super::buffer::{Buffer, memory};
use crate::engine::fused::schur::{SchurSteps, Skew};
use crate::engine::lapack::{Balanced, SchurProblem};

impl SchurSteps for Gpu {
    fn similarity(
        &self,
        problem: SchurProblem,
        form: &Balanced<Buffer>,
        m: Buffer,
        status: &Buffer,
    ) -> [Buffer; 2] {
        let (z, m) = (form.z.matrices(problem.batch), Matrices::dense(m.memory, problem.batch));
        let outputs =
            similarity(self, &z, m, memory([&form.exponents, status]), problem.largest_value);
        self.submit();
        outputs.map(Buffer::from)
    }

    fn moduli(&self, batch: Batch, t: &Buffer) -> Buffer {
        schur::moduli(self, &t.matrices(batch)).into()
    }

    fn choose(&self, batch: Batch, t: &Buffer, region: Region) -> [Buffer; 2] {
        schur::choose(self, &t.matrices(batch), region).map(Buffer::from)
    }

    fn null_diagonal(&self, batch: Batch, t: &Buffer) -> Buffer {
        schur::null_diagonal(self, &t.matrices(batch)).into()
    }

    fn skew(
        &self,
        batch: Batch,
        t: &Buffer,
        operands: [&Buffer; 2],
        ties: Ties,
        step: Skew<Buffer>,
    ) -> Buffer {
        let step = match step {
            Skew::WithoutNoise { levels } => schur::Skew::WithoutNoise { levels: &levels.memory },
            Skew::BlockRotations => schur::Skew::BlockRotations,
        };
        schur::skew(self, &t.matrices(batch), memory(operands), ties, step).into()
    }

    fn project_vector_grads(&self, batch: Batch, operands: [&Buffer; 2]) -> Buffer {
        schur::project_vector_grads(self, batch, memory(operands)).into()
    }
}
