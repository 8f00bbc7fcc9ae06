//! Tridiagonalisation in one launch, by a cube per matrix.

use cubecl::prelude::*;

use super::cube_output::{Output, OutputLaunch};
use super::packed::{self, Packing};
use super::registers::{self, Grid};
use crate::decomp::eigh::reflectors::BackTransform;
use crate::decomp::eigh::tridiagonal::Reduced;
use crate::device::{Gpu, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// How one cube holds a matrix of order up to `capacity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnChipLayout {
    pub(in crate::decomp::eigh) capacity: usize,
    pub(in crate::decomp::eigh) storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::decomp::eigh) enum Storage {
    Registers(Grid),
    Packed(Packing),
}

pub(in crate::decomp::eigh) fn in_one_cube<F: Real>(
    gpu: &Gpu,
    layout: OnChipLayout,
    lower: &Matrices,
) -> Reduced {
    let batch = lower.batch();
    let reduced =
        Reduced::alloc::<F>(gpu, batch, BackTransform::Strips { capacity: layout.capacity });
    let units = match layout.storage {
        Storage::Registers(grid) => grid.units(),
        Storage::Packed(packing) => packing.units(),
    };
    // SAFETY: the caller checked that `layout` holds the order. The output was just allocated for `batch`, with `n`
    // reflectors of `capacity` entries per matrix.
    unsafe {
        reduce_in_cube::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count),
            cube_dim(units),
            batch.dtype.parts(),
            lower.arg(),
            OutputLaunch::new(reduced.arg(), reduced.tridiagonal.state_arg(), layout.capacity),
            layout,
        );
    }
    reduced
}

#[cube(launch_unchecked)]
fn reduce_in_cube<F: Real, N: Size>(
    input: Operand<F, N>,
    output: &mut Output<F, N>,
    #[comptime] layout: OnChipLayout,
) {
    let n = input.rows;
    if cube_pos() < input.count {
        let view = input.view.matrix(cube_pos());
        match layout.storage {
            Storage::Registers(grid) => {
                registers::reduce(&input.entries, &view, output, n, comptime![grid])
            }
            Storage::Packed(packing) => {
                packed::reduce(&input.entries, &view, output, n, comptime![packing])
            }
        }
    }
}
