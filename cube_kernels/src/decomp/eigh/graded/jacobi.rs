//! Two-sided Jacobi in shared memory, whose rounding errors follow the rows' own scales.
//!
//! Demmel and Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992). A matrix that is not graded
//! leaves the kernel once its rows show that.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use super::criteria::{Range, has_pole, may_be_graded, row_maximum, row_scale, widest};
use crate::decomp::eigh::output::precedes;
use crate::decomp::eigh::pivot::{oriented, phase, pivot_size};
use crate::decomp::eigh::problem::{Decomposition, ForFunction, Output, Problem};
use crate::decomp::eigh::rotation::rotated;
use crate::dense::scales::{column_weight, greatest_size};
use crate::device::{Gpu, Limits, cube_dim};
use crate::group::{LaneGroup, UnitGroup, UnitGroupConfig};
use crate::scalar::function::evaluate;
use crate::scalar::*;
use crate::view::{Operand, View};

const MAX_SWEEPS: usize = 100;

// Rows of real numbers.
const MAXIMA: usize = 0;
const SCALES: usize = 1;
const COSINES: usize = 2;
const VALUES: usize = 3;
const REAL_ROWS: usize = 4;
/// The scales in the order of the loaded matrix. They take the place of the maxima.
const SORTED_SCALES: usize = MAXIMA;
/// Where each of the caller's rows and columns is loaded, until there are values.
const RANKS: usize = VALUES;

/// `A`, `V`, and a row for the sines and then for the function's values.
fn entry_rows(capacity: usize) -> usize {
    2 * capacity + 1
}

pub(super) fn choose_groups(limits: &Limits, batch: Batch) -> Option<UnitGroupConfig> {
    const UNITS_PER_ROW: usize = 2;
    let dtype = batch.dtype;
    UnitGroupConfig::choose(limits, batch, UNITS_PER_ROW, |config| {
        let entries = entry_rows(config.capacity) * dtype.entry_bytes();
        config.pitch() * (entries + REAL_ROWS * dtype.scalar_bytes())
    })
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    config: UnitGroupConfig,
    problem: &Problem,
    function: Option<&ForFunction>,
    output: &Decomposition,
) {
    let (batch, fused) = (problem.batch(), function.and_then(|wanted| wanted.fused));
    let scales = function.map_or_else(|| gpu.alloc::<F>(1), |wanted| wanted.scales.clone());
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`. So was `config`.
    unsafe {
        eigh_graded::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(config.groups())),
            cube_dim(config.units()),
            batch.dtype.parts(),
            problem.lower.arg(),
            output.arg(gpu, problem, fused),
            RequestLaunch::new(
                scales.arg::<F>(),
                function.is_some().into(),
                problem.with_vectors.into(),
                has_pole(function),
                config,
            ),
        );
    }
}

/// What is wanted beside the eigenvalues, and the groups that work on it. The flags are run-time values, so that all
/// requests share a compiled kernel.
#[derive(CubeType, CubeLaunch)]
struct Request<F: Real> {
    scales: Box<[F]>,
    with_scales: u32,
    with_vectors: u32,
    has_pole: u32,
    #[cube(comptime)]
    config: UnitGroupConfig,
}

#[derive(CubeType)]
struct Workspace<F: Real, N: Size> {
    cells: Shared<[Entry<F, N>]>,
    reals: Shared<[F]>,
    /// `V` follows `A`, so that one loop over rows rotates both.
    a: View,
    v: View,
    n: usize,
    group: UnitGroup,
}

#[cube(launch_unchecked)]
fn eigh_graded<F: Real, N: Size>(
    input: Operand<F, N>,
    output: &mut Output<F, N>,
    request: &mut Request<F>,
) {
    let (count, n, has_pole) = (input.count, input.rows, request.has_pole);
    let config = comptime![request.config];
    let group = UnitGroup::new(config);
    let row_len = comptime![config.pitch() * config.groups()];
    let mut work = Workspace::<F, N> {
        cells: Shared::<[Entry<F, N>]>::new_slice(comptime![entry_rows(config.capacity) * row_len]),
        reals: Shared::<[F]>::new_slice(REAL_ROWS * row_len),
        a: group.rows(0usize),
        v: group.rows(n),
        n,
        group,
    };
    let (matrix, alone) = (work.group.matrix(), LaneGroup::full_plane(1usize));
    if matrix < count {
        let (view, own) = (input.view.matrix(matrix), View::row_major(matrix * n, n));
        let widest = widest::<F>(&output.values, matrix, n);
        let mut candidates = 0u32;
        for index in range_stepped(work.group.unit, n, work.group.width) {
            let value = output.values[matrix * n + index];
            candidates |= u32::cast_from(may_be_graded(
                &input.entries,
                &view,
                index,
                n,
                value,
                widest,
                has_pole,
            ));
        }
        let mut is_graded = work.group.greatest(candidates) != 0;
        if is_graded {
            let values = Range::<F>::of(&output.values, &own, n, &alone, false);
            is_graded = work.measure_rows(&input.entries, &view).is_graded(&values, has_pole);
        }
        if is_graded {
            work.load(&input.entries, &view);
            let converged = work.diagonalize();
            work.write_output(output, request, matrix, converged);
        } else if request.with_scales != 0 {
            for index in range_stepped(work.group.unit, n, work.group.width) {
                request.scales[matrix * n + index] = widest;
            }
        }
    }
}

#[cube]
impl<F: Real, N: Size> Workspace<F, N> {
    fn real(&self, row: usize, k: usize) -> F {
        self.reals[self.a.index(row, k)]
    }

    fn set_real(&mut self, row: usize, k: usize, x: F) {
        let at = self.a.index(row, k);
        self.reals[at] = x;
    }

    /// Rows from `n` on are those of `V`, and row `2n` is the last.
    fn get(&self, i: usize, j: usize) -> Entry<F, N> {
        self.cells[self.a.index(i, j)]
    }

    fn set(&mut self, i: usize, j: usize, x: Entry<F, N>) {
        let at = self.a.index(i, j);
        self.cells[at] = x;
    }

    /// A row of zeros gets the least scale of the others.
    fn measure_rows(&mut self, input: &[Entry<F, N>], view: &View) -> Range<F> {
        let (n, unit, width) = (self.n, self.group.unit, self.group.width);
        let alone = LaneGroup::full_plane(1usize);
        for row in range_stepped(unit, n, width) {
            self.set_real(MAXIMA, row, row_maximum(input, view, row, n, &alone));
        }
        self.group.sync();
        for row in range_stepped(unit, n, width) {
            let scale =
                row_scale(input, view, &self.reals, &self.group.rows(MAXIMA), row, n, &alone);
            self.set_real(SCALES, row, scale);
        }
        self.group.sync();
        let range = Range::<F>::of(&self.reals, &self.group.rows(SCALES), n, &alone, true);
        self.group.sync();
        for row in range_stepped(unit, n, width) {
            let scale = max(self.real(SCALES, row), range.least);
            self.set_real(SCALES, row, scale);
        }
        range
    }

    /// With rows and columns sorted by their scales. In another order, an indefinite matrix can take
    /// several times the sweeps.
    fn load(&mut self, input: &[Entry<F, N>], view: &View) {
        let n = self.n;
        self.group.sync();
        for index in range_stepped(self.group.unit, n, self.group.width) {
            let scale = self.real(SCALES, index);
            let mut rank = 0usize;
            for other in 0..n {
                rank += usize::cast_from(precedes::<F>(
                    -self.real(SCALES, other),
                    other,
                    -scale,
                    index,
                ));
            }
            self.set_real(SORTED_SCALES, rank, scale);
            self.set_real(RANKS, index, F::cast_from(rank));
        }
        self.group.sync();
        for at in range_stepped(self.group.unit, n * n, self.group.width) {
            let (i, j) = (at / n, at % n);
            let (row, col) =
                (usize::cast_from(self.real(RANKS, i)), usize::cast_from(self.real(RANKS, j)));
            self.set(row, col, view.read_hermitian(input, i, j));
            self.set(n + i, j, kronecker::<F, N>(row, j));
        }
        self.group.sync();
    }

    /// Sweeps until no pair rotates, and says whether it got there.
    fn diagonalize(&mut self) -> bool {
        let (pairs, unit, width) = ((self.n + 1) / 2, self.group.unit, self.group.width);
        let mut sweeps = 0usize;
        let mut converged = false;
        while !converged && sweeps < MAX_SWEEPS {
            let mut rotated = 0u32;
            for round in 0..2 * pairs - 1 {
                for pair in range_stepped(unit, pairs, width) {
                    rotated |= u32::cast_from(self.choose_rotation(round, pair));
                }
                self.group.sync();
                for task in range_stepped(unit, 2 * self.n * pairs, width) {
                    self.rotate_columns(round, task % pairs, task / pairs);
                }
                self.group.sync();
                for task in range_stepped(unit, self.n * pairs, width) {
                    self.rotate_rows(round, task % pairs, task / pairs);
                }
                self.group.sync();
            }
            converged = self.group.greatest(rotated) == 0;
            sweeps += 1;
        }
        converged
    }

    /// The pairs of a round are disjoint. At an odd order, the first has an index of `n`, and rests.
    fn indices(&self, round: usize, pair: usize) -> (usize, usize) {
        let rounds = (self.n - 1) | 1;
        ((round + pair) % rounds, select(pair == 0, rounds, (round + rounds - pair) % rounds))
    }

    /// Notes the smaller rotation that zeroes a pair's coupling, unless that is below rounding. Returns whether it is not.
    fn choose_rotation(&mut self, round: usize, pair: usize) -> bool {
        let (p, q) = self.indices(round, pair);
        let (half, one) = (F::new(0.5), F::new(1.0));
        let mut cos = one;
        let mut sin = zero::<F, N>();
        if q < self.n {
            // The triangles round apart, and only their mean converges.
            let coupling = scaled(self.get(p, q), half) + scaled(conj(self.get(q, p)), half);
            let size = modulus(coupling);
            let scale = self.real(SORTED_SCALES, p).sqrt() * self.real(SORTED_SCALES, q).sqrt();
            if size > scale * epsilon::<F>() * F::new(0.25) {
                let half_gap = re(self.get(q, q)) * half - re(self.get(p, p)) * half;
                let leg = half_gap.abs() * half + length::<F>(half_gap * half, size * half);
                let tangent = divided(
                    scaled(coupling, half),
                    from_real::<F, N>(times_sign::<F>(leg, half_gap)),
                );
                cos = inverse_sqrt::<F>(norm_sqr(tangent) + one);
                sin = scaled(tangent, cos);
            }
        }
        self.set_real(COSINES, pair, cos);
        self.set(2 * self.n, pair, sin);
        !is_zero(sin)
    }

    fn rotate_columns(&mut self, round: usize, pair: usize, row: usize) {
        let (cos, sin) = (self.real(COSINES, pair), self.get(2 * self.n, pair));
        if !is_zero(sin) {
            let (p, q) = self.indices(round, pair);
            let (x, y) = rotated(self.get(row, p), self.get(row, q), cos, sin);
            self.set(row, p, x);
            self.set(row, q, y);
        }
    }

    fn rotate_rows(&mut self, round: usize, pair: usize, col: usize) {
        let (cos, sin) = (self.real(COSINES, pair), self.get(2 * self.n, pair));
        if !is_zero(sin) {
            let (p, q) = self.indices(round, pair);
            let (x, y) = rotated(self.get(p, col), self.get(q, col), cos, conj(sin));
            self.set(p, col, select(col == q, zero::<F, N>(), x));
            self.set(q, col, select(col == p, zero::<F, N>(), y));
        }
    }

    /// Gives a column of `V` unit length and the conventional phase.
    fn normalize_column(&mut self, col: usize) {
        let n = self.n;
        let mut length_sqr = F::new(0.0);
        for row in n..2 * n {
            length_sqr += norm_sqr(self.get(row, col));
        }
        let correction = inverse_sqrt::<F>(length_sqr);
        let mut pivot = zero::<F, N>();
        let mut pivot_row = n;
        for row in n..2 * n {
            let entry = scaled(self.get(row, col), correction);
            pivot_row = select(pivot_size(entry) > pivot_size(pivot), row, pivot_row);
            pivot = select(pivot_row == row, entry, pivot);
        }
        let factor = phase(pivot);
        for row in n..2 * n {
            let entry = oriented(scaled(self.get(row, col), correction), factor, row == pivot_row);
            self.set(row, col, entry);
        }
    }

    fn scale(&self, index: usize, widest: F) -> F {
        let (rows, alone) = (self.group.rows(SCALES), LaneGroup::full_plane(1usize));
        widest * column_weight(&self.cells, &self.v, &self.reals, &rows, index, self.n, &alone)
    }

    fn write_output(
        &mut self,
        output: &mut Output<F, N>,
        request: &mut Request<F>,
        matrix: usize,
        converged: bool,
    ) {
        let with_function = comptime![output.with_function];
        let (n, unit, width) = (self.n, self.group.unit, self.group.width);
        let mut worst = select(converged, status::OK, status::NO_CONVERGENCE);
        for index in range_stepped(unit, n, width) {
            let value = real_part(self.get(index, index));
            worst = select(is_within(value, output.largest_value), worst, status::NON_FINITE);
            self.set_real(VALUES, index, re(value));
            self.normalize_column(index);
        }
        let mut word = self.group.greatest(worst);
        let alone = LaneGroup::full_plane(1usize);
        let widest = greatest_size::<F>(&self.reals, &self.group.rows(VALUES), n, &alone);
        if with_function {
            for index in range_stepped(unit, n, width) {
                let spectrum = output.rule.domain.around(widest, self.scale(index, widest));
                let (f_value, own_word) =
                    evaluate::<F, N>(&output.rule, &spectrum, self.real(VALUES, index));
                worst = max(worst, own_word);
                self.set(2 * n, index, f_value);
            }
            let evaluated = self.group.greatest(worst);
            word = select(word == status::OK, evaluated, word);
            for at in range_stepped(unit, n * n, width) {
                let (row, col) = (at / n, at % n);
                let mut sum = zero::<F, N>();
                for k in 0..n {
                    let term = outer(self.get(n + row, k), self.get(n + col, k), row, col);
                    sum = mul_add(term, self.get(2 * n, k), sum);
                }
                output.function_value[matrix * n * n + at] =
                    select(word == status::OK, sum, not_a_number::<F, N>());
            }
        }

        for index in range_stepped(unit, n, width) {
            let value = self.real(VALUES, index);
            let mut rank = 0usize;
            for other in 0..n {
                rank +=
                    usize::cast_from(precedes::<F>(self.real(VALUES, other), other, value, index));
            }
            // A NaN has no rank.
            rank = select(word == status::OK, rank, index);
            output.values[matrix * n + rank] = select(word == status::OK, value, nan::<F>());
            if request.with_scales != 0 {
                request.scales[matrix * n + rank] = self.scale(index, widest);
            }
            for row in 0..select(request.with_vectors != 0, n, 0usize) {
                output.vectors[(matrix * n + row) * n + rank] =
                    select(word == status::OK, self.get(n + row, index), not_a_number::<F, N>());
            }
        }
        if self.group.leads() {
            output.status[matrix] = word;
        }
    }
}
