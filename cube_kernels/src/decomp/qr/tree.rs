//! How a matrix is cut into panels, and a panel into leaves. The thresholds are all here.

use std::ops::Range;

use eigencube_base::Shape;

use crate::device::Limits;
use crate::group::row_pitch;

/// The most columns in a panel.
const PANEL: usize = 32;
/// What a unit holds of its column. It needs as much again for a reflector.
const RUN_BYTES: usize = 128;
/// The most units on one column. Each adds up the sums of all.
const MOST_RUNS: usize = 16;
/// The fewest units in a cube.
const LEAST_UNITS: usize = 64;

/// A leaf, of `runs·run` rows and `cols` columns, has a unit for each run of each column. All three are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub cols: usize,
    pub run: usize,
    pub runs: usize,
    /// The reflectors that a leaf holds in shared memory. Two let one barrier per reflector be enough.
    pub slots: usize,
}

impl Layout {
    pub fn height(self) -> usize {
        self.runs * self.run
    }

    pub fn leaf_units(self) -> usize {
        self.runs * self.cols
    }

    pub fn units(self) -> usize {
        self.leaf_units().max(LEAST_UNITS)
    }

    /// Per cube.
    pub fn leaves(self) -> usize {
        self.units() / self.leaf_units()
    }

    /// The entries of a cube's reflectors.
    pub fn vectors_len(self) -> usize {
        self.slots * self.leaves() * self.runs * row_pitch(self.run)
    }
}

/// The largest leaf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan(Layout);

/// The rows of a panel that remain at one level of its tree. They lie in blocks of the layout's `cols` rows, which start
/// `stride` rows apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub layout: Layout,
    pub rows: usize,
    pub stride: usize,
}

impl Level {
    pub fn leaves(self) -> usize {
        self.rows.div_ceil(self.layout.height())
    }
}

impl Plan {
    pub fn choose(limits: &Limits, Shape { rows, cols, dtype, .. }: Shape) -> Self {
        let cols = rows.min(cols).next_power_of_two().clamp(4, PANEL);
        let runs = MOST_RUNS.min(1 << (limits.units / cols).ilog2());
        // Narrow leaves share a cube, whose shared memory must hold two reflectors for each.
        let run = (RUN_BYTES / dtype.entry_bytes()).min(4 * cols);
        Self(Layout { cols, run, runs, slots: 2 })
    }

    /// A layout in which one leaf holds a whole matrix, `depth` columns of its `Q` and every reflector, if there is one.
    pub(super) fn one_leaf(self, limits: &Limits, shape: Shape, depth: usize) -> Option<Layout> {
        let level = self.levels(shape.rows).next()?;
        let layout = Layout { slots: level.layout.cols, ..level.layout };
        // Each unit also has two sums and a word, and each column a head and a τ.
        let bytes = (layout.vectors_len() + 5 * layout.units()) * shape.dtype.entry_bytes();
        (level.leaves() == 1
            && shape.cols.max(depth) <= layout.cols
            && bytes <= limits.shared_bytes)
            .then_some(layout)
    }

    pub(super) fn panels(self, shape: Shape) -> impl Iterator<Item = Range<usize>> {
        let steps = shape.rows.min(shape.cols);
        (0..steps).step_by(self.0.cols).map(move |first| first..steps.min(first + self.0.cols))
    }

    /// From all `rows` of a panel up to a single leaf.
    pub(super) fn levels(self, rows: usize) -> impl Iterator<Item = Level> {
        let Layout { cols, run, .. } = self.0;
        let level = move |rows: usize, stride| {
            let height = rows.next_power_of_two().clamp(cols, self.0.height());
            let layout = Layout { run: run.min(height), runs: height.div_ceil(run), ..self.0 };
            Level { layout, rows, stride }
        };
        std::iter::successors(Some(level(rows, cols)), move |below| {
            let (height, full) = (below.layout.height(), below.leaves() - 1);
            (full > 0).then(|| {
                level(
                    full * cols + cols.min(below.rows - full * height),
                    below.stride * height / cols,
                )
            })
        })
    }
}
