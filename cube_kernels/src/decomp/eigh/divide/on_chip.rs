//! Every phase of a small merge but its product, in one launch: a cube per node, in shared memory.

use cubecl::prelude::*;
use eigencube_base::status;

use super::deflation::{Children, rank_in_node, scan};
use super::secular::{find_root, fit_weight};
use super::tree::{Level, Node};
use super::vectors::{Column, write_column};
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::{Buffer, Gpu, Limits, cube_dim, cube_pos};
use crate::group::LaneGroup;
use crate::scalar::*;

/// The largest node that one cube merges in shared memory. Beyond it, one multiprocessor is too
/// slow for the secular equation of a lone matrix.
const ON_CHIP_MERGE: usize = 256;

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
        level.lanes_per_index(limits).min(1 << (MAX_UNITS.min(limits.units) / capacity).ilog2());
    // SAFETY: every buffer covers the level's batch, and `capacity` covers a node.
    unsafe {
        merge_on_chip::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes()),
            cube_dim(capacity * lanes),
            Children::<F>::of(level, tridiagonal, values, vectors),
            OutputLaunch::new(mixing.arg::<F>(), tridiagonal.status.arg::<u32>()),
            Config { capacity, lanes, plane: limits.plane },
        );
    }
}

/// Each node's eigenvectors in the basis of its children's, and the status of each matrix.
#[derive(CubeType, CubeLaunch)]
struct Output<F: Real> {
    mixing: Box<[F]>,
    status: Box<[u32]>,
}

/// A cube has `lanes` for each of up to `capacity` indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    capacity: usize,
    lanes: usize,
    plane: usize,
}

/// The shared arrays are the fields of `Sorted`, `Deflated` and `Roots`, counted from the node's start.
#[cube(launch_unchecked)]
fn merge_on_chip<F: Real>(
    children: &mut Children<F>,
    output: &mut Output<F>,
    #[comptime] config: Config,
) {
    let capacity = config.capacity;
    if cube_pos() >= children.tree.nodes() {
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

    let node = children.tree.node(cube_pos());
    let size = node.end - node.start;
    let local = Node { matrix: 0, start: 0, middle: node.middle - node.start, end: size };
    let group = LaneGroup::new(config.lanes, config.plane);
    let index = min(group.cube_index(), size - 1);
    let writes = group.leads() && group.cube_index() < size;

    let weight = children.weight(&node, node.start + index);
    if writes {
        unsorted[index] = children.values[node.start + index];
    }
    sync_cube();
    let place = rank_in_node::<F>(&group, &unsorted, &local, index);
    if writes {
        sorted_poles[place] = unsorted[index];
        sorted_weights[place] = weight;
        sources[place] = index as u32;
    }
    sync_cube();

    if UNIT_POS == 0 {
        weighted_end[0] = scan::<F>(
            &sorted_poles,
            &sorted_weights,
            &mut poles,
            &mut weights,
            &mut cosines,
            &mut sines,
            &mut places,
            &local,
            children.off[node.middle - 1],
        ) as u32;
    }
    sync_cube();

    let end = weighted_end[0] as usize;
    let root = find_root::<F>(&group, &poles, &weights, 0usize, end, index);
    if writes {
        origins[index] = root.origin;
        offsets[index] = root.offset;
        children.values[node.start + index] = root.value;
        if !root.converged {
            output.status[node.matrix] = status::NO_CONVERGENCE;
        }
    }
    sync_cube();
    let weight = fit_weight::<F>(&group, &poles, &weights, &origins, &offsets, 0usize, end, index);
    if writes {
        fitted[index] = weight;
    }
    sync_cube();

    let col = UNIT_POS as usize;
    if col < size {
        let column = Column::<F> {
            index: col,
            origin: origins[col],
            offset: offsets[col],
            top: children.tree.cell(&node, node.start, node.start + col),
            pitch: children.tree.n,
        };
        write_column::<F>(
            &sources,
            &poles,
            &fitted,
            &cosines,
            &sines,
            &places,
            &mut output.mixing,
            &local,
            end,
            &column,
        );
    }
}
