//! The smallest nodes, solved by QL.

use cubecl::prelude::*;
use eigencube_base::status;

use super::tree::{Level, Tree};
use crate::decomp::eigh::interleaved::{InterleavedLayout, LaneIndex};
use crate::decomp::eigh::ql::{Band, band_len, diagonalize};
use crate::decomp::eigh::tridiagonal::{Diagonals, Tridiagonal};
use crate::device::{Buffer, Gpu, cube_dim};
use crate::scalar::*;

/// The largest tridiagonal that is left to QL.
pub(super) const LEAF: usize = 16;

/// The eigenvalues of every leaf, and matrices whose diagonal blocks hold their eigenvectors.
pub(super) fn solve<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
) -> (Buffer, Buffer) {
    assert!(level.largest_node() <= LEAF);
    let layout = InterleavedLayout::candidates(&gpu.limits, level.nodes(), LEAF)
        .find(|layout| {
            (layout.matrices_len() + band_len(*layout)) * size_of::<F>() <= gpu.limits.shared_bytes
        })
        .expect("every device has the shared memory for one plane of leaves");
    let values = gpu.alloc::<F>(level.batch.total_rows());
    let vectors = gpu.alloc::<F>(level.batch.entries());
    // SAFETY: `layout` holds a leaf, and every buffer was allocated for the level's batch.
    unsafe {
        solve_leaves::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes().div_ceil(layout.groups())),
            cube_dim(layout.plane),
            tridiagonal.diagonals_arg::<F>(),
            LeavesLaunch::new(
                values.arg::<F>(),
                vectors.arg::<F>(),
                tridiagonal.status.arg::<u32>(),
                level.arg(),
            ),
            layout,
        );
    }
    (values, vectors)
}

/// The eigenpairs of the nodes of `tree`, and the status of each matrix.
#[derive(CubeType, CubeLaunch)]
struct Leaves<F: Real> {
    values: Box<[F]>,
    vectors: Box<[F]>,
    status: Box<[u32]>,
    tree: Tree,
}

#[cube(launch_unchecked)]
fn solve_leaves<F: Real>(
    t: Diagonals<F>,
    leaves: &mut Leaves<F>,
    #[comptime] layout: InterleavedLayout,
) {
    let index = LaneIndex::new(layout);
    let mut band = Band::<F>::new(layout);
    let mut z = Shared::<[Entry<F, Const<1>>]>::new_slice(layout.matrices_len());
    // Surplus lane groups repeat the last leaf, to keep pace with the barriers, and write nothing.
    let leaf = leaves.tree.node(min(index.task(), leaves.tree.nodes() - 1));
    let size = leaf.end - leaf.start;

    #[unroll]
    for slot in 0..layout.slots {
        let i = index.own(slot);
        if i < size {
            // The merge above restores each torn coupling as |e|·(…, 1, ±1, …)(…, 1, ±1, …)ᵀ.
            let row = leaf.start + i;
            let mut torn = select(i + 1 == size, t.off[row].abs(), F::new(0.0));
            if i == 0 && row > leaf.matrix * leaves.tree.n {
                torn += t.off[row - 1].abs();
            }
            band.diagonal[index.at(i)] = t.diagonal[row] - torn;
            band.off[index.at(i)] = t.off[row];
        }
    }
    index.fill_identity(&mut z, size);
    sync_cube();
    let converged = diagonalize(&index, &mut band, &mut z, size, true);

    if index.task() < leaves.tree.nodes() {
        if !converged {
            leaves.status[leaf.matrix] = status::NO_CONVERGENCE;
        }
        #[unroll]
        for slot in 0..layout.slots {
            let col = index.own(slot);
            if col < size {
                leaves.values[leaf.start + col] = band.diagonal[index.at(col)];
                for row in 0..size {
                    leaves.vectors[leaves.tree.cell(&leaf, leaf.start + row, leaf.start + col)] =
                        re(z[index.cell(row, col)]);
                }
            }
        }
    }
}
