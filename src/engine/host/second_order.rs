//! The steps of second derivatives.

use eigencube_base::Batch;
use eigencube_base::function::{Function, Named};
use eigencube_base::ties::Gaps;
use num_complex::Complex64;

use super::buffers::{Buffer, Host};
use super::entrywise::{matrix_at, pivot_row, tabulate, vector_at};
use super::function::Rule;
use super::hermitian::level;
use super::scalar::{Scalar, with_scalar};
use crate::engine::fused::second_order::{Perturbation, SecondOrderSteps};

impl SecondOrderSteps for Host {
    fn perturb_eigh(
        &self,
        batch: Batch,
        p: &Buffer<'static>,
        vectors: &Buffer,
        rows: [&Buffer; 2],
        gaps: Gaps,
    ) -> Perturbation<Buffer<'static>> {
        with_scalar!(batch.dtype, T => perturb::<T>(batch, p.as_slice(), vectors.as_slice(), rows.map(Buffer::as_slice), gaps))
    }

    fn loewner_derivatives(
        &self,
        batch: Batch,
        k_and_p: [&Buffer<'static>; 2],
        values: &Buffer,
        function: &Function,
    ) -> [Buffer<'static>; 2] {
        with_scalar!(batch.dtype, T => {
            derivatives::<T>(batch, k_and_p.map(Buffer::as_slice), values.as_slice(), function).map(T::buffer)
        })
    }
}

fn perturb<T: Scalar>(
    batch: Batch,
    p: &[T],
    vectors: &[T],
    values_and_scales: [&[T::Part]; 2],
    gaps: Gaps,
) -> Perturbation<Buffer<'static>> {
    let n = batch.order;
    // Of one matrix: `wⱼ − wᵢ`, unless the two tie.
    let gaps_of = |index| {
        let [w, scale] = values_and_scales.map(|all| vector_at(all, index, n));
        let tied = gaps.tie_tolerance * w(0).abs().max(w(n - 1).abs());
        move |i: usize, j: usize| {
            let (gap, value) = (w(j) - w(i), w(i).abs().max(w(j).abs()));
            let is_tie =
                gap.abs() <= tied || gaps.ties.may_be_tie(gap.abs(), scale(i).max(scale(j)), value);
            (!is_tie).then_some(gap)
        }
    };
    let rotation = tabulate::<T, _>(batch, |index| {
        let (p, v, gap) = (matrix_at(p, index, n), matrix_at(vectors, index, n), gaps_of(index));
        move |row, col| {
            let off_diagonal = |row| gap(row, col).map_or(Complex64::ZERO, |gap| p(row, col) / gap);
            if row != col {
                return off_diagonal(row);
            }
            let m = pivot_row(v, n, col);
            let moved: Complex64 = (0..n).map(|i| v(m, i) * off_diagonal(i)).sum();
            Complex64::new(0.0, -moved.im / v(m, col).re)
        }
    });
    let blocks = tabulate::<T, _>(batch, |index| {
        let (p, gap) = (matrix_at(p, index, n), gaps_of(index));
        move |row, col| if gap(row, col).is_some() { Complex64::ZERO } else { p(row, col) }
    });
    let value = |(at, row): (usize, &[T])| {
        let is_coupled = (0..n).any(|col| col != at % n && row[col].widen() != Complex64::ZERO);
        T::Part::narrow(if is_coupled { f64::NAN.into() } else { row[at % n].widen() })
    };
    let values = Scalar::buffer(blocks.chunks(n).enumerate().map(value).collect());
    Perturbation { rotation: T::buffer(rotation), blocks: T::buffer(blocks), values }
}

fn derivatives<T: Scalar>(
    batch: Batch,
    [k, p]: [&[T]; 2],
    values: &[T::Part],
    function: &Function,
) -> [Vec<T>; 2] {
    let n = batch.order;
    let differences = |index| {
        let rule = Rule { function, level: level(function.floor, values, index, n) };
        Differences::new(rule, (0..n).map(vector_at(values, index, n)).collect())
    };
    let first = tabulate(batch, |index| {
        let (f, p) = (differences(index), matrix_at(p, index, n));
        let floor_change = f.floor_rate * p(f.widest_at, f.widest_at).re;
        move |row, col| {
            let is_moved = row == col && row < f.raised;
            f.first(row, col) * p(row, col)
                + if is_moved { f.at_floor[0] * floor_change } else { 0.0 }
        }
    });
    let second = tabulate(batch, |index| {
        let (f, [k, p]) = (differences(index), [k, p].map(|all| matrix_at(all, index, n)));
        move |row, col| {
            let term = |i| {
                f.second([row, i, col]).conj() * (k(row, i) * p(i, col) + p(row, i) * k(i, col))
            };
            (0..n).map(term).sum::<Complex64>() + f.through_floor(k, p, row, col)
        }
    });
    [first, second]
}

/// The divided differences of a function on its floor, at the ascending eigenvalues of one matrix.
struct Differences<'a> {
    rule: Rule<'a>,
    w: Vec<f64>,
    table: Vec<Complex64>,
    widest_at: usize,
    /// The derivative of the floor with respect to the widest eigenvalue.
    floor_rate: f64,
    /// How many eigenvalues are under a floor that moves.
    raised: usize,
    /// The first two derivatives of the function there.
    at_floor: [f64; 2],
}

impl<'a> Differences<'a> {
    fn new(rule: Rule<'a>, w: Vec<f64>) -> Self {
        let (n, level) = (w.len(), rule.level);
        let difference = |x, y| match level.floor_difference(x, y) {
            0.0 => Complex64::ZERO,
            raising => rule.difference(level.raised(x), level.raised(y)) * raising,
        };
        let table = (0..n * n).map(|at| difference(w[at / n], w[at % n])).collect();
        let widest_at = if -w[0] > w[n - 1] { 0 } else { n - 1 };
        let raised = w.iter().filter(|&&w| level.derivative > 0.0 && level.raises(w)).count();
        let floor = level.raised(w[0]);
        let derivative = rule.difference(floor, floor);
        let at_floor = [derivative.re, second_derivative(rule, floor, derivative).re];
        Self {
            rule,
            floor_rate: level.derivative.copysign(w[widest_at]),
            w,
            table,
            widest_at,
            raised,
            at_floor,
        }
    }

    fn first(&self, i: usize, j: usize) -> Complex64 {
        self.table[i * self.w.len() + j]
    }

    fn second(&self, mut indices: [usize; 3]) -> Complex64 {
        indices.sort_unstable();
        let ([a, b, c], w) = (indices, &self.w);
        let distance = match self.rule.function.named {
            Named::Exp => 1.0,
            _ => w[a].abs().max(w[c].abs()) / self.rule.exponent().abs().max(1.0),
        };
        // The table is in f64, whatever the matrices are in.
        let is_smooth = self.rule.level.raises(w[a]) == self.rule.level.raises(w[c]);
        if w[c] - w[a] > f64::EPSILON.cbrt() * distance || !is_smooth {
            return (self.first(a, b) - self.first(b, c)) / (w[a] - w[c]);
        } else if self.rule.level.raises(w[a]) {
            return Complex64::ZERO;
        }
        indices
            .iter()
            .map(|&i| second_derivative(self.rule, w[i], self.first(i, i)))
            .sum::<Complex64>()
            / 6.0
    }

    /// What an entry of `S` gains from a floor that moves.
    fn through_floor(
        &self,
        k: impl Fn(usize, usize) -> Complex64,
        p: impl Fn(usize, usize) -> Complex64,
        row: usize,
        col: usize,
    ) -> Complex64 {
        let Self { ref w, widest_at: m, floor_rate, raised, at_floor: [first, second], .. } = *self;
        if raised == 0 {
            return Complex64::ZERO;
        }
        let u_k = |i: usize, j: usize| match (i < raised) != (j < raised) {
            true => k(i, j) * -first / (w[i] - w[j]).abs(),
            false => Complex64::ZERO,
        };
        let floor_change = floor_rate * p(m, m).re;
        let mut gain = u_k(row, col) * floor_change;
        if row == m {
            let trace: f64 = (0..raised).map(|i| k(i, i).re).sum();
            gain += if col == m {
                let pairs = (0..w.len()).flat_map(|i| (0..w.len()).map(move |j| (i, j)));
                let coupling: f64 = pairs.map(|(i, j)| (u_k(i, j) * p(j, i)).re).sum();
                (floor_rate * (coupling + second * trace * floor_change)).into()
            } else {
                p(m, col) * (2.0 * floor_rate * first * trace / (w[m] - w[col]))
            };
        }
        gain
    }
}

/// `f″(x)` from `f′(x)`. At zero, a power other than the square counts as straight, as it is along matrices of one rank.
fn second_derivative(rule: Rule, x: f64, first: Complex64) -> Complex64 {
    match rule.function.named {
        Named::Exp => first,
        _ if x == 0.0 => if rule.exponent() == 2.0 { 2.0 } else { 0.0 }.into(),
        _ => first * (rule.exponent() - 1.0) / x,
    }
}
