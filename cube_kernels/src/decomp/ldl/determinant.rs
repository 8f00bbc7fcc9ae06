//! The determinant, which is the product of those of the blocks of `D`.

use cubecl::prelude::*;
use eigencube_base::ldl::Spec;
use eigencube_base::status;

use super::blocks::Pair;
use super::form::*;
use super::problem::{Factors, Pivoted};
use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::elementary::ln;
use crate::scalar::*;

/// The sign, as an entry, and the real log |det| of each matrix.
pub fn determinant(gpu: &Gpu, spec: Spec, factors: &Factors) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors) -> [Buffer; 2] {
        let (batch, lanes) = (spec.batch, gpu.limits.lanes_per_task(spec.batch.count));
        factors.assert_match(spec);
        let [signs, logs] =
            [batch.dtype.parts(), 1].map(|parts| gpu.alloc::<F>(batch.count * parts));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            multiply_blocks::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * lanes),
                gpu.flat_dim(),
                batch.dtype.parts(),
                factors.arg(spec),
                DeterminantsLaunch::new(
                    factors.status.arg::<u32>(),
                    signs.arg::<F>(),
                    logs.arg::<F>(),
                    F::from_f64(f64::NEG_INFINITY),
                ),
                LaneConfig::of(gpu, lanes),
            );
        }
        [signs, logs]
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors))
}

/// The results, and the status that decides whether they are those of the factors.
#[derive(CubeType, CubeLaunch)]
struct Determinants<F: Real, N: Size> {
    status: Box<[u32]>,
    signs: Box<[Entry<F, N>]>,
    logs: Box<[F]>,
    log_of_zero: F,
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn multiply_blocks<F: Real, N: Size>(
    factors: Pivoted<F, N>,
    output: &mut Determinants<F, N>,
    lanes: LaneConfig,
) {
    let (group, count, n) = (lanes.group(), factors.form.count, factors.form.n);
    let matrix = min(group.flat_index(), count - 1);
    let view = factors.ld.view.matrix(matrix);
    let mut sign = from_real::<F, N>(F::new(1.0));
    let mut log = F::new(0.0);
    for k in range_stepped(group.lane, n, group.lanes) {
        let kind = kind_of(factors.pivots[matrix * n + k]);
        let mut factor = factors.diagonal(&view, k);
        if kind != SINGLE {
            // Each column of a pair takes its scale, and the first also what is left.
            let pair =
                Pair::<F, N>::at(&factors, &view, k - usize::cast_from(kind == SECOND_OF_PAIR));
            factor = pair.scale;
            if kind == FIRST_OF_PAIR {
                sign = mul(sign, unit(pair.determinant));
                log += ln::<F>(modulus(pair.determinant));
            }
        }
        sign = mul(sign, unit(factor));
        log += ln::<F>(modulus(factor));
    }
    let (sign, log) = (unit(group.entry_product(sign)), group.sum::<F>(log));
    if group.leads() && group.flat_index() < count {
        let (succeeded, is_singular) =
            (output.status[matrix] == status::OK, output.status[matrix] == status::SINGULAR);
        output.signs[matrix] =
            select(succeeded, sign, select(is_singular, zero::<F, N>(), not_a_number::<F, N>()));
        output.logs[matrix] =
            select(succeeded, log, select(is_singular, output.log_of_zero, nan::<F>()));
    }
}

#[cube]
fn unit<F: Real, N: Size>(x: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        select(
            im(x) == F::new(0.0),
            from_real::<F, N>(times_sign::<F>(F::new(1.0), re(x))),
            x / Vector::new(modulus(x)),
        )
    } else {
        from_real::<F, N>(times_sign::<F>(F::new(1.0), re(x)))
    }
}
