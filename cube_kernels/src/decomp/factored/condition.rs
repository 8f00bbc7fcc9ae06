//! The rounds of the [estimate](super::estimate) for factors in global memory, of any order.

use cubecl::prelude::*;
use eigencube_base::lu::COLS;
use eigencube_base::solve::{PROBES, SOLUTION_ROUND, Triangle, Weights};
use eigencube_base::{Batch, Shape, status};

use super::estimate::{ABSENT, Estimate, Factor, FactorLaunch, STORED, Spread, UNIT, probe_entry};
use super::factors::Factors;
use super::indices::Indices;
use crate::dense::substitution::{burst, known_len};
use crate::dense::trmm::trmm;
use crate::dense::trsm::trsm;
use crate::dense::{laswp, triangles};
use crate::device::{Buffer, Gpu, Limits, flat_pos};
use crate::group::{RowGroup, RowGroupConfig};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

type Triangles = [Option<(Triangle, Matrices)>; 2];

/// The `status` of the factors, if they have one, with what the rounds that need no solution add to it.
pub fn condition(gpu: &Gpu, factors: &Factors, status: Option<&Buffer>) -> Buffer {
    /// From this order on, reading along rows would take longer than a copy.
    const LEAST_COPIED: usize = 192;
    let mut triangles = factors.triangles();
    let is_row_major = triangles.iter().flatten().any(|(_, a)| a.strides().row != 1);
    if is_row_major && factors.system.batch.order >= LEAST_COPIED {
        triangles = column_major(gpu, triangles);
    }
    with_precision!(
        factors.system.batch.dtype.precision,
        launch(gpu, factors, triangles, status, None)
    )
}

/// The status of each solution `x`, from that of its matrix in `conditions`. Consecutive ones may share their factors.
pub fn solution_status(gpu: &Gpu, factors: &Factors, x: &Matrices, conditions: &Buffer) -> Buffer {
    let triangles = factors.triangles();
    with_precision!(
        x.shape().dtype.precision,
        launch(gpu, factors, triangles, Some(conditions), Some(x))
    )
}

/// Both triangles in one copy.
fn column_major(gpu: &Gpu, triangles: Triangles) -> Triangles {
    let copy = match &triangles {
        [Some((_, lower)), Some((_, upper))] if lower.strides() != upper.strides() => {
            triangles::combine(gpu, lower, Weights::FROM_LOWER).adjoint()
        }
        [Some((_, a)), _] | [_, Some((_, a))] => {
            triangles::combine(gpu, &a.transposed(), Weights::own([1.0; 3])).transposed()
        }
        [None, None] => unreachable!("a system has a factor"),
    };
    triangles.map(|factor| factor.map(|(triangle, _)| (triangle, copy.clone())))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Layout {
    group: RowGroupConfig,
    spread: Spread,
}

impl Layout {
    fn choose(limits: &Limits, Batch { order, dtype, .. }: Batch) -> Self {
        // Beyond this, a unit has too few registers for its probes and its loads.
        let most_units = if dtype.entry_bytes() > 4 { 512 } else { 1024 };
        let rows = order.next_power_of_two().max(4);
        let group = RowGroupConfig::new(limits, rows.min(most_units));
        let fits = |&tile: &usize| {
            group.fits(
                limits,
                (group.squares_len(tile) + known_len(group, tile, PROBES)) * dtype.entry_bytes(),
            )
        };
        let tile =
            [64, 32, 16].map(|tile| tile.min(group.width)).into_iter().find(fits).unwrap_or(4);
        let burst = burst(dtype).min(tile);
        Self {
            group,
            spread: Spread { slots: rows.div_ceil(group.width), tile, burst, is_global: true },
        }
    }
}

fn launch<F: Real>(
    gpu: &Gpu,
    factors: &Factors,
    triangles: Triangles,
    status: Option<&Buffer>,
    x: Option<&Matrices>,
) -> Buffer {
    /// Beyond this order, one cube takes longer to read the factors than the launches of a solve do.
    const LARGEST_IN_ONE_CUBE: usize = 512;
    let (batch, stored) = (factors.system.batch, stored(&triangles));
    let sides @ Shape { count, .. } = x.unwrap_or(stored).shape();
    assert_eq!(Shape { count: batch.count, cols: batch.order, ..sides }, batch.shape());
    assert!(count % batch.count == 0 && status.is_none_or(|status| status.len::<u32>() >= count));
    let is_large = x.is_none() && batch.order > LARGEST_IN_ONE_CUBE;
    let first_round = is_large.then(|| first_round::<F>(gpu, factors, &triangles));
    let [products, solutions] =
        first_round.as_ref().map_or([x.unwrap_or(stored); 2], <[_; 2]>::each_ref);
    let (layout, output) = (Layout::choose(&gpu.limits, batch), gpu.alloc::<u32>(count));
    // SAFETY: both triangles are views of one buffer with the factors' shape. The rest was just checked or allocated.
    unsafe {
        measure_errors::launch_unchecked::<F>(
            &gpu.client,
            layout.group.cubes(gpu, count),
            layout.group.dim(),
            batch.dtype.parts(),
            triangles_arg(factors, &triangles),
            TasksLaunch::new(
                solutions.arg(),
                x.is_some().into(),
                products.arg(),
                is_large.into(),
                status.unwrap_or(&factors.indices).arg::<u32>(),
                status.is_some().into(),
                output.arg::<u32>(),
            ),
            layout,
        );
    }
    output
}

/// The matrices that both triangles are views of.
fn stored(triangles: &Triangles) -> &Matrices {
    &triangles.iter().flatten().next().expect("a system has a factor").1
}

fn triangles_arg<F: Real, N: Size>(
    factors: &Factors,
    triangles: &Triangles,
) -> TrianglesArgLaunch<F, N> {
    let [lower, upper] = triangles.each_ref().map(|factor| {
        let (diagonal, a) = match factor {
            None => (ABSENT, stored(triangles)),
            Some((triangle, a)) => (if triangle.unit { UNIT } else { STORED }, a),
        };
        FactorLaunch::new(a.arg::<F, N>().view, diagonal)
    });
    TrianglesArgLaunch::new(stored(triangles).arg(), lower, upper, factors.indices())
}

/// The products of the first probes, and their solutions, by the whole device.
fn first_round<F: Real>(gpu: &Gpu, factors: &Factors, triangles: &Triangles) -> [Matrices; 2] {
    let shape = Shape { cols: PROBES, ..factors.system.batch.shape() };
    let probes = Matrices::alloc(gpu, shape);
    // SAFETY: the probes were just allocated with the rows of the triangles.
    unsafe {
        fill_probes::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(shape.entries()),
            gpu.flat_dim(),
            shape.dtype.parts(),
            triangles_arg(factors, triangles),
            probes.arg(),
        );
    }
    let present = triangles.iter().flatten();
    let products =
        present.clone().rfold(probes, |b, (triangle, a)| trmm::<F>(gpu, *triangle, a, &b));
    let solutions = laswp::copy(gpu, &products);
    present.for_each(|(triangle, a)| trsm(gpu, *triangle, a, &solutions));
    [products, solutions]
}

#[cube(launch_unchecked)]
fn fill_probes<F: Real, N: Size>(a: TrianglesArg<F, N>, probes: &mut Operand<F, N>) {
    let (matrix, row, number) = probes.locate(flat_pos());
    if matrix < probes.count {
        probes.entries[flat_pos()] =
            probe_entry::<F, N>(row, number, 0u32, first_size(&a, matrix, row));
    }
}

/// The size of an unknown in the first round. Factors that are not equilibrated could otherwise overflow in the products.
#[cube]
fn first_size<F: Real, N: Size>(a: &TrianglesArg<F, N>, matrix: usize, row: usize) -> F {
    let mut power = 0i32;
    if !a.indices.are_present() {
        power = diagonal_exponent(&a.stored.entries, &a.lower, matrix, row)
            + diagonal_exponent(&a.stored.entries, &a.upper, matrix, row);
    }
    shifted_real::<F>(F::new(1.0), -(power >> 1))
}

#[derive(CubeType, CubeLaunch)]
struct TrianglesArg<F: Real, N: Size> {
    stored: Operand<F, N>,
    lower: Factor,
    upper: Factor,
    indices: Indices,
}

/// Solutions, or else a stand-in with the count of the factors, and the status of each.
#[derive(CubeType, CubeLaunch)]
struct Tasks<F: Real, N: Size> {
    x: Operand<F, N>,
    are_solutions: u32,
    /// If the first round is done, these are its products and `x` are their solutions.
    products: Operand<F, N>,
    has_first_round: u32,
    status: Box<[u32]>,
    has_status: u32,
    new_status: Box<[u32]>,
}

#[cube]
fn of_matrix(factor: &Factor, matrix: usize) -> Factor {
    Factor { view: factor.view.matrix(matrix), diagonal: factor.diagonal }
}

#[cube]
fn diagonal_exponent<F: Real, N: Size>(
    entries: &[Entry<F, N>],
    factor: &Factor,
    matrix: usize,
    row: usize,
) -> i32 {
    let entry = entries[factor.view.matrix(matrix).index(row, row)];
    select(
        factor.diagonal == STORED && !is_zero(entry),
        exponent::<F>(entry_magnitude(entry)),
        0i32,
    )
}

/// A group per task.
#[cube(launch_unchecked)]
fn measure_errors<F: Real, N: Size>(
    a: TrianglesArg<F, N>,
    tasks: &mut Tasks<F, N>,
    #[comptime] layout: Layout,
) {
    let mut group = RowGroup::new(layout.group);
    let (n, task) = (a.stored.rows, min(group.task(), tasks.x.count - 1));
    let matrix = task / (tasks.x.count / a.stored.count);
    let mut word = if tasks.has_status != 0 { tasks.status[task] } else { status::OK.runtime() };
    let (lower, upper) = (of_matrix(&a.lower, matrix), of_matrix(&a.upper, matrix));
    let mut estimate = Estimate::<F, N>::new(&group, lower, upper, n, group.row, layout.spread);

    let single = comptime![layout.spread.slots == 1];
    #[unroll(single)]
    for slot in 0..comptime![layout.spread.slots] {
        let row = min(estimate.row_of(slot), n - 1);
        let mut solution = 0u32;
        let mut size = F::new(1.0);
        if tasks.are_solutions == 0 {
            size = first_size(&a, matrix, row);
        } else if word != status::OK {
            let origin = a.indices.origin(matrix, COLS, row);
            let scale = a.indices.exponent(matrix, COLS, origin);
            for col in 0..tasks.x.cols {
                solution =
                    max(solution, entry_magnitude(shifted(tasks.x.read(task, origin, col), scale)));
            }
        }
        estimate.sizes[slot] = size;
        estimate.solution[slot] = solution;
    }

    if tasks.has_first_round != 0 {
        word = estimate.adopt(&mut group, word, &tasks.products, &tasks.x, task);
    }
    let first = select(tasks.are_solutions != 0, SOLUTION_ROUND, tasks.has_first_round);
    let word = estimate.run(
        &mut group,
        &a.stored.entries,
        word,
        first,
        SOLUTION_ROUND + tasks.are_solutions,
    );
    if group.row == 0 && task == group.task() {
        tasks.new_status[task] = word;
    }
}
