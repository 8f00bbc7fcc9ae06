//! The primitives of triangular factors on the kernels.

use eigencube_kernels::Gpu;
use eigencube_kernels::matfun::triangular;

use super::{Buffer, memory};
use crate::engine::Batch;
use crate::engine::dense::{DenseEngine, Extents};
use crate::engine::host::{
    Host, {self},
};
use crate::engine::ties::Ties;
use crate::engine::triangular::{Analytic, Lines, Pass, TriangularEngine};

impl<'a> From<Lines<'a, Buffer>> for triangular::Lines<'a> {
    fn from(Lines { scales, levels }: Lines<'a, Buffer>) -> Self {
        Self { scales: &scales.memory, levels: &levels.memory }
    }
}

impl TriangularEngine for Gpu {
    fn complex_form(&self, batch: Batch, form: [&Buffer; 2]) -> [Buffer; 2] {
        let form = form.map(|factor| factor.square(batch));
        triangular::complex_form(self, batch.into(), form.each_ref()).map(Buffer::from)
    }

    fn decouple(
        &self,
        batch: Batch,
        operands: [&Buffer; 2],
        lines: Lines<Buffer>,
        ties: Ties,
    ) -> [Buffer; 3] {
        triangular::decouple(self, batch.into(), memory(operands), lines.into(), ties.into())
            .map(Buffer::from)
    }

    fn resolve_rows(
        &self,
        batch: Batch,
        [s, lengths]: [&Buffer; 2],
        c: Buffer,
        lines: Lines<Buffer>,
        ties: Ties,
    ) -> Buffer {
        triangular::resolve_rows(
            self,
            batch.into(),
            memory([s, &c, lengths]),
            lines.into(),
            ties.into(),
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
        let operands = [&t.square(batch), &c.square(batch)];
        triangular::commutator(self, batch.into(), operands, &scales.memory, ties.into()).into()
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
            memory(codes),
            &c,
            tolerance,
        )
        .map(Buffer::from)
    }

    fn weigh_by_scales(
        &self,
        extents: Extents,
        x: Option<&Buffer>,
        scales: [&Buffer; 2],
    ) -> Buffer {
        let x = x.map(|x| &x.memory);
        triangular::weigh_by_scales(self, extents.into(), extents.dtype.complex, x, memory(scales))
            .into()
    }

    fn screen_growth(
        &self,
        extents: Extents,
        norms: [&Buffer; 2],
        codes: &Buffer,
        bound: f64,
    ) -> Buffer {
        triangular::screen_growth(self, extents.into(), memory(norms), &codes.memory, bound).into()
    }

    fn function(
        &self,
        batch: Batch,
        t: &Buffer,
        codes: &Buffer,
        function: &Analytic,
        pass: Pass,
    ) -> [Buffer; 2] {
        if let &Analytic::Named(named) = function {
            let plan = triangular::Plan::choose(self.limits(), batch.into());
            let value = triangular::function(
                self,
                plan,
                batch.into(),
                &t.square(batch),
                named.into(),
                pass.leading_order(batch.order),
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
        Host.function(batch, &t, &codes, function, pass)
            .map(|output| self.upload(output.as_slice()).into())
    }
}
