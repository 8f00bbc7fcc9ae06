//! How the reflectors of a reduction are stored, which depends on how they will be applied.

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::device::{Buffer, Gpu};
use crate::scalar::{Entry, Real};

#[derive(Clone, Copy, Debug)]
pub(super) enum BackTransform {
    /// One launch, with columns of up to `capacity` entries in registers.
    Strips { capacity: usize },
    /// Matrix products.
    Panels(Panels),
}

/// The `n − 1` reflectors of a matrix, padded to `count` panels of equal `width`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panels {
    pub count: usize,
    pub width: usize,
}

impl Panels {
    pub fn of(order: usize) -> Self {
        // Wide panels make efficient products, but add to the work.
        let widest = (order / 8).next_power_of_two().clamp(32, 512);
        let reflectors = order.max(2) - 1;
        let count = reflectors.div_ceil(widest);
        Self { count, width: reflectors.div_ceil(count) }
    }
}

/// `Q = H₀ H₁ ⋯`, padded with zeros to the extents that its back-transform asks for.
pub(super) struct Reflectors {
    /// Reflector `k` is row `k`: zeros, a one at `k + 1`, then the rest.
    pub rows: Buffer,
    pub taus: Buffer,
    /// Rows, and taus, per matrix.
    pub count: usize,
    pub back_transform: BackTransform,
}

/// The kernels' side of [`Reflectors`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct ReflectorRows<F: Real, N: Size> {
    pub rows: Box<[Entry<F, N>]>,
    pub taus: Box<[Entry<F, N>]>,
    pub count: usize,
}

impl Reflectors {
    pub fn alloc<F: Real>(gpu: &Gpu, batch: Batch, back_transform: BackTransform) -> Self {
        let (count, len) = match back_transform {
            BackTransform::Strips { capacity } => (batch.order, capacity),
            BackTransform::Panels(panels) => (panels.count * panels.width, batch.order),
        };
        let taus = batch.count * count * batch.dtype.parts();
        Self { rows: gpu.alloc::<F>(taus * len), taus: gpu.alloc::<F>(taus), count, back_transform }
    }

    pub fn arg<F: Real, N: Size>(&self) -> ReflectorRowsLaunch<F, N> {
        ReflectorRowsLaunch::new(self.rows.arg::<F>(), self.taus.arg::<F>(), self.count)
    }
}
