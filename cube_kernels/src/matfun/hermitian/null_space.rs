//! Which eigenvalues the gradient of a fractional power takes for zero.
//!
//! A root's slope is infinite at zero, so its gradient keeps the rank of a singular matrix. But a spectrum that decays
//! through the rounding level has no rank, and its small eigenvalues are better kept. So positive eigenvalues count as
//! zero only if a gap parts them from the rest.

use cubecl::prelude::*;

use crate::device::gpu::flat_pos;
use crate::scalar::function::{Function, Rule, is_root};
use crate::scalar::*;
use crate::{Batch, Buffer, Gpu};

/// No other eigenvalue may be within this factor of counting as zero.
const GAP: f64 = 8.0;

/// Overwrites those of the `values` with zero, given their `scales`.
pub(super) fn zero_values<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    [values, scales]: [&Buffer; 2],
    function: &Function,
) {
    // SAFETY: the decomposition allocated both buffers for `batch`.
    unsafe {
        zero_null_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count),
            gpu.flat_dim(),
            values.arg::<F>(),
            scales.arg::<F>(),
            function.arg::<F>(),
            batch.count,
            batch.order,
        );
    }
}

/// A unit per matrix.
#[cube(launch_unchecked)]
fn zero_null_values<F: Real>(
    values: &mut [F],
    scales: &[F],
    rule: Rule<F>,
    count: usize,
    n: usize,
) {
    if flat_pos() < count {
        let first = flat_pos() * n;
        let widest = rule.domain.of(&*values, first, n).widest;
        let mut has_gap = true;
        for line in first..first + n {
            let (spectrum, value) = (rule.domain.around(widest, scales[line]), values[line]);
            let is_faint = spectrum.counts_as_zero(value * constant::<F>(comptime![1.0 / GAP]));
            has_gap =
                has_gap && (value < F::new(0.0) || !is_faint || spectrum.counts_as_zero(value));
        }
        // A caller who sets the band has said what the rank is.
        let drops_positive = is_root::<F>(&rule) && (has_gap || rule.domain.is_uniform());
        for line in first..first + n {
            let (spectrum, value) = (rule.domain.around(widest, scales[line]), values[line]);
            if spectrum.counts_as_zero(value) && (value < F::new(0.0) || drops_positive) {
                values[line] = F::new(0.0);
            }
        }
    }
}
