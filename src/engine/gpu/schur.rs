//! The primitives of Schur forms on the kernels.

use eigencube_kernels::Gpu;
use eigencube_kernels::decomp::schur as kernels;

use super::{Buffer, memory};
use crate::engine::Batch;
use crate::engine::schur::{Balanced, Domain, Eigen, Problem, Request, SchurEngine, Skew};
use crate::engine::ties::Ties;

impl From<Domain> for kernels::Domain {
    fn from(domain: Domain) -> Self {
        match domain {
            Domain::Everywhere => Self::Everywhere,
            Domain::Root => Self::Root,
            Domain::Logarithm => Self::Logarithm,
            Domain::Sign => Self::Sign,
        }
    }
}

impl Buffer {
    fn general(&self, Problem { batch, largest_value, .. }: Problem) -> kernels::Problem {
        kernels::Problem { batch: batch.into(), matrices: self.square(batch), largest_value }
    }
}

fn buffers(kernels::Form { t, z, status }: kernels::Form) -> [Buffer; 3] {
    [t, z, status].map(Buffer::from)
}

fn balanced(
    form: kernels::Form,
    kernels::Balance { tilts, scales }: kernels::Balance,
) -> (Balanced<Buffer>, Buffer) {
    let [t, z, codes] = buffers(form);
    (Balanced { t, z, tilts: tilts.into(), scales: scales.into() }, codes)
}

impl SchurEngine for Gpu {
    fn schur(&self, problem: Problem, a: &Buffer) -> [Buffer; 3] {
        let plan = kernels::Plan::choose(self.limits(), problem.batch.into());
        let form = kernels::schur(self, plan, &a.general(problem));
        self.submit();
        buffers(form)
    }

    fn balanced_schur(
        &self,
        problem: Problem,
        a: &Buffer,
        domain: Domain,
    ) -> (Balanced<Buffer>, Buffer) {
        let plan = kernels::Plan::choose(self.limits(), problem.batch.into());
        let purpose = kernels::Purpose { domain: domain.into(), lenience: problem.lenience() };
        let (form, balance) = kernels::balanced(self, plan, &a.general(problem), purpose);
        // A function's few launches follow at once, and are submitted together.
        if domain == Domain::Everywhere {
            self.submit();
        }
        balanced(form, balance)
    }

    fn reorder(
        &self,
        problem: Problem,
        [t, z, codes]: [&Buffer; 3],
        chosen: &Buffer,
    ) -> [Buffer; 3] {
        buffers(kernels::reorder(
            self,
            &t.general(problem),
            &z.square(problem.batch),
            &codes.memory,
            &chosen.memory,
        ))
    }

    fn eig(&self, problem: Problem, a: &Buffer, request: Request) -> Eigen<Buffer> {
        let plan = kernels::Plan::choose(self.limits(), problem.batch.into());
        let Request { balances, with_vectors, with_form } = request;
        let request = kernels::Request { balances, with_vectors, with_form };
        let (eigen, form, balance) = kernels::eig(self, plan, &a.general(problem), request);
        self.submit();
        Eigen {
            values: eigen.values.map(Buffer::from),
            vectors: with_vectors.then(|| eigen.vectors.map(Buffer::from)),
            form: with_form.then(|| balanced(form, balance).0),
            codes: eigen.status.into(),
        }
    }

    fn similarity(
        &self,
        problem: Problem,
        form: &Balanced<Buffer>,
        m: Buffer,
        codes: &Buffer,
    ) -> [Buffer; 2] {
        let outputs = eigencube_kernels::similarity(
            self,
            problem.batch.into(),
            &form.z.memory,
            m.memory,
            memory([&form.tilts, codes]),
            problem.largest_value,
        );
        self.submit();
        outputs.map(Buffer::from)
    }

    fn moduli(&self, batch: Batch, t: &Buffer) -> Buffer {
        kernels::moduli(self, batch.into(), &t.square(batch)).into()
    }

    fn null_lines(&self, batch: Batch, t: &Buffer) -> Buffer {
        kernels::null_lines(self, batch.into(), &t.square(batch)).into()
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
            Skew::WithoutNoise { levels } => kernels::Skew::WithoutNoise { levels: &levels.memory },
            Skew::Twists => kernels::Skew::Twists,
        };
        kernels::skew(self, batch.into(), &t.square(batch), memory(operands), ties.into(), step)
            .into()
    }

    fn project_vector_grads(&self, batch: Batch, operands: [&Buffer; 2]) -> Buffer {
        kernels::project_vector_grads(self, batch.into(), memory(operands)).into()
    }
}
