//! The eigenvectors of a merged node.

use cubecl::prelude::*;
use eigencube_base::{Batch, GemmShape};

use super::deflation::{Deflated, Rotations, Sorted};
use super::secular::{Roots, Secular};
use super::tree::{Level, Node, Tree};
use crate::dense::gemm::tile::{Contiguity, multiply_tile};
use crate::dense::gemm::tiling::{Tile, Tiling, locate_tile};
use crate::dense::gemm::{Accuracy, Update, gemm_to, halves};
use crate::device::{Buffer, Gpu, cube_dim, flat_pos};
use crate::scalar::*;
use crate::view::{Matrices, View};

/// Steps of a column whose loads are in flight together.
const BURST: usize = 4;
/// Squares that are summed apart. A vector's entries fall off from its own pole, and thousands of them would each be rounded away
/// from one running sum in f32, which would leave the vector too long.
const SUM_BLOCK: usize = 64;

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
            gpu.flat_cubes(level.batch.total_rows()),
            gpu.flat_dim(),
            roots.arg::<F>(deflated.equations_arg::<F>(level, &roots.weights)),
            BasisLaunch::new(sorted.sources.arg::<u32>(), deflated.rotations_arg::<F>()),
            mixing.arg::<F>(),
        );
    }
}

/// The sort and the rotations that lead from the children's eigenvectors to the basis of the secular equations.
#[derive(CubeType, CubeLaunch)]
struct Basis<F: Real> {
    sources: Box<[u32]>,
    rotations: Rotations<F>,
}

/// A unit per column. The equations have the fitted weights.
#[cube(launch_unchecked)]
fn rank_one_vectors<F: Real>(secular: Secular<F>, basis: Basis<F>, mixing: &mut [F]) {
    let col = flat_pos();
    if col >= secular.equations.tree.total_rows() {
        terminate!();
    }
    let node = secular.equations.tree.node_of(col);
    let column = Column::<F> {
        index: col,
        origin: secular.origins[col],
        offset: secular.offsets[col],
        top: secular.equations.tree.cell(&node, node.start, col),
        pitch: secular.equations.tree.n,
    };
    let weighted_end = secular.equations.weighted_ends[node.start] as usize;
    write_column::<F>(
        &basis.sources,
        &secular.equations.poles,
        &secular.equations.weights,
        &basis.rotations.cosines,
        &basis.rotations.sines,
        &basis.rotations.places,
        mixing,
        &node,
        weighted_end,
        &column,
    );
}

/// An eigenvalue of a node, and where its vector goes in `mixing`.
#[derive(CubeType)]
pub(super) struct Column<F: Real> {
    pub index: usize,
    pub origin: F,
    pub offset: F,
    pub top: usize,
    pub pitch: usize,
}

/// Retraces the scan of deflation backwards, carrying one eigenvector into the children's basis.
#[cube]
pub(super) fn write_column<F: Real>(
    sources: &[u32],
    poles: &[F],
    weights: &[F],
    cosines: &[F],
    sines: &[F],
    places: &[u32],
    mixing: &mut [F],
    node: &Node,
    weighted_end: usize,
    column: &Column<F>,
) {
    // A root's vector has entries zᵢ/(dᵢ − λ) at the weighted poles. A deflated pole keeps its own.
    let support_end = select(column.index < weighted_end, weighted_end, node.start);
    let mut length_sqr = F::new(0.0);
    for first in range_stepped(node.start, support_end, SUM_BLOCK) {
        let mut partial = F::new(0.0);
        for i in first..min(first + SUM_BLOCK, support_end) {
            let entry = weights[i] * reciprocal::<F>(poles[i] - column.origin - column.offset);
            partial = fma(entry, entry, partial);
        }
        length_sqr += partial;
    }
    let inverse_length = inverse_sqrt::<F>(length_sqr);

    let size = node.end - node.start;
    let mut held = F::new(0.0);
    for first in range_stepped(0usize, size, BURST) {
        // The entries come first, side by side. Only the rotations depend on each other.
        let mut finished = Array::<F>::new(BURST);
        #[unroll]
        for step in 0..BURST {
            let place = places[node.end - 1 - min(first + step, size - 1)] as usize;
            let on_support =
                weights[place] * reciprocal::<F>(poles[place] - column.origin - column.offset);
            let elsewhere = select(place == column.index, F::new(1.0), F::new(0.0));
            finished[step] = select(place < support_end, on_support * inverse_length, elsewhere);
        }
        #[unroll]
        for step in 0..BURST {
            let back = first + step;
            let index = node.end - 1 - min(back, size - 1);
            let row = source_row(sources, node, min(index + 1, node.end - 1));
            let met = fma(cosines[index], held, -sines[index] * finished[step]);
            held =
                select(back < size, fma(cosines[index], finished[step], sines[index] * held), held);
            if back > 0 && back < size {
                mixing[column.top + row * column.pitch] = met;
            }
        }
    }
    mixing[column.top + source_row(sources, node, node.start) * column.pitch] = held;
}

/// After a failed iteration the poles may not sort, and sources are then arbitrary.
#[cube]
fn source_row(sources: &[u32], node: &Node, index: usize) -> usize {
    min(sources[index] as usize - node.start, node.end - node.start - 1)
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
    let shape = GemmShape {
        count: 2 * level.nodes(),
        rows,
        cols,
        depth: rows,
        dtype: level.batch.dtype.real(),
    };
    if halves::suits(&gpu.limits, GemmShape { count: level.batch.count, ..shape }) {
        return multiply_each(gpu, level, [vectors, mixing, merged]);
    }
    let tiling = Tiling::choose(&gpu.limits, shape);
    // SAFETY: the three buffers each hold a real matrix for each of the batch, and tiles are cut
    // to their node's block.
    unsafe {
        multiply_children::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(shape.count * tiling.tiles(rows, cols)),
            cube_dim(tiling.cube_units()),
            FactorsLaunch::new(vectors.arg::<F>(), mixing.arg::<F>(), level.arg(), rows, cols),
            merged.arg::<F>(),
            tiling,
        );
    }
}

/// The same by a call of `gemm` for each child, which lets large ones use tensor cores.
fn multiply_each(gpu: &Gpu, level: Level, buffers: [&Buffer; 3]) {
    let batch = Batch { dtype: level.batch.dtype.real(), ..level.batch };
    let [vectors, mixing, merged] = buffers.map(|buffer| Matrices::dense(buffer.clone(), batch));
    let children = Level { depth: level.depth + 1, ..level };
    for child in 0..1 << children.depth {
        let (rows, cols) = (children.indices(child), level.indices(child / 2));
        let [mixing, merged] = [&mixing, &merged].map(|x| x.block(rows.clone(), cols.clone()));
        let operands = [&vectors.block(rows.clone(), rows), &mixing, &merged];
        gemm_to(Accuracy::Normwise, gpu, operands, Update::Overwrite);
    }
}

/// The factors of a product for each child of the nodes of `tree`.
#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real> {
    vectors: Box<[Entry<F, Const<1>>]>,
    mixing: Box<[Entry<F, Const<1>>]>,
    tree: Tree,
    largest_child: usize,
    largest_node: usize,
}

#[cube(launch_unchecked)]
fn multiply_children<F: Real>(
    factors: Factors<F>,
    merged: &mut [Entry<F, Const<1>>],
    #[comptime] tiling: Tiling,
) {
    let (child, top, left) = locate_tile(factors.largest_child, factors.largest_node, tiling);
    if child / 2 < factors.tree.nodes() {
        let node = factors.tree.node(child / 2);
        let start = select(child % 2 == 0, node.start, node.middle);
        let size = select(child % 2 == 0, node.middle, node.end) - start;
        let rows = View::row_major(factors.tree.cell(&node, start, node.start), factors.tree.n);
        multiply_tile::<F, F, F, F, _>(
            &factors.vectors,
            &View::row_major(factors.tree.cell(&node, start, start), factors.tree.n),
            &factors.mixing,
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
