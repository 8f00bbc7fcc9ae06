//! The entrywise steps that estimate how near a Sylvester equation is to a singular one.

use cubecl::prelude::*;

use crate::dense::parts::Extents;
use crate::device::gpu::flat_pos;
use crate::scalar::*;
use crate::view::{locate_in, with_precision};
use crate::{Buffer, Dtype, Gpu, status};

/// The dense `Xᵢⱼ·√(rᵢ + cⱼ)`, for the scales of the rows' and the columns' eigenvalues. Without `x`, it takes
/// numbers that look random.
pub fn weigh_by_scales(
    gpu: &Gpu,
    extents: Extents,
    complex: bool,
    x: Option<&Buffer>,
    scales: [&Buffer; 2],
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        Extents { count, rows, cols, .. }: Extents,
        dtype: Dtype,
        x: Option<&Buffer>,
        [of_rows, of_cols]: [&Buffer; 2],
    ) -> Buffer {
        let scalars = count * rows * cols * dtype.parts();
        assert!(x.is_none_or(|x| x.len::<F>() >= scalars));
        assert!(of_rows.len::<F>() >= count * rows && of_cols.len::<F>() >= count * cols);
        let output = gpu.alloc::<F>(scalars);
        // SAFETY: each buffer that the kernel is told to use was just checked or allocated for these extents.
        unsafe {
            weigh_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count * rows * cols),
                gpu.flat_dim(),
                dtype.parts(),
                x.cloned().unwrap_or_else(|| gpu.alloc::<F>(dtype.parts())).arg::<F>(),
                of_rows.arg::<F>(),
                of_cols.arg::<F>(),
                output.arg::<F>(),
                count,
                rows,
                cols,
                x.is_some().into(),
            );
        }
        output
    }
    let dtype = Dtype { precision: extents.precision, complex };
    with_precision!(dtype.precision, run(gpu, extents, dtype, x, scales))
}

#[cube(launch_unchecked)]
fn weigh_entries<F: Real, N: Size>(
    x: &[Entry<F, N>],
    of_rows: &[F],
    of_cols: &[F],
    output: &mut [Entry<F, N>],
    count: usize,
    rows: usize,
    cols: usize,
    has_x: u32,
) {
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < count {
        let mut entry = from_real::<F, N>(probe::<F>(row * cols + col));
        if has_x != 0 {
            entry = x[flat_pos()];
        }
        let (own, other) = (of_rows[matrix * rows + row], of_cols[matrix * cols + col]);
        output[flat_pos()] = scaled(entry, length::<F>(own.sqrt(), other.sqrt()));
    }
}

/// `status`, with `SINGULAR` added for each matrix whose second number is not within `bound` times its first.
pub fn screen_growth(
    gpu: &Gpu,
    extents: Extents,
    norms: [&Buffer; 2],
    status: &Buffer,
    bound: f64,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        count: usize,
        [before, after]: [&Buffer; 2],
        status: &Buffer,
        bound: f64,
    ) -> Buffer {
        assert!(before.len::<F>().min(after.len::<F>()).min(status.len::<u32>()) >= count);
        let screened = gpu.alloc::<u32>(count);
        // SAFETY: each buffer was just checked or allocated for `count`.
        unsafe {
            compare_norms::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count),
                gpu.flat_dim(),
                before.arg::<F>(),
                after.arg::<F>(),
                status.arg::<u32>(),
                screened.arg::<u32>(),
                count,
                F::from_f64(bound),
            );
        }
        screened
    }
    with_precision!(extents.precision, run(gpu, extents.count, norms, status, bound))
}

#[cube(launch_unchecked)]
fn compare_norms<F: Real>(
    before: &[F],
    after: &[F],
    codes: &[u32],
    screened: &mut [u32],
    count: usize,
    bound: F,
) {
    let matrix = flat_pos();
    if matrix < count {
        let is_bounded = is_within(from_real::<F, Two>(after[matrix]), before[matrix] * bound);
        screened[matrix] =
            select(codes[matrix] == status::OK && !is_bounded, status::SINGULAR, codes[matrix]);
    }
}
