//! Two-sided Jacobi in shared memory, whose rounding errors follow the rows' own scales.
//!
//! Demmel and Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992). A matrix that is not graded
//! leaves the kernel once its rows show that.

use cubecl::prelude::*;

use super::{ForFunction, Range, has_pole, is_doubtful, row_peak, row_scale, widest};
use crate::decomp::eigh::pivot::{oriented, phase, pivot_size};
use crate::decomp::eigh::publish::precedes;
use crate::decomp::eigh::thread::rotated;
use crate::decomp::eigh::{Decomposition, Fused, Problem};
use crate::dense::scales::{column_weight, greatest_size};
use crate::device::gpu::cube_dim;
use crate::group::lanes::Team;
use crate::group::units::{Crew, Staffing};
use crate::scalar::function::{Rule, evaluate};
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Gpu, Limits, status};

const MAX_SWEEPS: usize = 100;

// Rows of real numbers.
const PEAKS: usize = 0;
const SCALES: usize = 1;
const COSINES: usize = 2;
const VALUES: usize = 3;
const REAL_ROWS: usize = 4;
/// The scales in the order of the loaded matrix. They take the place of the peaks.
const SORTED_SCALES: usize = PEAKS;
/// Where each of the caller's lines is loaded, until there are values.
const RANKS: usize = VALUES;

/// `A`, `V`, and a row for the sines and then for the function's values.
fn entry_rows(capacity: usize) -> usize {
    2 * capacity + 1
}

pub(super) fn staffing(limits: &Limits, batch: Batch) -> Option<Staffing> {
    const UNITS_PER_LINE: usize = 2;
    let dtype = batch.dtype;
    Staffing::choose(limits, batch, UNITS_PER_LINE, |staffing| {
        let entries = entry_rows(staffing.capacity) * dtype.entry_bytes();
        staffing.pitch() * (entries + REAL_ROWS * dtype.scalar_bytes())
    })
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    staffing: Staffing,
    problem: &Problem,
    function: Option<&ForFunction>,
    output: &Decomposition,
) {
    let (batch, fused) = (problem.batch, function.and_then(|wanted| wanted.fused));
    let (rule, function_value) = Fused::args::<F>(fused, gpu, batch.dtype);
    let scales = function.map_or_else(|| gpu.alloc::<F>(1), |wanted| wanted.scales.clone());
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`. So was `staffing`.
    unsafe {
        eigh_graded::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(staffing.crews())),
            cube_dim(staffing.units()),
            batch.dtype.parts(),
            problem.lower.buffer.arg::<F>(),
            problem.lower.view(),
            ResultsLaunch::new(
                output.values.arg::<F>(),
                output.vectors.arg::<F>(),
                output.status.arg::<u32>(),
                scales.arg::<F>(),
                function_value,
                F::from_f64(problem.largest_value),
                problem.with_vectors.into(),
                function.is_some().into(),
            ),
            rule,
            batch.count,
            batch.order,
            has_pole(function),
            staffing,
            fused.is_some(),
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct Results<F: Real, N: Size> {
    values: Box<[F]>,
    vectors: Box<[Entry<F, N>]>,
    codes: Box<[u32]>,
    scales: Box<[F]>,
    function_value: Box<[Entry<F, N>]>,
    largest_value: F,
    with_vectors: u32,
    with_scales: u32,
}

#[derive(CubeType)]
struct Workspace<F: Real, N: Size> {
    cells: Shared<[Entry<F, N>]>,
    reals: Shared<[F]>,
    /// `V` follows `A`, so that one loop over rows rotates both.
    a: View,
    v: View,
    n: usize,
    crew: Crew,
}

#[cube(launch_unchecked)]
fn eigh_graded<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    results: &mut Results<F, N>,
    rule: Rule<F>,
    count: usize,
    n: usize,
    has_pole: u32,
    #[comptime] staffing: Staffing,
    #[comptime] with_function: bool,
) {
    let crew = Crew::new(staffing);
    let row_len = comptime![staffing.pitch() * staffing.crews()];
    let mut work = Workspace::<F, N> {
        cells: Shared::<[Entry<F, N>]>::new_slice(comptime![
            entry_rows(staffing.capacity) * row_len
        ]),
        reals: Shared::<[F]>::new_slice(REAL_ROWS * row_len),
        a: crew.rows(0usize),
        v: crew.rows(n),
        n,
        crew,
    };
    let (matrix, alone) = (work.crew.matrix(), Team::whole_plane(1usize));
    if matrix < count {
        let (view, own) = (view.matrix(matrix), View::row_major(matrix * n, n));
        let widest = widest::<F>(&results.values, matrix, n);
        let mut doubts = 0u32;
        for line in range_stepped(work.crew.unit, n, work.crew.width) {
            let value = results.values[matrix * n + line];
            doubts |= u32::cast_from(is_doubtful(input, &view, line, n, value, widest, has_pole));
        }
        let mut is_graded = work.crew.greatest(doubts) != 0;
        if is_graded {
            let values = Range::<F>::of(&results.values, &own, n, &alone, false);
            is_graded = work.measure_rows(input, &view).is_graded(&values, has_pole);
        }
        if is_graded {
            work.load(input, &view);
            let converged = work.diagonalize();
            work.write(results, &rule, matrix, converged, with_function);
        } else if results.with_scales != 0 {
            for line in range_stepped(work.crew.unit, n, work.crew.width) {
                results.scales[matrix * n + line] = widest;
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
        let (n, unit, width) = (self.n, self.crew.unit, self.crew.width);
        let alone = Team::whole_plane(1usize);
        for row in range_stepped(unit, n, width) {
            self.set_real(PEAKS, row, row_peak(input, view, row, n, &alone));
        }
        self.crew.sync();
        for row in range_stepped(unit, n, width) {
            let scale = row_scale(input, view, &self.reals, &self.crew.rows(PEAKS), row, n, &alone);
            self.set_real(SCALES, row, scale);
        }
        self.crew.sync();
        let range = Range::<F>::of(&self.reals, &self.crew.rows(SCALES), n, &alone, true);
        self.crew.sync();
        for row in range_stepped(unit, n, width) {
            let scale = max(self.real(SCALES, row), range.least);
            self.set_real(SCALES, row, scale);
        }
        range
    }

    /// With the lines sorted by their scales. In another order, an indefinite matrix can take several times the sweeps.
    fn load(&mut self, input: &[Entry<F, N>], view: &View) {
        let n = self.n;
        self.crew.sync();
        for line in range_stepped(self.crew.unit, n, self.crew.width) {
            let scale = self.real(SCALES, line);
            let mut rank = 0usize;
            for other in 0..n {
                rank +=
                    usize::cast_from(precedes::<F>(-self.real(SCALES, other), other, -scale, line));
            }
            self.set_real(SORTED_SCALES, rank, scale);
            self.set_real(RANKS, line, F::cast_from(rank));
        }
        self.crew.sync();
        for at in range_stepped(self.crew.unit, n * n, self.crew.width) {
            let (i, j) = (at / n, at % n);
            let (row, col) =
                (usize::cast_from(self.real(RANKS, i)), usize::cast_from(self.real(RANKS, j)));
            self.set(row, col, view.read_hermitian(input, i, j));
            self.set(n + i, j, kronecker::<F, N>(row, j));
        }
        self.crew.sync();
    }

    /// Sweeps until no pair rotates, and says whether it got there.
    fn diagonalize(&mut self) -> bool {
        let (pairs, unit, width) = ((self.n + 1) / 2, self.crew.unit, self.crew.width);
        let mut sweeps = 0usize;
        let mut converged = false;
        while !converged && sweeps < MAX_SWEEPS {
            let mut rotated = 0u32;
            for round in 0..2 * pairs - 1 {
                for pair in range_stepped(unit, pairs, width) {
                    rotated |= u32::cast_from(self.choose_rotation(round, pair));
                }
                self.crew.sync();
                for task in range_stepped(unit, 2 * self.n * pairs, width) {
                    self.rotate_columns(round, task % pairs, task / pairs);
                }
                self.crew.sync();
                for task in range_stepped(unit, self.n * pairs, width) {
                    self.rotate_rows(round, task % pairs, task / pairs);
                }
                self.crew.sync();
            }
            converged = self.crew.greatest(rotated) == 0;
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
        let turn = phase(pivot);
        for row in n..2 * n {
            let entry = oriented(scaled(self.get(row, col), correction), turn, row == pivot_row);
            self.set(row, col, entry);
        }
    }

    fn scale(&self, line: usize, widest: F) -> F {
        let (rows, alone) = (self.crew.rows(SCALES), Team::whole_plane(1usize));
        widest * column_weight(&self.cells, &self.v, &self.reals, &rows, line, self.n, &alone)
    }

    fn write(
        &mut self,
        results: &mut Results<F, N>,
        rule: &Rule<F>,
        matrix: usize,
        converged: bool,
        #[comptime] with_function: bool,
    ) {
        let (n, unit, width) = (self.n, self.crew.unit, self.crew.width);
        let mut worst = select(converged, status::OK, status::NO_CONVERGENCE);
        for line in range_stepped(unit, n, width) {
            let value = real_part(self.get(line, line));
            worst = select(is_within(value, results.largest_value), worst, status::NON_FINITE);
            self.set_real(VALUES, line, re(value));
            self.normalize_column(line);
        }
        let mut code = self.crew.greatest(worst);
        let alone = Team::whole_plane(1usize);
        let widest = greatest_size::<F>(&self.reals, &self.crew.rows(VALUES), n, &alone);
        if with_function {
            for line in range_stepped(unit, n, width) {
                let spectrum = rule.domain.around(widest, self.scale(line, widest));
                let (image, own_code) = evaluate::<F, N>(rule, &spectrum, self.real(VALUES, line));
                worst = max(worst, own_code);
                self.set(2 * n, line, image);
            }
            let evaluated = self.crew.greatest(worst);
            code = select(code == status::OK, evaluated, code);
            for at in range_stepped(unit, n * n, width) {
                let (row, col) = (at / n, at % n);
                let mut sum = zero::<F, N>();
                for k in 0..n {
                    let term = outer(self.get(n + row, k), self.get(n + col, k), row, col);
                    sum = mul_add(term, self.get(2 * n, k), sum);
                }
                results.function_value[matrix * n * n + at] =
                    select(code == status::OK, sum, not_a_number::<F, N>());
            }
        }

        for line in range_stepped(unit, n, width) {
            let value = self.real(VALUES, line);
            let mut rank = 0usize;
            for other in 0..n {
                rank +=
                    usize::cast_from(precedes::<F>(self.real(VALUES, other), other, value, line));
            }
            // A NaN has no rank.
            rank = select(code == status::OK, rank, line);
            results.values[matrix * n + rank] = select(code == status::OK, value, nan::<F>());
            if results.with_scales != 0 {
                results.scales[matrix * n + rank] = self.scale(line, widest);
            }
            for row in 0..select(results.with_vectors != 0, n, 0usize) {
                results.vectors[(matrix * n + row) * n + rank] =
                    select(code == status::OK, self.get(n + row, line), not_a_number::<F, N>());
            }
        }
        if self.crew.leads() {
            results.codes[matrix] = code;
        }
    }
}
