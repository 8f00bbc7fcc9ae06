//! From eigenvalues to their images, and the status that those give each matrix.

use cubecl::prelude::*;

use crate::decomp::eigh::Decomposition;
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::function::{Domain, Floor, Function, Rule, ZeroBand, evaluate};
use crate::scalar::*;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, status};

/// The images as entries, and a word per matrix that says whether all of its images are real.
/// Raises the status of `factors`.
pub(super) fn of_named<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    factors: &Decomposition,
    scales: &Buffer,
    function: &Function,
) -> (Buffer, Buffer) {
    let images = gpu.alloc::<F>(batch.lines() * batch.dtype.parts());
    let all_real = gpu.alloc::<u32>(batch.count);
    // SAFETY: every buffer was allocated for `batch`, here or by `for_function`.
    unsafe {
        map_values::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * gpu.limits.plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            factors.values.arg::<F>(),
            scales.arg::<F>(),
            function.arg::<F>(),
            images.arg::<F>(),
            factors.status.arg::<u32>(),
            all_real.arg::<u32>(),
            batch.count,
            batch.order,
            gpu.limits.plane,
        );
    }
    (images, all_real)
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn map_values<F: Real, N: Size>(
    values: &[F],
    scales: &[F],
    rule: Rule<F>,
    images: &mut [Entry<F, N>],
    codes: &mut [u32],
    all_real: &mut [u32],
    count: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let matrix = min(team.flat_index(), count - 1);
    let lines = select(team.flat_index() < count, n, 0usize);
    let widest = rule.domain.of(values, matrix * n, n).widest;
    let mut worst = status::OK.runtime();
    let mut is_real = 1u32;
    for line in range_stepped(matrix * n + team.lane, matrix * n + lines, team.lanes) {
        let spectrum = rule.domain.around(widest, scales[line]);
        let (image, code) = evaluate::<F, N>(&rule, &spectrum, values[line]);
        images[line] = image;
        worst = max(worst, code);
        is_real = select(im(image) == F::new(0.0), is_real, 0u32);
    }
    let worst = team.greatest::<u32>(worst);
    let is_real = team.least::<u32>(is_real);
    if team.leads() && lines > 0 {
        codes[matrix] = select(codes[matrix] == status::OK, worst, codes[matrix]);
        all_real[matrix] = is_real;
    }
}

/// For real images that the caller made: a new status, and the words that say they are real.
pub(super) fn screen<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    images: &Buffer,
    status: &Buffer,
    largest_value: f64,
) -> (Buffer, Buffer) {
    assert!(images.len::<F>() >= batch.lines() && status.len::<u32>() >= batch.count);
    let [screened, all_real] = [(); 2].map(|()| gpu.alloc::<u32>(batch.count));
    let lanes = gpu.limits.lanes_per_task(batch.count);
    // SAFETY: each buffer was just checked or allocated for `batch`.
    unsafe {
        screen_images::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.count * lanes),
            gpu.flat_dim(),
            images.arg::<F>(),
            status.arg::<u32>(),
            screened.arg::<u32>(),
            all_real.arg::<u32>(),
            batch.count,
            batch.order,
            lanes,
            F::from_f64(largest_value),
            gpu.limits.plane,
        );
    }
    (screened, all_real)
}

/// A team per matrix.
#[cube(launch_unchecked)]
fn screen_images<F: Real>(
    images: &[F],
    codes: &[u32],
    screened: &mut [u32],
    all_real: &mut [u32],
    count: usize,
    n: usize,
    lanes: usize,
    largest_value: F,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let matrix = min(team.flat_index(), count - 1);
    let mut worst = status::OK.runtime();
    for line in range_stepped(matrix * n + team.lane, matrix * n + n, lanes) {
        let image = images[line];
        let fits = is_finite::<F>(magnitude::<F>(image)) && image.abs() <= largest_value;
        worst = select(fits, worst, status::NON_FINITE);
    }
    let worst = team.greatest::<u32>(worst);
    if team.leads() && team.flat_index() < count {
        screened[matrix] = select(codes[matrix] == status::OK, worst, codes[matrix]);
        all_real[matrix] = 1u32;
    }
}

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
        assert!(values.len::<F>() >= batch.lines() && status.len::<u32>() >= batch.count);
        let output = gpu.alloc::<F>(batch.lines());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            raise_values::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                values.arg::<F>(),
                status.arg::<u32>(),
                Domain::argument(floor, ZeroBand::EXACT),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        output
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, values, status, floor))
}

#[cube(launch_unchecked)]
fn raise_values<F: Real>(
    values: &[F],
    codes: &[u32],
    domain: Domain<F>,
    output: &mut [F],
    count: usize,
    n: usize,
) {
    let matrix = flat_pos() / n;
    if matrix < count {
        let raised = domain.of(values, matrix * n, n).raised(values[flat_pos()]);
        output[flat_pos()] = select(codes[matrix] == status::OK, raised, F::new(1.0));
    }
}

/// The `arguments` and their `status` again, given the `images` that the caller's function made of them. A matrix with
/// an image beyond `largest_value` fails, and all its arguments become the one with the least finite image, or else 1.
pub fn safe_arguments(
    gpu: &Gpu,
    batch: Batch,
    [arguments, images, status]: [&Buffer; 3],
    largest_value: f64,
) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [arguments, images, status]: [&Buffer; 3],
        largest_value: f64,
    ) -> [Buffer; 2] {
        assert!(arguments.len::<F>() >= batch.lines());
        let (status, _) = screen::<F>(gpu, batch, images, status, largest_value);
        let output = gpu.alloc::<F>(batch.lines());
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            replace_arguments::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                arguments.arg::<F>(),
                images.arg::<F>(),
                status.arg::<u32>(),
                output.arg::<F>(),
                batch.count,
                batch.order,
            );
        }
        [output, status]
    }
    let buffers = [arguments, images, status];
    with_precision!(batch.dtype.precision, run(gpu, batch, buffers, largest_value))
}

#[cube(launch_unchecked)]
fn replace_arguments<F: Real>(
    arguments: &[F],
    images: &[F],
    codes: &[u32],
    output: &mut [F],
    count: usize,
    n: usize,
) {
    let matrix = flat_pos() / n;
    if matrix < count {
        let mut argument = arguments[flat_pos()];
        if codes[matrix] != status::OK {
            // The least image is the farthest from overflow.
            let mut least = magnitude::<F>(nan::<F>());
            argument = F::new(1.0);
            for line in matrix * n..matrix * n + n {
                let size = magnitude::<F>(images[line]);
                argument = select(size < least && is_finite::<F>(size), arguments[line], argument);
                least = min(least, size);
            }
        }
        output[flat_pos()] = argument;
    }
}
