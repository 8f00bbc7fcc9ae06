//! Finds the matrices of a result that are out of range, and blanks those that failed.

use cubecl::prelude::*;
use eigencube_base::{Shape, status};

use crate::device::{Buffer, Gpu};
use crate::group::{LaneConfig, LaneGroup};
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
    fn run<F: Real>(gpu: &Gpu, x: &Matrices, status: &Buffer) {
        let (cubes, parts, lanes) = launch_shape(gpu, x, status);
        // SAFETY: the status was just checked against `x`.
        unsafe {
            zero_chunks::launch_unchecked::<F>(
                &gpu.client,
                cubes,
                gpu.flat_dim(),
                parts,
                Chunks::of(x, parts),
                status.arg::<u32>(),
                LaneConfig::of(gpu, lanes),
            );
        }
    }
    with_precision!(x.shape().dtype.precision, run(gpu, x, status));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    /// The next three at once, for matrices of one chunk.
    All,
    Copy,
    Flag,
    Blank,
}

/// The cubes, the scalars of an element and the lanes of a chunk. Panics unless each matrix has a word of `status`.
fn launch_shape(gpu: &Gpu, x: &Matrices, status: &Buffer) -> (CubeCount, usize, usize) {
    let count = x.shape().count;
    assert!(status.len::<u32>() >= count);
    let scalars = x.shape().scalars() / count;
    let lanes = (scalars / 4).next_power_of_two().min(gpu.limits.plane);
    // Complex scalars can outnumber a 32-bit index, but their pairs cannot.
    (gpu.flat_cubes(count * scalars.div_ceil(CHUNK) * lanes), 2 - scalars % 2, lanes)
}

fn launch<F: Real>(
    gpu: &Gpu,
    x: &Matrices,
    given: Option<&Buffer>,
    checked: &Buffer,
    largest: u32,
    pass: Pass,
) {
    let status = given.cloned().unwrap_or_else(|| gpu.alloc::<u32>(x.shape().count));
    let (cubes, parts, lanes) = launch_shape(gpu, x, &status);
    // SAFETY: each buffer was checked or allocated for the shape of `x`.
    unsafe {
        check_chunks::launch_unchecked::<F>(
            &gpu.client,
            cubes,
            gpu.flat_dim(),
            parts,
            Chunks::of(x, parts),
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

impl<F: Real, N: Size> Chunks<F, N> {
    fn of(x: &Matrices, parts: usize) -> ChunksLaunch<F, N> {
        let count = x.shape().count;
        let len = x.shape().scalars() / count / parts;
        ChunksLaunch::new(x.buffer().arg::<F>(), count, len, CHUNK / parts)
    }
}

#[cube]
impl<F: Real, N: Size> Chunks<F, N> {
    /// The matrix of a group's chunk, this lane's first element, and the chunk's end, which is zero for a surplus group.
    fn locate(&self, group: &LaneGroup) -> (usize, usize, usize) {
        let chunks = (self.len + self.chunk - 1) / self.chunk;
        let matrix = min(group.flat_index() / chunks, self.count - 1);
        let (start, skipped) = (matrix * self.len, group.flat_index() % chunks * self.chunk);
        let end = start + min(skipped + self.chunk, self.len);
        (
            matrix,
            start + skipped + group.lane,
            select(group.flat_index() / chunks == matrix, end, 0usize),
        )
    }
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
    let (group, pass) = (lanes.group(), comptime![check.pass]);
    let (matrix, first, end) = x.locate(&group);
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
    } else {
        // Groups that race here all write the same word, and none reads it.
        if end > 0 && group.leads() && (word != status::OK || comptime![pass != Pass::Flag]) {
            check.checked[matrix] = word;
        }
    }
    if comptime![pass == Pass::All || pass == Pass::Blank] {
        if word != status::OK {
            for at in range_stepped(first, end, group.lanes) {
                x.elements[at] = not_a_number::<F, N>();
            }
        }
    }
}

#[cube(launch_unchecked)]
fn zero_chunks<F: Real, N: Size>(x: &mut Chunks<F, N>, words: &[u32], lanes: LaneConfig) {
    let group = lanes.group();
    let (matrix, first, end) = x.locate(&group);
    if words[matrix] != status::OK {
        for at in range_stepped(first, end, group.lanes) {
            x.elements[at] = zero::<F, N>();
        }
    }
}
