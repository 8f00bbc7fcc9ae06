//! What the [estimate](super::estimate) reads of factors and solutions in global memory.

use cubecl::prelude::*;
use eigencube_base::lu::COLS;
use eigencube_base::{Shape, status};

use super::estimate::{ABSENT, Factor, FactorLaunch, STORED, UNIT};
use super::factors::{Factors, Triangles};
use super::indices::Indices;
use crate::device::Buffer;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

#[derive(CubeType, CubeLaunch)]
pub(super) struct TrianglesArg<F: Real, N: Size> {
    /// The matrices that both triangles are views of.
    pub stored: Operand<F, N>,
    pub lower: Factor,
    pub upper: Factor,
    indices: Indices,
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

    /// The largest magnitude of an unknown at the scale of the factors, in every `step`-th column of a solution from the `first` on.
    pub fn solution_size(
        &self,
        x: &Operand<F, N>,
        matrix: usize,
        task: usize,
        row: usize,
        first: usize,
        step: usize,
    ) -> u32 {
        let origin = self.indices.origin(matrix, COLS, row);
        let scale = self.indices.exponent(matrix, COLS, origin);
        let mut largest = 0u32;
        for col in range_stepped(first, x.cols, step) {
            largest = max(largest, entry_magnitude(shifted(x.read(task, origin, col), scale)));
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
}

impl<F: Real, N: Size> Tasks<F, N> {
    /// Panics unless the solutions fit the factors, and each has its two words.
    pub fn of(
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
        TasksLaunch::new(
            sides.arg(),
            x.is_some().into(),
            status.unwrap_or(&factors.indices).arg::<u32>(),
            status.is_some().into(),
            new_status.arg::<u32>(),
        )
    }
}

#[cube]
impl<F: Real, N: Size> Tasks<F, N> {
    pub fn given_status(&self, task: usize) -> u32 {
        if self.has_status != 0 { self.status[task] } else { status::OK.runtime() }
    }
}
