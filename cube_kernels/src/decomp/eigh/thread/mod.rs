//! One unit per matrix: cyclic Jacobi, unrolled in registers.
//!
//! Golub and Van Loan, *Matrix Computations*, 4th ed., §8.5. The stopping rule is from Demmel and
//! Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992).

mod gradient;
mod staging;

use cubecl::prelude::*;
pub use gradient::tiny_gradient;

use self::staging::{UNITS, pitch, stage, unstage};
use super::pivot::{oriented, phase_or_nan, pivot_size};
use super::publish::{precedes, verdict};
use super::{Decomposition, Fused, Problem};
use crate::device::gpu::{anchor, cube_dim, cube_pos};
use crate::scalar::function::{Rule, evaluate};
use crate::scalar::*;
use crate::view::View;
use crate::{Dtype, Gpu, status};

/// Convergence is quadratic: order 8 takes about six sweeps.
const MAX_SWEEPS: usize = 30;

/// What the normalised matrix is multiplied by. It is as large as squares allow, so that the small entries of a graded
/// matrix stay above the negligible ones.
fn lift<F: Real>() -> f64 {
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
    let batch = problem.batch;
    let (rule, function_value) = Fused::args::<F>(fused, gpu, batch.dtype);
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`.
    unsafe {
        eigh_thread::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(UNITS)),
            cube_dim(UNITS),
            batch.dtype.parts(),
            problem.lower.buffer.arg::<F>(),
            problem.lower.view(),
            output.values.arg::<F>(),
            output.vectors.arg::<F>(),
            output.status.arg::<u32>(),
            rule,
            function_value,
            batch.count,
            F::from_f64(problem.largest_value),
            batch.order,
            problem.with_vectors,
            fused.is_some(),
        );
    }
}

#[cube(launch_unchecked)]
fn eigh_thread<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    values: &mut [F],
    vectors: &mut [Entry<F, N>],
    codes: &mut [u32],
    rule: Rule<F>,
    function_value: &mut [Entry<F, N>],
    count: usize,
    largest_value: F,
    #[comptime] n: usize,
    #[comptime] with_vectors: bool,
    #[comptime] with_function: bool,
) {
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

    stage(input, &view, &mut staged, first, present, n);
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
        a[j * n + j] = scaled(a[j * n + j], constant::<F>(comptime![lift::<F>().recip()]));
        widest = max(widest, re(a[j * n + j]).abs());
    }
    let progress = select(converged, status::OK, status::NO_CONVERGENCE);
    let mut code = verdict::<F>(progress, largest, widest, largest_value);
    #[unroll]
    for j in 0..n {
        let value = re(a[j * n + j]);
        let mut rank = 0usize;
        #[unroll]
        for i in 0..n {
            rank += usize::cast_from(precedes::<F>(re(a[i * n + i]), i, value, j));
        }
        staged_values[unit * values_pitch + rank] =
            select(code == status::OK, denormalize::<F>(value, largest), nan::<F>());
        if needs_vectors {
            stage_column(&v, j, &mut staged, own + rank, code == status::OK, n);
        }
    }
    if with_function {
        let mut images = Shared::<[Entry<F, N>]>::new_slice(UNITS * values_pitch);
        code = stage_images(&rule, &staged_values, &mut images, unit * values_pitch, code, n);
        sync_cube();
        write_function_values(&staged, &images, function_value, first, present, n);
    } else {
        sync_cube();
    }
    if unit < present {
        codes[first + unit] = code;
    }

    unstage::<F>(&staged_values, values, first, present, n);
    if with_vectors {
        unstage::<Entry<F, N>>(&staged, vectors, first, present, n * n);
    }
}

/// Fills the lower triangle of `a`, normalised and lifted, and returns its largest magnitude.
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
    #[unroll]
    for i in 0..n {
        #[unroll]
        for j in 0..i + 1 {
            a[i * n + j] =
                scaled(normalize(a[i * n + j], largest), constant::<F>(comptime![lift::<F>()]));
        }
    }
    largest
}

/// Sweeps until the lower triangle of `a` is diagonal, and says whether it got there.
#[cube]
fn diagonalize<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    v: &mut Array<Entry<F, N>>,
    #[comptime] n: usize,
    #[comptime] with_vectors: bool,
) -> bool {
    let pairs = comptime![round_robin(n)];
    let mut converged = is_diagonal(&*a, n);
    let mut sweeps = 0usize;
    while !converged && sweeps < MAX_SWEEPS {
        #[unroll]
        for pair in 0..pairs.len() {
            rotate(a, v, comptime![pairs[pair].0], comptime![pairs[pair].1], n, with_vectors);
        }
        converged = is_diagonal(&*a, n);
        sweeps += 1;
    }
    converged
}

/// Every pair `p < q`, in rounds of disjoint pairs, whose angles can be computed side by side.
fn round_robin(n: usize) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = (0..n).flat_map(|q| (0..q).map(move |p| (p, q))).collect();
    // With an odd number of rounds, index r has no partner in round 2r. An even order gives it the
    // last index.
    let rounds = (n - 1) | 1;
    pairs.sort_by_key(|&(p, q)| if q == rounds { 2 * p } else { p + q } % rounds);
    pairs
}

#[cube]
fn is_diagonal<F: Real, N: Size>(a: &Array<Entry<F, N>>, #[comptime] n: usize) -> bool {
    let mut excess = F::new(0.0);
    #[unroll]
    for q in 0..n {
        let allowed = re(a[q * n + q]).abs() * epsilon::<F>() * epsilon::<F>();
        #[unroll]
        for p in 0..q {
            excess = max(excess, fma(-allowed, re(a[p * n + p]).abs(), norm_sqr(a[q * n + p])));
        }
    }
    excess <= negligible_square::<F>()
}

/// Zeroes entry (q, p) by the smaller of the two rotations that do so.
#[cube]
fn rotate<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    v: &mut Array<Entry<F, N>>,
    #[comptime] p: usize,
    #[comptime] q: usize,
    #[comptime] n: usize,
    #[comptime] with_vectors: bool,
) {
    let coupling = conj(a[q * n + p]);
    let coupling_sqr = norm_sqr(coupling);
    let half_gap = (re(a[q * n + q]) - re(a[p * n + p])) * F::new(0.5);
    // The floor keeps the radius from underflowing, and turns a zero block into the identity.
    let gap_size = max(half_gap.abs(), below_negligible::<F>());
    let inverse_radius = inverse_sqrt::<F>(fma(gap_size, gap_size, coupling_sqr));
    // From cos 2θ = gap / radius. Every sum has terms of one sign, so nothing cancels.
    let cos_sqr = fma(gap_size * F::new(0.5), inverse_radius, F::new(0.5));
    let secant = inverse_sqrt::<F>(cos_sqr);
    let cos = cos_sqr * secant;
    let sin_per_coupling = times_sign::<F>(F::new(0.5), half_gap) * inverse_radius * secant;
    let sin = scaled(coupling, sin_per_coupling);
    let shift = from_real::<F, N>(coupling_sqr * sin_per_coupling * secant);

    a[p * n + p] -= shift;
    a[q * n + q] += shift;
    a[q * n + p] = zero::<F, N>();
    #[unroll]
    for k in 0..n {
        if comptime![k != p && k != q] {
            let (x, y) = rotated(get(&*a, k, p, n), get(&*a, k, q, n), cos, sin);
            set(a, k, p, x, n);
            set(a, k, q, y, n);
        }
        if with_vectors {
            let (x, y) = rotated(v[k * n + p], v[k * n + q], cos, sin);
            v[k * n + p] = x;
            v[k * n + q] = y;
        }
    }
}

#[cube]
pub(super) fn rotated<F: Real, N: Size>(
    x: Entry<F, N>,
    y: Entry<F, N>,
    cos: F,
    sin: Entry<F, N>,
) -> (Entry<F, N>, Entry<F, N>) {
    (mul_add(y, -conj(sin), scaled(x, cos)), mul_add(x, sin, scaled(y, cos)))
}

/// Any entry of the Hermitian matrix whose lower triangle `a` holds.
#[cube]
fn get<F: Real, N: Size>(
    a: &Array<Entry<F, N>>,
    #[comptime] i: usize,
    #[comptime] j: usize,
    #[comptime] n: usize,
) -> Entry<F, N> {
    if i >= j { a[i * n + j] } else { conj(a[j * n + i]) }
}

#[cube]
fn set<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    #[comptime] i: usize,
    #[comptime] j: usize,
    entry: Entry<F, N>,
    #[comptime] n: usize,
) {
    if i >= j {
        a[i * n + j] = entry;
    } else {
        a[j * n + i] = conj(entry);
    }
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
fn stage_images<F: Real, N: Size>(
    rule: &Rule<F>,
    values: &[F],
    images: &mut [Entry<F, N>],
    own: usize,
    decomposed: u32,
    #[comptime] n: usize,
) -> u32 {
    let spectrum = rule.domain.of(values, own, n);
    let mut worst = status::OK.runtime();
    for k in 0..n {
        let (image, code) = evaluate::<F, N>(rule, &spectrum, values[own + k]);
        images[own + k] = image;
        worst = max(worst, code);
    }
    let code = select(decomposed == status::OK, worst, decomposed);
    if code != status::OK {
        // Every entry of the result has a term with it.
        images[own] = not_a_number::<F, N>();
    }
    code
}

/// `V diag(images) Vᴴ` for the `present` matrices from `first` on.
#[cube]
fn write_function_values<F: Real, N: Size>(
    vectors: &[Entry<F, N>],
    images: &[Entry<F, N>],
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
        let images_start = anchor(matrix * comptime![pitch(n)]);
        let mut sum = zero::<F, N>();
        #[unroll]
        for k in 0..n {
            let term = outer(vectors[row_start + k], vectors[col_start + k], row, col);
            sum = mul_add(term, images[images_start + k], sum);
        }
        if matrix < present {
            output[first * n * n + position] = sum;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::round_robin;

    #[test]
    fn rounds_hold_disjoint_pairs() {
        for n in 2..=8 {
            let pairs = round_robin(n);
            assert_eq!(pairs.len(), n * (n - 1) / 2);
            for round in pairs.chunks(n / 2) {
                let touched = round.iter().fold(0u32, |mask, (p, q)| mask | 1 << p | 1 << q);
                assert_eq!(touched.count_ones() as usize, 2 * round.len(), "order {n}: {round:?}");
            }
        }
    }
}
