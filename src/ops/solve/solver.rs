//! What a solve asks of a factorisation.

use eigencube_base::{Batch, Shape};
use serde::Serialize;

use crate::engine::Engine;
use crate::engine::blas::Form;
use crate::graph::Role;

/// A method, with the sizes of its matrices. Its `factors` are the entries, the pivots and the status.
pub(crate) trait Solver: Copy + Serialize + Send + Sync + 'static {
    fn batch(self) -> Batch;

    /// Of the factors. One that the method lacks is a source.
    fn roles(self) -> [Role; 3];

    /// The status that solves start from, which also says whether they would have a correct digit.
    fn condition<E: Engine>(self, engine: &E, factors: [&E::Buffer<'_>; 3]) -> E::Buffer<'static>;

    /// `A⁻¹B`, where `A` enters in its `form`. It means nothing for a matrix that has failed.
    fn substitute<E: Engine>(
        self,
        engine: &E,
        factors: [&E::Buffer<'_>; 3],
        form: Form,
        b: &E::Buffer<'_>,
        cols: usize,
    ) -> E::Buffer<'static>;

    /// Whether [`solution_status`](Self::solution_status) could say more than these `conditions`.
    fn judges_solutions<E: Engine>(self, _engine: &E, _conditions: &E::Buffer<'_>) -> bool {
        false
    }

    /// The status of each solution `x`, if that says more than the `conditions` of their matrices.
    fn solution_status<E: Engine>(
        self,
        _engine: &E,
        _factors: [&E::Buffer<'_>; 3],
        _form: Form,
        _x: (Shape, &E::Buffer<'_>),
        _conditions: &E::Buffer<'_>,
    ) -> Option<E::Buffer<'static>> {
        None
    }

    /// From the gradient of a general matrix to that of the matrix that was factored, whose factors have this `status`.
    fn project<E: Engine>(
        self,
        engine: &E,
        m: E::Buffer<'static>,
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static>;
}
