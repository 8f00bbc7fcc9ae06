//! One unit per matrix: [Jacobi's method](super::jacobi), unrolled in registers.

use cubecl::prelude::*;
use eigencube_base::svd::Problem;
use eigencube_base::{Shape, status};

use super::grading::{Lengths, square_weight};
use super::jacobi::{Columns, MAX_SWEEPS, Sweep, final_status, raised, square_norm, value_of};
use super::triplets::{Output, Triplets};
use crate::dense::staging::{UNITS, pitch, unstage};
use crate::device::{Gpu, cube_dim, cube_pos};
use crate::scalar::*;
use crate::view::{Matrices, Operand, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    rows: usize,
    cols: usize,
}

impl Config {
    fn side(self) -> usize {
        self.rows.max(self.cols)
    }

    fn depth(self) -> usize {
        self.rows.min(self.cols)
    }
}

pub(super) fn shared_bytes(Shape { rows, cols, dtype, .. }: Shape) -> usize {
    UNITS
        * (pitch(rows * cols) * dtype.entry_bytes()
            + 2 * pitch(rows.min(cols)) * dtype.scalar_bytes())
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    problem: Problem,
    a: &Matrices,
    may_flip: bool,
) -> Triplets {
    let (Shape { count, rows, cols, dtype }, output) = (a.shape(), Triplets::alloc(gpu, problem));
    assert_eq!(problem.shape, a.shape());
    // SAFETY: the output was just allocated for `a`, whose sides are the configured ones.
    unsafe {
        svd_thread::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count.div_ceil(UNITS)),
            cube_dim(UNITS),
            dtype.parts(),
            a.arg(),
            may_flip.into(),
            output.arg(gpu, problem),
            Config { rows, cols },
        );
    }
    output
}

/// Returns the largest magnitude, and whether the matrix is taken by its rows.
#[cube]
fn load<F: Real, N: Size>(
    columns: &mut Columns<F, N>,
    a: &Operand<F, N>,
    matrix: usize,
    may_flip: u32,
    #[comptime] config: Config,
) -> (u32, bool) {
    let (side, depth, is_wide) =
        (config.side(), config.depth(), comptime![config.rows < config.cols]);
    let mut largest = 0u32;
    #[unroll]
    for at in 0..comptime![depth * side] {
        let (col, row) = (comptime![at / side], comptime![at % side]);
        columns.a[at] =
            if is_wide { conj(a.read(matrix, col, row)) } else { a.read(matrix, row, col) };
        largest = max(largest, entry_magnitude(columns.a[at]));
    }
    #[unroll]
    for at in 0..comptime![depth * side] {
        columns.a[at] = raised(columns.a[at], largest);
        columns.v[at] = zero::<F, N>();
    }

    let mut rows = Lengths::new();
    let mut cols = Lengths::new();
    if comptime![side == depth && !F::DOUBLE] {
        #[unroll]
        for line in 0..side {
            #[unroll]
            for i in 0..side {
                columns.v[line * side + i] = conj(columns.a[i * side + line]);
            }
            rows.include::<F>(square_norm(&columns.v, line, side));
            cols.include::<F>(square_norm(&columns.a, line, side));
        }
    }
    let flips = may_flip != 0 && rows.outweigh(&cols, 2i32);
    #[unroll]
    for col in 0..depth {
        columns.begin(col, col, flips);
    }
    (largest, flips || is_wide)
}

/// Returns whether it converged.
#[cube]
fn orthogonalise<F: Real, N: Size>(
    columns: &mut Columns<F, N>,
    #[comptime] config: Config,
) -> bool {
    let (side, depth) = (config.side(), config.depth());
    let mut sweeps = 0usize;
    let mut settled = 0u32;
    let mut is_done = 0u32;
    while is_done == 0 && sweeps < MAX_SWEEPS {
        is_done = settled;
        #[unroll]
        for col in 0..depth {
            if columns.has_vanished(col) {
                columns.renew(col, col, side, sweeps);
                is_done = 0u32;
            }
        }
        if is_done == 0 {
            let mut sweep = Sweep::<F>::new(side);
            #[unroll]
            for p in 0..depth {
                #[unroll]
                for q in comptime![p + 1]..depth {
                    rotate(columns, &mut sweep, p, q, side);
                }
            }
            settled = u32::cast_from(sweep.was_last(depth));
        }
        sweeps += 1;
    }
    is_done != 0
}

#[cube]
fn rotate<F: Real, N: Size>(
    columns: &mut Columns<F, N>,
    sweep: &mut Sweep<F>,
    #[comptime] p: usize,
    #[comptime] q: usize,
    #[comptime] side: usize,
) {
    let mut product = zero::<F, N>();
    #[unroll]
    for i in 0..side {
        product = mul_add(conj(columns.a[p * side + i]), columns.a[q * side + i], product);
    }
    let rotation = sweep.rotation(
        square_norm(&columns.a, p, side),
        square_norm(&columns.a, q, side),
        product,
        true,
    );
    let (of_q, of_p) = (-conj(rotation.sin), rotation.sin);
    #[unroll]
    for i in 0..side {
        let (x, y) = (columns.a[p * side + i], columns.a[q * side + i]);
        columns.a[p * side + i] = rotation.apply(x, y, of_q);
        columns.a[q * side + i] = rotation.apply(y, x, of_p);
        let (x, y) = (columns.v[p * side + i], columns.v[q * side + i]);
        columns.v[p * side + i] = rotation.apply(x, y, of_q);
        columns.v[q * side + i] = rotation.apply(y, x, of_p);
    }
}

/// Fills `squares` with those of the columns' norms, and returns the largest.
#[cube]
fn measure<F: Real, N: Size>(
    columns: &Columns<F, N>,
    squares: &mut Array<F>,
    #[comptime] config: Config,
) -> F {
    let mut longest = F::new(0.0);
    #[unroll]
    for col in 0..config.depth() {
        squares[col] = square_norm(&columns.a, col, config.side());
        longest = max(longest, squares[col]);
    }
    longest
}

#[cube(launch_unchecked)]
fn svd_thread<F: Real, N: Size>(
    a: Operand<F, N>,
    may_flip: u32,
    output: &mut Output<F, N>,
    #[comptime] config: Config,
) {
    let (rows, cols, side, depth) = (config.rows, config.cols, config.side(), config.depth());
    let (first, unit) = (cube_pos() * UNITS, UNIT_POS as usize);
    if first >= a.count {
        terminate!();
    }
    let present = min(a.count - first, UNITS);
    let mut columns = Columns::<F, N>::new(depth, side);
    let (largest, flips) = load(&mut columns, &a, first + min(unit, present - 1), may_flip, config);
    let mut weights = Array::<F>::new(depth);
    let longest = measure(&columns, &mut weights, config);
    #[unroll]
    for col in 0..depth {
        weights[col] = square_weight::<F>(weights[col], longest);
    }

    let converged = orthogonalise(&mut columns, config);
    let mut squares = Array::<F>::new(depth);
    let top = value_of::<F>(measure(&columns, &mut squares, config), largest);
    let word = final_status::<F>(converged, largest, top, output.largest_value);
    let mut values = Shared::<[F]>::new_slice(comptime![UNITS * pitch(depth)]);
    let mut scales = Shared::<[F]>::new_slice(comptime![UNITS * pitch(depth)]);
    let mut ranks = Array::<usize>::new(depth);
    #[unroll]
    for col in 0..depth {
        let mut rank = 0usize;
        let mut share = F::new(0.0);
        #[unroll]
        for other in 0..depth {
            rank += usize::cast_from(
                squares[other] > squares[col]
                    || (squares[other] == squares[col] && comptime![other < col]),
            );
            share = fma(weights[other], norm_sqr(columns.v[col * side + other]), share);
        }
        let at = unit * comptime![pitch(depth)] + rank;
        values[at] = select(word == status::OK, value_of::<F>(squares[col], largest), nan::<F>());
        scales[at] = if F::DOUBLE { top } else { top * min(share, F::new(1.0)).sqrt() };
        ranks[col] = rank;
    }
    if unit < present {
        output.status[first + unit] = word;
    }
    sync_cube();
    unstage::<F>(&values, &mut output.values, first, present, depth);

    if output.with_vectors != 0 {
        unstage::<F>(&scales, &mut output.scales, first, present, depth);
        let mut staged = Shared::<[Entry<F, N>]>::new_slice(comptime![UNITS * pitch(rows * cols)]);
        #[unroll]
        for col in 0..depth {
            columns.finish(col, flips, word == status::OK);
            let view = View::row_major(unit * comptime![pitch(rows * depth)] + ranks[col], depth);
            columns.store_u(col, &mut staged, &view, rows);
        }
        sync_cube();
        unstage::<Entry<F, N>>(&staged, &mut output.u, first, present, comptime![rows * depth]);
        sync_cube();
        #[unroll]
        for col in 0..depth {
            columns.store_vh(
                col,
                &mut staged,
                unit * comptime![pitch(depth * cols)] + ranks[col] * cols,
                cols,
            );
        }
        sync_cube();
        unstage::<Entry<F, N>>(&staged, &mut output.vh, first, present, comptime![depth * cols]);
    }
}
