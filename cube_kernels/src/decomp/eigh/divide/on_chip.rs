//! Every phase of a small merge but its product, in one launch: a cube per node, in shared memory.

use cubecl::prelude::*;

use super::deflation::{rank_in_node, walk, weight_of};
use super::secular::{find_root, fit_weight};
use super::tree::{Level, Node, Tree};
use super::vectors::{Column, write_column};
use crate::decomp::eigh::plan::ON_CHIP_MERGE;
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Buffer, Gpu, Limits, status};

/// More units than this would cost registers, and gain little on one multiprocessor.
const MAX_UNITS: usize = 512;

fn capacity(limits: &Limits, level: Level) -> usize {
    level.largest_node().next_power_of_two().max(limits.plane)
}

pub(super) fn fits<F: Real>(limits: &Limits, level: Level) -> bool {
    let capacity = capacity(limits, level);
    let shared_bytes = 10 * capacity * size_of::<F>() + (2 * capacity + 2) * size_of::<u32>();
    capacity <= ON_CHIP_MERGE.min(limits.units) && shared_bytes <= limits.shared_bytes
}

/// Replaces the children's `values` by their parents', and writes the vectors to `mixing`.
pub(super) fn merge<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
    values: &Buffer,
    vectors: &Buffer,
    mixing: &Buffer,
) {
    let limits = &gpu.limits;
    let capacity = capacity(limits, level);
    let lanes =
        level.lanes_per_line(limits).min(1 << (MAX_UNITS.min(limits.units) / capacity).ilog2());
    // SAFETY: every buffer covers the level's batch, and `capacity` covers a node.
    unsafe {
        merge_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes()),
            cube_dim(capacity * lanes),
            tridiagonal.off.arg::<F>(),
            vectors.arg::<F>(),
            values.arg::<F>(),
            mixing.arg::<F>(),
            tridiagonal.progress.arg::<u32>(),
            level.arg(),
            capacity,
            lanes,
            limits.plane,
        );
    }
}

/// The shared arrays are the fields of `Sorted`, `Deflated` and `Roots`, counted from the node's start.
#[cube(launch_unchecked)]
fn merge_on_chip<F: Real>(
    off: &[F],
    vectors: &[F],
    values: &mut [F],
    mixing: &mut [F],
    progress: &mut [u32],
    tree: Tree,
    #[comptime] capacity: usize,
    #[comptime] lanes: usize,
    #[comptime] plane: usize,
) {
    if cube_pos() >= tree.nodes() {
        terminate!();
    }
    let mut unsorted = Shared::<[F]>::new_slice(capacity);
    let mut sorted_poles = Shared::<[F]>::new_slice(capacity);
    let mut sorted_weights = Shared::<[F]>::new_slice(capacity);
    let mut sources = Shared::<[u32]>::new_slice(capacity);
    let mut poles = Shared::<[F]>::new_slice(capacity);
    let mut weights = Shared::<[F]>::new_slice(capacity);
    let mut weighted_end = Shared::<[u32]>::new_slice(1usize);
    let mut cosines = Shared::<[F]>::new_slice(capacity);
    let mut sines = Shared::<[F]>::new_slice(capacity);
    let mut places = Shared::<[u32]>::new_slice(capacity);
    let mut origins = Shared::<[F]>::new_slice(capacity);
    let mut offsets = Shared::<[F]>::new_slice(capacity);
    let mut fitted = Shared::<[F]>::new_slice(capacity);

    let node = tree.node(cube_pos());
    let size = node.end - node.start;
    let local = Node { matrix: 0, start: 0, middle: node.middle - node.start, end: size };
    let team = Team::new(lanes, plane);
    let line = min(team.cube_index(), size - 1);
    let writes = team.leads() && team.cube_index() < size;

    let weight = weight_of::<F>(off, vectors, &tree, &node, node.start + line);
    if writes {
        unsorted[line] = values[node.start + line];
    }
    sync_cube();
    let place = rank_in_node::<F>(&team, &unsorted, &local, line);
    if writes {
        sorted_poles[place] = unsorted[line];
        sorted_weights[place] = weight;
        sources[place] = line as u32;
    }
    sync_cube();

    if UNIT_POS == 0 {
        weighted_end[0] = walk::<F>(
            &sorted_poles,
            &sorted_weights,
            &mut poles,
            &mut weights,
            &mut cosines,
            &mut sines,
            &mut places,
            &local,
            off[node.middle - 1],
        ) as u32;
    }
    sync_cube();

    let end = weighted_end[0] as usize;
    let root = find_root::<F>(&team, &poles, &weights, 0usize, end, line);
    if writes {
        origins[line] = root.origin;
        offsets[line] = root.offset;
        values[node.start + line] = root.value;
        if !root.converged {
            progress[node.matrix] = status::NO_CONVERGENCE;
        }
    }
    sync_cube();
    let weight = fit_weight::<F>(&team, &poles, &weights, &origins, &offsets, 0usize, end, line);
    if writes {
        fitted[line] = weight;
    }
    sync_cube();

    let col = UNIT_POS as usize;
    if col < size {
        let column = Column::<F> {
            line: col,
            origin: origins[col],
            offset: offsets[col],
            top: tree.cell(&node, node.start, node.start + col),
            pitch: tree.n,
        };
        write_column::<F>(
            &sources, &poles, &fitted, &cosines, &sines, &places, mixing, &local, end, &column,
        );
    }
}
