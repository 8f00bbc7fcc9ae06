//! The points at which a caller's own function is evaluated.

use cubecl::prelude::*;
use eigencube_base::function::{Floor, ZeroBand};
use eigencube_base::{Batch, status};

use super::f_values::check;
use super::operands::Values;
use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::function::Domain;
use crate::scalar::*;

/// What a caller's own function is given: the eigenvalues on their floor, or ones for a failed matrix.
pub fn arguments(
    gpu: &Gpu,
    batch: Batch,
    values: &Buffer,
    status: &Buffer,
    floor: Option<Floor>,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        values: &Buffer,
        status: &Buffer,
        floor: Option<Floor>,
    ) -> Buffer {
        let output = gpu.alloc::<F>(batch.total_rows());
        // SAFETY: each buffer is checked by `Values::of` or was just allocated for `batch`.
        unsafe {
            raise_values::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                Values::<F>::of(batch, values, status),
                Domain::<F>::argument(floor, ZeroBand::EXACT),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, values, status, floor))
}

#[cube(launch_unchecked)]
fn raise_values<F: Real>(values: Values<F>, domain: Domain<F>, output: &mut [F]) {
    let n = values.n;
    let matrix = flat_pos() / n;
    if matrix < values.count {
        let raised = domain.of(&values.numbers, matrix * n, n).raised(values.numbers[flat_pos()]);
        output[flat_pos()] = select(values.status[matrix] == status::OK, raised, F::new(1.0));
    }
}

/// The `arguments` and their `status` again, given the `f_values` that the caller's function made of them. A matrix with
/// one of those beyond `largest_value` fails. All its arguments become that of its least finite value, or else 1.
pub fn safe_arguments(
    gpu: &Gpu,
    batch: Batch,
    [arguments, f_values, status]: [&Buffer; 3],
    largest_value: f64,
) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [arguments, f_values, status]: [&Buffer; 3],
        largest_value: f64,
    ) -> [Buffer; 2] {
        assert!(arguments.len::<F>() >= batch.total_rows());
        let (status, _) = check::<F>(gpu, batch, f_values, status, largest_value);
        let output = gpu.alloc::<F>(batch.total_rows());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            replace_arguments::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                arguments.arg::<F>(),
                Values::<F>::of(batch, f_values, &status),
                output.arg::<F>(),
            );
        }
        [output, status]
    }
    let buffers = [arguments, f_values, status];
    with_precision!(batch.dtype.precision, run(gpu, batch, buffers, largest_value))
}

#[cube(launch_unchecked)]
fn replace_arguments<F: Real>(arguments: &[F], f_values: Values<F>, output: &mut [F]) {
    let n = f_values.n;
    let matrix = flat_pos() / n;
    if matrix < f_values.count {
        let mut argument = arguments[flat_pos()];
        if f_values.status[matrix] != status::OK {
            // The least value is the farthest from overflow.
            let mut least = magnitude::<F>(nan::<F>());
            argument = F::new(1.0);
            for at in matrix * n..matrix * n + n {
                let size = magnitude::<F>(f_values.numbers[at]);
                argument = select(size < least && is_finite::<F>(size), arguments[at], argument);
                least = min(least, size);
            }
        }
        output[flat_pos()] = argument;
    }
}
