//! The eigenvectors of a merged node.

use cubecl::prelude::*;

use super::deflation::{Deflated, Sorted};
use super::secular::Roots;
use super::tree::{Level, Node, Tree};
use crate::gemm::tiled::{Contiguity, Tile, Tiling, locate_tile, multiply_tile};
use crate::gemm::{Shape, Update};
use crate::gpu::{cube_dim, flat_pos};
use crate::matrices::View;
use crate::scalar::*;
use crate::{Buffer, Gpu};

/// Writes each node's eigenvectors, in the basis of its children's, to its diagonal block of `mixing`.
///
/// The sort and the rotations of deflation are undone here, so the children's vectors never move.
pub(super) fn rank_one<F: Real>(
    gpu: &Gpu,
    level: Level,
    sorted: &Sorted,
    deflated: &Deflated,
    roots: &Roots,
    mixing: &Buffer,
) {
    // SAFETY: every buffer covers the level's batch. `deflate` keeps places inside their node, and
    // the kernel clamps sources to it.
    unsafe {
        rank_one_vectors::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(level.batch.lines()),
            gpu.flat_dim(),
            sorted.sources.arg::<u32>(),
            deflated.poles.arg::<F>(),
            deflated.weighted_ends.arg::<u32>(),
            deflated.cosines.arg::<F>(),
            deflated.sines.arg::<F>(),
            deflated.places.arg::<u32>(),
            roots.origins.arg::<F>(),
            roots.offsets.arg::<F>(),
            roots.weights.arg::<F>(),
            mixing.arg::<F>(),
            level.arg(),
        );
    }
}

/// A unit per column, which retraces the walk of deflation backwards.
#[cube(launch_unchecked)]
fn rank_one_vectors<F: Real>(
    sources: &[u32],
    poles: &[F],
    weighted_ends: &[u32],
    cosines: &[F],
    sines: &[F],
    places: &[u32],
    origins: &[F],
    offsets: &[F],
    weights: &[F],
    mixing: &mut [F],
    tree: Tree,
) {
    let col = flat_pos();
    if col >= tree.lines() {
        terminate!();
    }
    let node = tree.node_of(col);
    // A root's vector has entries zᵢ/(dᵢ − λ) at the weighted poles. A deflated pole keeps its own.
    let weighted_end = weighted_ends[node.start] as usize;
    let is_root = col < weighted_end;
    let support_end = select(is_root, weighted_end, node.start);
    let origin = origins[col];
    let offset = offsets[col];

    let mut length_sqr = F::new(0.0);
    for i in node.start..support_end {
        let entry = weights[i] * reciprocal::<F>(poles[i] - origin - offset);
        length_sqr = fma(entry, entry, length_sqr);
    }
    let inverse_length = inverse_sqrt::<F>(length_sqr);

    let mut held = F::new(0.0);
    for back in 0..node.end - node.start {
        let line = node.end - 1 - back;
        let place = places[line] as usize;
        let on_support =
            weights[place] * reciprocal::<F>(poles[place] - origin - offset) * inverse_length;
        let finished =
            select(place < support_end, on_support, select(place == col, F::new(1.0), F::new(0.0)));
        let met = fma(cosines[line], held, -sines[line] * finished);
        held = fma(cosines[line], finished, sines[line] * held);
        if back > 0 {
            mixing[tree.cell(&node, source_of(sources, &node, line + 1), col)] = met;
        }
    }
    mixing[tree.cell(&node, source_of(sources, &node, node.start), col)] = held;
}

/// After a failed iteration the poles may not sort, and sources are then arbitrary.
#[cube]
fn source_of(sources: &[u32], node: &Node, line: usize) -> usize {
    clamp(sources[line] as usize, node.start, node.end - 1)
}

/// Each child's `vectors` times its rows of `mixing`, into its rows of the node's block of `merged`.
pub(super) fn multiply<F: Real>(
    gpu: &Gpu,
    level: Level,
    vectors: &Buffer,
    mixing: &Buffer,
    merged: &Buffer,
) {
    let cols = level.largest_node();
    let rows = cols.div_ceil(2);
    let shape = Shape {
        count: 2 * level.nodes(),
        rows,
        cols,
        depth: rows,
        dtype: level.batch.dtype.real(),
    };
    let tiling = Tiling::choose(&gpu.limits, shape);
    // SAFETY: the three buffers each hold a real matrix for each of the batch, and tiles are cut
    // to their node's block.
    unsafe {
        multiply_children::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(shape.count * tiling.tiles(rows, cols)),
            cube_dim(tiling.cube_units()),
            vectors.arg::<F>(),
            mixing.arg::<F>(),
            merged.arg::<F>(),
            level.arg(),
            rows,
            cols,
            tiling,
        );
    }
}

#[cube(launch_unchecked)]
fn multiply_children<F: Real>(
    vectors: &[Entry<F, Const<1>>],
    mixing: &[Entry<F, Const<1>>],
    merged: &mut [Entry<F, Const<1>>],
    tree: Tree,
    largest_child: usize,
    largest_node: usize,
    #[comptime] tiling: Tiling,
) {
    let (child, top, left) = locate_tile(largest_child, largest_node, tiling);
    if child / 2 < tree.nodes() {
        let node = tree.node(child / 2);
        let start = select(child % 2 == 0, node.start, node.middle);
        let size = select(child % 2 == 0, node.middle, node.end) - start;
        let rows = View::row_major(tree.cell(&node, start, node.start), tree.n);
        multiply_tile(
            vectors,
            &View::row_major(tree.cell(&node, start, start), tree.n),
            mixing,
            &rows,
            merged,
            &rows,
            &Tile { top, left, rows: size, cols: node.end - node.start, depth: size },
            tiling,
            comptime![Contiguity { a_along_depth: true, b_along_depth: false }],
            Update::Overwrite,
        );
    }
}
