//! The factorisation, a solve and its check in one launch, with a row in the [registers](crate::group::row_capacities)
//! of each unit.
//!
//! No row moves: a unit only tracks the position that its own has got to. The factors gather in shared memory, each row
//! where it came from.

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, MAX_WEIGHT_SWEEPS, ROWS};
use eigencube_base::solve::{PROBES, SOLUTION_ROUND};
use eigencube_base::{Dtype, status};

use super::problem::{
    Input, NO_EXPONENT, Output, Problem, Solution, factor_status, settled, shifted_exponent,
};
use super::sinkhorn::{col_weight, has_moved, is_uneven, power_of, row_weight};
use crate::decomp::factored::estimate::{Estimate, Factor, STORED, Spread, UNIT, triangle_row};
use crate::dense::substitution::{Known, Square, known_len};
use crate::device::{Gpu, Limits};
use crate::group::{RowGroup, RowGroupConfig, SEGMENT, row_pitch};
use crate::scalar::*;
use crate::view::View;

/// A row's bid to be the pivot ends in these bits, which hold its position. So one reduction finds it, to within a
/// thousandth of the largest entry.
const POSITION_MASK: u32 = 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnChip {
    group: RowGroupConfig,
    capacity: usize,
    /// The right-hand sides that are solved for at once, or zero if there are none.
    chunk: usize,
}

impl OnChip {
    pub(super) fn new(limits: &Limits, capacity: usize, chunk: usize) -> Self {
        assert!(capacity <= POSITION_MASK as usize + 1);
        Self { group: RowGroupConfig::new(limits, capacity), capacity, chunk }
    }

    pub(super) fn fits(self, limits: &Limits, dtype: Dtype) -> bool {
        let Self { group, capacity, chunk } = self;
        let entries = group.squares_len(capacity)
            + group.groups() * (2 * row_pitch(capacity) + 1)
            + known_len(group, capacity, chunk + PROBES);
        let words = group.groups() * (2 * capacity + 2);
        group.fits(limits, entries * dtype.entry_bytes() + words * size_of::<u32>())
    }

    fn spread(self) -> Spread {
        Spread { slots: 1, tile: self.capacity, burst: 4, is_global: false }
    }
}

pub(super) fn solve<F: Real>(gpu: &Gpu, config: OnChip, problem: Problem) -> Solution {
    let (batch, solution) = (problem.a.batch(), problem.alloc(gpu));
    assert!(batch.order <= config.capacity && (config.chunk == 0) == (problem.cols() == 0));
    // SAFETY: the problem checks its operands, the output was just allocated for them, and the configuration holds them.
    unsafe {
        lu_on_chip::launch_unchecked::<F>(
            &gpu.client,
            config.group.cubes(gpu, batch.count),
            config.group.dim(),
            batch.dtype.parts(),
            problem.arg(),
            problem.output(&solution),
            config,
        );
    }
    solution
}

/// One group's matrix, on its way to being factors.
#[derive(CubeType)]
struct Work<F: Real, N: Size> {
    square: Square<F, N>,
    row_exponents: Shared<[i32]>,
    col_exponents: Shared<[i32]>,
    /// Two pivot rows and their origins, so that one barrier per step is enough.
    pivot_rows: Shared<[Entry<F, N>]>,
    pivot_origins: Shared<[u32]>,
    n: usize,
    /// This unit's row and column of `A`. Surplus units repeat the last, to keep pace with the barriers, and write nothing.
    own: usize,
    has_row: bool,
    #[cube(comptime)]
    capacity: usize,
}

#[cube]
impl<F: Real, N: Size> Work<F, N> {
    fn new(group: &RowGroup, n: usize, #[comptime] config: OnChip) -> Work<F, N> {
        let (capacity, groups) = (config.capacity, config.group.groups());
        Work::<F, N> {
            square: Square::<F, N>::new(group, capacity),
            row_exponents: Shared::<[i32]>::new_slice(comptime![groups * capacity]),
            col_exponents: Shared::<[i32]>::new_slice(comptime![groups * capacity]),
            pivot_rows: Shared::<[Entry<F, N>]>::new_aligned_slice(
                comptime![2 * groups * row_pitch(capacity)],
                16usize,
            ),
            pivot_origins: Shared::<[u32]>::new_slice(comptime![2 * groups]),
            n,
            own: min(group.row, n - 1),
            has_row: group.row < n,
            capacity,
        }
    }

    fn equilibrate(&mut self, group: &RowGroup) {
        let (own, end) = (self.own, select(self.has_row, self.n, 0usize));
        let mut largest = 0u32;
        for col in 0..end {
            largest = max(largest, entry_magnitude(self.square.get(own, col)));
        }
        if self.has_row {
            self.row_exponents[group.slot(own)] = exponent::<F>(largest);
        }
        sync_cube();
        let mut power = NO_EXPONENT.runtime();
        for row in 0..end {
            power = max(
                power,
                shifted_exponent(self.square.get(row, own), self.row_exponents[group.slot(row)]),
            );
        }
        for row in 0..end {
            let entry = shifted(
                self.square.get(row, own),
                -self.row_exponents[group.slot(row)] - settled(power),
            );
            self.square.set(row, own, entry);
        }
        if self.has_row {
            self.col_exponents[group.slot(own)] = settled(power);
        }
        sync_cube();
    }

    /// The weights pass through the memory of the pivot rows. A group that has settled keeps pace, and changes nothing.
    fn weigh_rows(&mut self, group: &mut RowGroup) {
        let (own, end) = (self.own, select(self.has_row, self.n, 0usize));
        let (of_row, of_col) = (group.slot(own), group.slot(own + comptime![self.capacity]));
        let given = self.row_exponents[of_row];
        let top = group.greatest((given - NO_EXPONENT) as u32) as i32 + NO_EXPONENT;
        let mut moves =
            group.greatest(u32::cast_from(is_uneven(given, top, self.col_exponents[of_row])));
        let mut weight = F::new(1.0);
        let mut sweeps = 0u32;
        while group.any_in_cube(moves != 0 && sweeps < MAX_WEIGHT_SWEEPS) {
            if self.has_row {
                self.pivot_rows[of_row] = from_real::<F, N>(weight);
            }
            sync_cube();
            let mut sum = F::new(0.0);
            for row in 0..end {
                sum = fma(
                    re(self.pivot_rows[group.slot(row)]),
                    l1_size(self.square.get(row, own)),
                    sum,
                );
            }
            if self.has_row {
                self.pivot_rows[of_col] = from_real::<F, N>(col_weight::<F>(sum));
            }
            sync_cube();
            sum = F::new(0.0);
            for col in 0..end {
                let other = self.pivot_rows[group.slot(col + comptime![self.capacity])];
                sum = fma(re(other), l1_size(self.square.get(own, col)), sum);
            }
            let next = select(moves != 0, row_weight::<F>(sum), weight);
            moves = group.greatest(u32::cast_from(has_moved::<F>(weight, next)));
            weight = next;
            sweeps += 1;
        }
        let power = power_of::<F>(weight);
        if power != 0 {
            self.row_exponents[of_row] = given - power;
            for col in 0..end {
                let entry = scaled(self.square.get(own, col), two_to::<F>(power));
                self.square.set(own, col, entry);
            }
        }
        sync_cube();
    }

    /// The column of `A` that is eliminated in step `k`.
    fn col_origin(&self, k: usize, is_reversed: bool) -> usize {
        select(is_reversed, self.n - 1 - k, k)
    }

    /// Returns the position of this unit's row, the number of interchanges, the largest magnitude in `U` and the number
    /// of zero pivots.
    fn eliminate(&mut self, group: &mut RowGroup, is_reversed: bool) -> (usize, usize, u32, u32) {
        let (capacity, n) = (comptime![self.capacity], self.n);
        let mut row = Array::<Entry<F, N>>::new(capacity);
        #[unroll]
        for col in 0..capacity {
            row[col] = self.square.get(self.own, self.col_origin(min(n - 1, col), is_reversed));
        }
        let mut position = group.row;
        let mut interchanges = select(is_reversed, n / 2, 0usize);
        let mut largest = 0u32;
        let mut zeros = 0u32;
        for k in 0..n {
            let bid = (magnitude::<F>(l1_size(row[0])) | 0x8000_0000u32 | POSITION_MASK)
                - position as u32;
            let best =
                group.greatest_before_barrier(select(self.has_row && position >= k, bid, 0u32));
            let chosen = (POSITION_MASK - (best & POSITION_MASK)) as usize;
            let slot = group.slot(k % 2);
            let start = slot * comptime![row_pitch(capacity)];
            if position == chosen {
                #[unroll]
                for col in 0..capacity {
                    self.pivot_rows[start + col] = row[col];
                }
                self.pivot_origins[slot] = self.own as u32;
            }
            sync_cube();
            interchanges += usize::cast_from(chosen != k);
            position = select(position == chosen, k, select(position == k, chosen, position));

            let pivot = self.pivot_rows[start];
            let multiplier = Divisor::<F, N>::pivot(pivot).divide(row[0]);
            zeros += u32::cast_from(is_zero(pivot));
            if self.has_row && position > k {
                self.square.set(self.own, k, multiplier);
            }
            if k + group.row < n {
                let entry = self.pivot_rows[start + group.row];
                largest = max(largest, entry_magnitude(entry));
                self.square.set(self.pivot_origins[slot] as usize, k + group.row, entry);
            }
            #[unroll]
            for segment in 0..comptime![capacity.div_ceil(SEGMENT)] {
                let first = comptime![segment * SEGMENT];
                if comptime![first == 0] || first + k < n {
                    #[unroll]
                    for col in comptime![first.max(1)]..comptime![capacity.min(first + SEGMENT)] {
                        row[col - 1] = mul_add(-multiplier, self.pivot_rows[start + col], row[col]);
                    }
                }
            }
        }
        sync_cube();
        (position, interchanges, group.greatest(largest), zeros)
    }

    /// This unit's row of the factors, whichever row of them that is.
    fn own_row(&self) -> View {
        View {
            offset: self.square.view.index(self.own, 0usize),
            matrix_stride: 0,
            row_stride: 0,
            col_stride: self.square.view.col_stride,
            conjugate: 0,
        }
    }
}

#[cube(launch_unchecked)]
fn lu_on_chip<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: OnChip,
) {
    let mut group = RowGroup::new(config.group);
    let (n, matrix) = (input.a.rows, min(group.task(), input.a.count - 1));
    let mut work = Work::<F, N>::new(&group, n, config);
    let (own, writes) = (work.own, work.has_row && matrix == group.task());

    let mut position = 0usize;
    let mut interchanges = 0usize;
    let mut word = status::OK.runtime();
    let mut reversals = 0u32;
    let mut attempts = 0u32;
    // A group whose neighbour tries again repeats its own steps.
    while attempts == 0 || group.any_in_cube(attempts == 1 && reversals != 0) {
        work.square.load(&group, &input.a.entries, &input.a.view.matrix(matrix), n);
        work.equilibrate(&group);
        work.weigh_rows(&mut group);
        let (place, swaps, largest, zeros) = work.eliminate(&mut group, reversals != 0);
        position = place;
        interchanges = swaps;
        word = factor_status::<F>(largest, zeros > 0);
        reversals += u32::cast_from(attempts == 0 && largest > input.max_growth);
        attempts += 1;
    }
    let unknown = work.col_origin(min(position, n - 1), reversals != 0);
    let (row_exponent, col_exponent) =
        (work.row_exponents[group.slot(own)], work.col_exponents[group.slot(unknown)]);

    if writes && output.keeps_factors != 0 {
        for col in 0..n {
            output.entries[(matrix * n + col) * n + position] = work.square.get(own, col);
        }
        output.indices.set_origin(matrix, ROWS, position, own);
        output.indices.set_exponent(matrix, ROWS, own, row_exponent);
        output.indices.set_origin(matrix, COLS, position, unknown);
        output.indices.set_exponent(matrix, COLS, unknown, col_exponent);
        if own == 0 {
            output.indices.set_parity(matrix, interchanges);
        }
    }

    if comptime![config.chunk > 0] {
        let (chunk, cols) = (config.chunk, input.b.cols);
        let start = (matrix * n + unknown) * cols;
        let mut known = Known::<F, N>::new(&group, config.capacity, chunk);
        let mut solution = 0u32;
        let mut largest = 0u32;
        for first in range_stepped(0usize, cols, chunk) {
            let mut x = Array::<Entry<F, N>>::new(chunk);
            #[unroll]
            for col in 0..chunk {
                x[col] =
                    shifted(input.side(matrix, own, min(first + col, cols - 1)), -row_exponent);
            }
            known.substitute(
                &work.square.cells,
                &triangle_row(&work.own_row(), position, n, false, UNIT),
                &mut x,
            );
            known.substitute(
                &work.square.cells,
                &triangle_row(&work.own_row(), position, n, true, STORED),
                &mut x,
            );
            #[unroll]
            for col in 0..chunk {
                if writes && first + col < cols {
                    let entry = shifted(x[col], -col_exponent);
                    solution = max(solution, entry_magnitude(x[col]));
                    largest = max(largest, entry_magnitude(entry));
                    output.x[start + first + col] = entry;
                }
            }
        }

        let lower = Factor { view: work.own_row(), diagonal: UNIT };
        let upper = Factor { view: work.own_row(), diagonal: STORED };
        let mut estimate =
            Estimate::<F, N>::new(&group, lower, upper, n, position, config.spread());
        estimate.sizes[0] = F::new(1.0);
        estimate.solution[0] = solution;
        let measured = estimate.run(&mut group, &work.square.cells, word, 0u32, SOLUTION_ROUND + 1);
        word = input.checked(measured, group.greatest(largest));
        if writes && word != status::OK {
            for col in 0..cols {
                output.x[start + col] = not_a_number::<F, N>();
            }
        }
    }
    if writes && own == 0 {
        output.status[matrix] = word;
    }
}
