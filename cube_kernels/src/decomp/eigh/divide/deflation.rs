//! Sorting the poles of `D + ρ z zᵀ`, and setting aside those that already are eigenvalues.

use cubecl::prelude::*;
use eigencube_base::Batch;

use super::tree::{Level, Node, Tree};
use crate::decomp::eigh::output::precedes;
use crate::decomp::eigh::tridiagonal::Tridiagonal;
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;

/// Each node's poles, ascending. Every buffer has an item per index.
pub(super) struct Sorted {
    poles: Buffer,
    /// `√ρ·z`, so that the rank-one term is the outer product of these.
    weights: Buffer,
    /// The index of the child's eigenvector that each pole belongs to.
    pub sources: Buffer,
}

impl Sorted {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let total = batch.total_rows();
        Self {
            poles: gpu.alloc::<F>(total),
            weights: gpu.alloc::<F>(total),
            sources: gpu.alloc::<u32>(total),
        }
    }
}

/// Each node's poles in a rotated basis: those with a weight first, ascending and well apart, then
/// the deflated ones. Every buffer has an item per index.
///
/// The basis comes from a scan over the sorted poles that holds one vector, at first the lowest.
/// On meeting the next, `q`, it finishes `cos·held − sin·q` and goes on with `sin·held + cos·q`.
/// A proper rotation gathers the weights of close poles. With (1, 0) the scan just passes on to
/// `q`, and with (0, 1) it passes over it.
pub(super) struct Deflated {
    pub poles: Buffer,
    pub weights: Buffer,
    /// At a node's first index, the index where its weighted poles end.
    pub weighted_ends: Buffer,
    /// The rotation that finished each vector, in the order of the scan. The last needs none.
    pub cosines: Buffer,
    pub sines: Buffer,
    /// The index in `poles` of each finished vector, in the order of the scan.
    pub places: Buffer,
}

impl Deflated {
    fn alloc<F: Real>(gpu: &Gpu, batch: Batch) -> Self {
        let scalars = || gpu.alloc::<F>(batch.total_rows());
        let indices = || gpu.alloc::<u32>(batch.total_rows());
        Self {
            poles: scalars(),
            weights: scalars(),
            weighted_ends: indices(),
            cosines: scalars(),
            sines: scalars(),
            places: indices(),
        }
    }

    /// With these `weights`, which are its own or the fitted ones.
    pub fn equations_arg<F: Real>(&self, level: Level, weights: &Buffer) -> EquationsLaunch<F> {
        EquationsLaunch::new(
            self.poles.arg::<F>(),
            weights.arg::<F>(),
            self.weighted_ends.arg::<u32>(),
            level.arg(),
        )
    }

    pub fn rotations_arg<F: Real>(&self) -> RotationsLaunch<F> {
        RotationsLaunch::new(
            self.cosines.arg::<F>(),
            self.sines.arg::<F>(),
            self.places.arg::<u32>(),
        )
    }
}

/// The kernels' side of the secular equations that [`Deflated`] holds, one for each node of `tree`.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Equations<F: Real> {
    pub poles: Box<[F]>,
    pub weights: Box<[F]>,
    pub weighted_ends: Box<[u32]>,
    pub tree: Tree,
}

/// The kernels' side of the basis of [`Deflated`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Rotations<F: Real> {
    pub cosines: Box<[F]>,
    pub sines: Box<[F]>,
    pub places: Box<[u32]>,
}

/// The eigenpairs of the children of the nodes of `tree`, and the couplings that were torn out between them.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Children<F: Real> {
    pub off: Box<[F]>,
    pub values: Box<[F]>,
    vectors: Box<[F]>,
    pub tree: Tree,
}

impl<F: Real> Children<F> {
    pub fn of(
        level: Level,
        tridiagonal: &Tridiagonal,
        values: &Buffer,
        vectors: &Buffer,
    ) -> ChildrenLaunch<F> {
        let [off, values, vectors] = [&tridiagonal.off, values, vectors].map(Buffer::arg::<F>);
        ChildrenLaunch::new(off, values, vectors, level.arg())
    }
}

#[cube]
impl<F: Real> Children<F> {
    /// An entry of `√ρ·z`: the last row of the first child's vectors, then the first row of the second's.
    pub fn weight(&self, node: &Node, index: usize) -> F {
        let coupling = self.off[node.middle - 1];
        let in_first = index < node.middle;
        let row = select(in_first, node.middle - 1, node.middle);
        let edge = self.vectors[self.tree.cell(node, row, index)];
        select(in_first, edge, times_sign::<F>(edge, coupling)) * coupling.abs().sqrt()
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
    let lanes = level.lanes_per_index(&gpu.limits);
    // SAFETY: every buffer was allocated for the level's batch. A rank counts other indices of the
    // node, so it stays inside it.
    unsafe {
        sort_poles::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(level.batch.total_rows() * lanes),
            gpu.flat_dim(),
            Children::<F>::of(level, tridiagonal, values, vectors),
            SortedPolesLaunch::new(
                sorted.poles.arg::<F>(),
                sorted.weights.arg::<F>(),
                sorted.sources.arg::<u32>(),
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
    sorted
}

/// The kernels' side of [`Sorted`].
#[derive(CubeType, CubeLaunch)]
struct SortedPoles<F: Real> {
    poles: Box<[F]>,
    weights: Box<[F]>,
    sources: Box<[u32]>,
}

#[cube(launch_unchecked)]
fn sort_poles<F: Real>(children: Children<F>, sorted: &mut SortedPoles<F>, lanes: LaneConfig) {
    let group = lanes.group();
    let index = min(group.flat_index(), children.tree.total_rows() - 1);
    let node = children.tree.node_of(index);
    let place = node.start + rank_in_node::<F>(&group, &children.values, &node, index);
    if group.leads() && group.flat_index() < children.tree.total_rows() {
        sorted.poles[place] = children.values[index];
        sorted.weights[place] = children.weight(&node, index);
        sorted.sources[place] = index as u32;
    }
}

#[cube]
pub(super) fn rank_in_node<F: Real>(
    group: &LaneGroup,
    values: &[F],
    node: &Node,
    index: usize,
) -> usize {
    let mut rank = 0u32;
    for other in range_stepped(node.start + group.lane, node.end, group.lanes) {
        rank += u32::cast_from(precedes::<F>(values[other], other, values[index], index));
    }
    group.sum::<u32>(rank) as usize
}

pub(super) fn deflate<F: Real>(
    gpu: &Gpu,
    level: Level,
    tridiagonal: &Tridiagonal,
    sorted: &Sorted,
) -> Deflated {
    let deflated = Deflated::alloc::<F>(gpu, level.batch);
    // SAFETY: every buffer was allocated for the level's batch, and the scan finishes exactly one
    // vector per index of its node.
    unsafe {
        deflate_poles::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(level.nodes().div_ceil(SCANS_PER_CUBE)),
            cube_dim(SCANS_PER_CUBE),
            RankOneLaunch::new(
                tridiagonal.off.arg::<F>(),
                sorted.poles.arg::<F>(),
                sorted.weights.arg::<F>(),
            ),
            deflated.equations_arg::<F>(level, &deflated.weights),
            deflated.rotations_arg::<F>(),
        );
    }
    deflated
}

/// Scans touch unrelated memory and branch apart, so few share a plane.
const SCANS_PER_CUBE: usize = 4;

/// The problems `D + ρ z zᵀ` as [`Sorted`] holds them, and the couplings that give each `ρ`.
#[derive(CubeType, CubeLaunch)]
struct RankOne<F: Real> {
    off: Box<[F]>,
    poles: Box<[F]>,
    weights: Box<[F]>,
}

/// A unit per node.
#[cube(launch_unchecked)]
fn deflate_poles<F: Real>(
    sorted: RankOne<F>,
    equations: &mut Equations<F>,
    rotations: &mut Rotations<F>,
) {
    let number = cube_pos() * SCANS_PER_CUBE + UNIT_POS as usize;
    if number >= equations.tree.nodes() {
        terminate!();
    }
    let node = equations.tree.node(number);
    let coupling = sorted.off[node.middle - 1];
    let weighted_end = scan::<F>(
        &sorted.poles,
        &sorted.weights,
        &mut equations.poles,
        &mut equations.weights,
        &mut rotations.cosines,
        &mut rotations.sines,
        &mut rotations.places,
        &node,
        coupling,
    );
    equations.weighted_ends[node.start] = weighted_end as u32;
}

/// The scan that [`Deflated`] describes, by one unit. Returns where the weighted poles end.
#[cube]
pub(super) fn scan<F: Real>(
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
    for index in node.start..node.end {
        let is_last = index + 1 == node.end;
        let next_pole = fetched_pole;
        let next_weight = fetched_weight;
        // Fetched a step ahead, since nothing else hides the latency of a lone unit.
        fetched_pole = sorted_poles[min(index + 2, node.end - 1)];
        fetched_weight = sorted_weights[min(index + 2, node.end - 1)];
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
        cosines[index] = cos;
        sines[index] = sin;
        places[index] = place as u32;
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
