//! The primitives of dense matrices on the kernels.

use eigencube_kernels::Gpu;
use eigencube_kernels::dense::check::Results;
use eigencube_kernels::dense::{
    check as screen, geam as collage, interleave, norms, parts, rescale,
};

use super::Buffer;
use crate::engine::Form;
use crate::engine::dense::{DenseEngine, Exponents, Extents, Piece};

impl From<Extents> for parts::Extents {
    fn from(Extents { count, rows, cols, dtype }: Extents) -> Self {
        Self { count, rows, cols, precision: dtype.precision.into() }
    }
}

impl From<Extents> for Results {
    fn from(Extents { count, rows, cols, dtype }: Extents) -> Self {
        Self { count, scalars: rows * cols * dtype.parts(), precision: dtype.precision.into() }
    }
}

impl DenseEngine for Gpu {
    fn join(&self, extents: Extents, re: &Buffer, im: &Buffer) -> Buffer {
        let [re, im] = [re, im].map(|part| part.matrices(extents.rows, extents.cols));
        parts::join(self, extents.into(), &re, &im).into()
    }

    fn split(&self, extents: Extents, complex: &Buffer) -> [Buffer; 2] {
        parts::split(self, extents.into(), &complex.matrices(extents.rows, extents.cols))
            .map(Buffer::from)
    }

    fn collage(
        &self,
        extents: Extents,
        identity: Option<usize>,
        pieces: &[Piece<Buffer>],
    ) -> Buffer {
        let piece =
            |&Piece { matrices, form, weight, extents, corner, reversed }: &Piece<Buffer>| {
                collage::Piece {
                    matrices: matrices.operand(form, extents[0], extents[1]),
                    weight,
                    extents,
                    corner,
                    reversed,
                }
            };
        let pieces: Vec<_> = pieces.iter().map(piece).collect();
        collage::collage(self, extents.into(), extents.dtype.complex, identity, &pieces).into()
    }

    fn rescale(
        &self,
        extents: Extents,
        form: Form,
        x: &Buffer,
        exponents: [Exponents<Buffer>; 2],
    ) -> Buffer {
        let x = x.operand(form, extents.rows, extents.cols);
        let exponents = exponents.map(|(lines, factor)| (&lines.memory, factor));
        rescale::rescale(self, extents.into(), extents.dtype.complex, &x, exponents).into()
    }

    fn interleave_rows(&self, extents: Extents, x: &Buffer, groups: usize) -> Buffer {
        let x = x.matrices(extents.rows, extents.cols);
        interleave::interleave_rows(self, extents.into(), extents.dtype.complex, &x, groups).into()
    }

    fn column_norms(&self, extents: Extents, x: &Buffer) -> Buffer {
        let x = x.matrices(extents.rows, extents.cols);
        norms::column_norms(self, extents.into(), extents.dtype.complex, &x).into()
    }

    fn screen_results(
        &self,
        extents: Extents,
        x: Buffer,
        codes: Option<&Buffer>,
        largest_value: f64,
    ) -> [Buffer; 2] {
        let codes = screen::screen(
            self,
            extents.into(),
            &x.memory,
            codes.map(|codes| &codes.memory),
            largest_value,
        );
        [x, codes.into()]
    }

    fn zero_failed(&self, extents: Extents, x: Buffer, codes: &Buffer) -> Buffer {
        screen::zero_failed(self, extents.into(), &x.memory, &codes.memory);
        x
    }
}
