//! A factorisation, as the ops hold it.

use std::sync::OnceLock;

use eigencube_base::solve::System;

use super::float::Float;

/// The `spec` has the method and its sizes. Any tensor stands in for pivots or a status that the method lacks.
#[derive(Clone, Debug)]
pub(crate) struct Factorization<T, S> {
    /// Widened and packed: what gradients flow to.
    pub source: T,
    pub entries: T,
    pub pivots: T,
    pub status: T,
    /// The status that solves start from. The first solve finds it.
    pub solve_status: OnceLock<T>,
    pub spec: S,
    /// The dtype that the matrices came in.
    pub stored: Float,
}

/// That of LU, of Cholesky's method or of a triangular view.
pub(crate) type Triangles<T> = Factorization<T, System>;

impl<T: Clone, S> Factorization<T, S> {
    /// The entries, the pivots, the status and the source.
    pub fn inputs(&self) -> [T; 4] {
        [&self.entries, &self.pivots, &self.status, &self.source].map(T::clone)
    }

    /// Makes solves refuse only what the factors' own status does.
    pub fn allow_ill_conditioned(&mut self) {
        self.solve_status = self.status.clone().into();
    }
}
