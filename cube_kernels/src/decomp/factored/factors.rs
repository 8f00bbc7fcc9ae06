//! The factors of a system, as views.

use eigencube_base::solve::{Factor, Method, System, Triangle};

use super::indices::{Indices, IndicesLaunch};
use crate::device::Buffer;
use crate::view::Matrices;

/// The lower and the upper factor.
pub(super) type Triangles = [Option<(Triangle, Matrices)>; 2];

#[derive(Clone, Debug)]
pub struct Factors {
    pub system: System,
    /// As they are stored, so LU's are the transposes of its factors.
    pub entries: Matrices,
    /// Those of LU, and otherwise any buffer. Kernels index by them, so only [`lu`](crate::decomp::lu) may make them.
    pub indices: Buffer,
}

impl Factors {
    /// Panics unless they are those of the system's batch.
    pub(super) fn triangles(&self) -> Triangles {
        assert_eq!(self.entries.batch(), self.system.batch);
        let stored = if self.is_lu() { self.entries.transposed() } else { self.entries.clone() };
        let view = |Factor { triangle, adjoint }| {
            (triangle, if adjoint { stored.adjoint() } else { stored.clone() })
        };
        self.system.factors().map(|factor| factor.map(view))
    }

    pub(super) fn is_lu(&self) -> bool {
        self.system.method == Method::Lu
    }

    pub(super) fn indices(&self) -> IndicesLaunch {
        match self.is_lu() {
            true => Indices::of(&self.indices, self.system.batch.shape(), self.system.adjoint),
            false => Indices::none(&self.indices),
        }
    }
}
