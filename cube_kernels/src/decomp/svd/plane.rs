//! A lane group per matrix: [Jacobi's method](super::jacobi), with a column in the registers of each lane.
//!
//! In round `r`, the columns whose numbers add up to `r` form the pairs. Luk and Park, "On parallel Jacobi orderings", SISC 10
//! (1989), show that this is the cyclic method in another order.

use cubecl::prelude::*;
use eigencube_base::svd::Problem;
use eigencube_base::{Shape, status};

use super::grading::{Lengths, square_weight};
use super::jacobi::{Columns, MAX_SWEEPS, Sweep, final_status, raised, square_norm, value_of};
use super::triplets::{Output, Triplets};
use crate::device::Gpu;
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    problem: Problem,
    a: &Matrices,
    may_flip: bool,
    capacity: usize,
) -> Triplets {
    let (shape @ Shape { count, rows, cols, .. }, output) =
        (a.shape(), Triplets::alloc(gpu, problem));
    let lanes = rows.min(cols).next_power_of_two();
    assert!(problem.shape == shape && rows.max(cols) <= capacity && lanes <= gpu.limits.plane);
    let tall = if rows < cols { a.adjoint() } else { a.clone() };
    // SAFETY: the output was just allocated for `a`, which the lanes and their registers were checked to hold.
    unsafe {
        svd_plane::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(count * lanes),
            gpu.flat_dim(),
            shape.dtype.parts(),
            InputLaunch::new(tall.arg(), (rows < cols).into(), (may_flip && rows == cols).into()),
            output.arg(gpu, problem),
            LaneConfig::of(gpu, lanes),
            capacity,
        );
    }
    output
}

#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    /// The adjoint, if the matrices are wide.
    tall: Operand<F, N>,
    is_wide: u32,
    may_flip: u32,
}

/// Returns the largest magnitude, and whether the matrix is taken by its rows. Surplus lanes hold zeros.
#[cube]
fn load<F: Real, N: Size>(
    column: &mut Columns<F, N>,
    input: &Input<F, N>,
    matrix: usize,
    group: &LaneGroup,
    #[comptime] side: usize,
) -> (u32, bool) {
    let mut largest = 0u32;
    #[unroll]
    for i in 0..side {
        column.a[i] = zero::<F, N>();
        column.v[i] = zero::<F, N>();
        if input.tall.rows > i && group.lane < input.tall.cols {
            column.a[i] = input.tall.read(matrix, i, group.lane);
            if comptime![!F::DOUBLE] && input.may_flip != 0 {
                column.v[i] = conj(input.tall.read(matrix, group.lane, i));
            }
        }
    }
    #[unroll]
    for i in 0..side {
        largest = max(largest, entry_magnitude(column.a[i]));
    }
    let largest = group.greatest::<u32>(largest);
    #[unroll]
    for i in 0..side {
        column.a[i] = raised(column.a[i], largest);
        column.v[i] = raised(column.v[i], largest);
    }
    let mut rows = Lengths::new();
    let mut cols = Lengths::new();
    rows.include::<F>(square_norm(&column.v, 0usize, side));
    cols.include::<F>(square_norm(&column.a, 0usize, side));
    rows.pool(group);
    cols.pool(group);
    let flips = rows.outweigh(&cols, 2i32);
    column.begin(0usize, group.lane, flips);
    (largest, flips || input.is_wide != 0)
}

/// Returns whether it converged. A group that is done keeps pace with the others, and changes nothing.
#[cube]
fn orthogonalise<F: Real, N: Size>(
    column: &mut Columns<F, N>,
    rows: usize,
    cols: usize,
    group: &LaneGroup,
    #[comptime] side: usize,
) -> bool {
    let has_column = group.lane < cols;
    let mut sweeps = 0usize;
    let mut settled = 0u32;
    let mut is_done = 0u32;
    while group.any_in_plane(is_done == 0) && sweeps < MAX_SWEEPS {
        let has_vanished = has_column && column.has_vanished(0usize);
        if has_vanished {
            column.renew(0usize, group.lane, rows, sweeps);
        }
        is_done = group.least::<u32>(select(has_vanished, 0u32, settled));
        let mut sweep = Sweep::<F>::new(rows);
        for round in 0..select(group.any_in_plane(is_done == 0), cols, 0usize) {
            let sum = select(round >= group.lane, round, round + cols);
            let partner = select(has_column, sum - group.lane, group.lane);
            rotate(column, &mut sweep, partner, is_done == 0, group, side);
        }
        sweep.cosine = group.greatest::<F>(sweep.cosine);
        sweep.sine = group.greatest::<F>(sweep.sine);
        settled = u32::cast_from(sweep.was_last(cols));
        sweeps += 1;
    }
    is_done != 0
}

#[cube]
fn rotate<F: Real, N: Size>(
    column: &mut Columns<F, N>,
    sweep: &mut Sweep<F>,
    partner: usize,
    is_active: bool,
    group: &LaneGroup,
    #[comptime] side: usize,
) {
    let mut other = Array::<Entry<F, N>>::new(side);
    let mut product = zero::<F, N>();
    #[unroll]
    for i in 0..side {
        other[i] = group.fetch_entry(column.a[i], partner);
        product = mul_add(conj(column.a[i]), other[i], product);
    }
    // Both lanes must find the same rotation, to the bit.
    let (own, lower, upper) =
        (square_norm(&column.a, 0usize, side), min(group.lane, partner), max(group.lane, partner));
    let rotation = sweep.rotation(
        group.fetch::<F>(own, lower),
        group.fetch::<F>(own, upper),
        group.fetch_entry(product, lower),
        is_active && lower < upper,
    );
    if group.any_in_plane(!is_zero(rotation.sin)) {
        let weight = select(group.lane == lower, -conj(rotation.sin), rotation.sin);
        #[unroll]
        for i in 0..side {
            column.a[i] = rotation.apply(column.a[i], other[i], weight);
            column.v[i] =
                rotation.apply(column.v[i], group.fetch_entry(column.v[i], partner), weight);
        }
    }
}

#[cube(launch_unchecked)]
fn svd_plane<F: Real, N: Size>(
    input: Input<F, N>,
    output: &mut Output<F, N>,
    lanes: LaneConfig,
    #[comptime] side: usize,
) {
    let (group, long, depth) = (lanes.group(), input.tall.rows, input.tall.cols);
    let matrix = min(group.flat_index(), input.tall.count - 1);
    let mut column = Columns::<F, N>::new(1usize, side);
    let (largest, flips) = load(&mut column, &input, matrix, &group, side);
    let given = square_norm(&column.a, 0usize, side);
    let weight = square_weight::<F>(given, group.greatest::<F>(given));

    let converged = orthogonalise(&mut column, long, depth, &group, side);
    let square = square_norm(&column.a, 0usize, side);
    let top = value_of::<F>(group.greatest::<F>(square), largest);
    let word = final_status::<F>(converged, largest, top, output.largest_value);
    let mut rank = 0usize;
    let mut share = F::new(0.0);
    #[unroll]
    for i in 0..side {
        let lane = min(depth - 1, i);
        let other = group.fetch::<F>(square, lane);
        rank += usize::cast_from(
            depth > i && (other > square || (other == square && lane < group.lane)),
        );
        share = fma(group.fetch::<F>(weight, lane), norm_sqr(column.v[i]), share);
    }

    if matrix == group.flat_index() && group.lane < depth {
        let at = matrix * depth + rank;
        output.values[at] = select(word == status::OK, value_of::<F>(square, largest), nan::<F>());
        output.status[matrix] = word;
        if output.with_vectors != 0 {
            let (rows, cols) =
                (select(input.is_wide != 0, depth, long), select(input.is_wide != 0, long, depth));
            output.scales[at] = if F::DOUBLE { top } else { top * min(share, F::new(1.0)).sqrt() };
            column.finish(0usize, flips, word == status::OK);
            column.store_u(
                0usize,
                &mut output.u,
                &View::row_major(matrix * rows * depth + rank, depth),
                rows,
            );
            column.store_vh(0usize, &mut output.vh, at * cols, cols);
        }
    }
}
