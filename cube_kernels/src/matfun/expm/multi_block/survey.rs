//! The sizes of each matrix's entries, and the exponents that [`balance`] it.

use cubecl::prelude::*;

use super::super::balance::{
    Frame, MAX_SWEEPS, {self},
};
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::View;
use crate::{Batch, Buffer, Gpu, Matrices};

// The words of a summary. Each is the largest over a line, or over a matrix.
const LARGEST: usize = 0;
const PEAK: usize = 1;
const REACH: usize = 2;
const MOVED: usize = 3;
/// Only a matrix has this one.
const MOST_SQUARINGS: usize = 4;
const LINE_WORDS: usize = 4;
const MATRIX_WORDS: usize = 5;

pub struct Survey {
    summaries: Buffer,
    /// One per line. They are written, and used, only if some matrix is balanced.
    exponents: Buffer,
    order_octaves: i32,
    /// If not, no matrix is balanced.
    pub has_moved: bool,
}

impl Survey {
    /// Sweeps until no line moves, and waits for the device after each sweep. Also returns a number
    /// of squarings that no matrix exceeds.
    pub fn balancing<F: Real>(gpu: &Gpu, batch: Batch, a: &Matrices) -> (Self, usize) {
        let mut survey = Self::alloc(gpu, batch);
        let mut sweeps = 0;
        loop {
            let next = survey.sweep::<F>(gpu, batch, a);
            let words = gpu.read(&survey.summaries);
            let most =
                |word| words.iter().skip(word).step_by(MATRIX_WORDS).copied().fold(0, u32::max);
            if most(MOVED) == 0 || sweeps == MAX_SWEEPS {
                return (survey, most(MOST_SQUARINGS) as usize);
            }
            (survey.exponents, survey.has_moved) = (next, true);
            sweeps += 1;
        }
    }

    pub fn arg(&self) -> FindingsLaunch {
        FindingsLaunch::new(
            self.summaries.arg::<u32>(),
            self.exponents.arg::<i32>(),
            self.order_octaves,
        )
    }

    fn alloc(gpu: &Gpu, batch: Batch) -> Self {
        Self {
            summaries: gpu.alloc::<u32>(batch.count * MATRIX_WORDS),
            exponents: gpu.alloc::<i32>(batch.lines()),
            order_octaves: batch.order.next_power_of_two().ilog2() as i32,
            has_moved: false,
        }
    }

    /// Summarises the matrices under the present exponents, and returns the next ones.
    fn sweep<F: Real>(&self, gpu: &Gpu, batch: Batch, a: &Matrices) -> Buffer {
        /// With these, a plane reads whole sectors along rows and along columns alike.
        const LEAST_LANES: usize = 4;

        let plane = gpu.limits.plane;
        let lanes = gpu.limits.lanes_per_task(batch.lines()).max(LEAST_LANES).min(plane);
        let next = gpu.alloc::<i32>(batch.lines());
        let of_lines = gpu.alloc::<u32>(batch.lines() * LINE_WORDS);
        // SAFETY: the entry points checked `a` against `batch`, and the rest was allocated for it.
        unsafe {
            survey_lines::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * lanes),
                gpu.flat_dim(),
                batch.dtype.parts(),
                a.buffer.arg::<F>(),
                a.view(),
                self.exponents.arg::<i32>(),
                next.arg::<i32>(),
                of_lines.arg::<u32>(),
                batch.lines(),
                batch.order,
                lanes,
                u32::from(!self.has_moved),
                plane,
            );
            summarize::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * plane),
                gpu.flat_dim(),
                of_lines.arg::<u32>(),
                self.summaries.arg::<u32>(),
                batch.count,
                batch.order,
                self.order_octaves,
                plane,
            );
        }
        next
    }
}

/// The kernels' side of a [`Survey`].
#[derive(CubeType, CubeLaunch)]
pub struct Findings {
    summaries: Box<[u32]>,
    exponents: Box<[i32]>,
    order_octaves: i32,
}

#[cube]
impl Findings {
    pub fn frame<F: Real>(&self, matrix: usize) -> Frame {
        let first = matrix * MATRIX_WORDS;
        Frame::new::<F>(
            self.summaries[first + LARGEST],
            self.summaries[first + PEAK],
            self.summaries[first + REACH],
            self.order_octaves,
        )
    }

    /// The [`tilt`](Frame::tilt) of an entry, in the matrix whose lines start at `first`.
    pub fn tilt(&self, frame: &Frame, first: usize, row: usize, col: usize) -> i32 {
        let mut tilt = 0i32;
        if frame.balanced {
            tilt = frame.tilt(self.exponents[first + row], self.exponents[first + col]);
        }
        tilt
    }
}

/// A team per line.
#[cube(launch_unchecked)]
fn survey_lines<F: Real, N: Size>(
    a: &[Entry<F, N>],
    view: View,
    exponents: &[i32],
    next: &mut [i32],
    summaries: &mut [u32],
    lines: usize,
    n: usize,
    lanes: usize,
    is_first: u32,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let line = min(team.flat_index(), lines - 1);
    let view = view.matrix(line / n);
    let first = line - line % n;
    let mut own = 0i32;
    let mut largest = 0u32;
    let mut row_peak = 0u32;
    let mut col_peak = 0u32;
    if is_first != 0 {
        // Without exponents, the largest entry has the highest peak.
        let mut col_largest = 0u32;
        for other in range_stepped(team.lane, n, lanes) {
            let (in_row, in_col) = balance::crossing(a, &view, line - first, other);
            largest = max(largest, in_row);
            col_largest = max(col_largest, in_col);
        }
        row_peak = balance::peak::<F>(largest, own, own);
        col_peak = balance::peak::<F>(col_largest, own, own);
    } else {
        own = exponents[line];
        for other in range_stepped(team.lane, n, lanes) {
            let theirs = exponents[first + other];
            let (in_row, in_col) = balance::crossing(a, &view, line - first, other);
            largest = max(largest, in_row);
            row_peak = max(row_peak, balance::peak::<F>(in_row, own, theirs));
            col_peak = max(col_peak, balance::peak::<F>(in_col, theirs, own));
        }
    }
    let largest = team.greatest::<u32>(largest);
    let row_peak = team.greatest::<u32>(row_peak);
    let swept = balance::swept::<F>(own, row_peak, team.greatest::<u32>(col_peak));
    if team.leads() && team.flat_index() < lines {
        next[line] = swept;
        summaries[line * LINE_WORDS + LARGEST] = largest;
        summaries[line * LINE_WORDS + PEAK] = row_peak;
        summaries[line * LINE_WORDS + REACH] = max(own, -own) as u32;
        summaries[line * LINE_WORDS + MOVED] = u32::cast_from(swept != own);
    }
}

/// A plane per matrix.
#[cube(launch_unchecked)]
fn summarize<F: Real>(
    of_lines: &[u32],
    summaries: &mut [u32],
    count: usize,
    n: usize,
    order_octaves: i32,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let matrix = min(team.flat_index(), count - 1);
    let mut words = Array::<u32>::new(LINE_WORDS);
    team.greatest_of_records::<u32>(of_lines, matrix * n, n, &mut words, LINE_WORDS);
    if team.leads() && team.flat_index() < count {
        #[unroll]
        for word in 0..LINE_WORDS {
            summaries[matrix * MATRIX_WORDS + word] = words[word];
        }
        let frame = Frame::new::<F>(words[LARGEST], words[PEAK], words[REACH], order_octaves);
        summaries[matrix * MATRIX_WORDS + MOST_SQUARINGS] = frame.most_squarings();
    }
}
