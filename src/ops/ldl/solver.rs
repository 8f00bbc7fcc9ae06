//! Solves by the factors.

use eigencube_base::Batch;
use eigencube_base::ldl::{Count, Spec};

use super::factor::{factors, roles};
use crate::engine::Engine;
use crate::engine::blas::Form;
use crate::graph::Role;
use crate::ops::solve::Solver;

impl Solver for Spec {
    fn batch(self) -> Batch {
        self.batch
    }

    fn roles(self) -> [Role; 3] {
        roles(self)
    }

    fn condition<E: Engine>(self, engine: &E, stored: [&E::Buffer<'_>; 3]) -> E::Buffer<'static> {
        engine.count(self, factors(stored), Count::SolveStatus)
    }

    fn substitute<E: Engine>(
        self,
        engine: &E,
        stored: [&E::Buffer<'_>; 3],
        form: Form,
        b: &E::Buffer<'_>,
        cols: usize,
    ) -> E::Buffer<'static> {
        engine.hetrs(self, factors(stored), b, cols, form == Form::Adjoint)
    }

    fn project<E: Engine>(
        self,
        engine: &E,
        m: E::Buffer<'static>,
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        engine.project(self, m, 1.0, status)
    }
}
