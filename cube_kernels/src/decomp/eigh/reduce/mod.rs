//! Householder reduction to a real tridiagonal. Its `n` dependent steps dominate, so each method
//! keeps the matrix as near as it fits: in registers, in shared memory, or in global memory.

mod dealt;
mod packed;
mod panels;
mod registers;
pub(super) mod staged;
mod streamed;
mod tail;

use cubecl::prelude::*;

pub(super) use self::dealt::Deal;
pub(super) use self::packed::Packing;
pub(super) use self::panels::panels_fit;
pub(super) use self::registers::Grid;
use super::Problem;
use super::back_transform::BackTransform;
use super::tridiagonal::Reduced;
use crate::dense::householder::Reflector;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Gpu, status};

/// How one cube holds a matrix of order up to `capacity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Residence {
    pub(super) capacity: usize,
    pub(super) storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Storage {
    Registers(Grid),
    Packed(Packing),
}

pub(super) fn in_one_cube<F: Real>(gpu: &Gpu, residence: Residence, problem: &Problem) -> Reduced {
    let batch = problem.batch;
    let reduced =
        Reduced::alloc::<F>(gpu, batch, BackTransform::Strips { capacity: residence.capacity });
    let Reduced { tridiagonal, reflectors } = &reduced;
    let units = match residence.storage {
        Storage::Registers(grid) => grid.units(),
        Storage::Packed(packing) => packing.units(),
    };
    // SAFETY: `eigh_with` checked the input, and that `residence` holds its order. The rest was
    // just allocated for `batch`, with `n` reflectors of `capacity` entries per matrix.
    unsafe {
        reduce_in_cube::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count),
            cube_dim(units),
            batch.dtype.parts(),
            problem.lower.buffer.arg::<F>(),
            problem.lower.view(),
            OutputLaunch::new(
                tridiagonal.diagonal.arg::<F>(),
                tridiagonal.off.arg::<F>(),
                tridiagonal.largest.arg::<u32>(),
                tridiagonal.progress.arg::<u32>(),
                reflectors.rows.arg::<F>(),
                reflectors.taus.arg::<F>(),
                residence.capacity,
            ),
            batch.count,
            batch.order,
            residence,
        );
    }
    reduced
}

#[cube(launch_unchecked)]
fn reduce_in_cube<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    output: &mut Output<F, N>,
    count: usize,
    n: usize,
    #[comptime] residence: Residence,
) {
    if cube_pos() < count {
        let view = view.matrix(cube_pos());
        match residence.storage {
            Storage::Registers(grid) => registers::reduce(input, &view, output, n, comptime![grid]),
            Storage::Packed(packing) => packed::reduce(input, &view, output, n, comptime![packing]),
        }
    }
}

/// The kernels' side of [`Reduced`]. Its methods write the part of this cube's matrix, of order `n`.
#[derive(CubeType, CubeLaunch)]
pub struct Output<F: Real, N: Size> {
    diagonal: Box<[F]>,
    off: Box<[F]>,
    largest: Box<[u32]>,
    progress: Box<[u32]>,
    reflectors: Box<[Entry<F, N>]>,
    taus: Box<[Entry<F, N>]>,
    #[cube(comptime)]
    capacity: usize,
}

#[cube]
impl<F: Real, N: Size> Output<F, N> {
    fn begin(&mut self, largest: u32, n: usize) {
        if UNIT_POS == 0 {
            self.largest[cube_pos()] = largest;
            self.progress[cube_pos()] = status::OK;
            self.off[cube_pos() * n + n - 1] = F::new(0.0);
        }
    }

    fn put_scalars(&mut self, k: usize, reflector: &Reflector<F, N>, n: usize) {
        self.off[cube_pos() * n + k] = reflector.beta;
        self.taus[cube_pos() * n + k] = reflector.tau;
    }

    fn put_reflector_entry(&mut self, k: usize, row: usize, entry: Entry<F, N>, n: usize) {
        if row < self.capacity {
            self.reflectors[(cube_pos() * n + k) * self.capacity + row] = entry;
        }
    }

    fn put_diagonal(&mut self, row: usize, entry: Entry<F, N>, n: usize) {
        self.diagonal[cube_pos() * n + row] = re(entry);
    }
}

/// The largest of the magnitudes that the cube's units hold. It includes a barrier.
#[cube]
fn cube_largest(magnitude: u32, #[comptime] units: usize, #[comptime] plane: usize) -> u32 {
    let mut partial = Shared::<[u32]>::new_slice(units / plane);
    let team = Team::whole_plane(plane);
    let mut largest = team.greatest::<u32>(magnitude);
    if team.leads() {
        partial[team.cube_index()] = largest;
    }
    sync_cube();
    for other in 0..units / plane {
        largest = max(largest, partial[other]);
    }
    largest
}
