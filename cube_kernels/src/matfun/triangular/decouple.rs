//! Separates the eigenvalues of a complex triangle only as far as a gradient needs.
//!
//! `T X = X S`, where `X` is unit upper triangular and `S` couples only eigenvalues of one *class*: those with equal
//! gradients, and none for their vectors. So no gap within a class is divided by, and it may hold Jordan blocks.
//! Bavely and Stewart, "An algorithm for computing reducing subspaces by block diagonalization", SINUM 16 (1979), but
//! with no reordering.

use cubecl::prelude::*;

use super::recurrence::{UNITS, Unknown, Wave, dot, waves};
use crate::device::gpu::{cube_dim, cube_pos};
use crate::group::lanes::Team;
use crate::scalar::ties::TieRule;
use crate::scalar::*;
use crate::view::{View, with_precision};
use crate::{Batch, Buffer, Gpu, Ties};

/// A number for each eigenvalue.
#[derive(Clone, Copy, Debug)]
pub struct Lines<'a> {
    pub scales: &'a Buffer,
    /// The norms of the vectors' gradients.
    pub levels: &'a Buffer,
}

impl Lines<'_> {
    fn assert_cover<F: Real>(self, batch: Batch) {
        assert!(batch.dtype.complex);
        assert!(self.scales.len::<F>().min(self.levels.len::<F>()) >= batch.lines());
    }
}

/// `X`, `S` and `X·diag(conj(value_grads))`, from a dense `t`. A coupling across a tie between classes is dropped.
pub fn decouple(
    gpu: &Gpu,
    batch: Batch,
    [t, value_grads]: [&Buffer; 2],
    lines: Lines,
    ties: Ties,
) -> [Buffer; 3] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [t, value_grads]: [&Buffer; 2],
        lines: Lines,
        ties: Ties,
    ) -> [Buffer; 3] {
        lines.assert_cover::<F>(batch);
        assert!(t.len::<F>() >= batch.scalars() && value_grads.len::<F>() >= 2 * batch.lines());
        let [x, s, weighed] = [(); 3].map(|()| gpu.alloc::<F>(batch.scalars()));
        for (side, cubes, wave) in waves(gpu, batch, batch.order, false) {
            // SAFETY: each buffer was just checked or allocated for `batch`.
            unsafe {
                decouple_tiles::launch_unchecked::<F>(
                    &gpu.client,
                    cubes,
                    cube_dim(UNITS),
                    t.arg::<F>(),
                    value_grads.arg::<F>(),
                    lines.scales.arg::<F>(),
                    lines.levels.arg::<F>(),
                    x.arg::<F>(),
                    s.arg::<F>(),
                    weighed.arg::<F>(),
                    wave,
                    ties.arg::<F>(),
                    side,
                );
            }
        }
        [x, s, weighed]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [t, value_grads], lines, ties))
}

#[cube(launch_unchecked)]
fn decouple_tiles<F: Real>(
    t: &[Point<F>],
    value_grads: &[Point<F>],
    scales: &[F],
    levels: &[F],
    x: &mut [Point<F>],
    s: &mut [Point<F>],
    weighed: &mut [Point<F>],
    wave: Wave,
    ties: TieRule<F>,
    #[comptime] side: usize,
) {
    let (unit, area, n) = (UNIT_POS as usize, comptime![side * side], wave.rows);
    let task = cube_pos() * comptime![UNITS / area] + unit / area;
    let (matrix, top, left) = wave.locate(task, side);
    let (i, j, below) = (top + unit % area / side, left + unit % side, top + side);
    let view = View::row_major(matrix * n * n, n);
    let mut own_x = Unknown::<F>::new(&view, top, left, side);
    let mut own_s = Unknown::<F>::new(&view, top, left, side);

    let is_active = task < wave.count * wave.tiles && i <= j && j < n;
    let mut rest = origin::<F>();
    if is_active {
        rest = dot::<F>(t, &view, &*x, &view, i, j, below, j + 1)
            - dot::<F>(&*x, &view, &*s, &view, i, j, below, left);
    }
    for turn in 0..comptime![2 * side - 1] {
        if is_active && turn == below - 1 - i + (j - left) {
            for k in i + 1..min(below, j + 1) {
                rest = mul_add(t[view.index(i, k)], own_x.own(k, j), rest);
            }
            for k in i + 1..min(below, left) {
                rest = mul_add(-x[view.index(i, k)], own_s.own(k, j), rest);
            }
            for k in max(left, i + 1)..j {
                rest = mul_add(-own_x.own(i, k), own_s.get(&*s, k, j), rest);
            }
            let (upper, lower) = (t[view.index(i, i)], t[view.index(j, j)]);
            let (first, second) = (matrix * n + i, matrix * n + j);
            let is_one_class = is_zero(value_grads[first] - value_grads[second])
                && levels[first] + levels[second] == F::new(0.0);
            let is_tie = ties.is_tie(
                modulus(lower - upper),
                max(scales[first], scales[second]),
                max(modulus(lower), modulus(upper)),
            );
            let mut in_x = kronecker::<F, Two>(i, j);
            if !is_one_class && !is_tie {
                in_x = divided(rest, lower - upper);
            }
            let in_s = select(i == j, upper, select(is_one_class, rest, origin::<F>()));
            own_x.tile[unit] = in_x;
            own_s.tile[unit] = in_s;
            x[view.index(i, j)] = in_x;
            s[view.index(i, j)] = in_s;
            weighed[view.index(i, j)] = mul(in_x, conj(value_grads[second]));
            if i < j {
                x[view.index(j, i)] = origin::<F>();
                s[view.index(j, i)] = origin::<F>();
                weighed[view.index(j, i)] = origin::<F>();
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
    lines: Lines,
    ties: Ties,
) {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [s, c, lengths]: [&Buffer; 3],
        lines: Lines,
        ties: Ties,
    ) {
        lines.assert_cover::<F>(batch);
        assert!(s.len::<F>().min(c.len::<F>()) >= batch.scalars());
        assert!(lengths.len::<F>() >= batch.lines());
        let lanes = gpu.limits.lanes_per_task(batch.lines());
        // SAFETY: each buffer was just checked for `batch`.
        unsafe {
            substitute_rows::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * lanes),
                gpu.flat_dim(),
                s.arg::<F>(),
                lines.scales.arg::<F>(),
                lines.levels.arg::<F>(),
                lengths.arg::<F>(),
                c.arg::<F>(),
                batch.lines(),
                batch.order,
                ties.arg::<F>(),
                lanes,
                gpu.limits.plane,
            );
        }
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [s, c, lengths], lines, ties));
}

/// A team per row. A lane writes and reads only its own entries.
#[cube(launch_unchecked)]
fn substitute_rows<F: Real>(
    s: &[Point<F>],
    scales: &[F],
    levels: &[F],
    lengths: &[F],
    y: &mut [Point<F>],
    lines: usize,
    n: usize,
    ties: TieRule<F>,
    lanes: usize,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let (line, is_real) = (min(team.flat_index(), lines - 1), team.flat_index() < lines);
    let (first, row) = (line - line % n, line % n);
    let view = View::row_major(first * n, n);
    let value = s[view.index(row, row)];
    for col in 0..n {
        let mut sum = origin::<F>();
        for k in range_stepped(team.lane, select(is_real, col, 0usize), lanes) {
            sum = mul_add(y[view.index(row, k)], s[view.index(k, col)], sum);
        }
        let sum = team.point_sum::<F>(sum);
        if is_real && col % lanes == team.lane {
            let (rest, other) = (y[view.index(row, col)] + sum, s[view.index(col, col)]);
            let (gap, scale) = (modulus(value - other), max(scales[line], scales[first + col]));
            let is_dropped = ties.is_tie(gap, scale, max(modulus(value), modulus(other)))
                || ties.is_noise(
                    gap,
                    scale,
                    larger_part(rest),
                    levels[line] * lengths[first + col],
                );
            y[view.index(row, col)] =
                select(is_dropped, origin::<F>(), divided(rest, value - other));
        }
    }
}
