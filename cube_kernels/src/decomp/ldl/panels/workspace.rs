//! What the steps of a round share.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;

use crate::device::Buffer;
use crate::view::Matrices;

/// The most columns in a panel.
pub(super) const PANEL: usize = 32;

/// Everything is dense over the batch.
pub(super) struct Workspace {
    pub spec: Spec,
    /// How many all rounds together must eliminate.
    pub columns: usize,
    pub entries: Matrices,
    pub pivots: Buffer,
    /// The panel's `PANEL` columns of `L·D`, each as a row.
    pub products: Matrices,
    /// For each column of the panel, the one that has come to its place. Then for each, where it went itself.
    pub moves: Buffer,
}

/// A word per matrix: the columns that were done before a round, and after it.
pub(super) struct Round {
    pub start: Buffer,
    pub end: Buffer,
}

impl Round {
    pub fn arg(&self) -> BoundsLaunch {
        BoundsLaunch::new(self.start.arg::<u32>(), self.end.arg::<u32>())
    }
}

/// The kernels' side of a [`Round`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Bounds {
    pub starts: Box<[u32]>,
    pub ends: Box<[u32]>,
}
