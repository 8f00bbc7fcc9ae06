//! One leaf in the registers of its units, and the reflectors that it is reduced by.

use cubecl::prelude::*;
use eigencube_base::Shape;

use super::tree::{Layout, Level};
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::row_pitch;
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

/// Those of one level of one panel.
pub(super) struct Reflectors {
    pub level: Level,
    /// A row for each reflector, which holds the vectors of all leaves end to end, zeros and ones included.
    vectors: Matrices,
    /// For each leaf and reflector.
    taus: Buffer,
}

impl Reflectors {
    /// Uninitialised, for a `panel` that is reduced at this `level`.
    pub fn alloc(gpu: &Gpu, level: Level, panel: Shape) -> Self {
        assert!(panel.cols <= level.layout.cols);
        let taus = Matrices::alloc(gpu, Shape { rows: level.leaves(), ..panel }).into_buffer();
        Self {
            level,
            vectors: Matrices::alloc(gpu, Shape { rows: panel.cols, cols: level.rows, ..panel }),
            taus,
        }
    }

    /// For the leaves of each `cols` columns of `c`. Panics unless it has the level's rows.
    pub fn launch_shape(&self, gpu: &Gpu, c: &Matrices) -> (CubeCount, CubeDim) {
        let (Level { layout, rows, stride }, shape) = (self.level, c.shape());
        let last = (rows - 1) / layout.cols * stride + (rows - 1) % layout.cols;
        assert!(last < shape.rows && shape.count == self.vectors.shape().count);
        let leaves = shape.count * self.level.leaves() * shape.cols.div_ceil(layout.cols);
        (gpu.cubes(leaves.div_ceil(layout.leaves())), cube_dim(layout.units()))
    }

    pub fn arg<F: Real, N: Size>(&self) -> ReflectorsArgLaunch<F, N> {
        ReflectorsArgLaunch::new(
            self.vectors.arg(),
            self.taus.arg::<F>(),
            LeavesLaunch::new(self.level.leaves(), self.level.rows, self.level.stride),
        )
    }
}

#[derive(CubeType, CubeLaunch)]
pub(super) struct ReflectorsArg<F: Real, N: Size> {
    pub vectors: Operand<F, N>,
    pub taus: Box<[Entry<F, N>]>,
    pub leaves: Leaves,
}

#[cube]
impl<F: Real, N: Size> ReflectorsArg<F, N> {
    /// Where a `row` of a leaf's reflector `k` lies.
    pub fn vector_at(&self, leaf: &Leaf<F, N>, k: usize, row: usize) -> usize {
        self.vectors.view.matrix(leaf.matrix).index(k, leaf.first) + row
    }

    pub fn tau_at(&self, leaf: &Leaf<F, N>, k: usize) -> usize {
        leaf.number * self.vectors.rows + k
    }
}

/// Those of one matrix at one [`Level`].
#[derive(CubeType, CubeLaunch)]
pub(super) struct Leaves {
    pub count: usize,
    pub rows: usize,
    pub stride: usize,
}

/// A unit's place in its leaf, and the shared memory through which it meets the others.
#[derive(CubeType)]
pub(super) struct Leaf<F: Real, N: Size> {
    /// This unit's number in its leaf, and the first row of its run there.
    pub unit: usize,
    pub top: usize,
    /// Its column in the leaf, and in the matrix.
    pub lane: usize,
    col: usize,
    /// The leaf's number in its cube, and in its launch.
    pub index: usize,
    number: usize,
    /// Its rows, and the first of them in the level. A surplus leaf has none.
    pub rows: usize,
    first: usize,
    has_col: bool,
    stride: usize,
    pub matrix: usize,
    vectors: Shared<[Entry<F, N>]>,
    /// Two for each unit, so that one barrier per reflector is enough.
    sums: Shared<[Entry<F, N>]>,
    #[cube(comptime)]
    layout: Layout,
}

#[cube]
impl<F: Real, N: Size> Leaf<F, N> {
    pub fn new(leaves: &Leaves, c: &Operand<F, N>, #[comptime] layout: Layout) -> Leaf<F, N> {
        let (unit, index) =
            (UNIT_POS as usize % layout.leaf_units(), UNIT_POS as usize / layout.leaf_units());
        let (task, strips) =
            (cube_pos() * layout.leaves() + index, (c.cols + layout.cols - 1) / layout.cols);
        let leaf = min(task / strips, c.count * leaves.count - 1);
        let (matrix, first) = (leaf / leaves.count, leaf % leaves.count * layout.height());
        let col = task % strips * layout.cols + unit % layout.cols;
        Leaf::<F, N> {
            unit,
            top: unit / layout.cols * layout.run,
            lane: unit % layout.cols,
            col,
            index,
            number: leaf,
            rows: select(leaf == task / strips, min(leaves.rows - first, layout.height()), 0usize),
            first,
            has_col: col < c.cols,
            stride: leaves.stride,
            matrix,
            vectors: Shared::<[Entry<F, N>]>::new_aligned_slice(layout.vectors_len(), 16usize),
            sums: Shared::<[Entry<F, N>]>::new_slice(comptime![2 * layout.units()]),
            layout,
        }
    }

    /// Whether this unit's column has that `row` of the leaf.
    pub fn has(&self, row: usize) -> bool {
        self.has_col && row < self.rows
    }

    /// Where that entry lies.
    pub fn at(&self, view: &View, row: usize) -> usize {
        let (block, own) = (comptime![self.layout.cols], self.first + row);
        view.matrix(self.matrix).index(own / block * self.stride + own % block, self.col)
    }

    /// This unit's run, padded with zeros.
    pub fn load(&self, source: &Operand<F, N>) -> Array<Entry<F, N>> {
        let mut x = Array::<Entry<F, N>>::new(comptime![self.layout.run]);
        #[unroll]
        for i in 0..comptime![self.layout.run] {
            x[i] = zero::<F, N>();
            if self.has(self.top + i) {
                let stored = source.entries[self.at(&source.view, self.top + i)];
                x[i] = select(source.view.conjugate != 0, conj(stored), stored);
            }
        }
        x
    }

    /// Where a run of the vector of a `step` starts.
    fn run_start(&self, step: usize, run: usize) -> usize {
        let (leaves, runs) = (comptime![self.layout.leaves()], comptime![self.layout.runs]);
        let slot = step % comptime![self.layout.slots];
        ((slot * leaves + self.index) * runs + run) * comptime![row_pitch(self.layout.run)]
    }

    fn vector_slot(&self, step: usize, row: usize) -> usize {
        let run = comptime![self.layout.run];
        self.run_start(step, row / run) + row % run
    }

    /// A `row` of the reflector whose tail was posted in a `step`, and has this `scale`.
    pub fn scaled_vector(&self, step: usize, row: usize, scale: Entry<F, N>) -> Entry<F, N> {
        let tail = self.vectors[self.vector_slot(step, row)];
        select(row > step, mul(tail, scale), kronecker::<F, N>(row, step))
    }

    pub fn set_vector(&mut self, step: usize, row: usize, entry: Entry<F, N>) {
        let slot = self.vector_slot(step, row);
        self.vectors[slot] = entry;
    }

    /// Posts this unit's run of `x`, with zeros down to row `step`.
    pub fn post_tail(&mut self, step: usize, x: &Array<Entry<F, N>>) {
        let start = self.run_start(step, self.unit / comptime![self.layout.cols]);
        #[unroll]
        for i in 0..comptime![self.layout.run] {
            self.vectors[start + i] = select(self.top + i > step, x[i], zero::<F, N>());
        }
    }

    /// Returns this unit's run of the vector, and posts its part of `vᴴx`.
    pub fn post_product(&mut self, step: usize, x: &Array<Entry<F, N>>) -> Array<Entry<F, N>> {
        let start = self.run_start(step, self.unit / comptime![self.layout.cols]);
        let mut v = Array::<Entry<F, N>>::new(comptime![self.layout.run]);
        let mut even = zero::<F, N>();
        let mut odd = zero::<F, N>();
        #[unroll]
        for i in 0..comptime![self.layout.run] {
            v[i] = self.vectors[start + i];
            if comptime![i % 2 == 0] {
                even = mul_add(conj(v[i]), x[i], even);
            } else {
                odd = mul_add(conj(v[i]), x[i], odd);
            }
        }
        self.sums[step % 2 * comptime![self.layout.units()] + UNIT_POS as usize] = even + odd;
        v
    }

    /// After a barrier, `vᴴx` for the column in a `lane`.
    pub fn product(&self, step: usize, lane: usize) -> Entry<F, N> {
        let start = step % 2 * comptime![self.layout.units()]
            + self.index * comptime![self.layout.leaf_units()]
            + lane;
        let mut sum = self.sums[start];
        #[unroll]
        for run in 1..comptime![self.layout.runs] {
            sum += self.sums[start + run * comptime![self.layout.cols]];
        }
        sum
    }
}

/// `x ← x − weight·v`.
#[cube]
pub(super) fn reflect<F: Real, N: Size>(
    x: &mut Array<Entry<F, N>>,
    v: &Array<Entry<F, N>>,
    weight: Entry<F, N>,
    #[comptime] run: usize,
) {
    #[unroll]
    for i in 0..run {
        x[i] = mul_add(v[i], -weight, x[i]);
    }
}
