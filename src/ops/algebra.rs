//! Steps on batches of square matrices that several ops share.

use crate::Uplo;
use crate::engine::Form::{
    Adjoint, Plain, {self},
};
use crate::engine::dense::{Extents, Piece};
use crate::engine::ldl::{Count, Factors, Spec};
use crate::engine::{Batch, Engine, Product};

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
        self.engine.matmul(self.batch.product(forms[0], forms[1]), left, right)
    }

    pub fn piece<'a, B>(&self, form: Form, matrices: &'a B) -> Piece<'a, B> {
        Piece::new(matrices, form, self.batch)
    }

    pub fn sum(&self, pieces: &[Piece<E::Buffer<'_>>]) -> E::Buffer<'static> {
        self.engine.collage(self.batch.into(), None, pieces)
    }

    /// `D M D⁻¹` for a `sign` of 1, or `D⁻¹ M D` for −1. The `tilts` are log₂ of `D`, and `M` enters in its `form`.
    pub fn tilt(
        &self,
        tilts: &E::Buffer<'_>,
        sign: i32,
        form: Form,
        m: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        self.engine.rescale(self.batch.into(), form, m, [(tilts, sign), (tilts, -sign)])
    }

    /// `Zᴴ M Z`, where `M` enters in its `form`.
    pub fn enter(&self, z: &E::Buffer<'_>, form: Form, m: &E::Buffer<'_>) -> E::Buffer<'static> {
        self.product([Plain; 2], &self.product([Adjoint, form], z, m), z)
    }

    /// `Z M Zᴴ`.
    pub fn leave(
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

    /// `A⁻¹` and its codes. If it `screens`, a matrix whose inverse would have no correct digit is singular.
    ///
    /// On `[[0, Aᴴ], [A, 0]]`, Bunch–Kaufman pivoting is Gaussian elimination of `A` with partial pivoting:
    /// every pivot is a pair around the largest entry of a row or column.
    pub fn inverse(&self, a: &E::Buffer<'_>, screens: bool) -> [E::Buffer<'static>; 2] {
        let (engine, n, batch) = (self.engine, self.batch.order, self.doubled());
        let spec = Spec::intermediate(batch, Uplo::Lower);
        let bordered = engine.collage(batch.into(), None, &[self.piece(Plain, a).moved(1, 0)]);
        let [entries, pivots, codes] = engine.factor(spec, &bordered, batch.order);
        drop(bordered);
        let factors = Factors { entries: &entries, pivots: &pivots, codes: &codes };
        let screened = screens.then(|| engine.count(spec, factors, Count::SolveCode));
        let tall = Extents { cols: n, ..batch.into() };
        let sides = engine.collage(tall, Some(n), &[]);
        let solution = engine.solve(spec, factors, &sides, n, false);
        drop((entries, sides));
        engine.screen_results(
            self.batch.into(),
            self.sum(&[Piece::new(&solution, Plain, tall)]),
            Some(screened.as_ref().unwrap_or(&codes)),
            spec.largest_value,
        )
    }
}

impl Extents {
    /// The product of this shape whose inner dimension is `depth`.
    pub(super) fn product(self, depth: usize, [left, right]: [Form; 2]) -> Product {
        let Self { count, rows, cols, dtype } = self;
        Product { count, rows, cols, depth, dtype, left, right }
    }
}
