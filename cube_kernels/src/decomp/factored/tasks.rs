//! What the [estimate](super::estimate) reads of factors and solutions in global memory.

use cubecl::prelude::*;
use eigencube_base::lu::COLS;
use eigencube_base::solve::MARGINAL;
use eigencube_base::{Shape, status};

use super::estimate::{ABSENT, Factor, FactorLaunch, STORED, UNIT, size_in_column};
use super::factors::{Factors, Triangles};
use super::indices::Indices;
use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

#[derive(CubeType, CubeLaunch)]
pub(super) struct TrianglesArg<F: Real, N: Size> {
    /// The matrices that both triangles are views of.
    pub stored: Operand<F, N>,
    pub lower: Factor,
    pub upper: Factor,
    pub indices: Indices,
}

impl<F: Real, N: Size> TrianglesArg<F, N> {
    pub fn of(factors: &Factors, triangles: &Triangles) -> TrianglesArgLaunch<F, N> {
        let (_, stored) = triangles.iter().flatten().next().expect("a system has a factor");
        let [lower, upper] = triangles.each_ref().map(|factor| {
            let (diagonal, a) = match factor {
                None => (ABSENT, stored),
                Some((triangle, a)) => (if triangle.unit { UNIT } else { STORED }, a),
            };
            FactorLaunch::new(a.arg::<F, N>().view, diagonal)
        });
        TrianglesArgLaunch::new(stored.arg(), lower, upper, factors.indices())
    }
}

#[cube]
impl<F: Real, N: Size> TrianglesArg<F, N> {
    /// The size of an unknown in the first round. Factors that are not equilibrated could otherwise overflow in the products.
    pub fn first_size(&self, matrix: usize, row: usize) -> F {
        let mut power = 0i32;
        if !self.indices.are_present() {
            power = diagonal_exponent(&self.stored.entries, &self.lower, matrix, row)
                + diagonal_exponent(&self.stored.entries, &self.upper, matrix, row);
        }
        shifted_real::<F>(F::new(1.0), -(power >> 1))
    }

    /// The magnitude of an entry of a solution, in the order and at the scale of the factors.
    fn unknown(&self, x: &Operand<F, N>, task: usize, row: usize, col: usize) -> u32 {
        let matrix = task / (x.count / self.stored.count);
        let origin = self.indices.origin(matrix, COLS, row);
        let scale = self.indices.exponent(matrix, COLS, origin);
        entry_magnitude(shifted(x.read(task, origin, col), scale))
    }

    /// The largest [size](size_in_column) of an unknown, in every `step`-th column of a solution from the `first` on.
    pub fn solution_size(
        &self,
        tasks: &Tasks<F, N>,
        task: usize,
        row: usize,
        first: usize,
        step: usize,
    ) -> u32 {
        let cols = select(tasks.given_status(task) == MARGINAL, tasks.x.cols, 0usize);
        let mut largest = 0u32;
        for col in range_stepped(first, cols, step) {
            let mut size = self.unknown(&tasks.x, task, row, col);
            if cols > 1 {
                size = size_in_column::<F>(size, tasks.column_sizes[task * cols + col]);
            }
            largest = max(largest, size);
        }
        largest
    }
}

#[cube]
fn diagonal_exponent<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    factor: &Factor,
    matrix: usize,
    row: usize,
) -> i32 {
    let entry = entries[factor.view.matrix(matrix).index(row, row)];
    select(
        factor.diagonal == STORED && !is_zero(entry),
        exponent::<F>(entry_magnitude(entry)),
        0i32,
    )
}

/// Solutions, or else a stand-in with the count of the factors, and the status of each.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Tasks<F: Real, N: Size> {
    pub x: Operand<F, N>,
    pub are_solutions: u32,
    status: Box<[u32]>,
    has_status: u32,
    pub new_status: Box<[u32]>,
    /// The largest magnitude in each column of a marginal solution that has several.
    column_sizes: Box<[u32]>,
}

impl<F: Real, N: Size> Tasks<F, N> {
    /// Panics unless the solutions fit the factors, and each has its two words.
    pub fn of(
        gpu: &Gpu,
        factors: &Factors,
        x: Option<&Matrices>,
        status: Option<&Buffer>,
        new_status: &Buffer,
    ) -> TasksLaunch<F, N> {
        let (batch, sides) = (factors.system.batch, x.unwrap_or(&factors.entries));
        let shape @ Shape { count, .. } = sides.shape();
        assert_eq!(Shape { count: batch.count, cols: batch.order, ..shape }, batch.shape());
        assert!(
            count % batch.count == 0
                && status.into_iter().chain([new_status]).all(|words| words.len::<u32>() >= count)
        );
        let columns = if x.is_some() && shape.cols > 1 { count * shape.cols } else { 0 };
        let column_sizes = gpu.alloc::<u32>(columns);
        let words = [status.unwrap_or(&factors.indices), new_status, &column_sizes];
        let flags = [x.is_some(), status.is_some()];
        if columns > 0 {
            let lanes = gpu.limits.lanes_per_task(columns);
            // SAFETY: the solutions were just checked against the factors, and each column has its word.
            unsafe {
                measure_columns::launch_unchecked::<F>(
                    &gpu.client,
                    gpu.flat_cubes(columns * lanes),
                    gpu.flat_dim(),
                    batch.dtype.parts(),
                    TrianglesArg::of(factors, &factors.triangles()),
                    Tasks::arg(sides, words, flags),
                    LaneConfig::of(gpu, lanes),
                );
            }
        }
        Self::arg(sides, words, flags)
    }

    fn arg(x: &Matrices, words: [&Buffer; 3], flags: [bool; 2]) -> TasksLaunch<F, N> {
        let [status, new_status, column_sizes] = words.map(Buffer::arg::<u32>);
        let [are_solutions, has_status] = flags.map(u32::from);
        TasksLaunch::new(x.arg(), are_solutions, status, has_status, new_status, column_sizes)
    }
}

#[cube]
impl<F: Real, N: Size> Tasks<F, N> {
    pub fn given_status(&self, task: usize) -> u32 {
        if self.has_status != 0 { self.status[task] } else { status::OK.runtime() }
    }
}

/// A lane group per column.
#[cube(launch_unchecked)]
fn measure_columns<F: Real, N: Size>(
    a: TrianglesArg<F, N>,
    tasks: &mut Tasks<F, N>,
    lanes: LaneConfig,
) {
    let (group, cols) = (lanes.group(), tasks.x.cols);
    let at = min(group.flat_index(), tasks.x.count * cols - 1);
    let rows = select(tasks.given_status(at / cols) == MARGINAL, tasks.x.rows, 0usize);
    let mut largest = 0u32;
    for row in range_stepped(group.lane, rows, group.lanes) {
        largest = max(largest, a.unknown(&tasks.x, at / cols, row, at % cols));
    }
    let largest = group.greatest::<u32>(largest);
    if group.leads() && group.flat_index() == at {
        tasks.column_sizes[at] = largest;
    }
}
