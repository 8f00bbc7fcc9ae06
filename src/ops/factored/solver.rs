//! Solves by triangles.

use eigencube_base::lu::indices_len;
use eigencube_base::solve::{Method, System, Weights};
use eigencube_base::{Batch, Shape};

use crate::engine::Engine;
use crate::engine::blas::Form::{self, Adjoint, Plain};
use crate::engine::lapack::Sides;
use crate::graph::Role;
use crate::ops::solve::Solver;

pub(super) fn in_form(system: System, form: Form) -> System {
    System { adjoint: form == Adjoint, ..system }
}

impl Solver for System {
    fn batch(self) -> Batch {
        self.batch
    }

    fn roles(self) -> [Role; 3] {
        let entries = Role::matrices(self.batch);
        match self.method {
            Method::Lu => [entries, Role::Integers(indices_len(self.batch.order)), Role::Status],
            Method::Cholesky => [entries, Role::Source, Role::Status],
            Method::Triangular(_) => [entries, Role::Source, Role::Source],
        }
    }

    fn condition<E: Engine>(
        self,
        engine: &E,
        [factors @ .., status]: [&E::Buffer<'_>; 3],
    ) -> E::Buffer<'static> {
        let has_status = !matches!(self.method, Method::Triangular(_));
        engine.condition(self, factors, has_status.then_some(status))
    }

    fn substitute<E: Engine>(
        self,
        engine: &E,
        [factors @ .., _]: [&E::Buffer<'_>; 3],
        form: Form,
        b: &E::Buffer<'_>,
        cols: usize,
    ) -> E::Buffer<'static> {
        engine.getrs(in_form(self, form), factors, Sides::Given(b, cols))
    }

    fn judges_solutions<E: Engine>(self, engine: &E, conditions: &E::Buffer<'_>) -> bool {
        engine.may_be_marginal(self.batch, conditions)
    }

    fn solution_status<E: Engine>(
        self,
        engine: &E,
        [factors @ .., _]: [&E::Buffer<'_>; 3],
        form: Form,
        x: (Shape, &E::Buffer<'_>),
        conditions: &E::Buffer<'_>,
    ) -> Option<E::Buffer<'static>> {
        Some(engine.solution_status(in_form(self, form), factors, x, conditions))
    }

    fn project<E: Engine>(
        self,
        engine: &E,
        m: E::Buffer<'static>,
        _: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let weights = match self.method {
            Method::Lu => return m,
            Method::Cholesky => Weights::HERMITIAN_PART,
            Method::Triangular(triangle) => Weights::of(triangle),
        };
        engine.combine_triangles(self.batch.into(), Plain, &m, weights)
    }
}
