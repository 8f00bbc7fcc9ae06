//! What the methods that give a matrix to one cube have in common: how they write its reduction.

use cubecl::prelude::*;
use eigencube_base::status;

use crate::decomp::eigh::tridiagonal::{MatrixState, Reduction};
use crate::dense::householder::Reflector;
use crate::device::cube_pos;
use crate::group::LaneGroup;
use crate::scalar::*;

/// The reduction of a batch, with reflectors of `capacity` entries. Its methods write the part of this cube's matrix,
/// of order `n`.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Output<F: Real, N: Size> {
    factors: Reduction<F, N>,
    state: MatrixState,
    #[cube(comptime)]
    capacity: usize,
}

#[cube]
impl<F: Real, N: Size> Output<F, N> {
    pub fn begin(&mut self, largest: u32, n: usize) {
        if UNIT_POS == 0 {
            self.state.largest[cube_pos()] = largest;
            self.state.status[cube_pos()] = status::OK;
            self.factors.t.off[cube_pos() * n + n - 1] = F::new(0.0);
        }
    }

    pub fn put_scalars(&mut self, k: usize, reflector: &Reflector<F, N>, n: usize) {
        self.factors.t.off[cube_pos() * n + k] = reflector.beta;
        self.factors.q.taus[cube_pos() * n + k] = reflector.tau;
    }

    pub fn put_reflector_entry(&mut self, k: usize, row: usize, entry: Entry<F, N>, n: usize) {
        if row < self.capacity {
            self.factors.q.rows[(cube_pos() * n + k) * self.capacity + row] = entry;
        }
    }

    pub fn put_diagonal(&mut self, row: usize, entry: Entry<F, N>, n: usize) {
        self.factors.t.diagonal[cube_pos() * n + row] = re(entry);
    }
}

/// The largest of the magnitudes that the cube's units hold. It includes a barrier.
#[cube]
pub(super) fn cube_largest(
    magnitude: u32,
    #[comptime] units: usize,
    #[comptime] plane: usize,
) -> u32 {
    let mut partial = Shared::<[u32]>::new_slice(units / plane);
    let group = LaneGroup::full_plane(plane);
    let mut largest = group.greatest::<u32>(magnitude);
    if group.leads() {
        partial[group.cube_index()] = largest;
    }
    sync_cube();
    for other in 0..units / plane {
        largest = max(largest, partial[other]);
    }
    largest
}
