//! The steps on a triangular factor, on the kernels.

use eigencube_base::ties::Ties;
use eigencube_base::{Batch, Shape};
use eigencube_kernels::Gpu;
use eigencube_kernels::matfun::triangular;

use super::buffer::{Buffer, memory};
use crate::engine::blas::Blas;
use crate::engine::fused::triangular::{Analytic, Pass, PerEigenvalue, TriangularSteps};
use crate::engine::host::{self, Host};
use crate::types::status::Failure;

impl<'a> From<PerEigenvalue<'a, Buffer>> for triangular::PerEigenvalue<'a> {
    fn from(PerEigenvalue { scales, levels }: PerEigenvalue<'a, Buffer>) -> Self {
        Self { scales: &scales.memory, levels: &levels.memory }
    }
}

impl TriangularSteps for Gpu {
    fn complex_form(&self, batch: Batch, form: [&Buffer; 2]) -> [Buffer; 2] {
        triangular::complex_form(self, form.map(|factor| factor.matrices(batch)).each_ref())
            .map(Buffer::from)
    }

    fn decouple(
        &self,
        batch: Batch,
        operands: [&Buffer; 2],
        per_eigenvalue: PerEigenvalue<Buffer>,
        ties: Ties,
    ) -> [Buffer; 3] {
        triangular::decouple(self, batch, memory(operands), per_eigenvalue.into(), ties)
            .map(Buffer::from)
    }

    fn resolve_rows(
        &self,
        batch: Batch,
        [s, lengths]: [&Buffer; 2],
        c: Buffer,
        per_eigenvalue: PerEigenvalue<Buffer>,
        ties: Ties,
    ) -> Buffer {
        triangular::resolve_rows(
            self,
            batch,
            memory([s, &c, lengths]),
            per_eigenvalue.into(),
            ties,
        );
        c
    }

    fn commutator(
        &self,
        batch: Batch,
        t: &Buffer,
        c: Buffer,
        scales: &Buffer,
        ties: Ties,
    ) -> Buffer {
        triangular::commutator(self, [&t.matrices(batch), &c.matrices(batch)], &scales.memory, ties)
            .into()
    }

    fn scale_by_eigenvalues(
        &self,
        shape: Shape,
        x: Option<&Buffer>,
        scales: [&Buffer; 2],
    ) -> Buffer {
        triangular::scale_by_eigenvalues(self, shape, x.map(|x| &x.memory), memory(scales)).into()
    }

    fn check_growth(
        &self,
        shape: Shape,
        norms: [&Buffer; 2],
        status: &Buffer,
        bound: f64,
        failure: Failure,
    ) -> Buffer {
        triangular::check_growth(self, shape, memory(norms), &status.memory, bound, failure as u32)
            .into()
    }

    fn function(
        &self,
        batch: Batch,
        t: &Buffer,
        status: &Buffer,
        function: &Analytic,
        pass: Pass,
    ) -> [Buffer; 2] {
        if let &Analytic::Named(named) = function {
            let (plan, half) =
                (triangular::Plan::choose(self.limits(), batch), pass.leading_order(batch.order));
            let value = triangular::function(self, plan, &t.matrices(batch), named, half);
            return [value, status.memory.clone()].map(Buffer::from);
        }
        // The caller's closure runs only on the host. A device that has failed gives no words, and is
        // reported by the front end.
        // Candle's launcher can read only what was allocated here, so the status is copied first.
        let scalars = Shape { rows: 1, cols: 1, ..batch.into() };
        let [_, status] =
            self.check_output(scalars, self.geam(scalars, None, &[]), Some(status), 1.0);
        let download = |buffer: &Buffer, len: usize| {
            let mut words = self.read(&buffer.memory);
            words.resize(len, 0);
            words
        };
        let words = batch.entries() * batch.dtype.entry_bytes() / size_of::<u32>();
        let t = host::Buffer::from_words(batch.dtype.precision, &download(t, words));
        let status =
            host::Buffer::Integers(bytemuck::cast_vec(download(&status, batch.count)).into());
        Host.function(batch, &t, &status, function, pass)
            .map(|output| self.upload(output.as_slice()).into())
    }
}
