//! Small eigenvalues of graded matrices, accurate to their own scales.
//!
//! The test and the method are those of the kernels' `graded` and `ritz`, which give the reasons and sources. Here all
//! is computed in double precision, which by itself resolves most matrices of a narrow dtype.

use eigencube_base::eigh::{GRADED_RANGE, NEAR_POLE, RANGE_NEAR_POLE, RESOLVED_OCTAVES};
use eigencube_base::{Batch, Dtype, Precision};
use num_complex::ComplexFloat;

use super::solver::Solver;
use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide, octaves};
use crate::engine::lapack::EighProblem;
use crate::{Failure, Uplo};

/// The octaves that one level resolves, for results in double precision and in single.
const LEVEL_OCTAVES: [i32; 2] = [5, 29];
/// ⌊log₂⌋ of the largest entry that is computed with. It is high, so that small rows do not underflow.
const CEILING: i32 = 960;

pub(super) struct Grading {
    /// The scale of each row. A row of zeros has the least of the others.
    pub rows: Vec<f64>,
    least: f64,
    greatest: f64,
}

impl Grading {
    /// For a Hermitian matrix with these entries and ascending `values`, if it is graded.
    pub fn of<T: Scalar>(
        entry: impl Fn(usize, usize) -> T::Wide,
        values: &[T::Part],
        has_pole: bool,
    ) -> Option<Self> {
        let (n, sizes) = (values.len(), values.iter().map(|w| w.widen().re.abs()));
        let (nearest, widest) = (sizes.clone().fold(f64::INFINITY, f64::min), maximum(sizes));
        let is_near_pole = has_pole && nearest <= widest * NEAR_POLE * T::PRECISION.epsilon();
        let range = if is_near_pole { RANGE_NEAR_POLE } else { GRADED_RANGE };
        let size = |i, j| entry(i, j).larger_part();
        // No scale exceeds the widest eigenvalue, and that of a row is at least the square of any entry over that.
        let is_clear = |i| (0..n).any(|j| size(i, j) >= widest / range.sqrt());
        if nearest > widest.shifted(-RESOLVED_OCTAVES) || (0..n).all(is_clear) {
            return None;
        }
        let row_maxima: Vec<_> = (0..n).map(|i| maximum((0..n).map(|j| size(i, j)))).collect();
        let scale = |i| {
            maximum(
                (0..n).map(|j| size(i, j) * if i == j { 1.0 } else { size(i, j) / row_maxima[j] }),
            )
        };
        let mut rows: Vec<_> = (0..n).map(scale).collect();
        let greatest = maximum(rows.iter().copied());
        let least = rows.iter().copied().filter(|&scale| scale > 0.0).fold(greatest, f64::min);
        rows.iter_mut().for_each(|scale| *scale = scale.max(least));
        (least * range < greatest).then_some(Self { rows, least, greatest })
    }

    /// The ascending eigenvalues, and their vectors.
    pub fn refine<S: Wide>(
        &self,
        batch: Batch,
        entry: impl Fn(usize, usize) -> S,
    ) -> Result<(Vec<f64>, Grid<S>), Failure> {
        let (n, precision) = (batch.order, batch.dtype.precision);
        let [least, greatest] =
            [self.least, self.greatest].map(|scale| octaves(scale).unwrap_or(0));
        let a = Grid::from_fn(n, n, |i, j| entry(i, j).shifted(CEILING - greatest));
        let step = LEVEL_OCTAVES[usize::from(precision == Precision::Single)];
        let (mut w, mut v) = decompose(batch, &a)?;
        let widest = w[0].abs().max(w[n - 1].abs());
        for level in 1..=(greatest - least + RESOLVED_OCTAVES - 1) / step {
            let threshold = widest.shifted(-level * step);
            let active =
                w.partition_point(|&w| w <= -threshold)..w.partition_point(|&w| w < threshold);
            if active.is_empty() {
                break;
            }
            let (couplings, gram) = (v.adjoint().times(&a.times(&v)), v.adjoint().times(&v));
            let correction = gram.map(|i, j, _| {
                let (coupling, overlap) = (hermitian(&couplings, i, j), hermitian(&gram, i, j));
                let (identity, gap) = (S::real(f64::from(i == j)), w[j] - w[i]);
                // The step is of first order, so it must be short. Other pairs are only made orthogonal.
                let is_apart = gap.abs() > w[i].abs().max(w[j].abs()).max(threshold) / 2.0
                    && coupling.abs() <= gap.abs() * precision.epsilon().sqrt();
                if is_apart {
                    (coupling - overlap * w[j]).over(S::real(gap))
                } else {
                    identity + (identity - overlap) * 0.5
                }
            });
            v = v.times(&correction);
            let basis = Grid::from_fn(n, active.len(), |i, j| v[(i, active.start + j)]);
            let (inner, rotation) = decompose(batch, &basis.adjoint().times(&a.times(&basis)))?;
            let basis = basis.times(&rotation);
            for (k, col) in active.enumerate() {
                // Rounding must not take an eigenvalue past one that is not active.
                w[col] = inner[k].clamp(-threshold, threshold);
                v.column_mut(col).copy_from_slice(basis.column(k));
            }
        }
        Ok((w.into_iter().map(|w| w.shifted(greatest - CEILING)).collect(), v))
    }
}

/// The triangles of a product round apart, and a step from both would not keep the vectors orthogonal.
fn hermitian<S: Wide>(m: &Grid<S>, i: usize, j: usize) -> S {
    if i >= j { m[(i, j)] } else { ComplexFloat::conj(m[(j, i)]) }
}

/// For one matrix that is made while `batch` is worked on.
fn decompose<S: Wide>(batch: Batch, a: &Grid<S>) -> Result<(Vec<f64>, Grid<S>), Failure> {
    let (n, dtype) = (a.rows, Dtype { precision: Precision::Double, ..batch.dtype });
    let batch = Batch { order: n, dtype, ..batch };
    let problem =
        EighProblem { batch, uplo: Uplo::Lower, with_vectors: true, largest_value: f64::MAX };
    let (mut values, mut vectors) = (vec![Scalar::nan(); n], vec![Scalar::nan(); n * n]);
    Solver::<S>::new(problem).solve(&a.narrowed(), &mut values, &mut vectors)?;
    Ok((
        values.iter().map(|w: &S::Part| w.widen().re).collect(),
        Grid::read::<S>(&vectors, 0, n, n),
    ))
}
