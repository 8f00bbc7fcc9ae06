//! The entrywise steps that estimate how near a Sylvester equation is to a singular one.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use crate::device::{Buffer, Gpu, flat_pos};
use crate::scalar::*;
use crate::view::locate_in;

/// The dense `Xᵢⱼ·√(rᵢ + cⱼ)`, for the scales of the rows' and the columns' eigenvalues. Without `x`, it takes
/// numbers that look random.
pub fn scale_by_eigenvalues(
    gpu: &Gpu,
    shape: Shape,
    x: Option<&Buffer>,
    scales: [&Buffer; 2],
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        shape: Shape,
        x: Option<&Buffer>,
        [of_rows, of_cols]: [&Buffer; 2],
    ) -> Buffer {
        let Shape { count, rows, cols, dtype } = shape;
        assert!(x.is_none_or(|x| x.len::<F>() >= shape.scalars()));
        assert!(of_rows.len::<F>() >= count * rows && of_cols.len::<F>() >= count * cols);
        let output = gpu.alloc::<F>(shape.scalars());
        let input = x.cloned().unwrap_or_else(|| gpu.alloc::<F>(dtype.parts()));
        // SAFETY: each buffer that the kernel is told to use was just checked or allocated for `shape`.
        unsafe {
            scale_entries::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(shape.entries()),
                gpu.flat_dim(),
                dtype.parts(),
                InputLaunch::new(input.arg::<F>(), u32::from(x.is_some())),
                ScalesLaunch::new(of_rows.arg::<F>(), of_cols.arg::<F>(), count, rows, cols),
                output.arg::<F>(),
            );
        }
        output
    }
    with_precision!(shape.dtype.precision, run(gpu, shape, x, scales))
}

/// Dense matrices, if there are any.
#[derive(CubeType, CubeLaunch)]
struct Input<F: Real, N: Size> {
    entries: Box<[Entry<F, N>]>,
    is_given: u32,
}

/// Those of the eigenvalues of both forms.
#[derive(CubeType, CubeLaunch)]
struct Scales<F: Real> {
    of_rows: Box<[F]>,
    of_cols: Box<[F]>,
    count: usize,
    rows: usize,
    cols: usize,
}

#[cube(launch_unchecked)]
fn scale_entries<F: Real, N: Size>(x: Input<F, N>, scales: Scales<F>, output: &mut [Entry<F, N>]) {
    let (rows, cols) = (scales.rows, scales.cols);
    let (matrix, row, col) = locate_in(flat_pos(), rows, cols);
    if matrix < scales.count {
        let mut entry = from_real::<F, N>(probe::<F>(row * cols + col));
        if x.is_given != 0 {
            entry = x.entries[flat_pos()];
        }
        let (own, other) =
            (scales.of_rows[matrix * rows + row], scales.of_cols[matrix * cols + col]);
        output[flat_pos()] = scaled(entry, length::<F>(own.sqrt(), other.sqrt()));
    }
}

/// `status`, with the word `failure` added for each matrix whose second number is not within `bound` times its first.
pub fn check_growth(
    gpu: &Gpu,
    shape: Shape,
    norms: [&Buffer; 2],
    status: &Buffer,
    bound: f64,
    failure: u32,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        count: usize,
        [before, after]: [&Buffer; 2],
        status: &Buffer,
        bound: f64,
        failure: u32,
    ) -> Buffer {
        assert!(before.len::<F>().min(after.len::<F>()).min(status.len::<u32>()) >= count);
        let checked = gpu.alloc::<u32>(count);
        // SAFETY: each buffer was just checked or allocated for `count`.
        unsafe {
            compare_norms::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(count),
                gpu.flat_dim(),
                GrowthLaunch::new(before.arg::<F>(), after.arg::<F>(), count, F::from_f64(bound)),
                status.arg::<u32>(),
                checked.arg::<u32>(),
                failure,
            );
        }
        checked
    }
    with_precision!(shape.dtype.precision, run(gpu, shape.count, norms, status, bound, failure))
}

/// Two norms for each matrix, and the largest ratio that they may have.
#[derive(CubeType, CubeLaunch)]
struct Growth<F: Real> {
    before: Box<[F]>,
    after: Box<[F]>,
    count: usize,
    bound: F,
}

#[cube(launch_unchecked)]
fn compare_norms<F: Real>(growth: Growth<F>, given: &[u32], checked: &mut [u32], failure: u32) {
    let matrix = flat_pos();
    if matrix < growth.count {
        let is_bounded = is_within(
            from_real::<F, Two>(growth.after[matrix]),
            growth.before[matrix] * growth.bound,
        );
        checked[matrix] =
            select(given[matrix] == status::OK && !is_bounded, failure, given[matrix]);
    }
}
