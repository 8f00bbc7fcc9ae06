//! How a tridiagonal is split: at depth `d`, into `2ᵈ` nodes whose sizes differ by at most one.
//!
//! Vectors are dense over the batch, so a node is a range of indices: `matrix·n + row`. Its
//! eigenvectors are the matching diagonal block of a dense matrix.

use std::ops::Range;

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::device::Limits;

/// All nodes of one depth, across the batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub batch: Batch,
    pub depth: u32,
}

impl Level {
    pub fn nodes(self) -> usize {
        self.batch.count << self.depth
    }

    pub fn largest_node(self) -> usize {
        self.batch.order.div_ceil(1 << self.depth)
    }

    /// Those of a matrix that its `node` has.
    pub fn indices(self, node: usize) -> Range<usize> {
        let start = |node: usize| (node * self.batch.order) >> self.depth;
        start(node)..start(node + 1)
    }

    /// How many lanes share a pass over a node, when each index makes one.
    pub fn lanes_per_index(self, limits: &Limits) -> usize {
        /// With fewer steps than this per lane, combining the lanes costs more than it saves.
        const MIN_STEPS: usize = 4;
        let useful = self.largest_node().div_ceil(MIN_STEPS).next_power_of_two();
        limits.lanes_per_task(self.batch.total_rows()).min(useful)
    }

    pub fn arg(self) -> TreeLaunch {
        TreeLaunch::new(self.batch.count, self.batch.order, self.depth as usize)
    }
}

/// The kernels' side of [`Level`].
#[derive(CubeType, CubeLaunch)]
pub struct Tree {
    pub count: usize,
    pub n: usize,
    pub depth: usize,
}

/// Indices `start..end`, whose second child begins at `middle`.
#[derive(CubeType)]
pub struct Node {
    pub matrix: usize,
    pub start: usize,
    pub middle: usize,
    pub end: usize,
}

#[cube]
impl Tree {
    pub fn nodes(&self) -> usize {
        self.count << self.depth
    }

    pub fn total_rows(&self) -> usize {
        self.count * self.n
    }

    pub fn node(&self, number: usize) -> Node {
        let matrix = number >> self.depth;
        let within = number - (matrix << self.depth);
        let first = matrix * self.n;
        Node {
            matrix,
            start: first + ((within * self.n) >> self.depth),
            middle: first + (((2 * within + 1) * self.n) >> (self.depth + 1)),
            end: first + (((within + 1) * self.n) >> self.depth),
        }
    }

    pub fn node_of(&self, index: usize) -> Node {
        let within = (((index % self.n + 1) << self.depth) - 1) / self.n;
        self.node(((index / self.n) << self.depth) + within)
    }

    /// Where the entry in the row of one index and the column of another lies in the dense batch.
    pub fn cell(&self, node: &Node, row: usize, col: usize) -> usize {
        row * self.n + (col - node.matrix * self.n)
    }
}
