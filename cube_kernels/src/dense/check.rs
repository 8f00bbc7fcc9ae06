//! Finds the matrices of a result that are out of range, and blanks those that failed.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use crate::device::{Buffer, Gpu};
use crate::group::LaneConfig;
use crate::scalar::*;
use crate::view::Matrices;

/// The most scalars that a lane group reads by itself.
const CHUNK: usize = 4096;

/// `status`, with a failure added for each of the dense `x` that has a scalar beyond `largest_value`. Every
/// matrix that failed becomes NaN. Without a `status`, none has failed so far.
pub fn check_output(
    gpu: &Gpu,
    x: &Matrices,
    status: Option<&Buffer>,
    largest_value: f64,
) -> Buffer {
    let shape @ Shape { count, dtype, .. } = x.shape();
    let checked = gpu.alloc::<u32>(count);
    let largest = dtype.precision.magnitude_of(largest_value);
    let passes: &[_] = if shape.scalars() / count <= CHUNK {
        &[Pass::All]
    } else {
        &[Pass::Copy, Pass::Flag, Pass::Blank]
    };
    for &pass in passes {
        with_precision!(dtype.precision, launch(gpu, x, status, &checked, largest, pass));
    }
    checked
}

/// Sets each of the dense `x` to zero if its `status` is a failure.
pub fn zero_failed(gpu: &Gpu, x: &Matrices, status: &Buffer) {
    let unused = gpu.alloc::<u32>(x.shape().count);
    with_precision!(
        x.shape().dtype.precision,
        launch(gpu, x, Some(status), &unused, 0, Pass::Zero)
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    /// The next three at once, for matrices of one chunk.
    All,
    Copy,
    Flag,
    Blank,
    Zero,
}

fn launch<F: Real>(
    gpu: &Gpu,
    x: &Matrices,
    given: Option<&Buffer>,
    checked: &Buffer,
    largest: u32,
    pass: Pass,
) {
    let count = x.shape().count;
    let scalars = x.shape().scalars() / count;
    let status = given.cloned().unwrap_or_else(|| gpu.alloc::<u32>(count));
    assert!(status.len::<u32>() >= count);
    // Complex scalars can outnumber a 32-bit index, but their pairs cannot.
    let parts = 2 - scalars % 2;
    let lanes = (scalars / 4).next_power_of_two().min(gpu.limits.plane);
    // SAFETY: each buffer was checked or allocated for the shape of `x`.
    unsafe {
        check_chunks::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(count * scalars.div_ceil(CHUNK) * lanes),
            gpu.flat_dim(),
            parts,
            ChunksLaunch::new(x.buffer().arg::<F>(), count, scalars / parts, CHUNK / parts),
            CheckLaunch::new(
                status.arg::<u32>(),
                given.is_some().into(),
                checked.arg::<u32>(),
                largest,
                pass,
            ),
            LaneConfig::of(gpu, lanes),
        );
    }
}

/// `count` arrays of `len` elements, in chunks of `chunk`.
#[derive(CubeType, CubeLaunch)]
struct Chunks<F: Real, N: Size> {
    elements: Box<[Entry<F, N>]>,
    count: usize,
    len: usize,
    chunk: usize,
}

#[derive(CubeType, CubeLaunch)]
struct Check {
    given: Box<[u32]>,
    is_given: u32,
    checked: Box<[u32]>,
    /// The magnitude beyond which a scalar is out of range.
    largest: u32,
    #[cube(comptime)]
    pass: Pass,
}

#[cube(launch_unchecked)]
fn check_chunks<F: Real, N: Size>(x: &mut Chunks<F, N>, check: &mut Check, lanes: LaneConfig) {
    let (group, len, chunk) = (lanes.group(), x.len, x.chunk);
    let pass = comptime![check.pass];
    let chunks = (len + chunk - 1) / chunk;
    let is_real = group.flat_index() / chunks < x.count;
    let (matrix, skipped) =
        (min(group.flat_index() / chunks, x.count - 1), group.flat_index() % chunks * chunk);
    let first = matrix * len + skipped + group.lane;
    let end = select(is_real, matrix * len + min(skipped + chunk, len), 0usize);
    let mut word = if check.is_given != 0 { check.given[matrix] } else { status::OK.runtime() };
    if comptime![pass == Pass::All || pass == Pass::Flag] {
        let mut largest = 0u32;
        for at in range_stepped(first, end, group.lanes) {
            largest = max(largest, entry_magnitude(x.elements[at]));
        }
        let overflows = group.greatest::<u32>(largest) > check.largest;
        word = select(word == status::OK && overflows, status::NON_FINITE, word);
    }
    if comptime![pass == Pass::Blank] {
        word = check.checked[matrix];
    } else if comptime![pass != Pass::Zero] {
        // Groups that race here all write the same word, and none reads it.
        if is_real && group.leads() && (word != status::OK || comptime![pass != Pass::Flag]) {
            check.checked[matrix] = word;
        }
    }
    if comptime![pass != Pass::Copy && pass != Pass::Flag] {
        if word != status::OK {
            for at in range_stepped(first, end, group.lanes) {
                x.elements[at] = if comptime![pass == Pass::Zero] {
                    zero::<F, N>()
                } else {
                    not_a_number::<F, N>()
                };
            }
        }
    }
}
