//! A team of lanes per matrix: Householder reduction and QL in one launch.
//!
//! The cube is a single plane, so its barriers are nearly free. The matrix stays in shared memory,
//! where its reflectors and then its eigenvectors overwrite it.

use cubecl::prelude::*;

use super::pivot::{oriented, phase_or_nan, pivot_size};
use super::publish::{precedes, verdict};
use super::ql::{Band, band_len, diagonalize};
use super::seating::{Seat, Seating};
use super::{Decomposition, Fused, Problem};
use crate::dense::householder::{reflected, reflector, shift_term};
use crate::device::gpu::cube_dim;
use crate::scalar::function::{Rule, evaluate};
use crate::scalar::*;
use crate::view::View;
use crate::{Dtype, Gpu, status};

/// Rows whose loads are in flight together. It divides every capacity.
const BURST: usize = 4;

pub(super) fn shared_bytes(seating: Seating, dtype: Dtype) -> usize {
    (seating.matrices_len() + 3 * seating.vectors_len()) * dtype.entry_bytes()
        + band_len(seating) * dtype.scalar_bytes()
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    seating: Seating,
    problem: &Problem,
    fused: Option<&Fused>,
    output: &Decomposition,
) {
    let batch = problem.batch;
    let (rule, function_value) = Fused::args::<F>(fused, gpu, batch.dtype);
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`. So was `seating`.
    unsafe {
        eigh_plane::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(seating.teams())),
            cube_dim(seating.plane),
            batch.dtype.parts(),
            problem.lower.buffer.arg::<F>(),
            problem.lower.view(),
            output.values.arg::<F>(),
            output.vectors.arg::<F>(),
            output.status.arg::<u32>(),
            rule,
            function_value,
            batch.count,
            batch.order,
            F::from_f64(problem.largest_value),
            seating,
            problem.with_vectors,
            fused.is_some(),
        );
    }
}

/// What the teams keep in shared memory beside their [`Band`].
#[derive(CubeType)]
struct Workspace<F: Real, N: Size> {
    a: Shared<[Entry<F, N>]>,
    taus: Shared<[Entry<F, N>]>,
    v: Shared<[Entry<F, N>]>,
    p: Shared<[Entry<F, N>]>,
}

#[cube(launch_unchecked)]
fn eigh_plane<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    values: &mut [F],
    vectors: &mut [Entry<F, N>],
    codes: &mut [u32],
    rule: Rule<F>,
    function_value: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    largest_value: F,
    #[comptime] seating: Seating,
    #[comptime] with_vectors: bool,
    #[comptime] with_function: bool,
) {
    let needs_vectors = comptime![with_vectors || with_function];
    let seat = Seat::new(seating);
    let mut band = Band::<F>::new(seating);
    let mut work = Workspace::<F, N> {
        a: Shared::<[Entry<F, N>]>::new_slice(seating.matrices_len()),
        taus: Shared::<[Entry<F, N>]>::new_slice(seating.vectors_len()),
        v: Shared::<[Entry<F, N>]>::new_slice(seating.vectors_len()),
        p: Shared::<[Entry<F, N>]>::new_slice(seating.vectors_len()),
    };

    // Surplus teams repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = seat.task();
    let largest = load(&seat, input, &view.matrix(min(matrix, count - 1)), &mut work.a, n);
    tridiagonalize(&seat, &mut work, &mut band, n);
    if needs_vectors {
        accumulate_reflectors(&seat, &mut work, n);
    }
    let converged = diagonalize(&seat, &mut band, &mut work.a, n, needs_vectors);

    let mut ranks = Array::<usize>::new(seating.slots);
    let widest = rank_own_values(&seat, &band, &mut ranks, n);
    let progress = select(converged, status::OK, status::NO_CONVERGENCE);
    let mut code = verdict::<F>(progress, largest, widest, largest_value);
    if with_function {
        let norm = denormalize::<F>(widest, largest);
        let spectrum = rule.domain.around(norm, norm);
        let mut worst = status::OK.runtime();
        for k in range_stepped(seat.team.lane, n, seat.team.lanes) {
            let value = denormalize::<F>(band.diagonal[seat.at(k)], largest);
            let (image, own_code) = evaluate::<F, N>(&rule, &spectrum, value);
            worst = max(worst, own_code);
            work.v[seat.at(k)] = image / Vector::new(length_sqr(&seat, &work.a, k, n));
        }
        code = select(code == status::OK, seat.team.greatest::<u32>(worst), code);
        sync_cube();
    }
    if matrix < count {
        if with_function {
            write_function_value(&seat, &work, function_value, matrix * n * n, n, code);
        }
        if seat.team.leads() {
            codes[matrix] = code;
        }
        #[unroll]
        for slot in 0..seating.slots {
            if seat.own(slot) < n {
                let value = denormalize::<F>(band.diagonal[seat.own_at(slot)], largest);
                values[matrix * n + ranks[slot]] = select(code == status::OK, value, nan::<F>());
            }
        }
        if with_vectors {
            write_own_columns(
                &seat,
                &work.a,
                &ranks,
                vectors,
                matrix * n * n,
                n,
                code == status::OK,
            );
        }
    }
}

/// Fills both triangles of `a`, normalised and padded with zeros. Returns the largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    seat: &Seat,
    input: &[Entry<F, N>],
    view: &View,
    a: &mut [Entry<F, N>],
    n: usize,
) -> u32 {
    let slots = comptime![seat.seating.slots];
    let mut largest = 0u32;
    for first in range_stepped(0usize, comptime![seat.seating.capacity()], BURST) {
        let mut fetched = Array::<Entry<F, N>>::new(BURST * slots);
        #[unroll]
        for i in 0..BURST * slots {
            let row = min(first + i / slots, n - 1);
            fetched[i] = view.read_lower(input, row, min(seat.own(i % slots), row));
        }
        #[unroll]
        for i in 0..BURST * slots {
            let row = first + i / slots;
            let entry = select(row < n, fetched[i], zero::<F, N>());
            largest = max(largest, entry_magnitude(entry));
            if seat.own(i % slots) <= row {
                a[seat.in_own_row(i % slots, row)] = conj(entry);
                a[seat.in_own_col(i % slots, row)] = entry;
            }
        }
    }
    let largest = seat.team.greatest::<u32>(largest);
    sync_cube();
    for col in 0..n {
        #[unroll]
        for slot in 0..slots {
            let cell = seat.in_own_row(slot, col);
            a[cell] = normalize(a[cell], largest);
        }
    }
    sync_cube();
    largest
}

/// Reduces `a` to `band`, leaving reflector `k` below the subdiagonal of column `k`.
#[cube]
fn tridiagonalize<F: Real, N: Size>(
    seat: &Seat,
    work: &mut Workspace<F, N>,
    band: &mut Band<F>,
    n: usize,
) {
    // Each stage has its own copy of the loop, without the slots whose rows are done.
    let lanes = comptime![seat.seating.lanes];
    #[unroll]
    for stage in 0..comptime![seat.seating.slots] {
        for top in comptime![(stage * lanes).max(1)]..min(n, (stage + 1) * lanes) {
            reduce_column(seat, work, band, top - 1, n, stage);
        }
    }
    if seat.team.leads() {
        band.diagonal[seat.at(n - 1)] = re(work.a[seat.cell(n - 1, n - 1)]);
    }
    sync_cube();
}

#[cube]
fn reduce_column<F: Real, N: Size>(
    seat: &Seat,
    work: &mut Workspace<F, N>,
    band: &mut Band<F>,
    k: usize,
    n: usize,
    #[comptime] stage: usize,
) {
    let slots = comptime![seat.seating.slots];
    let mut v = Array::<Entry<F, N>>::new(slots);
    let mut p = Array::<Entry<F, N>>::new(slots);
    let mut entries = Array::<Entry<F, N>>::new(slots);
    let mut tail = F::new(0.0);
    #[unroll]
    for slot in stage..slots {
        let row = seat.own(slot);
        v[slot] = select(row > k + 1, work.a[seat.in_own_row(slot, k)], zero::<F, N>());
        tail += norm_sqr(v[slot]);
    }
    let h = reflector(work.a[seat.cell(k + 1, k)], seat.team.sum::<F>(tail));
    #[unroll]
    for slot in stage..slots {
        let row = seat.own(slot);
        v[slot] = mul_add(v[slot], h.scale, kronecker::<F, N>(row, k + 1));
        work.v[seat.own_at(slot)] = v[slot];
        if row > k + 1 {
            work.a[seat.in_own_row(slot, k)] = v[slot];
        }
        p[slot] = zero::<F, N>();
    }
    if seat.team.leads() {
        band.diagonal[seat.at(k)] = re(work.a[seat.cell(k, k)]);
        band.off[seat.at(k)] = h.beta;
        work.taus[seat.at(k)] = h.tau;
    }
    sync_cube();

    for col in k + 1..n {
        let v_col = work.v[seat.at(col)];
        #[unroll]
        for slot in stage..slots {
            p[slot] = mul_add(work.a[seat.in_own_row(slot, col)], v_col, p[slot]);
        }
    }
    let mut shift = F::new(0.0);
    #[unroll]
    for slot in stage..slots {
        p[slot] = select(seat.own(slot) > k, mul(p[slot], h.tau), zero::<F, N>());
        work.p[seat.own_at(slot)] = p[slot];
        shift += shift_term(h.tau, p[slot], v[slot]);
    }
    let shift = seat.team.sum::<F>(shift);
    sync_cube();

    for col in k + 1..n {
        let v_col = work.v[seat.at(col)];
        let p_col = work.p[seat.at(col)];
        #[unroll]
        for slot in stage..slots {
            entries[slot] = work.a[seat.in_own_row(slot, col)];
        }
        #[unroll]
        for slot in stage..slots {
            let q = scaled_add(v[slot], shift, p[slot]);
            work.a[seat.in_own_row(slot, col)] = reflected(entries[slot], v[slot], q, v_col, p_col);
        }
    }
    sync_cube();
}

/// Overwrites the reflectors with their product, last one first. Lanes own columns here, so no
/// sum crosses lanes.
#[cube]
fn accumulate_reflectors<F: Real, N: Size>(seat: &Seat, work: &mut Workspace<F, N>, n: usize) {
    let lanes = comptime![seat.seating.lanes];
    let slots = comptime![seat.seating.slots];
    #[unroll]
    for done in 0..slots {
        let stage = slots - 1 - done;
        let mut top = min(n, (stage + 1) * lanes);
        while top > comptime![(stage * lanes).max(1)] {
            top -= 1;
            accumulate_reflector(seat, work, top, n, stage);
        }
    }
    border_with_identity(seat, &mut work.a, 0usize);
}

/// Applies the reflector that starts at row `top` to the trailing block there.
#[cube]
fn accumulate_reflector<F: Real, N: Size>(
    seat: &Seat,
    work: &mut Workspace<F, N>,
    top: usize,
    n: usize,
    #[comptime] stage: usize,
) {
    let slots = comptime![seat.seating.slots];
    let mut dots = Array::<Entry<F, N>>::new(slots);
    let mut entries = Array::<Entry<F, N>>::new(slots);
    #[unroll]
    for slot in stage..slots {
        let row = seat.own(slot);
        work.v[seat.own_at(slot)] =
            select(row > top, work.a[seat.in_own_row(slot, top - 1)], kronecker::<F, N>(row, top));
        dots[slot] = zero::<F, N>();
    }
    border_with_identity(seat, &mut work.a, top);

    for row in top..n {
        let v_row = conj(work.v[seat.at(row)]);
        #[unroll]
        for slot in stage..slots {
            dots[slot] = mul_add(work.a[seat.in_own_col(slot, row)], v_row, dots[slot]);
        }
    }
    let tau = work.taus[seat.at(top - 1)];
    #[unroll]
    for slot in stage..slots {
        // Columns to the left still hold reflectors.
        dots[slot] = select(seat.own(slot) >= top, -mul(dots[slot], tau), zero::<F, N>());
    }
    for row in top..n {
        let v_row = work.v[seat.at(row)];
        #[unroll]
        for slot in stage..slots {
            entries[slot] = work.a[seat.in_own_col(slot, row)];
        }
        #[unroll]
        for slot in stage..slots {
            work.a[seat.in_own_col(slot, row)] = mul_add(v_row, dots[slot], entries[slot]);
        }
    }
    sync_cube();
}

/// Gives the trailing block at `corner` the first row and column of the identity, then waits.
#[cube]
fn border_with_identity<F: Real, N: Size>(seat: &Seat, a: &mut [Entry<F, N>], corner: usize) {
    #[unroll]
    for slot in 0..comptime![seat.seating.slots] {
        let i = seat.own(slot);
        if i >= corner {
            a[seat.in_own_row(slot, corner)] = kronecker::<F, N>(i, corner);
            a[seat.in_own_col(slot, corner)] = kronecker::<F, N>(i, corner);
        }
    }
    sync_cube();
}

/// Finds where this lane's eigenvalues stand in ascending order. Returns the largest |value|.
#[cube]
fn rank_own_values<F: Real>(seat: &Seat, band: &Band<F>, ranks: &mut Array<usize>, n: usize) -> F {
    let slots = comptime![seat.seating.slots];
    let mut widest = F::new(0.0);
    #[unroll]
    for slot in 0..slots {
        ranks[slot] = 0usize;
    }
    for i in 0..n {
        let other = band.diagonal[seat.at(i)];
        widest = max(widest, other.abs());
        #[unroll]
        for slot in 0..slots {
            let own = seat.own(slot);
            let value = band.diagonal[seat.at(min(own, n - 1))];
            ranks[slot] += usize::cast_from(precedes::<F>(other, i, value, own));
        }
    }
    widest
}

#[cube]
fn length_sqr<F: Real, N: Size>(seat: &Seat, z: &[Entry<F, N>], col: usize, n: usize) -> F {
    let mut sum = F::new(0.0);
    for row in 0..n {
        sum += norm_sqr(z[seat.cell(row, col)]);
    }
    sum
}

/// Writes this lane's columns of `Z diag(v) Zᴴ`, for the `Z` in `work.a`.
#[cube]
fn write_function_value<F: Real, N: Size>(
    seat: &Seat,
    work: &Workspace<F, N>,
    output: &mut [Entry<F, N>],
    offset: usize,
    n: usize,
    code: u32,
) {
    let slots = comptime![seat.seating.slots];
    for top in range_stepped(0usize, n, BURST) {
        let mut sums = Array::<Entry<F, N>>::new(BURST * slots);
        #[unroll]
        for i in 0..BURST * slots {
            sums[i] = zero::<F, N>();
        }
        for k in 0..n {
            let image = work.v[seat.at(k)];
            #[unroll]
            for i in 0..BURST * slots {
                let (row, slot) = (top + i / slots, i % slots);
                let (x, y) = (work.a[seat.cell(row, k)], work.a[seat.in_own_row(slot, k)]);
                sums[i] = mul_add(outer(x, y, row, seat.own(slot)), image, sums[i]);
            }
        }
        #[unroll]
        for i in 0..BURST * slots {
            let (row, col) = (top + i / slots, seat.own(i % slots));
            if row < n && col < n {
                output[offset + row * n + col] =
                    select(code == status::OK, sums[i], not_a_number::<F, N>());
            }
        }
    }
}

/// Writes this lane's columns of `z` at their ranks, with unit length and the conventional phase.
#[cube]
fn write_own_columns<F: Real, N: Size>(
    seat: &Seat,
    z: &[Entry<F, N>],
    ranks: &Array<usize>,
    vectors: &mut [Entry<F, N>],
    offset: usize,
    n: usize,
    succeeded: bool,
) {
    #[unroll]
    for slot in 0..comptime![seat.seating.slots] {
        let col = seat.own(slot);
        if col < n {
            let correction = inverse_sqrt::<F>(length_sqr(seat, z, col, n));
            let mut pivot = zero::<F, N>();
            let mut pivot_row = 0usize;
            for row in 0..n {
                let entry = scaled(z[seat.in_own_col(slot, row)], correction);
                let larger = pivot_size(entry) > pivot_size(pivot);
                pivot = select(larger, entry, pivot);
                pivot_row = select(larger, row, pivot_row);
            }
            let phase = phase_or_nan(pivot, succeeded);
            for row in 0..n {
                let entry = scaled(z[seat.in_own_col(slot, row)], correction);
                vectors[offset + row * n + ranks[slot]] =
                    oriented(entry, phase, succeeded && row == pivot_row);
            }
        }
    }
}
