//! A lane group per matrix: Householder reduction and QL in one launch.
//!
//! The cube is a single plane, so its barriers are nearly free. The matrix stays in shared memory,
//! where its reflectors and then its eigenvectors overwrite it.

use cubecl::prelude::*;
use eigencube_base::{Dtype, status};

use super::interleaved::{InterleavedLayout, LaneIndex};
use super::output::{final_status, precedes};
use super::pivot::{oriented, phase_or_nan, pivot_size};
use super::problem::{Decomposition, Fused, Output, Problem};
use super::ql::{Band, band_len, diagonalize};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{Gpu, cube_dim};
use crate::scalar::function::evaluate;
use crate::scalar::*;
use crate::view::{Operand, View};

/// Rows whose loads are in flight together. It divides every capacity.
const BURST: usize = 4;

pub(super) fn shared_bytes(layout: InterleavedLayout, dtype: Dtype) -> usize {
    (layout.matrices_len() + 3 * layout.vectors_len()) * dtype.entry_bytes()
        + band_len(layout) * dtype.scalar_bytes()
}

pub(super) fn launch<F: Real>(
    gpu: &Gpu,
    layout: InterleavedLayout,
    problem: &Problem,
    fused: Option<&Fused>,
    output: &Decomposition,
) {
    let batch = problem.batch();
    // SAFETY: the input was checked, and the outputs that the kernel is told to write were allocated, for
    // `batch`. So was `layout`.
    unsafe {
        eigh_plane::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count.div_ceil(layout.groups())),
            cube_dim(layout.plane),
            batch.dtype.parts(),
            problem.lower.arg(),
            output.arg(gpu, problem, fused),
            Config { layout, with_vectors: problem.with_vectors },
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Config {
    layout: InterleavedLayout,
    with_vectors: bool,
}

/// What the lane groups keep in shared memory beside their [`Band`].
#[derive(CubeType)]
struct Workspace<F: Real, N: Size> {
    a: Shared<[Entry<F, N>]>,
    taus: Shared<[Entry<F, N>]>,
    v: Shared<[Entry<F, N>]>,
    p: Shared<[Entry<F, N>]>,
}

#[cube(launch_unchecked)]
fn eigh_plane<F: Real, N: Size>(
    input: Operand<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: Config,
) {
    let (count, n) = (input.count, input.rows);
    let layout = config.layout;
    let with_vectors = config.with_vectors;
    let with_function = comptime![output.with_function];
    let needs_vectors = comptime![with_vectors || with_function];
    let index = LaneIndex::new(layout);
    let mut band = Band::<F>::new(layout);
    let mut work = Workspace::<F, N> {
        a: Shared::<[Entry<F, N>]>::new_slice(layout.matrices_len()),
        taus: Shared::<[Entry<F, N>]>::new_slice(layout.vectors_len()),
        v: Shared::<[Entry<F, N>]>::new_slice(layout.vectors_len()),
        p: Shared::<[Entry<F, N>]>::new_slice(layout.vectors_len()),
    };

    // Surplus lane groups repeat the last matrix, to keep pace with the barriers, and write nothing.
    let matrix = index.task();
    let largest =
        load(&index, &input.entries, &input.view.matrix(min(matrix, count - 1)), &mut work.a, n);
    tridiagonalize(&index, &mut work, &mut band, n);
    if needs_vectors {
        accumulate_reflectors(&index, &mut work, n);
    }
    let converged = diagonalize(&index, &mut band, &mut work.a, n, needs_vectors);

    let mut ranks = Array::<usize>::new(layout.slots);
    let widest = rank_own_values(&index, &band, &mut ranks, n);
    let so_far = select(converged, status::OK, status::NO_CONVERGENCE);
    let mut word = final_status::<F>(so_far, largest, widest, output.largest_value);
    if with_function {
        let norm = denormalize::<F>(widest, largest);
        let spectrum = output.rule.domain.around(norm, norm);
        let mut worst = status::OK.runtime();
        for k in range_stepped(index.group.lane, n, index.group.lanes) {
            let value = denormalize::<F>(band.diagonal[index.at(k)], largest);
            let (f_value, own_word) = evaluate::<F, N>(&output.rule, &spectrum, value);
            worst = max(worst, own_word);
            work.v[index.at(k)] = f_value / Vector::new(length_sqr(&index, &work.a, k, n));
        }
        word = select(word == status::OK, index.group.greatest::<u32>(worst), word);
        sync_cube();
    }
    if matrix < count {
        if with_function {
            write_function_value(
                &index,
                &work,
                &mut output.function_value,
                matrix * n * n,
                n,
                word,
            );
        }
        if index.group.leads() {
            output.status[matrix] = word;
        }
        #[unroll]
        for slot in 0..layout.slots {
            if index.own(slot) < n {
                let value = denormalize::<F>(band.diagonal[index.own_at(slot)], largest);
                output.values[matrix * n + ranks[slot]] =
                    select(word == status::OK, value, nan::<F>());
            }
        }
        if with_vectors {
            write_own_columns(
                &index,
                &work.a,
                &ranks,
                &mut output.vectors,
                matrix * n * n,
                n,
                word == status::OK,
            );
        }
    }
}

/// Fills both triangles of `a`, normalised and padded with zeros. Returns the largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    index: &LaneIndex,
    input: &[Entry<F, N>],
    view: &View,
    a: &mut [Entry<F, N>],
    n: usize,
) -> u32 {
    let slots = comptime![index.layout.slots];
    let mut largest = 0u32;
    for first in range_stepped(0usize, comptime![index.layout.capacity()], BURST) {
        let mut fetched = Array::<Entry<F, N>>::new(BURST * slots);
        #[unroll]
        for i in 0..BURST * slots {
            let row = min(first + i / slots, n - 1);
            fetched[i] = view.read_lower(input, row, min(index.own(i % slots), row));
        }
        #[unroll]
        for i in 0..BURST * slots {
            let row = first + i / slots;
            let entry = select(row < n, fetched[i], zero::<F, N>());
            largest = max(largest, entry_magnitude(entry));
            if index.own(i % slots) <= row {
                a[index.in_own_row(i % slots, row)] = conj(entry);
                a[index.in_own_col(i % slots, row)] = entry;
            }
        }
    }
    let largest = index.group.greatest::<u32>(largest);
    sync_cube();
    for col in 0..n {
        #[unroll]
        for slot in 0..slots {
            let cell = index.in_own_row(slot, col);
            a[cell] = normalize(a[cell], largest);
        }
    }
    sync_cube();
    largest
}

/// Reduces `a` to `band`, leaving reflector `k` below the subdiagonal of column `k`.
#[cube]
fn tridiagonalize<F: Real, N: Size>(
    index: &LaneIndex,
    work: &mut Workspace<F, N>,
    band: &mut Band<F>,
    n: usize,
) {
    // Each stage has its own copy of the loop, without the slots whose rows are done.
    let lanes = comptime![index.layout.lanes];
    #[unroll]
    for stage in 0..comptime![index.layout.slots] {
        for top in comptime![(stage * lanes).max(1)]..min(n, (stage + 1) * lanes) {
            reduce_column(index, work, band, top - 1, n, stage);
        }
    }
    if index.group.leads() {
        band.diagonal[index.at(n - 1)] = re(work.a[index.cell(n - 1, n - 1)]);
    }
    sync_cube();
}

#[cube]
fn reduce_column<F: Real, N: Size>(
    index: &LaneIndex,
    work: &mut Workspace<F, N>,
    band: &mut Band<F>,
    k: usize,
    n: usize,
    #[comptime] stage: usize,
) {
    let slots = comptime![index.layout.slots];
    let mut v = Array::<Entry<F, N>>::new(slots);
    let mut p = Array::<Entry<F, N>>::new(slots);
    let mut entries = Array::<Entry<F, N>>::new(slots);
    let mut tail = F::new(0.0);
    #[unroll]
    for slot in stage..slots {
        let row = index.own(slot);
        v[slot] = select(row > k + 1, work.a[index.in_own_row(slot, k)], zero::<F, N>());
        tail += norm_sqr(v[slot]);
    }
    let h = larfg(work.a[index.cell(k + 1, k)], index.group.sum::<F>(tail));
    #[unroll]
    for slot in stage..slots {
        let row = index.own(slot);
        v[slot] = mul_add(v[slot], h.scale, kronecker::<F, N>(row, k + 1));
        work.v[index.own_at(slot)] = v[slot];
        if row > k + 1 {
            work.a[index.in_own_row(slot, k)] = v[slot];
        }
        p[slot] = zero::<F, N>();
    }
    if index.group.leads() {
        band.diagonal[index.at(k)] = re(work.a[index.cell(k, k)]);
        band.off[index.at(k)] = h.beta;
        work.taus[index.at(k)] = h.tau;
    }
    sync_cube();

    for col in k + 1..n {
        let v_col = work.v[index.at(col)];
        #[unroll]
        for slot in stage..slots {
            p[slot] = mul_add(work.a[index.in_own_row(slot, col)], v_col, p[slot]);
        }
    }
    let mut shift = F::new(0.0);
    #[unroll]
    for slot in stage..slots {
        p[slot] = select(index.own(slot) > k, mul(p[slot], h.tau), zero::<F, N>());
        work.p[index.own_at(slot)] = p[slot];
        shift += shift_term(h.tau, p[slot], v[slot]);
    }
    let shift = index.group.sum::<F>(shift);
    sync_cube();

    for col in k + 1..n {
        let v_col = work.v[index.at(col)];
        let p_col = work.p[index.at(col)];
        #[unroll]
        for slot in stage..slots {
            entries[slot] = work.a[index.in_own_row(slot, col)];
        }
        #[unroll]
        for slot in stage..slots {
            let q = scaled_add(v[slot], shift, p[slot]);
            work.a[index.in_own_row(slot, col)] =
                reflected(entries[slot], v[slot], q, v_col, p_col);
        }
    }
    sync_cube();
}

/// Overwrites the reflectors with their product, last one first. Lanes own columns here, so no
/// sum crosses lanes.
#[cube]
fn accumulate_reflectors<F: Real, N: Size>(
    index: &LaneIndex,
    work: &mut Workspace<F, N>,
    n: usize,
) {
    let lanes = comptime![index.layout.lanes];
    let slots = comptime![index.layout.slots];
    #[unroll]
    for done in 0..slots {
        let stage = slots - 1 - done;
        let mut top = min(n, (stage + 1) * lanes);
        while top > comptime![(stage * lanes).max(1)] {
            top -= 1;
            accumulate_reflector(index, work, top, n, stage);
        }
    }
    border_with_identity(index, &mut work.a, 0usize);
}

/// Applies the reflector that starts at row `top` to the trailing block there.
#[cube]
fn accumulate_reflector<F: Real, N: Size>(
    index: &LaneIndex,
    work: &mut Workspace<F, N>,
    top: usize,
    n: usize,
    #[comptime] stage: usize,
) {
    let slots = comptime![index.layout.slots];
    let mut dots = Array::<Entry<F, N>>::new(slots);
    let mut entries = Array::<Entry<F, N>>::new(slots);
    #[unroll]
    for slot in stage..slots {
        let row = index.own(slot);
        work.v[index.own_at(slot)] =
            select(row > top, work.a[index.in_own_row(slot, top - 1)], kronecker::<F, N>(row, top));
        dots[slot] = zero::<F, N>();
    }
    border_with_identity(index, &mut work.a, top);

    for row in top..n {
        let v_row = conj(work.v[index.at(row)]);
        #[unroll]
        for slot in stage..slots {
            dots[slot] = mul_add(work.a[index.in_own_col(slot, row)], v_row, dots[slot]);
        }
    }
    let tau = work.taus[index.at(top - 1)];
    #[unroll]
    for slot in stage..slots {
        // Columns to the left still hold reflectors.
        dots[slot] = select(index.own(slot) >= top, -mul(dots[slot], tau), zero::<F, N>());
    }
    for row in top..n {
        let v_row = work.v[index.at(row)];
        #[unroll]
        for slot in stage..slots {
            entries[slot] = work.a[index.in_own_col(slot, row)];
        }
        #[unroll]
        for slot in stage..slots {
            work.a[index.in_own_col(slot, row)] = mul_add(v_row, dots[slot], entries[slot]);
        }
    }
    sync_cube();
}

/// Gives the trailing block at `corner` the first row and column of the identity. It ends with a barrier.
#[cube]
fn border_with_identity<F: Real, N: Size>(index: &LaneIndex, a: &mut [Entry<F, N>], corner: usize) {
    #[unroll]
    for slot in 0..comptime![index.layout.slots] {
        let i = index.own(slot);
        if i >= corner {
            a[index.in_own_row(slot, corner)] = kronecker::<F, N>(i, corner);
            a[index.in_own_col(slot, corner)] = kronecker::<F, N>(i, corner);
        }
    }
    sync_cube();
}

/// Finds where this lane's eigenvalues stand in ascending order. Returns the largest |value|.
#[cube]
fn rank_own_values<F: Real>(
    index: &LaneIndex,
    band: &Band<F>,
    ranks: &mut Array<usize>,
    n: usize,
) -> F {
    let slots = comptime![index.layout.slots];
    let mut widest = F::new(0.0);
    #[unroll]
    for slot in 0..slots {
        ranks[slot] = 0usize;
    }
    for i in 0..n {
        let other = band.diagonal[index.at(i)];
        widest = max(widest, other.abs());
        #[unroll]
        for slot in 0..slots {
            let own = index.own(slot);
            let value = band.diagonal[index.at(min(own, n - 1))];
            ranks[slot] += usize::cast_from(precedes::<F>(other, i, value, own));
        }
    }
    widest
}

#[cube]
fn length_sqr<F: Real, N: Size>(index: &LaneIndex, z: &[Entry<F, N>], col: usize, n: usize) -> F {
    let mut sum = F::new(0.0);
    for row in 0..n {
        sum += norm_sqr(z[index.cell(row, col)]);
    }
    sum
}

/// Writes this lane's columns of `Z diag(v) Zᴴ`, for the `Z` in `work.a`.
#[cube]
fn write_function_value<F: Real, N: Size>(
    index: &LaneIndex,
    work: &Workspace<F, N>,
    output: &mut [Entry<F, N>],
    offset: usize,
    n: usize,
    word: u32,
) {
    let slots = comptime![index.layout.slots];
    for top in range_stepped(0usize, n, BURST) {
        let mut sums = Array::<Entry<F, N>>::new(BURST * slots);
        #[unroll]
        for i in 0..BURST * slots {
            sums[i] = zero::<F, N>();
        }
        for k in 0..n {
            let f_value = work.v[index.at(k)];
            #[unroll]
            for i in 0..BURST * slots {
                let (row, slot) = (top + i / slots, i % slots);
                let (x, y) = (work.a[index.cell(row, k)], work.a[index.in_own_row(slot, k)]);
                sums[i] = mul_add(outer(x, y, row, index.own(slot)), f_value, sums[i]);
            }
        }
        #[unroll]
        for i in 0..BURST * slots {
            let (row, col) = (top + i / slots, index.own(i % slots));
            if row < n && col < n {
                output[offset + row * n + col] =
                    select(word == status::OK, sums[i], not_a_number::<F, N>());
            }
        }
    }
}

/// Writes this lane's columns of `z` at their ranks, with unit length and the conventional phase.
#[cube]
fn write_own_columns<F: Real, N: Size>(
    index: &LaneIndex,
    z: &[Entry<F, N>],
    ranks: &Array<usize>,
    vectors: &mut [Entry<F, N>],
    offset: usize,
    n: usize,
    succeeded: bool,
) {
    #[unroll]
    for slot in 0..comptime![index.layout.slots] {
        let col = index.own(slot);
        if col < n {
            let correction = inverse_sqrt::<F>(length_sqr(index, z, col, n));
            let mut pivot = zero::<F, N>();
            let mut pivot_row = 0usize;
            for row in 0..n {
                let entry = scaled(z[index.in_own_col(slot, row)], correction);
                let larger = pivot_size(entry) > pivot_size(pivot);
                pivot = select(larger, entry, pivot);
                pivot_row = select(larger, row, pivot_row);
            }
            let phase = phase_or_nan(pivot, succeeded);
            for row in 0..n {
                let entry = scaled(z[index.in_own_col(slot, row)], correction);
                vectors[offset + row * n + ranks[slot]] =
                    oriented(entry, phase, succeeded && row == pivot_row);
            }
        }
    }
}
