//! The factorisation, a solve and its check in one launch, with a unit for each row of a matrix in shared memory.

mod work;

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, ROWS};
use eigencube_base::solve::{MARGINAL, PROBES, SOLUTION_ROUND};
use eigencube_base::{Dtype, status};

use self::work::{LARGEST_CAPACITY, Work};
use super::problem::{Input, Output, Problem, Solution, factor_status};
use crate::decomp::factored::estimate::{
    Estimate, Factor, STORED, Spread, UNIT, size_in_column, triangle_row,
};
use crate::dense::substitution::{Known, known_len};
use crate::device::{Gpu, Limits};
use crate::group::{RowGroup, RowGroupConfig, longest_row, row_pitch};
use crate::scalar::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnChip {
    group: RowGroupConfig,
    capacity: usize,
    /// The columns that a unit holds at once. It is a multiple of 4.
    strip: usize,
    /// The right-hand sides that are solved for at once, or zero if there are none.
    chunk: usize,
}

impl OnChip {
    pub(super) fn new(limits: &Limits, dtype: Dtype, capacity: usize, chunk: usize) -> Self {
        assert!(capacity <= LARGEST_CAPACITY);
        let strips = capacity.div_ceil(longest_row(limits, dtype));
        let strip = capacity.div_ceil(strips).next_multiple_of(4);
        Self { group: RowGroupConfig::new(limits, capacity), capacity, strip, chunk }
    }

    pub(super) fn fits(self, limits: &Limits, dtype: Dtype) -> bool {
        let Self { group, capacity, chunk, .. } = self;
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

#[cube(launch_unchecked)]
fn lu_on_chip<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: OnChip,
) {
    let mut group = RowGroup::new(config.group);
    let (n, matrix) = (input.a.rows, min(group.task(), input.a.count - 1));
    let mut work = Work::<F, N>::new(&group, n, config.capacity, config.strip);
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
        work.reverse_columns_if(reversals != 0);
        let (place, swaps, largest, zeros) = work.eliminate(&mut group);
        position = place;
        interchanges = swaps + select(reversals != 0, n / 2, 0usize);
        word = factor_status::<F>(largest, zeros > 0);
        reversals += u32::cast_from(attempts == 0 && largest > input.max_growth);
        attempts += 1;
    }
    let step = min(position, n - 1);
    let unknown = select(reversals != 0, n - 1 - step, step);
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
        estimate.solution[0] = 0u32;
        // The last round follows the others in a loop, so that their code is compiled once.
        let mut part = 0u32;
        while group.any_in_cube(part == 0 || (part == 1 && word == MARGINAL)) {
            for col in 0..select(part == 1, cols, 0usize) {
                let mut own = 0u32;
                if writes {
                    own = entry_magnitude(shifted(output.x[start + col], col_exponent));
                }
                let size = size_in_column::<F>(own, group.greatest(own));
                estimate.solution[0] = max(estimate.solution[0], size);
            }
            let (first, end) = (part * SOLUTION_ROUND, SOLUTION_ROUND + part);
            word = estimate.run(&mut group, &work.square.cells, word, first, end);
            part += 1;
        }
        word = input.checked(word, group.greatest(largest));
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
