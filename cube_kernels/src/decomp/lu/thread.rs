//! Tiny systems, each in the registers of one unit. Their pivots cannot grow enough to matter.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, MAX_WEIGHT_SWEEPS, ROWS};
use eigencube_base::solve::{PROBES, SOLUTION_ROUND};
use eigencube_base::{Dtype, status};

use super::problem::{
    Input, NO_EXPONENT, Output, Problem, Solution, factor_status, settled, shifted_exponent,
};
use super::sinkhorn::{col_weight, has_moved, is_uneven, power_of, row_weight};
use crate::decomp::factored::estimate::{
    after_round, assess, error_of, probe_entry, relative_size, side_entry, size_in_column,
    takes_round,
};
use crate::device::{FLAT_UNITS, Gpu, cube_pos, flat_pos};
use crate::scalar::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub(super) order: usize,
    /// Of the right-hand sides, which may be none.
    pub(super) cols: usize,
}

impl Thread {
    /// Between the solutions in shared memory. It is odd, so that they spread over the banks.
    fn pitch(self) -> usize {
        (self.order * self.cols) | 1
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        FLAT_UNITS * self.pitch() * dtype.entry_bytes()
    }
}

pub(super) fn solve<F: Real>(gpu: &Gpu, config: Thread, problem: Problem) -> Solution {
    let (batch, solution) = (problem.a.batch(), problem.alloc(gpu));
    assert_eq!((config.order, config.cols), (batch.order, problem.cols()));
    // SAFETY: the problem checks its operands, the output was just allocated for them, and they have the configured sizes.
    unsafe {
        lu_per_unit::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count),
            gpu.flat_dim(),
            batch.dtype.parts(),
            problem.arg(),
            problem.output(&solution),
            config,
        );
    }
    solution
}

#[derive(CubeType)]
struct Factors<F: Real, N: Size> {
    /// Row by row.
    lu: Array<Entry<F, N>>,
    origins: Array<u32>,
    /// Of the rows, which these follow through the interchanges, and of the columns.
    row_exponents: Array<i32>,
    col_exponents: Array<i32>,
    #[cube(comptime)]
    n: usize,
}

#[cube]
impl<F: Real, N: Size> Factors<F, N> {
    fn equilibrated(input: &Input<F, N>, matrix: usize, #[comptime] n: usize) -> Factors<F, N> {
        let mut lu = Array::<Entry<F, N>>::new(n * n);
        let mut origins = Array::<u32>::new(n);
        let mut row_exponents = Array::<i32>::new(n);
        let mut col_exponents = Array::<i32>::new(n);
        #[unroll]
        for i in 0..n {
            let mut largest = 0u32;
            #[unroll]
            for j in 0..n {
                lu[i * n + j] = input.a.read(matrix, i, j);
                largest = max(largest, entry_magnitude(lu[i * n + j]));
            }
            origins[i] = i as u32;
            row_exponents[i] = exponent::<F>(largest);
        }
        #[unroll]
        for j in 0..n {
            let mut power = NO_EXPONENT.runtime();
            #[unroll]
            for i in 0..n {
                power = max(power, shifted_exponent(lu[i * n + j], row_exponents[i]));
            }
            col_exponents[j] = settled(power);
            #[unroll]
            for i in 0..n {
                lu[i * n + j] = shifted(lu[i * n + j], -row_exponents[i] - col_exponents[j]);
            }
        }
        Factors::<F, N> { lu, origins, row_exponents, col_exponents, n }
    }

    fn weigh_rows(&mut self) {
        let n = comptime![self.n];
        let mut top = self.row_exponents[0];
        #[unroll]
        for i in 1..n {
            top = max(top, self.row_exponents[i]);
        }
        let mut moves = 0u32;
        #[unroll]
        for i in 0..n {
            moves += u32::cast_from(is_uneven(self.row_exponents[i], top, self.col_exponents[i]));
        }
        if moves != 0 {
            let mut weights = Array::<F>::new(n);
            let mut of_cols = Array::<F>::new(n);
            #[unroll]
            for i in 0..n {
                weights[i] = F::new(1.0);
            }
            let mut sweeps = 0u32;
            while moves != 0 && sweeps < MAX_WEIGHT_SWEEPS {
                #[unroll]
                for j in 0..n {
                    let mut sum = F::new(0.0);
                    #[unroll]
                    for i in 0..n {
                        sum = fma(weights[i], l1_size(self.lu[i * n + j]), sum);
                    }
                    of_cols[j] = col_weight::<F>(sum);
                }
                moves = 0u32;
                #[unroll]
                for i in 0..n {
                    let mut sum = F::new(0.0);
                    #[unroll]
                    for j in 0..n {
                        sum = fma(of_cols[j], l1_size(self.lu[i * n + j]), sum);
                    }
                    let next = row_weight::<F>(sum);
                    moves += u32::cast_from(has_moved::<F>(weights[i], next));
                    weights[i] = next;
                }
                sweeps += 1;
            }
            #[unroll]
            for i in 0..n {
                let power = power_of::<F>(weights[i]);
                self.row_exponents[i] -= power;
                #[unroll]
                for j in 0..n {
                    self.lu[i * n + j] = scaled(self.lu[i * n + j], two_to::<F>(power));
                }
            }
        }
    }

    /// Returns the number of interchanges. Each row that beats the pivot so far takes its place, so that no index varies.
    fn eliminate(&mut self) -> usize {
        let n = comptime![self.n];
        let mut interchanges = 0usize;
        #[unroll]
        for k in 0..n {
            #[unroll]
            for i in k + 1..n {
                let swaps = l1_size(self.lu[i * n + k]) > l1_size(self.lu[k * n + k]);
                #[unroll]
                for j in 0..n {
                    swap_if::<Entry<F, N>>(swaps, &mut self.lu, k * n + j, i * n + j);
                }
                swap_if::<u32>(swaps, &mut self.origins, k, i);
                swap_if::<i32>(swaps, &mut self.row_exponents, k, i);
                interchanges += usize::cast_from(swaps);
            }
            let pivot = Divisor::<F, N>::pivot(self.lu[k * n + k]);
            #[unroll]
            for i in k + 1..n {
                let multiplier = pivot.divide(self.lu[i * n + k]);
                self.lu[i * n + k] = multiplier;
                #[unroll]
                for j in k + 1..n {
                    self.lu[i * n + j] =
                        mul_add(-multiplier, self.lu[k * n + j], self.lu[i * n + j]);
                }
            }
        }
        interchanges
    }

    fn status(&self) -> u32 {
        let n = comptime![self.n];
        let mut largest = 0u32;
        let mut zeros = 0u32;
        #[unroll]
        for i in 0..n {
            #[unroll]
            for j in 0..n {
                largest = max(largest, entry_magnitude(self.lu[i * n + j]));
            }
            zeros += u32::cast_from(is_zero(self.lu[i * n + i]));
        }
        factor_status::<F>(largest, zeros > 0)
    }

    /// `x ← L U x`.
    fn multiply(&self, x: &mut Array<Entry<F, N>>) {
        let n = comptime![self.n];
        #[unroll]
        for i in 0..n {
            x[i] = mul(self.lu[i * n + i], x[i]);
            #[unroll]
            for j in i + 1..n {
                x[i] = mul_add(self.lu[i * n + j], x[j], x[i]);
            }
        }
        #[unroll]
        for step in 0..n {
            let i = comptime![n - 1 - step];
            #[unroll]
            for j in 0..i {
                x[i] = mul_add(self.lu[i * n + j], x[j], x[i]);
            }
        }
    }

    /// The reverse.
    fn substitute(&self, x: &mut Array<Entry<F, N>>) {
        let n = comptime![self.n];
        #[unroll]
        for i in 0..n {
            #[unroll]
            for j in 0..i {
                x[i] = mul_add(-self.lu[i * n + j], x[j], x[i]);
            }
        }
        #[unroll]
        for step in 0..n {
            let i = comptime![n - 1 - step];
            #[unroll]
            for j in i + 1..n {
                x[i] = mul_add(-self.lu[i * n + j], x[j], x[i]);
            }
            x[i] = Divisor::<F, N>::pivot(self.lu[i * n + i]).divide(x[i]);
        }
    }

    /// The magnitude of the worst relative error in one round of the [estimate](eigencube_base::solve).
    fn worst_error(&self, sizes: &mut Array<F>, round: u32) -> u32 {
        let n = comptime![self.n];
        let mut errors = Array::<u32>::new(n);
        #[unroll]
        for i in 0..n {
            errors[i] = 0u32;
        }
        #[unroll]
        for number in 0..PROBES {
            let mut x = Array::<Entry<F, N>>::new(n);
            #[unroll]
            for i in 0..n {
                x[i] = probe_entry::<F, N>(i, number, round, sizes[i]);
            }
            self.multiply(&mut x);
            #[unroll]
            for i in 0..n {
                x[i] = side_entry(x[i], i, number, round);
            }
            self.substitute(&mut x);
            #[unroll]
            for i in 0..n {
                errors[i] = max(errors[i], error_of(x[i], i, number, round, sizes[i]));
            }
        }
        let mut worst = 0u32;
        #[unroll]
        for i in 0..n {
            let (relative, size) = assess::<F>(errors[i], sizes[i], round);
            sizes[i] = size;
            worst = max(worst, relative);
        }
        worst
    }

    /// Sets the `sizes` for the last round, from a solution of `cols` columns that lies at `start`.
    fn take_sizes(&self, sizes: &mut Array<F>, x: &[Entry<F, N>], start: usize, cols: usize) {
        let n = comptime![self.n];
        let mut solution = Array::<u32>::new(n);
        let mut own = Array::<u32>::new(n);
        let mut largest = 0u32;
        #[unroll]
        for i in 0..n {
            solution[i] = 0u32;
        }
        for col in 0..cols {
            let mut top = 0u32;
            #[unroll]
            for i in 0..n {
                own[i] = entry_magnitude(shifted(x[start + i * cols + col], self.col_exponents[i]));
                top = max(top, own[i]);
            }
            #[unroll]
            for i in 0..n {
                solution[i] = max(solution[i], size_in_column::<F>(own[i], top));
                largest = max(largest, solution[i]);
            }
        }
        #[unroll]
        for i in 0..n {
            sizes[i] = relative_size::<F>(solution[i], largest);
        }
    }

    /// The status of such a solution.
    fn estimate(&self, word: u32, x: &[Entry<F, N>], start: usize, cols: usize) -> u32 {
        let n = comptime![self.n];
        let mut sizes = Array::<F>::new(n);
        #[unroll]
        for i in 0..n {
            sizes[i] = F::new(1.0);
        }
        // The first round stands apart, so that its probes are constants.
        let mut word = after_round::<F>(word, 0u32, self.worst_error(&mut sizes, 0u32));
        let mut round = 1u32;
        while round <= SOLUTION_ROUND && takes_round(word, round) {
            if round == SOLUTION_ROUND {
                self.take_sizes(&mut sizes, x, start, cols);
            }
            word = after_round::<F>(word, round, self.worst_error(&mut sizes, round));
            round += 1;
        }
        word
    }

    fn write(&self, output: &mut Output<F, N>, matrix: usize, interchanges: usize) {
        let n = comptime![self.n];
        #[unroll]
        for i in 0..n {
            #[unroll]
            for j in 0..n {
                output.entries[(matrix * n + j) * n + i] = self.lu[i * n + j];
            }
            let origin = self.origins[i] as usize;
            output.indices.set_origin(matrix, ROWS, i, origin);
            output.indices.set_exponent(matrix, ROWS, origin, self.row_exponents[i]);
            output.indices.set_origin(matrix, COLS, i, i);
            output.indices.set_exponent(matrix, COLS, i, self.col_exponents[i]);
        }
        output.indices.set_parity(matrix, interchanges);
    }
}

#[cube]
fn swap_if<T: CubePrimitive>(
    swaps: bool,
    items: &mut Array<T>,
    #[comptime] i: usize,
    #[comptime] j: usize,
) {
    let (first, second) = (items[i], items[j]);
    items[i] = select(swaps, second, first);
    items[j] = select(swaps, first, second);
}

#[cube(launch_unchecked)]
fn lu_per_unit<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: Thread,
) {
    let (n, cols) = (config.order, config.cols);
    let count = input.a.count;
    // Surplus units repeat the last matrix, to reach the barrier, and write nothing.
    let matrix = min(flat_pos(), count - 1);
    let mut factors = Factors::<F, N>::equilibrated(&input, matrix, n);
    factors.weigh_rows();
    let interchanges = factors.eliminate();
    let mut word = factors.status();
    if output.keeps_factors != 0 && flat_pos() < count {
        factors.write(output, matrix, interchanges);
    }

    if comptime![cols > 0] {
        // The solutions leave through shared memory, so that the stores are consecutive.
        let mut staged = Shared::<[Entry<F, N>]>::new_slice(comptime![FLAT_UNITS * config.pitch()]);
        let own = UNIT_POS as usize * config.pitch();
        let mut largest = 0u32;
        #[unroll]
        for col in 0..cols {
            let mut x = Array::<Entry<F, N>>::new(n);
            #[unroll]
            for i in 0..n {
                x[i] = shifted(
                    input.side(matrix, factors.origins[i] as usize, col),
                    -factors.row_exponents[i],
                );
            }
            factors.substitute(&mut x);
            #[unroll]
            for i in 0..n {
                let entry = shifted(x[i], -factors.col_exponents[i]);
                largest = max(largest, entry_magnitude(entry));
                staged[own + i * cols + col] = entry;
            }
        }
        word = input.checked(factors.estimate(word, &staged, own, cols), largest);
        if word != status::OK {
            for at in 0..comptime![n * cols] {
                staged[own + at] = not_a_number::<F, N>();
            }
        }
        sync_cube();
        #[unroll]
        for pass in 0..comptime![n * cols] {
            let at = pass * FLAT_UNITS + UNIT_POS as usize;
            if cube_pos() * FLAT_UNITS + at / (n * cols) < count {
                output.x[cube_pos() * FLAT_UNITS * n * cols + at] =
                    staged[at / (n * cols) * config.pitch() + at % (n * cols)];
            }
        }
    }
    if flat_pos() < count {
        output.status[matrix] = word;
    }
}
