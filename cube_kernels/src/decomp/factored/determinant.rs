//! The determinant of LU or Cholesky factors. Its exponent is kept apart, so that no partial product overflows.

use std::f64::consts::LN_2;

use cubecl::prelude::*;
use eigencube_base::lu::{COLS, ROWS};
use eigencube_base::solve::Method;
use eigencube_base::status;

use super::factors::Factors;
use super::indices::Indices;
use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::elementary::ln;
use crate::scalar::*;
use crate::view::Operand;

/// The determinant and its sign, as entries, and the real log of its modulus. They are 0, 0 and −∞ if the `status` of LU's
/// factors is `SINGULAR`, and NaN for any other failure.
pub fn determinant(gpu: &Gpu, factors: &Factors, status: &Buffer) -> [Buffer; 3] {
    fn run<F: Real>(gpu: &Gpu, factors: &Factors, status: &Buffer) -> [Buffer; 3] {
        let batch = factors.system.batch;
        assert!(factors.entries.batch() == batch && status.len::<u32>() >= batch.count);
        let (lanes, parts) = (gpu.limits.lanes_per_task(batch.count), batch.dtype.parts());
        let output = [parts, parts, 1].map(|parts| gpu.alloc::<F>(batch.count * parts));
        let [values, signs, logs] = output.each_ref().map(Buffer::arg::<F>);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            multiply_pivots::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * lanes),
                gpu.flat_dim(),
                parts,
                PivotsLaunch::new(
                    factors.entries.arg(),
                    factors.indices(),
                    status.arg::<u32>(),
                    (factors.system.method == Method::Cholesky).into(),
                ),
                ProductsLaunch::new(values, signs, logs, F::from_f64(f64::NEG_INFINITY)),
                LaneConfig::of(gpu, lanes),
            );
        }
        output
    }
    with_precision!(factors.system.batch.dtype.precision, run(gpu, factors, status))
}

#[derive(CubeType, CubeLaunch)]
struct Pivots<F: Real, N: Size> {
    entries: Operand<F, N>,
    indices: Indices,
    status: Box<[u32]>,
    are_roots: u32,
}

#[derive(CubeType, CubeLaunch)]
struct Products<F: Real, N: Size> {
    values: Box<[Entry<F, N>]>,
    signs: Box<[Entry<F, N>]>,
    logs: Box<[F]>,
    log_of_zero: F,
}

/// `x` with its larger part in [1, 2), and the exponent that it lost.
#[cube]
fn split<F: Real, N: Size>(x: Entry<F, N>) -> (Entry<F, N>, i32) {
    let size = entry_magnitude(x);
    (normalize(x, size), exponent::<F>(size))
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn multiply_pivots<F: Real, N: Size>(
    pivots: Pivots<F, N>,
    output: &mut Products<F, N>,
    lanes: LaneConfig,
) {
    let (group, count) = (lanes.group(), pivots.entries.count);
    let matrix = min(group.flat_index(), count - 1);
    let one = from_real::<F, N>(F::new(1.0));
    let mut mantissa = select(group.leads() && pivots.indices.is_odd(matrix), -one, one);
    let mut power = 0i32;
    for k in range_stepped(group.lane, pivots.entries.rows, group.lanes) {
        let (pivot, own) = split(pivots.entries.read(matrix, k, k));
        let (product, carry) = split(mul(mantissa, pivot));
        mantissa = product;
        power += own
            + carry
            + pivots.indices.exponent(matrix, ROWS, k)
            + pivots.indices.exponent(matrix, COLS, k);
    }
    // The moduli are under 2√2, so the product of a plane's is in range.
    let (root, carry) = split(group.entry_product(mantissa));
    let half = group.sum::<i32>(power) + carry;
    if group.leads() && group.flat_index() < count {
        let mantissa = select(pivots.are_roots != 0, mul(root, root), root);
        let power = select(pivots.are_roots != 0, 2 * half, half);
        let word = pivots.status[matrix];
        let (succeeded, is_zero) =
            (word == status::OK, word == status::SINGULAR && pivots.are_roots == 0);
        let blank = select(is_zero, zero::<F, N>(), not_a_number::<F, N>());
        let size = modulus(mantissa);
        let log = fma(
            F::cast_from(power),
            constant::<F>(LN_2),
            ln::<F>(select(succeeded, size, F::new(1.0))),
        );
        output.values[matrix] = select(succeeded, shifted(mantissa, power), blank);
        output.signs[matrix] = select(succeeded, divided(mantissa, from_real::<F, N>(size)), blank);
        output.logs[matrix] =
            select(succeeded, log, select(is_zero, output.log_of_zero, nan::<F>()));
    }
}
