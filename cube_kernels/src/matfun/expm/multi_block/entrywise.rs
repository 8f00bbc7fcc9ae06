//! Gives each unit a few entries of one row, so that they share the work of finding their matrix's scaling.

use cubecl::prelude::*;
use eigencube_base::Batch;

use crate::device::{Gpu, flat_pos};
use crate::view::locate_in;

/// For each unit.
pub(super) const ENTRIES: usize = 4;

pub(super) fn cubes(gpu: &Gpu, batch: Batch) -> CubeCount {
    gpu.flat_cubes(batch.total_rows() * batch.order.div_ceil(ENTRIES))
}

#[derive(CubeType)]
pub(super) struct Share {
    /// It may be beyond the batch.
    pub matrix: usize,
    pub row: usize,
    first_col: usize,
    stride: usize,
    n: usize,
}

#[cube]
impl Share {
    pub fn new(n: usize) -> Share {
        let stride = (n + ENTRIES - 1) / ENTRIES;
        let (matrix, row, first_col) = locate_in(flat_pos(), n, stride);
        Share { matrix, row, first_col, stride, n }
    }

    /// That of an `entry`. Those beyond the row repeat the first.
    pub fn col(&self, entry: usize) -> usize {
        let col = self.first_col + entry * self.stride;
        select(col < self.n, col, self.first_col)
    }

    /// Where it lies in dense matrices.
    pub fn at(&self, entry: usize) -> usize {
        (self.matrix * self.n + self.row) * self.n + self.col(entry)
    }
}
