//! The primitives of Schur forms on the kernels.

use eigencube_kernels::{Gpu, schur as kernels, triangular};

use super::Buffer;
use crate::engine::Batch;
use crate::engine::dense::{DenseEngine, Extents};
use crate::engine::host::{self, Host};
use crate::engine::schur::{Analytic, Domain, Eigen, Problem, SchurEngine};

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
    fn general(&self, Problem { batch, largest_value }: Problem) -> kernels::Problem {
        kernels::Problem { batch: batch.into(), matrices: self.square(batch), largest_value }
    }
}

fn buffers(kernels::Form { t, z, status }: kernels::Form) -> [Buffer; 3] {
    [t, z, status].map(Buffer::from)
}

impl SchurEngine for Gpu {
    fn schur(&self, problem: Problem, a: &Buffer, domain: Domain) -> [Buffer; 3] {
        let plan = kernels::Plan::choose(self.limits(), problem.batch.into());
        let form = kernels::schur(self, plan, &a.general(problem), domain.into());
        // A function's few launches follow at once, and are submitted together.
        if domain == Domain::Everywhere {
            self.submit();
        }
        buffers(form)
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

    fn eig(
        &self,
        problem: Problem,
        a: &Buffer,
        balances: bool,
        with_vectors: bool,
    ) -> Eigen<Buffer> {
        let plan = kernels::Plan::choose(self.limits(), problem.batch.into());
        let eigen = kernels::eig(self, plan, &a.general(problem), balances, with_vectors);
        self.submit();
        Eigen {
            values: eigen.values.map(Buffer::from),
            vectors: with_vectors.then(|| eigen.vectors.map(Buffer::from)),
            codes: eigen.status.into(),
        }
    }

    fn similarity(&self, problem: Problem, z: &Buffer, m: Buffer, codes: &Buffer) -> [Buffer; 2] {
        let Problem { batch, largest_value } = problem;
        let outputs = eigencube_kernels::similarity(
            self,
            batch.into(),
            &z.memory,
            m.memory,
            &codes.memory,
            largest_value,
        );
        self.submit();
        outputs.map(Buffer::from)
    }

    fn twists(&self, batch: Batch, t: &Buffer, c: &Buffer, tie_tolerance: f64) -> Buffer {
        kernels::twists(self, batch.into(), &t.square(batch), &c.memory, tie_tolerance).into()
    }

    fn eig_core(
        &self,
        batch: Batch,
        lines: [Buffer; 2],
        products: Option<[Buffer; 2]>,
        tie_tolerance: f64,
    ) -> Buffer {
        fn memory(pair: &[Buffer; 2]) -> [&eigencube_kernels::Buffer; 2] {
            pair.each_ref().map(|buffer| &buffer.memory)
        }
        kernels::eig_core(
            self,
            batch.into(),
            memory(&lines),
            products.as_ref().map(memory),
            tie_tolerance,
        )
        .into()
    }

    fn commutator(&self, batch: Batch, t: &Buffer, c: Buffer, tie_tolerance: f64) -> Buffer {
        triangular::commutator(
            self,
            batch.into(),
            &t.square(batch),
            &c.square(batch),
            tie_tolerance,
        )
        .into()
    }

    fn sylvester(
        &self,
        forms: [(Batch, &Buffer); 2],
        codes: [&Buffer; 2],
        c: Buffer,
        tolerance: f64,
    ) -> [Buffer; 2] {
        let forms =
            forms.map(|(batch, t)| (eigencube_kernels::Batch::from(batch), t.square(batch)));
        let c = c.matrices(forms[0].0.order, forms[1].0.order);
        triangular::sylvester(
            self,
            forms.each_ref().map(|(batch, t)| (*batch, t)),
            codes.map(|codes| &codes.memory),
            &c,
            tolerance,
        )
        .map(Buffer::from)
    }

    fn function(
        &self,
        batch: Batch,
        t: &Buffer,
        codes: &Buffer,
        function: &Analytic,
        half: usize,
    ) -> [Buffer; 2] {
        if let &Analytic::Named(named) = function {
            let plan = triangular::Plan::choose(self.limits(), batch.into());
            let value = triangular::function(
                self,
                plan,
                batch.into(),
                &t.square(batch),
                named.into(),
                half,
            );
            return [value, codes.memory.clone()].map(Buffer::from);
        }
        // The caller's closure runs only on the host. A device that has failed gives no words, and is
        // reported by the front end.
        // Candle's launcher can read only what was allocated here, so the codes are copied first.
        let scalars = Extents { rows: 1, cols: 1, ..batch.into() };
        let [_, codes] =
            self.screen_results(scalars, self.collage(scalars, None, &[]), Some(codes), 1.0);
        let download = |buffer: &Buffer, len: usize| {
            let mut words = self.read(&buffer.memory);
            words.resize(len, 0);
            words
        };
        let entry_words =
            eigencube_kernels::Dtype::from(batch.dtype).entry_bytes() / size_of::<u32>();
        let t = host::Buffer::from_words(
            batch.dtype.precision,
            &download(t, batch.count * batch.order.pow(2) * entry_words),
        );
        let codes =
            host::Buffer::Integers(bytemuck::cast_vec(download(&codes, batch.count)).into());
        Host.function(batch, &t, &codes, function, half)
            .map(|output| self.upload(output.as_slice()).into())
    }
}
