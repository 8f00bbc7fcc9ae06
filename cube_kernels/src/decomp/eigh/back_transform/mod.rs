//! From the eigenvectors of `T = Qᴴ A Q` to those of `A`.

mod panels;
mod strips;

use eigencube_base::Batch;

use super::output;
use super::problem::Decomposition;
use super::reflectors::{BackTransform, Reflectors};
use crate::device::{Buffer, Gpu};
use crate::scalar::Real;
use crate::view::Matrices;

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
            output::sort_columns::<F>(gpu, batch, unsorted, ranks, &output.vectors);
            panels::apply(gpu, panels, reflectors, &Matrices::dense(output.vectors.clone(), batch));
            output::orient_columns::<F>(gpu, batch, output);
        }
    }
}
