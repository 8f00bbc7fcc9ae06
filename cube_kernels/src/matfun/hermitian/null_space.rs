//! Which eigenvalues the gradient of a fractional power takes for zero.
//!
//! A root's derivative is infinite at zero, so its gradient keeps the rank of a singular matrix. But a spectrum that decays
//! through the rounding level has no rank, and its small eigenvalues are better kept. So positive eigenvalues count as
//! zero only if a gap parts them from the rest. An eigenvalue under a positive floor is kept too, since the function never
//! sees it.

use cubecl::prelude::*;
use eigencube_base::Batch;
use eigencube_base::function::{Function, NULL_GAP};

use super::operands::Spectra;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::function::is_root;
use crate::scalar::*;

/// Overwrites those of the `values` with zero, given their `scales`.
pub(super) fn zero_values<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    [values, scales]: [&Buffer; 2],
    function: &Function,
) {
    // SAFETY: `Spectra::of` checks both buffers against `batch`.
    unsafe {
        zero_null_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count),
            gpu.flat_dim(),
            Spectra::<F>::of(batch, [values, scales], function),
        );
    }
}

/// A unit per matrix.
#[cube(launch_unchecked)]
fn zero_null_values<F: Real>(spectra: &mut Spectra<F>) {
    let n = spectra.n;
    if flat_pos() < spectra.count {
        let first = flat_pos() * n;
        let widest = spectra.rule.domain.of(&spectra.values, first, n).widest;
        let mut has_gap = true;
        for at in first..first + n {
            let (spectrum, value) =
                (spectra.rule.domain.around(widest, spectra.scales[at]), spectra.values[at]);
            let is_near_zero =
                spectrum.counts_as_zero(value * constant::<F>(comptime![1.0 / NULL_GAP]));
            has_gap =
                has_gap && (value < F::new(0.0) || !is_near_zero || spectrum.counts_as_zero(value));
        }
        // A caller who sets the band has said what the rank is.
        let drops_positive =
            is_root::<F>(&spectra.rule) && (has_gap || spectra.rule.domain.is_uniform());
        for at in first..first + n {
            let (spectrum, value) =
                (spectra.rule.domain.around(widest, spectra.scales[at]), spectra.values[at]);
            let is_null = spectrum.counts_as_zero(value) && (value < F::new(0.0) || drops_positive);
            if is_null && !(spectrum.floor > F::new(0.0) && spectrum.raises(value)) {
                spectra.values[at] = F::new(0.0);
            }
        }
    }
}
