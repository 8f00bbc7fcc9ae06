//! Separates the eigenvalues of a complex triangle only as far as a gradient needs.
//!
//! `T X = X S`, where `X` is unit upper triangular and `S` couples only eigenvalues of one *class*: those with equal
//! gradients, and none for their vectors. So no gap within a class is divided by, and it may hold Jordan blocks.
//! Bavely and Stewart, "An algorithm for computing reducing subspaces by block diagonalization", SINUM 16 (1979), but
//! with no reordering.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::ties::Ties;

use super::wavefront::{Products, Terms, UNITS, Unknown, Wave, waves};
use crate::device::{Buffer, Gpu, cube_dim};
use crate::group::LaneConfig;
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::View;

/// A number for each eigenvalue.
#[derive(Clone, Copy, Debug)]
pub struct PerEigenvalue<'a> {
    pub scales: &'a Buffer,
    /// The norms of the vectors' gradients.
    pub levels: &'a Buffer,
}

impl PerEigenvalue<'_> {
    fn assert_cover<F: Real>(self, batch: Batch) {
        assert!(batch.dtype.complex);
        assert!(self.scales.len::<F>().min(self.levels.len::<F>()) >= batch.total_rows());
    }

    fn arg<F: Real>(self, ties: Ties) -> CriteriaLaunch<F> {
        CriteriaLaunch::new(self.scales.arg::<F>(), self.levels.arg::<F>(), TieRule::<F>::of(ties))
    }
}

/// The kernels' side of a [`PerEigenvalue`], with the rule for ties: what decides whether a gap is divided by.
#[derive(CubeType, CubeLaunch)]
struct Criteria<F: Real> {
    scales: Box<[F]>,
    levels: Box<[F]>,
    ties: TieRule<F>,
}

/// `X`, `S` and `X·diag(conj(value_grads))`, from a dense `t`. A coupling across a tie between classes is dropped.
pub fn decouple(
    gpu: &Gpu,
    batch: Batch,
    [t, value_grads]: [&Buffer; 2],
    numbers: PerEigenvalue,
    ties: Ties,
) -> [Buffer; 3] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [t, value_grads]: [&Buffer; 2],
        numbers: PerEigenvalue,
        ties: Ties,
    ) -> [Buffer; 3] {
        numbers.assert_cover::<F>(batch);
        assert!(
            t.len::<F>() >= batch.scalars() && value_grads.len::<F>() >= 2 * batch.total_rows()
        );
        let [x, s, scaled_x] = [(); 3].map(|()| gpu.alloc::<F>(batch.scalars()));
        for (cubes, wave) in waves(gpu, batch.shape(), false) {
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                decouple_tiles::launch_unchecked::<F>(
                    &gpu.client,
                    cubes,
                    cube_dim(UNITS),
                    FactorsLaunch::new(
                        t.arg::<F>(),
                        value_grads.arg::<F>(),
                        x.arg::<F>(),
                        s.arg::<F>(),
                        scaled_x.arg::<F>(),
                    ),
                    numbers.arg::<F>(ties),
                    wave,
                );
            }
        }
        [x, s, scaled_x]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [t, value_grads], numbers, ties))
}

/// The operands and results of [`decouple`].
#[derive(CubeType, CubeLaunch)]
struct Factors<F: Real> {
    t: Box<[Point<F>]>,
    value_grads: Box<[Point<F>]>,
    x: Box<[Point<F>]>,
    s: Box<[Point<F>]>,
    scaled_x: Box<[Point<F>]>,
}

#[cube(launch_unchecked)]
fn decouple_tiles<F: Real>(factors: &mut Factors<F>, criteria: Criteria<F>, wave: Wave) {
    let side = comptime![wave.side];
    let place = wave.place();
    let (unit, n) = (UNIT_POS as usize, wave.rows);
    let (matrix, top, left) = (place.matrix, place.top, place.left);
    let (i, j, below) = (place.row, place.col, top + side);
    let view = View::row_major(matrix * n * n, n);
    let mut own_x = Unknown::<F>::new(&view, top, left, side);
    let mut own_s = Unknown::<F>::new(&view, top, left, side);

    let is_active = place.has_tile && i <= j && j < n;
    let mut products = Products::<F>::new(&wave, &place);
    let mut rest = origin::<F>();
    // A tile that takes sums has its cube to itself.
    if place.has_tile {
        let all = Terms { first: below, end: min(left + side, n) };
        let (own, between) =
            (Terms { first: below, end: min(j + 1, n) }, Terms { first: below, end: left });
        rest = products.dot(&factors.t, &view, &factors.x, &view, &all, &own);
        rest -= products.dot(&factors.x, &view, &factors.s, &view, &between, &between);
    }
    for antidiagonal in 0..comptime![2 * side - 1] {
        if is_active && antidiagonal == place.antidiagonal {
            for k in i + 1..min(below, j + 1) {
                rest = mul_add(factors.t[view.index(i, k)], own_x.own(k, j), rest);
            }
            for k in i + 1..min(below, left) {
                rest = mul_add(-factors.x[view.index(i, k)], own_s.own(k, j), rest);
            }
            for k in max(left, i + 1)..j {
                rest = mul_add(-own_x.own(i, k), own_s.get(&factors.s, k, j), rest);
            }
            let (upper, lower) = (factors.t[view.index(i, i)], factors.t[view.index(j, j)]);
            let (first, second) = (matrix * n + i, matrix * n + j);
            let is_one_class = is_zero(factors.value_grads[first] - factors.value_grads[second])
                && criteria.levels[first] + criteria.levels[second] == F::new(0.0);
            let is_tie = criteria.ties.is_tie(
                modulus(lower - upper),
                max(criteria.scales[first], criteria.scales[second]),
                max(modulus(lower), modulus(upper)),
            );
            let mut in_x = kronecker::<F, Two>(i, j);
            if !is_one_class && !is_tie {
                in_x = divided(rest, lower - upper);
            }
            let in_s = select(i == j, upper, select(is_one_class, rest, origin::<F>()));
            own_x.tile[unit] = in_x;
            own_s.tile[unit] = in_s;
            factors.x[view.index(i, j)] = in_x;
            factors.s[view.index(i, j)] = in_s;
            factors.scaled_x[view.index(i, j)] = mul(in_x, conj(factors.value_grads[second]));
            if i < j {
                factors.x[view.index(j, i)] = origin::<F>();
                factors.s[view.index(j, i)] = origin::<F>();
                factors.scaled_x[view.index(j, i)] = origin::<F>();
            }
        }
        sync_cube();
    }
}

/// Overwrites the dense `c` with the `Y` for which `diag(S) Y − Y S = C`. An entry is zero across a tie, and where it
/// would be rounding error over a narrow gap. Each column of `C` was made of a vector of one of the `lengths`.
pub fn resolve_rows(
    gpu: &Gpu,
    batch: Batch,
    [s, c, lengths]: [&Buffer; 3],
    numbers: PerEigenvalue,
    ties: Ties,
) {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [s, c, lengths]: [&Buffer; 3],
        numbers: PerEigenvalue,
        ties: Ties,
    ) {
        numbers.assert_cover::<F>(batch);
        assert!(s.len::<F>().min(c.len::<F>()) >= batch.scalars());
        assert!(lengths.len::<F>() >= batch.total_rows());
        let lanes = gpu.limits.lanes_per_task(batch.total_rows());
        // SAFETY: each buffer was just checked for `batch`.
        unsafe {
            substitute_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * lanes),
                gpu.flat_dim(),
                RowSystemLaunch::new(
                    s.arg::<F>(),
                    lengths.arg::<F>(),
                    c.arg::<F>(),
                    batch.total_rows(),
                    batch.order,
                ),
                numbers.arg::<F>(ties),
                LaneConfig::of(gpu, lanes),
            );
        }
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [s, c, lengths], numbers, ties));
}

/// The operands of [`resolve_rows`]. `Y` starts as `C`.
#[derive(CubeType, CubeLaunch)]
struct RowSystem<F: Real> {
    s: Box<[Point<F>]>,
    lengths: Box<[F]>,
    y: Box<[Point<F>]>,
    total_rows: usize,
    n: usize,
}

/// A lane group per row. A lane writes and reads only its own entries.
#[cube(launch_unchecked)]
fn substitute_rows<F: Real>(system: &mut RowSystem<F>, criteria: Criteria<F>, lanes: LaneConfig) {
    let (group, total_rows, n) = (lanes.group(), system.total_rows, system.n);
    let (task, is_real) =
        (min(group.flat_index(), total_rows - 1), group.flat_index() < total_rows);
    let (first, row) = (task - task % n, task % n);
    let view = View::row_major(first * n, n);
    let value = system.s[view.index(row, row)];
    for col in 0..n {
        let mut sum = origin::<F>();
        for k in range_stepped(group.lane, select(is_real, col, 0usize), group.lanes) {
            sum = mul_add(system.y[view.index(row, k)], system.s[view.index(k, col)], sum);
        }
        let sum = group.point_sum::<F>(sum);
        if is_real && col % group.lanes == group.lane {
            let (rest, other) =
                (system.y[view.index(row, col)] + sum, system.s[view.index(col, col)]);
            let (gap, scale) =
                (modulus(value - other), max(criteria.scales[task], criteria.scales[first + col]));
            let is_dropped = criteria.ties.is_tie(gap, scale, max(modulus(value), modulus(other)))
                || criteria.ties.is_noise(
                    gap,
                    scale,
                    larger_part(rest),
                    criteria.levels[task] * system.lengths[first + col],
                );
            system.y[view.index(row, col)] =
                select(is_dropped, origin::<F>(), divided(rest, value - other));
        }
    }
}
