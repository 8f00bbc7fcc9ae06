//! The rounds of the [estimate](super::estimate) for large matrices, each as products and solves by the whole device.

use cubecl::prelude::*;
use eigencube_base::solve::{MARGINAL, PROBES, SOLUTION_ROUND};
use eigencube_base::{Batch, Shape, status};

use super::estimate::{after_round, assess, error_of, probe_entry, relative_size, side_entry};
use super::factors::Factors;
use super::tasks::{Tasks, TrianglesArg};
use crate::dense::trmm::trmm;
use crate::dense::trsm::trsm;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// Beyond this order, one cube takes longer to read the factors than the launches of a solve do.
const LARGEST_IN_ONE_CUBE: usize = 512;

/// It must synchronise, to leave out the rounds that no matrix takes.
pub(super) fn suits(gpu: &Gpu, batch: Batch) -> bool {
    batch.order > LARGEST_IN_ONE_CUBE && !gpu.is_capturing()
}

/// It synchronises with the device.
pub(super) fn has_marginal(gpu: &Gpu, batch: Batch, status: &Buffer) -> bool {
    gpu.read(status).into_iter().take(batch.count).any(|word| word == MARGINAL)
}

#[derive(CubeType, CubeLaunch)]
struct Round<F: Real> {
    number: u32,
    /// Of each unknown.
    sizes: Box<[F]>,
}

/// The last round for a solution `x` of each matrix, or without them the rounds before.
pub(super) fn spread_rounds<F: Real>(
    gpu: &Gpu,
    factors: &Factors,
    status: Option<&Buffer>,
    x: Option<&Matrices>,
) -> Buffer {
    let (batch, triangles) = (factors.system.batch, factors.triangles());
    assert!(x.is_none_or(|x| x.shape().count == batch.count));
    let (words, sizes) = (gpu.alloc::<u32>(batch.count), gpu.alloc::<F>(batch.total_rows()));
    let (shape, parts) = (Shape { cols: PROBES, ..batch.shape() }, batch.dtype.parts());
    let [per_matrix, per_row] =
        [batch.count, batch.total_rows()].map(|tasks| gpu.limits.lanes_per_task(tasks));
    let (first, end) =
        if x.is_some() { (SOLUTION_ROUND, SOLUTION_ROUND + 1) } else { (0, SOLUTION_ROUND) };
    let round = |number| RoundLaunch::new(number, sizes.arg::<F>());
    // SAFETY: the tasks check their operands, and the rest was allocated for `batch`.
    unsafe {
        start_rounds::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.total_rows() * per_row),
            gpu.flat_dim(),
            parts,
            TrianglesArg::of(factors, &triangles),
            Tasks::of(gpu, factors, x, status, &words),
            sizes.arg::<F>(),
            LaneConfig::of(gpu, per_row),
        );
        for number in
            (first..end).take_while(|&number| number == 0 || has_marginal(gpu, batch, &words))
        {
            let (probes, sides) = (Matrices::alloc(gpu, shape), Matrices::alloc(gpu, shape));
            let (cubes, lanes) =
                (|| gpu.flat_cubes(batch.count * per_matrix), || LaneConfig::of(gpu, per_matrix));
            fill_probes::launch_unchecked::<F>(
                &gpu.client,
                cubes(),
                gpu.flat_dim(),
                parts,
                round(number),
                probes.arg(),
                lanes(),
            );
            let present = triangles.iter().flatten();
            let products =
                present.clone().rfold(probes, |b, (triangle, a)| trmm::<F>(gpu, *triangle, a, &b));
            fill_sides::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                parts,
                products.arg(),
                number,
                sides.buffer().arg::<F>(),
            );
            present.for_each(|(triangle, a)| trsm(gpu, *triangle, a, &sides));
            judge_round::launch_unchecked::<F>(
                &gpu.client,
                cubes(),
                gpu.flat_dim(),
                parts,
                products.arg(),
                sides.arg(),
                round(number),
                words.arg::<u32>(),
                lanes(),
            );
        }
    }
    words
}

/// A lane group per unknown.
#[cube(launch_unchecked)]
fn start_rounds<F: Real, N: Size>(
    a: TrianglesArg<F, N>,
    tasks: &mut Tasks<F, N>,
    sizes: &mut [F],
    lanes: LaneConfig,
) {
    let (group, n) = (lanes.group(), a.stored.rows);
    let at = min(group.flat_index(), a.stored.count * n - 1);
    let (matrix, row) = (at / n, at % n);
    let first = select(tasks.are_solutions != 0, group.lane, tasks.x.cols);
    let solution = group.greatest::<u32>(a.solution_size(&*tasks, matrix, row, first, group.lanes));
    if group.leads() && group.flat_index() == at {
        sizes[at] = select(
            tasks.are_solutions != 0,
            from_high_word::<F>(solution),
            a.first_size(matrix, row),
        );
        if row == 0 {
            tasks.new_status[matrix] = tasks.given_status(matrix);
        }
    }
}

/// A lane group per matrix. In the last round it first makes the sizes relative.
#[cube(launch_unchecked)]
fn fill_probes<F: Real, N: Size>(
    round: &mut Round<F>,
    probes: &mut Operand<F, N>,
    lanes: LaneConfig,
) {
    let group = lanes.group();
    let matrix = min(group.flat_index(), probes.count - 1);
    let (first, n) =
        (matrix * probes.rows, select(group.flat_index() == matrix, probes.rows, 0usize));
    let mut largest = 0u32;
    for row in
        range_stepped(group.lane, select(round.number == SOLUTION_ROUND, n, 0usize), group.lanes)
    {
        largest = max(largest, magnitude::<F>(round.sizes[first + row]));
    }
    let largest = group.greatest::<u32>(largest);
    for row in range_stepped(group.lane, n, group.lanes) {
        let mut size = round.sizes[first + row];
        if round.number == SOLUTION_ROUND {
            size = relative_size::<F>(magnitude::<F>(size), largest);
            round.sizes[first + row] = size;
        }
        #[unroll]
        for number in 0..PROBES {
            probes.entries[(first + row) * PROBES + number] =
                probe_entry::<F, N>(row, number, round.number, size);
        }
    }
}

#[cube(launch_unchecked)]
fn fill_sides<F: Real, N: Size>(products: Operand<F, N>, round: u32, sides: &mut [Entry<F, N>]) {
    let (matrix, row, number) = products.locate(flat_pos());
    if matrix < products.count {
        sides[flat_pos()] = side_entry(products.read(matrix, row, number), row, number, round);
    }
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn judge_round<F: Real, N: Size>(
    products: Operand<F, N>,
    solved: Operand<F, N>,
    round: &mut Round<F>,
    words: &mut [u32],
    lanes: LaneConfig,
) {
    let group = lanes.group();
    let matrix = min(group.flat_index(), solved.count - 1);
    let (first, n) =
        (matrix * solved.rows, select(group.flat_index() == matrix, solved.rows, 0usize));
    let mut largest = 0u32;
    let mut worst = 0u32;
    for row in range_stepped(group.lane, n, group.lanes) {
        let size = round.sizes[first + row];
        let mut error = 0u32;
        #[unroll]
        for number in 0..PROBES {
            largest = max(largest, entry_magnitude(products.read(matrix, row, number)));
            error = max(
                error,
                error_of(solved.read(matrix, row, number), row, number, round.number, size),
            );
        }
        let (relative, next) = assess::<F>(error, size, round.number);
        round.sizes[first + row] = next;
        worst = max(worst, relative);
    }
    let (largest, worst) = (group.greatest::<u32>(largest), group.greatest::<u32>(worst));
    if group.leads() && group.flat_index() == matrix {
        // Only a caller's own triangle has not been checked for NaN, which shows in its products.
        let is_new = round.number == 0 && words[matrix] == status::OK && !is_finite::<F>(largest);
        words[matrix] = after_round::<F>(
            select(is_new, status::NON_FINITE, words[matrix]),
            round.number,
            worst,
        );
    }
}
