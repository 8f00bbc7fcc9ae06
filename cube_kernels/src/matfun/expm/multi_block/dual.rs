//! The matrices that pass between launches.

use eigencube_base::Batch;

use crate::device::{Buffer, Gpu};
use crate::view::Matrices;

/// Dense matrices, and their derivatives if those are wanted.
pub(super) struct Dual {
    pub value: Matrices,
    pub derivative: Option<Matrices>,
}

impl Dual {
    pub fn batch(&self) -> Batch {
        self.value.batch()
    }

    pub fn alloc_like(&self, gpu: &Gpu) -> Self {
        let alloc = |layer: &Matrices| Matrices::alloc(gpu, layer.shape());
        Self { value: alloc(&self.value), derivative: self.derivative.as_ref().map(alloc) }
    }

    pub fn layers(&self) -> usize {
        1 + usize::from(self.derivative.is_some())
    }

    /// Layer 0 is the value, and layer 1 its derivative.
    pub fn layer(&self, layer: usize) -> &Matrices {
        if layer == 0 { &self.value } else { self.last() }
    }

    /// The layer that the caller asked for.
    pub fn last(&self) -> &Matrices {
        self.derivative.as_ref().unwrap_or(&self.value)
    }
}

/// What [`squaring`](super::super::squaring) works on.
pub(super) struct Split {
    pub f: Dual,
    /// A number per row. Before the first squaring it is not written, and counts as ones.
    pub d: Buffer,
    /// Of each diagonal entry, in roundings. Both copies share them, and until then they count as zeros.
    pub errors: Buffer,
}
