//! Steps on batches of square matrices that several ops share.

use eigencube_base::solve::Weights;
use eigencube_base::{Batch, GemmShape, Shape};

use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::blas::Term;

/// The Frobenius norm of each matrix of this `shape`.
pub(super) fn norm<E: Engine>(engine: &E, shape: Shape, m: &E::Buffer<'_>) -> E::Buffer<'static> {
    let column = Shape { rows: shape.cols, cols: 1, ..shape.real_row() };
    engine.column_norms(column, Plain, &engine.column_norms(shape, Plain, m))
}

/// An engine, with the shape that its operands have.
pub(super) struct Algebra<'a, E> {
    pub engine: &'a E,
    pub batch: Batch,
}

impl<E: Engine> Algebra<'_, E> {
    pub fn product(
        &self,
        forms: [Form; 2],
        left: &E::Buffer<'_>,
        right: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        self.engine.gemm(GemmShape::square(self.batch), forms, left, right)
    }

    pub fn term<'a, B>(&self, form: Form, matrices: &'a B) -> Term<'a, B> {
        Term::new(matrices, form, self.batch)
    }

    pub fn sum(&self, terms: &[Term<E::Buffer<'_>>]) -> E::Buffer<'static> {
        self.engine.geam(self.batch.into(), None, terms)
    }

    pub fn plus_identity(&self, terms: &[Term<E::Buffer<'_>>]) -> E::Buffer<'static> {
        self.engine.geam(self.batch.into(), Some(0), terms)
    }

    /// `Mᴴ` with its rows and its columns in reverse, which keeps a Schur form upper triangular.
    pub fn reversed_adjoint(&self, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.sum(&[Term { reversed: [true; 2], ..self.term(Adjoint, m) }])
    }

    pub fn reversed_columns(&self, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.sum(&[Term { reversed: [false, true], ..self.term(Plain, m) }])
    }

    /// A real number for each column, in reverse.
    pub fn reversed_row(&self, row: &E::Buffer<'_>) -> E::Buffer<'static> {
        let shape = self.batch.shape().real_row();
        self.engine.geam(
            shape,
            None,
            &[Term { reversed: [false, true], ..Term::new(row, Plain, shape) }],
        )
    }

    /// `H + (M + Mᴴ)/2`, which is exactly Hermitian if `H` is.
    pub fn add_hermitian_part(
        &self,
        h: &E::Buffer<'static>,
        m: &E::Buffer<'static>,
    ) -> E::Buffer<'static> {
        self.sum(&[
            self.term(Plain, m).times(0.5),
            self.term(Adjoint, m).times(0.5),
            self.term(Plain, h),
        ])
    }

    /// Dense, and the caller's to overwrite.
    pub fn copy(&self, form: Form, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.sum(&[self.term(form, m)])
    }

    /// `(M + Mᴴ)/2`.
    pub fn hermitian_part(&self, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.triangles(m, Weights::HERMITIAN_PART)
    }

    /// A weighted sum of the triangles of `M` and of its adjoint.
    pub fn triangles(&self, m: &E::Buffer<'_>, weights: Weights) -> E::Buffer<'static> {
        self.engine.combine_triangles(self.batch.into(), Plain, m, weights)
    }

    /// `D M D⁻¹` for a `sign` of 1, or `D⁻¹ M D` for −1. The `exponents` are log₂ of `D`.
    pub fn rescale(
        &self,
        exponents: &E::Buffer<'_>,
        sign: i32,
        m: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        self.engine.rescale(self.batch.into(), Plain, m, [(exponents, sign), (exponents, -sign)])
    }

    /// `Zᴴ M Z`, where `M` enters in its `form`.
    pub fn to_basis(&self, z: &E::Buffer<'_>, form: Form, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.product([Plain; 2], &self.product([Adjoint, form], z, m), z)
    }

    /// `Z M Zᴴ`.
    pub fn out_of_basis(
        &self,
        z: &E::Buffer<'_>,
        form: Form,
        m: E::Buffer<'static>,
    ) -> E::Buffer<'static> {
        let left = self.product([Plain, form], z, &m);
        drop(m);
        self.product([Plain, Adjoint], &left, z)
    }

    /// Of twice the order.
    pub fn doubled(&self) -> Batch {
        Batch { order: 2 * self.batch.order, ..self.batch }
    }

    /// `[[A, E], [0, A]]`, whose functions have their derivative at `A` along `E` as their upper right block.
    pub fn block_triangle<'a>(&self, a: &E::Buffer<'a>, e: &E::Buffer<'a>) -> E::Buffer<'static> {
        let terms = [(a, 0, 0), (e, 0, 1), (a, 1, 1)]
            .map(|(block, down, right)| self.term(Plain, block).moved(down, right));
        self.engine.geam(self.doubled().into(), None, &terms)
    }

    /// One of the four blocks of matrices of twice the order.
    pub fn block<'a, B>(&self, doubled: &'a B, position: [isize; 2]) -> Term<'a, B> {
        let corner = position.map(|blocks| -blocks * self.batch.order.cast_signed());
        Term { corner, ..Term::new(doubled, Plain, self.doubled()) }
    }
}
