//! The entrywise steps of a second derivative. [`eigencube_base::function`] has the formulas.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::function::Function;

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::function::{
    Rule, Spectrum, distance_of_change, named_difference, second_derivative,
};
use crate::scalar::*;
use crate::view::locate;

/// For dense `k` and Hermitian `p`: the derivative of the function at `diag(w)` along `P`, and `S`. Both are dense.
pub fn loewner_derivatives(
    gpu: &Gpu,
    batch: Batch,
    k_and_p: [&Buffer; 2],
    values: &Buffer,
    function: &Function,
) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [k, p]: [&Buffer; 2],
        values: &Buffer,
        function: &Function,
    ) -> [Buffer; 2] {
        assert!(
            k.len::<F>().min(p.len::<F>()) >= batch.scalars()
                && values.len::<F>() >= batch.total_rows()
        );
        let [table, first, second] = [(); 3].map(|()| gpu.alloc::<F>(batch.scalars()));
        let (cubes, parts) = (gpu.flat_cubes(batch.entries()), batch.dtype.parts());
        let eigenvalues = || {
            EigenvaluesLaunch::new(
                values.arg::<F>(),
                Rule::<F>::of(function),
                batch.count,
                batch.order,
            )
        };
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            let output = FirstOrderLaunch::new(table.arg::<F>(), first.arg::<F>());
            first_derivatives::launch_unchecked::<F>(
                &gpu.client,
                cubes.clone(),
                gpu.flat_dim(),
                parts,
                eigenvalues(),
                p.arg::<F>(),
                output,
            );
            let operands = OperandsLaunch::new(table.arg::<F>(), k.arg::<F>(), p.arg::<F>());
            sum_second_differences::launch_unchecked::<F>(
                &gpu.client,
                cubes,
                gpu.flat_dim(),
                parts,
                eigenvalues(),
                operands,
                second.arg::<F>(),
            );
        }
        [first, second]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, k_and_p, values, function))
}

/// They ascend within each of `count` matrices of order `n`.
#[derive(CubeType, CubeLaunch)]
struct Eigenvalues<F: Real> {
    values: Box<[F]>,
    rule: Rule<F>,
    count: usize,
    n: usize,
}

/// A floor that follows the widest eigenvalue.
#[derive(CubeType)]
struct MovingFloor<F: Real> {
    /// Whether it does follow it, and raises some eigenvalue.
    moves: bool,
    widest_at: usize,
    /// Its derivative with respect to that.
    rate: F,
    /// Those of the function at it.
    first_derivative: F,
    second_derivative: F,
}

#[cube]
impl<F: Real> Eigenvalues<F> {
    /// Of the function alone.
    fn difference<N: Size>(&self, x: F, y: F) -> Entry<F, N> {
        let (numerator, divisor) = named_difference::<F, N>(&self.rule, x, y);
        numerator / Vector::new(divisor)
    }

    /// For the matrix whose eigenvalues start at `first`.
    fn floor<N: Size>(&self, spectrum: &Spectrum<F>, first: usize) -> MovingFloor<F> {
        let lowest = self.values[first];
        let widest_at = select(-lowest > self.values[first + self.n - 1], 0usize, self.n - 1);
        let derivative = self.difference::<N>(spectrum.floor, spectrum.floor);
        MovingFloor::<F> {
            moves: spectrum.floor_derivative > F::new(0.0) && spectrum.raises(lowest),
            widest_at,
            rate: times_sign::<F>(spectrum.floor_derivative, self.values[first + widest_at]),
            first_derivative: re(derivative),
            second_derivative: re(second_derivative::<F, N>(
                &self.rule,
                spectrum.floor,
                derivative,
            )),
        }
    }

    /// Of the function on its floor, at three ascending indices.
    fn second_difference<N: Size>(
        &self,
        spectrum: &Spectrum<F>,
        table: &[Entry<F, N>],
        first: usize,
        a: usize,
        b: usize,
        c: usize,
    ) -> Entry<F, N> {
        let (x, y, z) = (self.values[first + a], self.values[first + b], self.values[first + c]);
        let (row_a, row_b, row_c) =
            ((first + a) * self.n, (first + b) * self.n, (first + c) * self.n);
        let close = constant::<F>(comptime![F::EPS.cbrt()])
            * distance_of_change::<F>(&self.rule, max(x.abs(), z.abs()));
        let mut difference = zero::<F, N>();
        if z - x > close || spectrum.raises(x) && !spectrum.raises(z) {
            difference = (table[row_a + b] - table[row_b + c]) / Vector::new(x - z);
        } else if !spectrum.raises(x) {
            let sum = second_derivative::<F, N>(&self.rule, x, table[row_a + a])
                + second_derivative::<F, N>(&self.rule, y, table[row_b + b])
                + second_derivative::<F, N>(&self.rule, z, table[row_c + c]);
            difference = sum / Vector::new(F::new(6.0));
        }
        difference
    }

    /// `Uᵢⱼ / f′(τ)`, for indices in the whole batch.
    fn crossing(&self, spectrum: &Spectrum<F>, i: usize, j: usize) -> F {
        let (low, high) =
            (min(self.values[i], self.values[j]), max(self.values[i], self.values[j]));
        select(
            spectrum.raises(low) && !spectrum.raises(high),
            F::new(1.0) / (low - high),
            F::new(0.0),
        )
    }
}

/// The divided differences `Γ`, and the derivative.
#[derive(CubeType, CubeLaunch)]
struct FirstOrder<F: Real, N: Size> {
    table: Box<[Entry<F, N>]>,
    derivative: Box<[Entry<F, N>]>,
}

#[cube(launch_unchecked)]
fn first_derivatives<F: Real, N: Size>(
    w: Eigenvalues<F>,
    p: &[Entry<F, N>],
    output: &mut FirstOrder<F, N>,
) {
    let (matrix, row, col) = locate(flat_pos(), w.n);
    if matrix < w.count {
        let first = matrix * w.n;
        let spectrum = w.rule.domain.of(&w.values, first, w.n);
        let (x, y) = (w.values[first + row], w.values[first + col]);
        let raising = spectrum.floor_difference(x, y);
        let mut difference = zero::<F, N>();
        if raising != F::new(0.0) {
            difference = scaled(w.difference::<N>(spectrum.raised(x), spectrum.raised(y)), raising);
        }
        let mut derivative = mul(difference, p[flat_pos()]);
        let floor = w.floor::<N>(&spectrum, first);
        if floor.moves && row == col && spectrum.raises(x) {
            let widest_change = re(p[(first + floor.widest_at) * w.n + floor.widest_at]);
            derivative += from_real::<F, N>(floor.first_derivative * floor.rate * widest_change);
        }
        output.table[flat_pos()] = difference;
        output.derivative[flat_pos()] = derivative;
    }
}

#[derive(CubeType, CubeLaunch)]
struct Operands<F: Real, N: Size> {
    table: Box<[Entry<F, N>]>,
    k: Box<[Entry<F, N>]>,
    p: Box<[Entry<F, N>]>,
}

#[cube(launch_unchecked)]
fn sum_second_differences<F: Real, N: Size>(
    w: Eigenvalues<F>,
    operands: Operands<F, N>,
    output: &mut [Entry<F, N>],
) {
    let n = w.n;
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < w.count {
        let first = matrix * n;
        let spectrum = w.rule.domain.of(&w.values, first, n);
        let (low, high) = (min(row, col), max(row, col));
        let mut sum = zero::<F, N>();
        for i in 0..n {
            let middle = max(low, min(i, high));
            let difference = w.second_difference::<N>(
                &spectrum,
                &operands.table,
                first,
                min(low, i),
                middle,
                max(high, i),
            );
            let (left, right) = ((first + row) * n + i, (first + i) * n + col);
            let products = mul_add(
                operands.k[left],
                operands.p[right],
                mul(operands.p[left], operands.k[right]),
            );
            sum = mul_add(conj(difference), products, sum);
        }
        let floor = w.floor::<N>(&spectrum, first);
        if floor.moves {
            sum += through_floor(&w, &operands, &spectrum, &floor);
        }
        output[flat_pos()] = sum;
    }
}

/// What this unit's entry of `S` gains from a floor that moves.
#[cube]
fn through_floor<F: Real, N: Size>(
    w: &Eigenvalues<F>,
    operands: &Operands<F, N>,
    spectrum: &Spectrum<F>,
    floor: &MovingFloor<F>,
) -> Entry<F, N> {
    let (n, m) = (w.n, floor.widest_at);
    let (matrix, row, col) = locate(flat_pos(), n);
    let first = matrix * n;
    let floor_change = floor.rate * re(operands.p[(first + m) * n + m]);
    let crossing = w.crossing(spectrum, first + row, first + col);
    let mut gain = scaled(operands.k[flat_pos()], floor.first_derivative * crossing * floor_change);
    if row == m {
        let mut trace = F::new(0.0);
        for i in 0..n {
            let diagonal = re(operands.k[(first + i) * n + i]);
            trace += select(spectrum.raises(w.values[first + i]), diagonal, F::new(0.0));
        }
        if col == m {
            let mut coupling = F::new(0.0);
            for i in first..first + n {
                for j in 0..n {
                    coupling += w.crossing(spectrum, i, first + j)
                        * real_dot(operands.p[i * n + j], operands.k[i * n + j]);
                }
            }
            let curvature = floor.second_derivative * trace * floor_change;
            gain += from_real::<F, N>(floor.rate * (floor.first_derivative * coupling + curvature));
        } else {
            let gap = w.values[first + m] - w.values[first + col];
            gain += scaled(
                operands.p[flat_pos()],
                F::new(2.0) * floor.rate * floor.first_derivative * trace / gap,
            );
        }
    }
    gain
}
