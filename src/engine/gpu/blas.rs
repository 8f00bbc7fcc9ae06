//! Products and sums on the kernels.

use eigencube_base::solve::{Triangle, Weights};
use eigencube_base::{Batch, GemmShape, Shape};
use eigencube_kernels::Gpu;
use eigencube_kernels::dense::{
    check, congruence, dgmm, geam, gemm, interleave, larnv, laswp, norms, parts, rescale, select,
    triangles, trsm,
};

use super::buffer::{Buffer, memory};
use crate::engine::blas::{Blas, Core, Exponents, Form, Lines, Term};
use crate::engine::host::{self, Host};

impl Blas for Gpu {
    fn gemm(&self, shape: GemmShape, forms: [Form; 2], a: &Buffer, b: &Buffer) -> Buffer {
        gemm::product(self, &a.operand(forms[0], shape.left()), &b.operand(forms[1], shape.right()))
            .into()
    }

    fn geam(&self, shape: Shape, identity: Option<usize>, terms: &[Term<Buffer>]) -> Buffer {
        let term = |&Term { matrices, form, weight, shape, corner, reversed }: &Term<Buffer>| {
            geam::Term { matrices: matrices.operand(form, shape), weight, corner, reversed }
        };
        geam::geam(self, shape, identity, &terms.iter().map(term).collect::<Vec<_>>()).into()
    }

    fn combine_triangles(&self, shape: Shape, form: Form, x: &Buffer, weights: Weights) -> Buffer {
        triangles::combine(self, &x.operand(form, shape), weights).into()
    }

    fn trsm(
        &self,
        shape: Shape,
        triangle: Triangle,
        forms: [Form; 2],
        a: &Buffer,
        b: &Buffer,
    ) -> Buffer {
        let x = laswp::copy(self, &b.operand(forms[1], shape));
        trsm::trsm(self, triangle, &a.operand(forms[0], Shape { cols: shape.rows, ..shape }), &x);
        x.into()
    }

    fn unpermute_rows(
        &self,
        shape: Shape,
        x: &Buffer,
        origins: &Buffer,
        status: &Buffer,
    ) -> Buffer {
        laswp::backward(
            self,
            &x.matrices(shape),
            &origins.memory,
            &status.memory,
            laswp::Fill::Zero,
        )
        .into()
    }

    fn congruence(&self, batch: Batch, v: &Buffer, core: Core<Buffer>, status: &Buffer) -> Buffer {
        let core = match core {
            Core::Diagonal(diagonal) => congruence::Core::Diagonal(diagonal.memory),
            Core::Full(full) => congruence::Core::Full(full.memory),
        };
        congruence::congruence(self, &v.matrices(batch), core, &status.memory).into()
    }

    fn dgmm(&self, shape: Shape, x: &Buffer, lines: Lines, factors: &Buffer) -> Buffer {
        dgmm::dgmm(self, &x.matrices(shape), &factors.memory, lines == Lines::Rows).into()
    }

    fn larnv(&self, shape: Shape, first: u32) -> Buffer {
        larnv::larnv(self, shape, first).into()
    }

    fn column_norms(&self, shape: Shape, form: Form, x: &Buffer) -> Buffer {
        norms::column_norms(self, &x.operand(form, shape)).into()
    }

    fn rescale(
        &self,
        shape: Shape,
        form: Form,
        x: &Buffer,
        exponents: [Exponents<Buffer>; 2],
    ) -> Buffer {
        let exponents = exponents.map(|(exponents, factor)| (&exponents.memory, factor));
        rescale::rescale(self, &x.operand(form, shape), exponents).into()
    }

    fn interleave_rows(&self, shape: Shape, x: &Buffer, groups: usize) -> Buffer {
        interleave::interleave_rows(self, &x.matrices(shape), groups).into()
    }

    fn join(&self, shape: Shape, re: &Buffer, im: &Buffer) -> Buffer {
        parts::join(self, &re.matrices(shape.real()), &im.matrices(shape.real())).into()
    }

    fn split(&self, shape: Shape, complex: &Buffer) -> [Buffer; 2] {
        parts::split(self, &complex.matrices(shape)).map(Buffer::from)
    }

    fn check_output(
        &self,
        shape: Shape,
        x: Buffer,
        status: Option<&Buffer>,
        largest_value: f64,
    ) -> [Buffer; 2] {
        let status = status.map(|status| &status.memory);
        let status = check::check_output(self, &x.matrices(shape), status, largest_value);
        [x, status.into()]
    }

    fn zero_failed(&self, shape: Shape, x: Buffer, status: &Buffer) -> Buffer {
        check::zero_failed(self, &x.matrices(shape), &status.memory);
        x
    }

    fn download(&self, shape: Shape, x: &Buffer) -> Option<Vec<f64>> {
        Host.download(
            shape,
            &host::Buffer::from_words(shape.dtype.precision, &self.read(&x.memory)),
        )
    }

    fn may_have_failed(&self, count: usize, status: &Buffer) -> bool {
        select::may_have_failed(self, &status.memory, count)
    }

    fn replace_failed(&self, shape: Shape, both: [&Buffer; 2], status: &Buffer) -> Buffer {
        let words = shape.rows * shape.cols * shape.dtype.entry_bytes() / size_of::<u32>();
        select::replace_failed(self, [shape.count, words], memory(both), &status.memory).into()
    }
}
