//! One unit per matrix: cyclic Jacobi, unrolled in registers.

mod gradient;
mod jacobi;

use cubecl::prelude::*;
use eigencube_base::{Dtype, status};

pub use self::gradient::tiny_gradient;
use self::jacobi::diagonalize;
use super::output::{final_status, precedes};
use super::pivot::{oriented, phase_or_nan, pivot_size};
use super::problem::{Decomposition, Fused, Output, Problem};
use crate::dense::staging::{UNITS, pitch, stage, unstage};
use crate::device::{Gpu, anchor, cube_dim, cube_pos};
use crate::scalar::function::{Rule, evaluate};
use crate::scalar::*;
use crate::view::Operand;

/// What the normalised matrix is multiplied by. It is as large as squares allow, so that the small entries of a graded
/// matrix stay above the negligible ones.
fn scale_factor<F: Real>() -> f64 {
    2f64.powi(if F::DOUBLE { 500 } else { 56 })
}

pub(super) fn shared_bytes(n: usize, dtype: Dtype) -> usize {
    UNITS * ((pitch(n * n) + pitch(n)) * dtype.entry_bytes() + pitch(n) * dtype.scalar_bytes())
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    fused: Option<&Fused>,
    output: &Decomposition,
) {
    let batch = problem.batch();
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`.
    unsafe {
        eigh_thread::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(UNITS)),
            cube_dim(UNITS),
            batch.dtype.parts(),
            problem.lower.arg(),
            output.arg(gpu, problem, fused),
            Config { n: batch.order, with_vectors: problem.with_vectors },
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    n: usize,
    with_vectors: bool,
}

#[cube(launch_unchecked)]
fn eigh_thread<F: Real, N: Size>(
    input: Operand<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: Config,
) {
    let count = input.count;
    let n = config.n;
    let with_vectors = config.with_vectors;
    let with_function = comptime![output.with_function];
    let needs_vectors = comptime![with_vectors || with_function];
    let first = cube_pos() * UNITS;
    if first >= count {
        terminate!();
    }
    let present = min(count - first, UNITS);
    let unit = UNIT_POS as usize;
    let matrix_pitch = comptime![pitch(n * n)];
    let values_pitch = comptime![pitch(n)];
    let mut staged = Shared::<[Entry<F, N>]>::new_slice(UNITS * matrix_pitch);
    let mut staged_values = Shared::<[F]>::new_slice(UNITS * values_pitch);

    stage(&input, &mut staged, first, present, n);
    sync_cube();

    let own = unit * matrix_pitch;
    let mut a = Array::<Entry<F, N>>::new(n * n);
    let mut v = Array::<Entry<F, N>>::new(n * n);
    let largest = load(&staged, own, &mut a, n);
    #[unroll]
    for i in 0..n * n {
        v[i] = kronecker::<F, N>(i / n, i % n);
    }
    let converged = diagonalize(&mut a, &mut v, n, needs_vectors);

    let mut widest = F::new(0.0);
    #[unroll]
    for j in 0..n {
        a[j * n + j] = scaled(a[j * n + j], constant::<F>(comptime![scale_factor::<F>().recip()]));
        widest = max(widest, re(a[j * n + j]).abs());
    }
    let so_far = select(converged, status::OK, status::NO_CONVERGENCE);
    let mut word = final_status::<F>(so_far, largest, widest, output.largest_value);
    #[unroll]
    for j in 0..n {
        let value = re(a[j * n + j]);
        let mut rank = 0usize;
        #[unroll]
        for i in 0..n {
            rank += usize::cast_from(precedes::<F>(re(a[i * n + i]), i, value, j));
        }
        staged_values[unit * values_pitch + rank] =
            select(word == status::OK, denormalize::<F>(value, largest), nan::<F>());
        if needs_vectors {
            stage_column(&v, j, &mut staged, own + rank, word == status::OK, n);
        }
    }
    if with_function {
        let mut f_values = Shared::<[Entry<F, N>]>::new_slice(UNITS * values_pitch);
        word = stage_f_values(
            &output.rule,
            &staged_values,
            &mut f_values,
            unit * values_pitch,
            word,
            n,
        );
        sync_cube();
        write_function_values(&staged, &f_values, &mut output.function_value, first, present, n);
    } else {
        sync_cube();
    }
    if unit < present {
        output.status[first + unit] = word;
    }

    unstage::<F>(&staged_values, &mut output.values, first, present, n);
    if with_vectors {
        unstage::<Entry<F, N>>(&staged, &mut output.vectors, first, present, n * n);
    }
}

/// Fills the lower triangle of `a`, normalised and multiplied by [`scale_factor`], and returns its largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    staged: &[Entry<F, N>],
    own: usize,
    a: &mut Array<Entry<F, N>>,
    #[comptime] n: usize,
) -> u32 {
    let mut largest = 0u32;
    #[unroll]
    for i in 0..n {
        #[unroll]
        for j in 0..i + 1 {
            let stored = staged[own + (i * n + j)];
            let entry = if i == j { real_part(stored) } else { stored };
            largest = max(largest, entry_magnitude(entry));
            a[i * n + j] = entry;
        }
    }
    let normalizer = Normalizer::<F>::new(largest);
    #[unroll]
    for i in 0..n {
        #[unroll]
        for j in 0..i + 1 {
            a[i * n + j] = scaled(
                normalizer.apply(a[i * n + j]),
                constant::<F>(comptime![scale_factor::<F>()]),
            );
        }
    }
    largest
}

/// Writes column `j` of `v` from `top` down, with unit length and the conventional phase.
#[cube]
fn stage_column<F: Real, N: Size>(
    v: &Array<Entry<F, N>>,
    #[comptime] j: usize,
    staged: &mut [Entry<F, N>],
    top: usize,
    succeeded: bool,
    #[comptime] n: usize,
) {
    let mut length_sqr = F::new(0.0);
    #[unroll]
    for i in 0..n {
        length_sqr += norm_sqr(v[i * n + j]);
    }
    // One Newton step for 1/√x from 1 is exact this close to 1.
    let correction = fma(length_sqr, F::new(-0.5), F::new(1.5));

    let mut pivot = zero::<F, N>();
    let mut pivot_row = 0usize;
    #[unroll]
    for i in 0..n {
        let entry = scaled(v[i * n + j], correction);
        let larger = pivot_size(entry) > pivot_size(pivot);
        pivot = select(larger, entry, pivot);
        pivot_row = select(larger, i, pivot_row);
    }
    let phase = phase_or_nan(pivot, succeeded);
    #[unroll]
    for i in 0..n {
        staged[top + i * n] =
            oriented(scaled(v[i * n + j], correction), phase, succeeded && pivot_row == i);
    }
}

/// Maps the `n` values from `own` on, to NaN if the matrix fails. Returns its final status.
#[cube]
fn stage_f_values<F: Real, N: Size>(
    rule: &Rule<F>,
    values: &[F],
    f_values: &mut [Entry<F, N>],
    own: usize,
    decomposed: u32,
    #[comptime] n: usize,
) -> u32 {
    let spectrum = rule.domain.of(values, own, n);
    let mut worst = status::OK.runtime();
    for k in 0..n {
        let (f_value, word) = evaluate::<F, N>(rule, &spectrum, values[own + k]);
        f_values[own + k] = f_value;
        worst = max(worst, word);
    }
    let word = select(decomposed == status::OK, worst, decomposed);
    if word != status::OK {
        // Every entry of the result has a term with it.
        f_values[own] = not_a_number::<F, N>();
    }
    word
}

/// `V diag(f_values) Vᴴ` for the `present` matrices from `first` on.
#[cube]
fn write_function_values<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    f_values: &[Entry<F, N>],
    output: &mut [Entry<F, N>],
    first: usize,
    present: usize,
    #[comptime] n: usize,
) {
    for round in 0..n * n {
        let position = round * UNITS + UNIT_POS as usize;
        let (matrix, row, col) = (position / (n * n), position / n % n, position % n);
        let corner = matrix * comptime![pitch(n * n)];
        let (row_start, col_start) = (anchor(corner + row * n), anchor(corner + col * n));
        let f_values_start = anchor(matrix * comptime![pitch(n)]);
        let mut sum = zero::<F, N>();
        #[unroll]
        for k in 0..n {
            let term = outer(vectors[row_start + k], vectors[col_start + k], row, col);
            sum = mul_add(term, f_values[f_values_start + k], sum);
        }
        if matrix < present {
            output[first * n * n + position] = sum;
        }
    }
}
