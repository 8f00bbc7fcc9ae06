//! The smallest nodes, solved by QL.

use cubecl::prelude::*;

use super::tree::{Level, Tree};
use crate::decomp::eigh::plan::{LEAF, seatings};
use crate::decomp::eigh::ql::{Band, band_len, diagonalize};
use crate::decomp::eigh::seating::{Seat, Seating};
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::gpu::cube_dim;
use crate::scalar::*;
use crate::{Buffer, Gpu, status};

/// The eigenvalues of every leaf, and matrices whose diagonal blocks hold their eigenvectors.
pub(super) fn solve<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
) -> (Buffer, Buffer) {
    assert!(level.largest_node() <= LEAF);
    let seating = seatings(&gpu.limits, level.nodes(), LEAF)
        .find(|seating| {
            (seating.matrices_len() + band_len(*seating)) * size_of::<F>()
                <= gpu.limits.shared_bytes
        })
        .expect("every device has the shared memory for one plane of leaves");
    let values = gpu.alloc::<F>(level.batch.lines());
    let vectors = gpu.alloc::<F>(level.batch.entries());
    // SAFETY: `seating` holds a leaf, and every buffer was allocated for the level's batch.
    unsafe {
        solve_leaves::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes().div_ceil(seating.teams())),
            cube_dim(seating.plane),
            tridiagonal.diagonal.arg::<F>(),
            tridiagonal.off.arg::<F>(),
            tridiagonal.progress.arg::<u32>(),
            values.arg::<F>(),
            vectors.arg::<F>(),
            level.arg(),
            seating,
        );
    }
    (values, vectors)
}

#[cube(launch_unchecked)]
fn solve_leaves<F: Real>(
    diagonal: &[F],
    off: &[F],
    progress: &mut [u32],
    values: &mut [F],
    vectors: &mut [F],
    tree: Tree,
    #[comptime] seating: Seating,
) {
    let seat = Seat::new(seating);
    let mut band = Band::<F>::new(seating);
    let mut z = Shared::<[Entry<F, Const<1>>]>::new_slice(seating.matrices_len());
    // Surplus teams repeat the last leaf, to keep pace with the barriers, and write nothing.
    let leaf = tree.node(min(seat.task(), tree.nodes() - 1));
    let size = leaf.end - leaf.start;

    #[unroll]
    for slot in 0..seating.slots {
        let i = seat.own(slot);
        if i < size {
            // The merge above restores each torn coupling as |e|·(…, 1, ±1, …)(…, 1, ±1, …)ᵀ.
            let line = leaf.start + i;
            let mut torn = select(i + 1 == size, off[line].abs(), F::new(0.0));
            if i == 0 && line > leaf.matrix * tree.n {
                torn += off[line - 1].abs();
            }
            band.diagonal[seat.at(i)] = diagonal[line] - torn;
            band.off[seat.at(i)] = off[line];
        }
    }
    seat.fill_identity(&mut z, size);
    sync_cube();
    let converged = diagonalize(&seat, &mut band, &mut z, size, true);

    if seat.task() < tree.nodes() {
        if !converged {
            progress[leaf.matrix] = status::NO_CONVERGENCE;
        }
        #[unroll]
        for slot in 0..seating.slots {
            let col = seat.own(slot);
            if col < size {
                values[leaf.start + col] = band.diagonal[seat.at(col)];
                for row in 0..size {
                    vectors[tree.cell(&leaf, leaf.start + row, leaf.start + col)] =
                        re(z[seat.cell(row, col)]);
                }
            }
        }
    }
}
