//! The steps of a reciprocal condition number in the 1-norm, and of its gradient.
//!
//! They take the largest *mean* of a column's moduli, which is the norm over the order and cannot overflow.

use cubecl::prelude::*;
use eigencube_base::{Batch, Shape, status};

use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Step {
    Mean,
    Reciprocal,
    Gradient,
}

/// `‖X‖₁/n`.
pub fn mean(gpu: &Gpu, x: &Matrices) -> Buffer {
    let [means, _] = step(gpu, x, None, None, Step::Mean);
    means
}

/// `1/(n‖X‖₁)` for an inverse `X` whose factors have this `status`, and the status of its gradient. It is zero if they are
/// singular or `X` has overflowed, and NaN if they are not finite.
pub fn reciprocal(gpu: &Gpu, x: &Matrices, status: &Buffer) -> [Buffer; 2] {
    step(gpu, x, Some(status), None, Step::Reciprocal)
}

/// The gradient of `g·r·log‖X‖₁`, for a real `g` and `r` per matrix.
pub fn gradient(gpu: &Gpu, x: &Matrices, g_and_r: [&Buffer; 2]) -> Buffer {
    let [gradient, _] = step(gpu, x, None, Some(g_and_r), Step::Gradient);
    gradient
}

fn step(
    gpu: &Gpu,
    x: &Matrices,
    status: Option<&Buffer>,
    g_and_r: Option<[&Buffer; 2]>,
    step: Step,
) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, given: [&Buffer; 3], step: Step) -> [Buffer; 2] {
        let (batch @ Batch { count, order, dtype }, [status, g, r]) = (x.batch(), given);
        assert!(status.len::<u32>().min(g.len::<F>()).min(r.len::<F>()) >= count);
        let len = if step == Step::Gradient { batch.scalars() } else { count };
        let output = [gpu.alloc::<F>(len), gpu.alloc::<u32>(count)];
        let lanes = order.next_power_of_two().min(gpu.limits.plane);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            largest_column::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * lanes),
                gpu.flat_dim(),
                dtype.parts(),
                x.arg(),
                PerMatrixLaunch::new(
                    status.arg::<u32>(),
                    g.arg::<F>(),
                    r.arg::<F>(),
                    output[0].arg::<F>(),
                    output[1].arg::<u32>(),
                    step,
                ),
                LaneConfig::of(gpu, lanes),
            );
        }
        output
    }
    let unread = Matrices::alloc(gpu, Shape { rows: 1, cols: 1, ..x.shape() }).into_buffer();
    let [g, r] = g_and_r.unwrap_or([&unread; 2]);
    with_precision!(x.shape().dtype.precision, run(gpu, x, [status.unwrap_or(&unread), g, r], step))
}

#[derive(CubeType, CubeLaunch)]
struct PerMatrix<F: Real> {
    status: Box<[u32]>,
    g: Box<[F]>,
    r: Box<[F]>,
    scalars: Box<[F]>,
    new_status: Box<[u32]>,
    #[cube(comptime)]
    step: Step,
}

/// The largest mean, or NaN if an entry is not finite, and the first column that has it.
#[cube]
fn largest_mean<F: Real, N: Size>(
    x: &Operand<F, N>,
    matrix: usize,
    group: &LaneGroup,
) -> (F, usize) {
    let share = F::new(1.0) / F::cast_from(x.rows);
    let mut largest = F::new(-1.0);
    let mut place = 0u32;
    let mut top = 0u32;
    for col in range_stepped(group.lane, x.cols, group.lanes) {
        let mut mean = F::new(0.0);
        for row in 0..x.rows {
            let entry = x.read(matrix, row, col);
            top = max(top, entry_magnitude(entry));
            mean = fma(modulus(entry), share, mean);
        }
        place = select(mean > largest, col as u32, place);
        largest = select(mean > largest, mean, largest);
    }
    let overall = group.greatest::<F>(largest);
    let first = group.least::<u32>(select(largest == overall, place, x.cols as u32));
    (select(is_finite::<F>(group.greatest::<u32>(top)), overall, nan::<F>()), first as usize)
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn largest_column<F: Real, N: Size>(x: Operand<F, N>, each: &mut PerMatrix<F>, lanes: LaneConfig) {
    let (group, n) = (lanes.group(), x.rows);
    let matrix = min(group.flat_index(), x.count - 1);
    let (mean, largest) = largest_mean(&x, matrix, &group);
    let step = comptime![each.step];
    if group.flat_index() < x.count {
        if comptime![step == Step::Gradient] {
            let (weight, parts) =
                (each.g[matrix] * each.r[matrix] / F::cast_from(n) / mean, N::value());
            for col in range_stepped(group.lane, n, group.lanes) {
                for row in 0..n {
                    let entry = x.read(matrix, row, col);
                    let phase =
                        Divisor::<F, N>::pivot(from_real::<F, N>(modulus(entry))).divide(entry);
                    let term = select(col == largest, scaled(phase, weight), zero::<F, N>());
                    #[unroll]
                    for part in 0..parts {
                        each.scalars[((matrix * n + row) * n + col) * parts + part] =
                            term.extract(part);
                    }
                }
            }
        } else if group.leads() {
            if comptime![step == Step::Mean] {
                each.scalars[matrix] = mean;
            } else {
                let overflows =
                    each.status[matrix] == status::OK && !is_finite::<F>(magnitude::<F>(mean));
                let word = select(overflows, status::SINGULAR, each.status[matrix]);
                let blank = select(word == status::SINGULAR, F::new(0.0), nan::<F>());
                let reciprocal = F::new(1.0) / F::cast_from(n * n) / mean;
                each.scalars[matrix] = select(word == status::OK, reciprocal, blank);
                each.new_status[matrix] = word;
            }
        }
    }
}
