//! What the pivots and the blocks of `D` say about each matrix.

use cubecl::prelude::*;

use super::blocks::Pair;
use super::form::*;
use super::{Factors, Spec};
use crate::device::gpu::flat_pos;
use crate::group::lanes::Team;
use crate::scalar::elementary::ln;
use crate::scalar::*;
use crate::view::{View, locate, with_precision};
use crate::{Buffer, Gpu, Matrices, status};

/// Integers for each matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// The positive, negative and zero eigenvalues of a real or Hermitian `D`. Those up to
    /// `tolerance` times the largest are zero. A matrix that is not finite has none.
    Inertia { tolerance: f64 },
    /// For each line of the exported factors, the caller's line that it came from.
    Permutation,
    /// LAPACK's signed, 1-based interchanges, and 0 for a line that was not eliminated.
    Ipiv,
    /// How many columns were eliminated.
    Eliminated,
    /// The 1-based line of the first zero pivot, or 0.
    Info,
}

/// Dense `i32`s.
pub fn count(gpu: &Gpu, spec: Spec, factors: &Factors, count: Count) -> Buffer {
    let batch = spec.batch;
    factors.assert_covers(batch);
    let (question, tolerance, words) = match count {
        Count::Permutation => return of_lines(gpu, spec, &factors.pivots, Listing::Exported),
        Count::Ipiv => return of_lines(gpu, spec, &factors.pivots, Listing::Ipiv),
        Count::Inertia { tolerance } => (Question::Inertia, tolerance, 3),
        Count::Eliminated => (Question::Eliminated, 0.0, 1),
        Count::Info => (Question::Info, 0.0, 1),
    };
    let output = gpu.alloc::<u32>(batch.count * words);
    with_precision!(
        batch.dtype.precision,
        of_matrices(gpu, spec, factors, question, tolerance, &output)
    );
    output
}

/// The status of entries and pivots that are in the stored form.
pub fn screen(gpu: &Gpu, spec: Spec, entries: &Matrices, pivots: &Buffer) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, entries: &Matrices, pivots: &Buffer) -> Buffer {
        let (batch, status) = (spec.batch, gpu.alloc::<u32>(spec.batch.count));
        let factors = Factors {
            entries: entries.clone(),
            pivots: pivots.clone(),
            status: gpu.alloc::<u32>(batch.count),
        };
        factors.assert_covers(batch);
        of_matrices::<F>(gpu, spec, &factors, Question::Status, 0.0, &status);
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            flag_non_finite::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.entries()),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                entries.buffer.arg::<F>(),
                entries.view(),
                pivots.arg::<u32>(),
                status.arg::<u32>(),
            );
        }
        status
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, entries, pivots))
}

/// The sign, as an entry, and the real log |det| of each matrix.
pub fn determinant(gpu: &Gpu, spec: Spec, factors: &Factors) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, spec: Spec, factors: &Factors) -> [Buffer; 2] {
        let (batch, lanes) = (spec.batch, gpu.limits.lanes_per_task(spec.batch.count));
        factors.assert_covers(batch);
        let [signs, logs] =
            [batch.dtype.parts(), 1].map(|parts| gpu.alloc::<F>(batch.count * parts));
        // SAFETY: each buffer was just checked or allocated for `batch`.
        unsafe {
            multiply_blocks::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.count * lanes),
                gpu.flat_dim(),
                batch.dtype.parts(),
                spec.form(),
                factors.entries.buffer.arg::<F>(),
                factors.entries.view(),
                factors.pivots.arg::<u32>(),
                factors.status.arg::<u32>(),
                signs.arg::<F>(),
                logs.arg::<F>(),
                lanes,
                F::from_f64(f64::NEG_INFINITY),
                gpu.limits.plane,
            );
        }
        [signs, logs]
    }
    with_precision!(spec.batch.dtype.precision, run(gpu, spec, factors))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Question {
    Inertia,
    Eliminated,
    Info,
    /// Singular or not.
    Status,
}

fn of_matrices<F: Real>(
    gpu: &Gpu,
    spec: Spec,
    factors: &Factors,
    question: Question,
    tolerance: f64,
    output: &Buffer,
) {
    let lanes = gpu.limits.lanes_per_task(spec.batch.count);
    // SAFETY: the callers checked the factors, and allocated the output for the question.
    unsafe {
        survey_blocks::launch_unchecked::<F>(
            &gpu.client,
            gpu.flat_cubes(spec.batch.count * lanes),
            gpu.flat_dim(),
            spec.batch.dtype.parts(),
            spec.form(),
            factors.entries.buffer.arg::<F>(),
            factors.entries.view(),
            factors.pivots.arg::<u32>(),
            factors.status.arg::<u32>(),
            output.arg::<u32>(),
            lanes,
            F::from_f64(tolerance),
            question,
            gpu.limits.plane,
        );
    }
}

/// A team per matrix.
#[cube(launch_unchecked)]
fn survey_blocks<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    codes: &[u32],
    output: &mut [u32],
    lanes: usize,
    tolerance: F,
    #[comptime] question: Question,
    #[comptime] plane: usize,
) {
    let (team, n) = (Team::new(lanes, plane), form.n);
    let matrix = min(team.flat_index(), form.count - 1);
    let (view, writes) = (view.matrix(matrix), team.leads() && team.flat_index() < form.count);
    if comptime![question == Question::Inertia] {
        let mut widest = F::new(0.0);
        for k in range_stepped(team.lane, n, lanes) {
            let (size, _sign) = eigenvalue(&form, entries, &view, pivots[matrix * n + k], k);
            widest = max(widest, size);
        }
        let least = team.greatest::<F>(widest) * tolerance;
        let mut positive = 0u32;
        let mut negative = 0u32;
        for k in range_stepped(team.lane, n, lanes) {
            let (size, sign) = eigenvalue(&form, entries, &view, pivots[matrix * n + k], k);
            let counts = size > least || tolerance == F::new(0.0);
            positive += u32::cast_from(counts && sign > F::new(0.0));
            negative += u32::cast_from(counts && sign < F::new(0.0));
        }
        let (positive, negative) = (team.sum::<u32>(positive), team.sum::<u32>(negative));
        let is_valid = u32::cast_from(codes[matrix] != status::NON_FINITE);
        if writes {
            output[3 * matrix] = is_valid * positive;
            output[3 * matrix + 1] = is_valid * negative;
            output[3 * matrix + 2] = is_valid * (n as u32 - positive - negative);
        }
    } else {
        let mut eliminated = 0u32;
        let mut first_zero = n as u32;
        for k in range_stepped(team.lane, n, lanes) {
            let kind = kind_of(pivots[matrix * n + k]);
            eliminated += u32::cast_from(kind != NOT_ELIMINATED);
            let mut is_singular =
                kind == SINGLE && is_zero(form.diagonal(entries[view.index(k, k)]));
            // Pivoting makes no such pair, but factors from elsewhere may have one.
            if kind == FIRST_OF_PAIR {
                let determinant = Pair::<F, N>::at(&form, entries, &view, k).determinant;
                is_singular = is_zero(determinant) || !is_finite::<F>(entry_magnitude(determinant));
            }
            first_zero = select(is_singular, min(first_zero, k as u32), first_zero);
        }
        let (eliminated, first_zero) =
            (team.sum::<u32>(eliminated), team.least::<u32>(first_zero) as usize);
        if writes {
            output[matrix] = if comptime![question == Question::Eliminated] {
                eliminated
            } else if comptime![question == Question::Info] {
                select(first_zero < n, form.mirror(first_zero) as u32 + 1, 0u32)
            } else {
                select(first_zero < n, status::SINGULAR, status::OK)
            };
        }
    }
}

/// A quarter of the size of line `k`'s eigenvalue of `D`, which does not overflow, and a number of its
/// sign, which does not underflow.
#[cube]
fn eigenvalue<F: Real, N: Size>(
    form: &Form,
    entries: &[Entry<F, N>],
    view: &View,
    pivot: u32,
    k: usize,
) -> (F, F) {
    let mut sign = re(entries[view.index(k, k)]);
    let quarter = F::new(0.25);
    let mut size = sign.abs() * quarter;
    if kind_of(pivot) != SINGLE {
        let first = k - usize::cast_from(kind_of(pivot) == SECOND_OF_PAIR);
        let pair = Pair::<F, N>::at(form, entries, view, first);
        let a = re(entries[view.index(first, first)]) * F::new(0.125);
        let c = re(entries[view.index(first + 1, first + 1)]) * F::new(0.125);
        let coupling = re(pair.scale).abs() * quarter;
        size = (a + c).abs() + length::<F>(a - c, coupling);
        sign = times_sign::<F>(F::new(1.0), a + c);
        if k != first {
            size = re(pair.determinant).abs() * coupling * (coupling / size);
            sign *= re(pair.determinant);
        }
    }
    (size, sign)
}

#[cube(launch_unchecked)]
fn flag_non_finite<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    codes: &mut [u32],
) {
    let (matrix, j, i) = locate(flat_pos(), form.n);
    if matrix < form.count && i >= j {
        let pivot = pivots[matrix * form.n + j];
        let x = form.stored(entries, &view.matrix(matrix), pivot, i, j);
        // A pair is divided by its coupling. Units that race all write the same word, and none reads it.
        if entry_magnitude(x) > form.largest || (couples_pair(pivot, i, j) && is_zero(x)) {
            codes[matrix] = status::NON_FINITE;
        }
    }
}

/// A team per matrix.
#[cube(launch_unchecked)]
fn multiply_blocks<F: Real, N: Size>(
    form: Form,
    entries: &[Entry<F, N>],
    view: View,
    pivots: &[u32],
    codes: &[u32],
    signs: &mut [Entry<F, N>],
    logs: &mut [F],
    lanes: usize,
    log_of_zero: F,
    #[comptime] plane: usize,
) {
    let team = Team::new(lanes, plane);
    let matrix = min(team.flat_index(), form.count - 1);
    let view = view.matrix(matrix);
    let mut sign = from_real::<F, N>(F::new(1.0));
    let mut log = F::new(0.0);
    for k in range_stepped(team.lane, form.n, lanes) {
        let kind = kind_of(pivots[matrix * form.n + k]);
        let mut factor = form.diagonal(entries[view.index(k, k)]);
        if kind != SINGLE {
            // Each line of a pair takes its scale, and the first also what is left.
            let pair = Pair::<F, N>::at(
                &form,
                entries,
                &view,
                k - usize::cast_from(kind == SECOND_OF_PAIR),
            );
            factor = pair.scale;
            if kind == FIRST_OF_PAIR {
                sign = mul(sign, unit(pair.determinant));
                log += ln::<F>(modulus(pair.determinant));
            }
        }
        sign = mul(sign, unit(factor));
        log += ln::<F>(modulus(factor));
    }
    let (sign, log) = (unit(team.entry_product(sign)), team.sum::<F>(log));
    if team.leads() && team.flat_index() < form.count {
        let (succeeded, is_singular) =
            (codes[matrix] == status::OK, codes[matrix] == status::SINGULAR);
        signs[matrix] =
            select(succeeded, sign, select(is_singular, zero::<F, N>(), not_a_number::<F, N>()));
        logs[matrix] = select(succeeded, log, select(is_singular, log_of_zero, nan::<F>()));
    }
}

#[cube]
fn unit<F: Real, N: Size>(x: Entry<F, N>) -> Entry<F, N> {
    let complex = is_complex::<N>();
    if comptime![complex] {
        select(
            im(x) == F::new(0.0),
            from_real::<F, N>(times_sign::<F>(F::new(1.0), re(x))),
            x / Vector::new(modulus(x)),
        )
    } else {
        from_real::<F, N>(times_sign::<F>(F::new(1.0), re(x)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Listing {
    /// For each logical line, the caller's line that it came from.
    Logical,
    Exported,
    Ipiv,
}

/// A word per line. The caller has checked `pivots`.
pub(super) fn of_lines(gpu: &Gpu, spec: Spec, pivots: &Buffer, listing: Listing) -> Buffer {
    let output = gpu.alloc::<i32>(spec.batch.lines());
    // SAFETY: both buffers have a word per line.
    unsafe {
        list_lines::launch_unchecked(
            &gpu.client,
            gpu.flat_cubes(spec.batch.lines()),
            gpu.flat_dim(),
            spec.form(),
            pivots.arg::<u32>(),
            output.arg::<i32>(),
            listing,
        );
    }
    output
}

#[cube(launch_unchecked)]
fn list_lines(form: Form, pivots: &[u32], output: &mut [i32], #[comptime] listing: Listing) {
    let (n, own) = (form.n, flat_pos() % form.n);
    let first = flat_pos() - own;
    if first < form.count * n {
        let mut line = if comptime![listing == Listing::Logical] { own } else { form.mirror(own) };
        if comptime![listing == Listing::Ipiv] {
            let kind = kind_of(pivots[first + line]);
            line += usize::cast_from(kind == FIRST_OF_PAIR);
            let partner = form.mirror(partner_of(pivots[first + line])) as i32 + 1;
            output[flat_pos()] =
                select(kind == SINGLE, partner, select(kind == NOT_ELIMINATED, 0i32, -partner));
        } else {
            // Back through the interchanges. Later ones never involve this line.
            let last = line;
            for step in 0..last + 1 {
                let k = last - step;
                let partner = partner_of(pivots[first + k]);
                line = select(line == k, partner, select(line == partner, k, line));
            }
            output[flat_pos()] = form.mirror(line) as i32;
        }
    }
}
