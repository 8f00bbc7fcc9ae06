//! The [functions of the singular values](Weighing) that the ops need.

use cubecl::prelude::*;
use eigencube_base::svd::{Cutoff, NEGLIGIBLE_EPSILONS, Weighing};
use eigencube_base::{Batch, status};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::Dims;

/// Whether a value, or a sum of two, is only rounding at this `scale`.
#[cube]
pub(super) fn is_negligible<F: Real>(value: F, scale: F) -> bool {
    value <= scale * constant::<F>(comptime![NEGLIGIBLE_EPSILONS * F::EPS])
}

/// The weights, the number and the status of each matrix of a `batch` of diagonals. `extra` holds the scales of the `values`,
/// or the signs for [`Weighing::LastSign`].
pub fn weigh(
    gpu: &Gpu,
    batch: Batch,
    kind: Weighing,
    cutoff: Cutoff,
    operands: [&Buffer; 3],
) -> [Buffer; 3] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        kind: Weighing,
        cutoff: Cutoff,
        [values, extra, status]: [&Buffer; 3],
    ) -> [Buffer; 3] {
        let extras = if kind == Weighing::LastSign { batch.count } else { batch.total_rows() };
        assert!(
            values.len::<F>() >= batch.total_rows()
                && extra.len::<F>() >= extras
                && status.len::<u32>() >= batch.count
        );
        let [weights, numbers] = [batch.total_rows(), batch.count].map(|len| gpu.alloc::<F>(len));
        let [counts, words] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
        let [absolute, relative, of_scale] =
            [cutoff.absolute, cutoff.relative, cutoff.of_scale].map(F::from_f64);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            weigh_values::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count),
                gpu.flat_dim(),
                ValuesLaunch::new(
                    values.arg::<F>(),
                    extra.arg::<F>(),
                    status.arg::<u32>(),
                    Dims::of(batch),
                ),
                CutoffArgLaunch::new(absolute, relative, of_scale),
                WeighedLaunch::new(
                    weights.arg::<F>(),
                    numbers.arg::<F>(),
                    counts.arg::<i32>(),
                    words.arg::<u32>(),
                    F::from_f64(f64::INFINITY),
                ),
                kind,
            );
        }
        [weights, if kind == Weighing::Inverse { counts } else { numbers }, words]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, kind, cutoff, operands))
}

#[derive(CubeType, CubeLaunch)]
struct Values<F: Real> {
    values: Box<[F]>,
    extra: Box<[F]>,
    status: Box<[u32]>,
    dims: Dims,
}

#[derive(CubeType, CubeLaunch)]
struct CutoffArg<F: Real> {
    absolute: F,
    relative: F,
    of_scale: F,
}

#[derive(CubeType, CubeLaunch)]
struct Weighed<F: Real> {
    weights: Box<[F]>,
    numbers: Box<[F]>,
    counts: Box<[i32]>,
    status: Box<[u32]>,
    /// The compilers refuse it as a constant.
    infinity: F,
}

/// A unit per matrix. It takes the small values first, which is the more accurate order for a sum.
#[cube(launch_unchecked)]
fn weigh_values<F: Real>(
    given: Values<F>,
    cutoff: CutoffArg<F>,
    output: &mut Weighed<F>,
    #[comptime] kind: Weighing,
) {
    let (matrix, n, one, zero) = (flat_pos(), given.dims.n, F::new(1.0), F::new(0.0));
    if matrix < given.dims.count {
        let (first, last) = (matrix * n, matrix * n + n - 1);
        let (top, bottom) = (given.values[first], given.values[last]);
        let mut word = given.status[matrix];
        let mut sum = zero;
        let mut count = 0i32;
        for back in 0..n {
            let at = last - min(back, n - 1);
            let value = given.values[at];
            output.weights[at] = match kind {
                Weighing::Inverse => {
                    let is_kept = value
                        > max(
                            cutoff.absolute,
                            max(cutoff.relative * top, cutoff.of_scale * given.extra[at]),
                        );
                    count += i32::cast_from(is_kept);
                    select(is_kept, one / value, zero)
                }
                Weighing::LastSign => {
                    select(at == last, times_sign::<F>(one, given.extra[matrix]), one)
                }
                Weighing::SpectralNorm => select(at == first && value > zero, one, zero),
                Weighing::NuclearNorm => {
                    select(is_negligible::<F>(value, given.extra[at]), zero, one)
                }
                Weighing::Condition => {
                    (select(at == first, one, zero) - select(at == last, top / bottom, zero))
                        / bottom
                }
            };
            sum += value;
        }
        let mut number = if comptime![kind == Weighing::NuclearNorm] { sum } else { top };
        if comptime![kind == Weighing::Condition] {
            let is_singular = word == status::OK
                && (is_negligible::<F>(bottom, given.extra[last])
                    || bottom < cutoff.relative * top);
            number = select(is_singular, output.infinity, top / bottom);
            word = select(is_singular, status::SINGULAR, word);
        }
        output.numbers[matrix] = number;
        output.counts[matrix] = select(word == status::OK, count, -1i32);
        output.status[matrix] = word;
    }
}
