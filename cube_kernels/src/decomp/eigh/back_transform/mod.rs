//! From the eigenvectors of `T = Qᴴ A Q` to those of `A`.

mod panels;
mod strips;

pub(super) use self::panels::Panels;
use super::tridiagonal::Reflectors;
use super::{Decomposition, publish};
use crate::scalar::Real;
use crate::{Batch, Buffer, Gpu};

#[derive(Clone, Copy, Debug)]
pub(super) enum BackTransform {
    /// One launch, with columns of up to `capacity` entries in registers.
    Strips { capacity: usize },
    /// Matrix products.
    Panels(Panels),
}

impl BackTransform {
    /// How many reflectors it wants stored per matrix, and how many entries for each.
    pub fn reflector_extents(self, order: usize) -> (usize, usize) {
        match self {
            Self::Strips { capacity } => (order, capacity),
            Self::Panels(panels) => (panels.reflectors(), order),
        }
    }
}

/// Fills `output.vectors` with `Q` times the real `unsorted` columns, each at its rank and oriented.
pub(super) fn apply<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    reflectors: &Reflectors,
    unsorted: Buffer,
    ranks: &Buffer,
    output: &Decomposition,
) {
    match reflectors.back_transform {
        BackTransform::Strips { capacity } => {
            strips::apply::<F>(gpu, batch, capacity, reflectors, &unsorted, ranks, output)
        }
        BackTransform::Panels(panels) => {
            publish::sort_columns::<F>(gpu, batch, unsorted, ranks, &output.vectors);
            panels::apply::<F>(gpu, batch, panels, reflectors, &output.vectors);
            publish::orient_columns::<F>(gpu, batch, output);
        }
    }
}
