//! The values `f(w)` at the eigenvalues, and the status that those give each matrix.

use cubecl::prelude::*;
use eigencube_base::function::Function;
use eigencube_base::{Batch, status};

use super::operands::{Spectra, Values};
use crate::decomp::eigh::Decomposition;
use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
use crate::scalar::function::evaluate;
use crate::scalar::*;

/// Each `f(w)` as an entry, and a word per matrix that says whether all of its own are real.
/// Raises the status of `factors`.
pub(super) fn of_named<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    factors: &Decomposition,
    scales: &Buffer,
    function: &Function,
) -> (Buffer, Buffer) {
    let f_values = gpu.alloc::<F>(batch.total_rows() * batch.dtype.parts());
    let all_real = gpu.alloc::<u32>(batch.count);
    // SAFETY: every buffer was allocated for `batch`, here or by `for_function`.
    unsafe {
        map_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * gpu.limits.plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            Spectra::<F>::of(batch, [&factors.values, scales], function),
            OutputLaunch::new(
                f_values.arg::<F>(),
                factors.status.arg::<u32>(),
                all_real.arg::<u32>(),
            ),
            gpu.limits.plane,
        );
    }
    (f_values, all_real)
}

#[derive(CubeType, CubeLaunch)]
struct Output<F: Real, N: Size> {
    f_values: Box<[Entry<F, N>]>,
    status: Box<[u32]>,
    all_real: Box<[u32]>,
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn map_values<F: Real, N: Size>(
    spectra: Spectra<F>,
    output: &mut Output<F, N>,
    #[comptime] plane: usize,
) {
    let (group, count, n) = (LaneGroup::full_plane(plane), spectra.count, spectra.n);
    let matrix = min(group.flat_index(), count - 1);
    let len = select(group.flat_index() < count, n, 0usize);
    let widest = spectra.rule.domain.of(&spectra.values, matrix * n, n).widest;
    let mut worst = status::OK.runtime();
    let mut is_real = 1u32;
    for at in range_stepped(matrix * n + group.lane, matrix * n + len, group.lanes) {
        let spectrum = spectra.rule.domain.around(widest, spectra.scales[at]);
        let (f_value, word) = evaluate::<F, N>(&spectra.rule, &spectrum, spectra.values[at]);
        output.f_values[at] = f_value;
        worst = max(worst, word);
        is_real = select(im(f_value) == F::new(0.0), is_real, 0u32);
    }
    let worst = group.greatest::<u32>(worst);
    let is_real = group.least::<u32>(is_real);
    if group.leads() && len > 0 {
        output.status[matrix] =
            select(output.status[matrix] == status::OK, worst, output.status[matrix]);
        output.all_real[matrix] = is_real;
    }
}

/// For real `f_values` that the caller made: a new status, and the words that say they are real.
pub(super) fn check<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    f_values: &Buffer,
    status: &Buffer,
    largest_value: f64,
) -> (Buffer, Buffer) {
    let [checked, all_real] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
    let lanes = gpu.limits.lanes_per_task(batch.count);
    // SAFETY: each buffer is checked by `Values::of` or was just allocated for `batch`.
    unsafe {
        check_range::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * lanes),
            gpu.flat_dim(),
            Values::<F>::of(batch, f_values, status),
            FlagsLaunch::<F>::new(
                checked.arg::<u32>(),
                all_real.arg::<u32>(),
                F::from_f64(largest_value),
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
    (checked, all_real)
}

/// The results of [`check`].
#[derive(CubeType, CubeLaunch)]
struct Flags<F: Real> {
    status: Box<[u32]>,
    all_real: Box<[u32]>,
    /// The size beyond which a value is out of range.
    largest_value: F,
}

/// A lane group per matrix.
#[cube(launch_unchecked)]
fn check_range<F: Real>(f_values: Values<F>, flags: &mut Flags<F>, lanes: LaneConfig) {
    let (group, count, n) = (lanes.group(), f_values.count, f_values.n);
    let largest_value = flags.largest_value;
    let matrix = min(group.flat_index(), count - 1);
    let mut worst = status::OK.runtime();
    for at in range_stepped(matrix * n + group.lane, matrix * n + n, group.lanes) {
        let f_value = f_values.numbers[at];
        let fits = is_finite::<F>(magnitude::<F>(f_value)) && f_value.abs() <= largest_value;
        worst = select(fits, worst, status::NON_FINITE);
    }
    let worst = group.greatest::<u32>(worst);
    if group.leads() && group.flat_index() < count {
        flags.status[matrix] =
            select(f_values.status[matrix] == status::OK, worst, f_values.status[matrix]);
        flags.all_real[matrix] = 1u32;
    }
}
