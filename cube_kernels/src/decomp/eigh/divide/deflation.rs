//! Sorting the poles of `D + ρ z zᵀ`, and setting aside those that already are eigenvalues.

use cubecl::prelude::*;

use super::tree::{Level, Node, Tree};
use crate::decomp::eigh::publish::precedes;
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu};

/// Each node's poles, ascending. Every buffer has an item per line.
pub(super) struct Sorted {
    poles: Buffer,
    /// `√ρ·z`, so that the rank-one term is the outer product of these.
    weights: Buffer,
    /// The line of the child's eigenvector that each pole belongs to.
    pub sources: Buffer,
}

impl Sorted {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let lines = batch.lines();
        Self {
            poles: gpu.alloc::<F>(lines),
            weights: gpu.alloc::<F>(lines),
            sources: gpu.alloc::<u32>(lines),
        }
    }
}

/// Each node's poles in a rotated basis: those with a weight first, ascending and well apart, then
/// the deflated ones. Every buffer has an item per line.
///
/// The basis comes from a walk over the sorted poles that holds one vector, at first the lowest.
/// On meeting the next, `q`, it finishes `cos·held − sin·q` and goes on with `sin·held + cos·q`.
/// A proper rotation gathers the weights of close poles. With (1, 0) the walk just passes on to
/// `q`, and with (0, 1) it passes over it.
pub(super) struct Deflated {
    pub poles: Buffer,
    pub weights: Buffer,
    /// At a node's first line, the line where its weighted poles end.
    pub weighted_ends: Buffer,
    /// The rotation that finished each vector, in the order of the walk. The last needs none.
    pub cosines: Buffer,
    pub sines: Buffer,
    /// The line in `poles` of each finished vector, in the order of the walk.
    pub places: Buffer,
}

impl Deflated {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let scalars = || gpu.alloc::<F>(batch.lines());
        let indices = || gpu.alloc::<u32>(batch.lines());
        Self {
            poles: scalars(),
            weights: scalars(),
            weighted_ends: indices(),
            cosines: scalars(),
            sines: scalars(),
            places: indices(),
        }
    }
}

/// Forms each node's rank-one problem from its children's `values` and `vectors`.
pub(super) fn sort<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
    values: &Buffer,
    vectors: &Buffer,
) -> Sorted {
    let sorted = Sorted::alloc::<F>(gpu, level.batch);
    let lanes = level.lanes_per_line(&gpu.limits);
    // SAFETY: every buffer was allocated for the level's batch. A rank counts other lines of the
    // node, so it stays inside it.
    unsafe {
        sort_poles::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(level.batch.lines() * lanes),
            gpu.flat_dim(),
            tridiagonal.off.arg::<F>(),
            values.arg::<F>(),
            vectors.arg::<F>(),
            sorted.poles.arg::<F>(),
            sorted.weights.arg::<F>(),
            sorted.sources.arg::<u32>(),
            level.arg(),
            lanes,
            gpu.limits.plane,
        );
    }
    sorted
}

#[cube(launch_unchecked)]
fn sort_poles<F: Real>(
    off: &[F],
    values: &[F],
    vectors: &[F],
    poles: &mut [F],
    weights: &mut [F],
    sources: &mut [u32],
    tree: Tree,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), tree.lines() - 1);
    let node = tree.node_of(line);
    let place = node.start + rank_in_node::<F>(&team, values, &node, line);
    if team.leads() && team.flat_index() < tree.lines() {
        poles[place] = values[line];
        weights[place] = weight_of::<F>(off, vectors, &tree, &node, line);
        sources[place] = line as u32;
    }
}

#[cube]
pub(super) fn rank_in_node<F: Real>(team: &Team, values: &[F], node: &Node, line: usize) -> usize {
    let mut rank = 0u32;
    for other in range_stepped(node.start + team.lane, node.end, team.lanes) {
        rank += u32::cast_from(precedes::<F>(values[other], other, values[line], line));
    }
    team.sum::<u32>(rank) as usize
}

/// An entry of `√ρ·z`: the last row of the first child's vectors, then the first row of the second's.
#[cube]
pub(super) fn weight_of<F: Real>(
    off: &[F],
    vectors: &[F],
    tree: &Tree,
    node: &Node,
    line: usize,
) -> F {
    let coupling = off[node.middle - 1];
    let in_first = line < node.middle;
    let edge = vectors[tree.cell(node, select(in_first, node.middle - 1, node.middle), line)];
    select(in_first, edge, times_sign::<F>(edge, coupling)) * coupling.abs().sqrt()
}

pub(super) fn deflate<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
    sorted: &Sorted,
) -> Deflated {
    let deflated = Deflated::alloc::<F>(gpu, level.batch);
    // SAFETY: every buffer was allocated for the level's batch, and the walk finishes exactly one
    // vector per line of its node.
    unsafe {
        deflate_poles::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes().div_ceil(WALKS_PER_CUBE)),
            cube_dim(WALKS_PER_CUBE),
            tridiagonal.off.arg::<F>(),
            sorted.poles.arg::<F>(),
            sorted.weights.arg::<F>(),
            deflated.poles.arg::<F>(),
            deflated.weights.arg::<F>(),
            deflated.weighted_ends.arg::<u32>(),
            deflated.cosines.arg::<F>(),
            deflated.sines.arg::<F>(),
            deflated.places.arg::<u32>(),
            level.arg(),
        );
    }
    deflated
}

/// Walks touch unrelated memory and branch apart, so few share a plane.
const WALKS_PER_CUBE: usize = 4;

/// A unit per node.
#[cube(launch_unchecked)]
fn deflate_poles<F: Real>(
    off: &[F],
    sorted_poles: &[F],
    sorted_weights: &[F],
    poles: &mut [F],
    weights: &mut [F],
    weighted_ends: &mut [u32],
    cosines: &mut [F],
    sines: &mut [F],
    places: &mut [u32],
    tree: Tree,
) {
    let index = cube_pos() * WALKS_PER_CUBE + UNIT_POS as usize;
    if index >= tree.nodes() {
        terminate!();
    }
    let node = tree.node(index);
    let coupling = off[node.middle - 1];
    weighted_ends[node.start] = walk::<F>(
        sorted_poles,
        sorted_weights,
        poles,
        weights,
        cosines,
        sines,
        places,
        &node,
        coupling,
    ) as u32;
}

/// The walk that [`Deflated`] describes, by one unit. Returns where the weighted poles end.
#[cube]
pub(super) fn walk<F: Real>(
    sorted_poles: &[F],
    sorted_weights: &[F],
    poles: &mut [F],
    weights: &mut [F],
    cosines: &mut [F],
    sines: &mut [F],
    places: &mut [u32],
    node: &Node,
    coupling: F,
) -> usize {
    let rho = F::new(2.0) * coupling.abs();
    let tolerance = tolerance::<F>(sorted_poles, node, rho);

    let mut weighted_end = node.start;
    let mut deflated_start = node.end;
    let mut held_pole = sorted_poles[node.start];
    let mut held_weight = sorted_weights[node.start];
    let mut fetched_pole = sorted_poles[node.start + 1];
    let mut fetched_weight = sorted_weights[node.start + 1];
    for line in node.start..node.end {
        let is_last = line + 1 == node.end;
        let next_pole = fetched_pole;
        let next_weight = fetched_weight;
        // Fetched a step ahead, since nothing else hides the wait of a lone unit.
        fetched_pole = sorted_poles[min(line + 2, node.end - 1)];
        fetched_weight = sorted_weights[min(line + 2, node.end - 1)];
        // Dropping a weight changes the matrix by √ρ times it.
        let held_counts = held_weight * held_weight * rho > tolerance * tolerance;
        let next_counts = next_weight * next_weight * rho > tolerance * tolerance;
        // Gathering two weights leaves cos·sin·gap off the diagonal.
        let gap = next_pole - held_pole;
        let joint_sqr = fma(held_weight, held_weight, next_weight * next_weight);
        let close = (gap * held_weight * next_weight).abs() <= tolerance * joint_sqr;

        let mut cos = F::new(1.0);
        let mut sin = F::new(0.0);
        let mut pole = held_pole;
        let mut weighted = held_counts;
        let weight = held_weight;
        if !is_last && !next_counts {
            cos = F::new(0.0);
            sin = F::new(1.0);
            pole = next_pole;
            weighted = false;
        } else if !is_last && held_counts && close {
            let inverse_joint = inverse_sqrt::<F>(joint_sqr);
            cos = next_weight * inverse_joint;
            sin = held_weight * inverse_joint;
            pole = fma(sin * sin, gap, held_pole);
            weighted = false;
            held_pole = fma(-sin * sin, gap, next_pole);
            held_weight = joint_sqr * inverse_joint;
        } else {
            held_pole = next_pole;
            held_weight = next_weight;
        }

        let place = select(weighted, weighted_end, deflated_start - 1);
        weighted_end += usize::cast_from(weighted);
        deflated_start -= usize::cast_from(!weighted);
        poles[place] = pole;
        weights[place] = weight;
        cosines[line] = cos;
        sines[line] = sin;
        places[line] = place as u32;
    }
    weighted_end
}

/// How much deflation may change a node. The normalised matrix has a norm of at least 1, and that
/// floor bounds the weights and gaps from below, so the secular equation cannot underflow.
#[cube]
fn tolerance<F: Real>(sorted_poles: &[F], node: &Node, rho: F) -> F {
    let widest = max(sorted_poles[node.start].abs(), sorted_poles[node.end - 1].abs());
    F::new(2.0) * epsilon::<F>() * max(max(widest, rho), F::new(1.0))
}
