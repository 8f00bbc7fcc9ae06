//! The steps before, between and after the products.

use cubecl::prelude::*;

use super::super::balance::leaving_step;
use super::super::squaring::{has_digits, most_error_octaves};
use super::super::taylor::{
    Powers, Term, {self},
};
use super::super::{Problem, Task};
use super::survey::{Findings, Survey};
use super::{Dual, Split};
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::*;
use crate::view::{View, locate};
use crate::{Batch, Buffer, Gpu, Matrices, status};

/// `input` in the frames of `survey`. With an `excess`, it is a direction.
pub(super) fn enter<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    input: &Matrices,
    survey: &Survey,
    excess: Option<&Buffer>,
) -> Buffer {
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: the entry points checked `input` against `batch`, and the rest was allocated for it.
    unsafe {
        enter_frames::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            input.buffer.arg::<F>(),
            input.view(),
            survey.arg(),
            excess_arg(gpu, excess),
            output.arg::<F>(),
            batch.count,
            batch.order,
            excess.is_some(),
        );
    }
    output
}

#[cube(launch_unchecked)]
fn enter_frames<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    findings: Findings,
    excess: &[i32],
    output: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    #[comptime] is_direction: bool,
) {
    let (matrix, row, col) = locate(flat_pos(), n);
    if matrix < count {
        let entry = view.matrix(matrix).read(input, row, col);
        let frame = findings.frame::<F>(matrix);
        let tilt = findings.tilt(&frame, matrix * n, row, col);
        output[flat_pos()] = if is_direction {
            shifted(entry, tilt - excess[matrix])
        } else {
            frame.enter(entry, tilt)
        };
    }
}

/// `P`, `Q`, `N`, `L + shift·I` and `R`. The first four take the places of the powers.
pub(super) fn combine<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    powers: [Dual; 4],
    squarings: &Buffer,
    survey: &Survey,
) -> [Dual; 5] {
    let [p, q, n, l] = powers;
    let r = p.alloc_like::<F>(gpu, batch);
    let terms = [p, q, n, l, r];
    for layer in 0..terms[0].layers().count() {
        let [p, q, n, l, r] = terms
            .each_ref()
            .map(|term| if layer == 0 { &term.value } else { term.last() }.arg::<F>());
        // SAFETY: every buffer was allocated for `batch`.
        unsafe {
            combine_powers::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                p,
                q,
                n,
                l,
                r,
                squarings.arg::<u32>(),
                survey.arg(),
                batch.count,
                batch.order,
                layer as u32,
            );
        }
    }
    terms
}

#[cube(launch_unchecked)]
fn combine_powers<F: Real, N: Size>(
    first: &mut [Entry<F, N>],
    second: &mut [Entry<F, N>],
    third: &mut [Entry<F, N>],
    sixth: &mut [Entry<F, N>],
    fresh: &mut [Entry<F, N>],
    squarings: &[u32],
    findings: Findings,
    count: usize,
    n: usize,
    layer: u32,
) {
    let at = flat_pos();
    let (matrix, row, col) = locate(at, n);
    if matrix < count {
        let powers = Powers::<F, N> {
            first: first[at],
            second: second[at],
            third: third[at],
            sixth: sixth[at],
        };
        let step = two_to::<F>(findings.frame::<F>(matrix).halvings - squarings[matrix] as i32);
        let powers = powers.scaled(step, layer != 0);
        let shift = select(layer == 0 && row == col, taylor::shift::<F, N>(), zero::<F, N>());
        first[at] = powers.term(Term::P);
        second[at] = powers.term(Term::Q);
        third[at] = powers.term(Term::N);
        sixth[at] = powers.term(Term::L) + shift;
        fresh[at] = powers.term(Term::R);
    }
}

/// Undoes [`enter`] in place, for the matrices whose [`leaving_step`] is `step`.
pub(super) fn leave<F: Real>(
    gpu: &Gpu,
    batch: Batch,
    layer: &Buffer,
    survey: &Survey,
    excess: Option<&Buffer>,
    squarings: &Buffer,
    step: usize,
) {
    // SAFETY: every buffer was allocated for `batch`, but for an `excess` that is not read.
    unsafe {
        leave_frames::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.lines() * gpu.limits.plane),
            gpu.flat_dim(),
            batch.dtype.parts(),
            layer.arg::<F>(),
            survey.arg(),
            excess_arg(gpu, excess),
            squarings.arg::<u32>(),
            batch.lines(),
            batch.order,
            step as u32,
            excess.is_some(),
            gpu.limits.plane,
        );
    }
}

fn excess_arg(gpu: &Gpu, excess: Option<&Buffer>) -> BufferArg {
    excess.cloned().unwrap_or_else(|| gpu.alloc::<i32>(1)).arg::<i32>()
}

/// A plane per row, because most launches have nothing to do.
#[cube(launch_unchecked)]
fn leave_frames<F: Real, N: Size>(
    layer: &mut [Entry<F, N>],
    findings: Findings,
    excess: &[i32],
    squarings: &[u32],
    lines: usize,
    n: usize,
    step: u32,
    #[comptime] is_direction: bool,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let line = team.flat_index();
    let matrix = min(line, lines - 1) / n;
    let frame = findings.frame::<F>(matrix);
    let excess = if is_direction { excess[matrix] } else { 0i32.runtime() };
    if line < lines && step == leaving_step(squarings[matrix]) && (frame.balanced || excess != 0) {
        for col in range_stepped(team.lane, n, team.lanes) {
            let tilt = findings.tilt(&frame, matrix * n, line % n, col);
            layer[line * n + col] = shifted(layer[line * n + col], excess - tilt);
        }
    }
}

/// The result, from the copy where each matrix's squarings ended.
pub(super) fn publish<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    [even, odd]: &[Split; 2],
    squarings: &Buffer,
    most_squarings: usize,
) -> Buffer {
    let Problem { batch, status, .. } = *problem;
    let output = gpu.alloc::<F>(batch.scalars());
    let largest_value = match problem.task {
        Task::Value { largest_value } => Some(largest_value),
        Task::Derivative { .. } => None,
    };
    // SAFETY: every buffer was allocated for `batch`, or checked against it by the entry points.
    unsafe {
        if largest_value.is_some() && most_squarings > most_error_octaves::<F>() {
            screen_errors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines()),
                gpu.flat_dim(),
                odd.errors.arg::<F>(),
                squarings.arg::<u32>(),
                status.arg::<u32>(),
                batch.lines(),
                batch.order,
            );
        }
        publish_entries::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(batch.entries()),
            gpu.flat_dim(),
            batch.dtype.parts(),
            even.f.last().arg::<F>(),
            odd.f.last().arg::<F>(),
            even.d.arg::<F>(),
            odd.d.arg::<F>(),
            squarings.arg::<u32>(),
            output.arg::<F>(),
            status.arg::<u32>(),
            batch.count,
            batch.order,
            F::from_f64(largest_value.unwrap_or_default()),
            largest_value.is_none(),
        );
        if largest_value.is_some() {
            blank_failures::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.lines() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                status.arg::<u32>(),
                output.arg::<F>(),
                batch.lines(),
                batch.order,
                gpu.limits.plane,
            );
        }
    }
    output
}

#[cube(launch_unchecked)]
fn publish_entries<F: Real, N: Size>(
    even: &[Entry<F, N>],
    odd: &[Entry<F, N>],
    even_d: &[F],
    odd_d: &[F],
    squarings: &[u32],
    output: &mut [Entry<F, N>],
    codes: &mut [u32],
    count: usize,
    n: usize,
    largest_value: F,
    #[comptime] is_derivative: bool,
) {
    let at = flat_pos();
    let (matrix, row, col) = locate(at, n);
    if matrix < count {
        let times = squarings[matrix];
        let mut entry = if times & 1 == 0 { even[at] } else { odd[at] };
        if is_derivative {
            output[at] = select(codes[matrix] == status::OK, entry, zero::<F, N>());
        } else {
            if row == col {
                let line = matrix * n + row;
                let d = if times & 1 == 0 { even_d[line] } else { odd_d[line] };
                entry += from_real::<F, N>(select(times == 0, F::new(1.0), d));
            }
            output[at] = entry;
            // Units that race here all write the same word, and none reads it.
            if !is_within(entry, largest_value) {
                codes[matrix] = status::NON_FINITE;
            }
        }
    }
}

/// A report of overflow may still override this one.
#[cube(launch_unchecked)]
fn screen_errors<F: Real>(
    errors: &[F],
    squarings: &[u32],
    codes: &mut [u32],
    lines: usize,
    n: usize,
) {
    let line = flat_pos();
    if line < lines {
        // Units that race here all write the same word, and none reads it.
        if squarings[line / n] > 0 && !has_digits::<F>(errors[line]) {
            codes[line / n] = status::ILL_CONDITIONED;
        }
    }
}

/// A plane per row.
#[cube(launch_unchecked)]
fn blank_failures<F: Real, N: Size>(
    codes: &[u32],
    output: &mut [Entry<F, N>],
    lines: usize,
    n: usize,
    #[comptime] plane: usize,
) {
    let team = Team::whole_plane(plane);
    let line = team.flat_index();
    if line < lines {
        if codes[line / n] != status::OK {
            for col in range_stepped(team.lane, n, team.lanes) {
                output[line * n + col] = not_a_number::<F, N>();
            }
        }
    }
}
