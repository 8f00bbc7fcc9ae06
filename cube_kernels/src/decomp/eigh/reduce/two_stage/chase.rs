//! From a band to a tridiagonal, by chasing bulges: Lang, "A parallel algorithm for reducing symmetric banded matrices to tridiagonal
//! form", SISC 14 (1993).
//!
//! Sweep `s` clears column `s`. It cuts the rows after `s` into blocks of `BAND`, and a cube holds each diagonal block with the one to
//! its left. That cube takes the reflector of the one before, and [sends](crate::group::grid_exchange) its own to the one after. In the
//! next sweep the blocks start a row later, so it also sends its first row back.
//!
//! No entry moves within a cube. The new last row and column take the places of the old first ones.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use crate::decomp::eigh::tridiagonal::{Diagonals, Tridiagonal};
use crate::dense::householder::larfg;
use crate::device::{Gpu, cube_dim, cube_pos, resident, unit_by_plane};
use crate::group::grid_exchange::{Exchange, Stall, words_of};
use crate::group::{LaneGroup, total};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The subdiagonals of the band.
pub(super) const BAND: usize = 64;
/// The units that share a row or a column, and the entries that each takes.
const PARTS: usize = 4;
const RUN: usize = BAND / PARTS;
const UNITS: usize = PARTS * BAND;
/// The most that can be counted on to run at once, if shared memory allows.
pub(super) const CUBES_PER_MULTIPROCESSOR: usize = 2;
/// It is odd, so that a column spreads over the banks.
const PITCH: usize = BAND + 1;

// What a cube sends in a sweep.
/// Its reflector, with `τ` in the place of the leading one.
const REFLECTOR: usize = 0;
/// The first row of its left block, and then the first entry of its diagonal one.
const ROW: usize = BAND;
const CORNER: usize = 2 * BAND;
const MESSAGE: usize = 2 * BAND + 1;

/// For each matrix.
pub(super) fn cubes(order: usize) -> usize {
    (order - 1).div_ceil(BAND)
}

pub(super) fn shared_bytes(dtype: Dtype) -> usize {
    (2 * BAND * PITCH + 6 * UNITS) * dtype.entry_bytes()
}

/// The sweeps that the cubes before this `rank` take part in, together.
#[cube]
fn sweeps_before(rank: usize, n: usize) -> usize {
    rank * (2 * (n - 1) + BAND - rank * BAND) / 2
}

/// Fills the `tridiagonal` from the band in the upper triangle of `a`.
pub(super) fn reduce<F: Real>(gpu: &Gpu, stall: &Stall, a: &Matrices, tridiagonal: &Tridiagonal) {
    let batch = a.batch();
    let (n, cubes) = (batch.order, cubes(batch.order));
    let messages = batch.count * sweeps_before(cubes, n);
    // SAFETY: every buffer was allocated for `batch`, and a cube stops when its blocks leave the matrix.
    unsafe {
        chase_bulges::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count * cubes),
            cube_dim(UNITS),
            batch.dtype.parts(),
            a.arg(),
            tridiagonal.diagonals_arg::<F>(),
            stall.exchange(gpu, messages * MESSAGE * batch.dtype.entry_bytes()),
            cubes,
            gpu.limits.plane,
        );
    }
}

/// The sum of a line's share from each of so many `parts`.
#[cube]
pub(super) fn line_total<F: Real, N: Size>(
    shares: &[Entry<F, N>],
    line: usize,
    #[comptime] parts: usize,
) -> Entry<F, N> {
    let mut sum = shares[line];
    #[unroll]
    for part in 1..parts {
        sum += shares[part * BAND + line];
    }
    sum
}

/// An entry of the Hermitian band that the upper triangle holds, and zero beyond it. An index before the matrix wraps.
#[cube]
fn band_entry<F: Real, N: Size>(
    a: &Operand<F, N>,
    matrix: usize,
    i: usize,
    j: usize,
) -> Entry<F, N> {
    let mut entry = zero::<F, N>();
    if max(i, j) < a.rows && max(i, j) - min(i, j) <= BAND {
        entry = a.view.matrix(matrix).adjoint().read_hermitian(&a.entries, i, j);
    }
    entry
}

#[cube(launch_unchecked)]
fn chase_bulges<F: Real, N: Size>(
    a: Operand<F, N>,
    output: &mut Diagonals<F>,
    exchange: &mut Exchange,
    cubes: usize,
    #[comptime] plane: usize,
) {
    let (matrix, rank, n) = (cube_pos() / cubes, cube_pos() % cubes, a.rows);
    if matrix >= a.count {
        terminate!();
    }
    resident(CUBES_PER_MULTIPROCESSOR);
    let (planes, words) = (UNITS / plane, words_of::<F, N>());
    let mut left = Shared::<[Entry<F, N>]>::new_slice(comptime![BAND * PITCH]);
    let mut diagonal = Shared::<[Entry<F, N>]>::new_slice(comptime![BAND * PITCH]);
    // The reflector before is `(τ, u)`, and this cube's is `v`. With `y = τ·left·u`, the first makes `left − y uᴴ`. The second makes
    // `diagonal − v wᴴ − w vᴴ`.
    let mut u = Shared::<[Entry<F, N>]>::new_aligned_slice(BAND, 16usize);
    let mut y = Shared::<[Entry<F, N>]>::new_aligned_slice(BAND, 16usize);
    let mut v = Shared::<[Entry<F, N>]>::new_aligned_slice(BAND, 16usize);
    let mut w = Shared::<[Entry<F, N>]>::new_aligned_slice(BAND, 16usize);
    let mut of_left = Shared::<[Entry<F, N>]>::new_slice(UNITS);
    let mut of_diagonal = Shared::<[Entry<F, N>]>::new_slice(UNITS);
    // That `τ`, and the first entry of the column that is cleared.
    let mut scalars = Shared::<[Entry<F, N>]>::new_slice(2usize);
    let mut tails = Shared::<[F]>::new_slice(planes);
    let mut forms = Shared::<[F]>::new_slice(planes);
    let (group, unit, nothing) =
        (LaneGroup::full_plane(plane), unit_by_plane(plane), zero::<F, N>());
    let (line, part, top) = (unit % BAND, unit / BAND, 1 + rank * BAND);

    for i in part * RUN..(part + 1) * RUN {
        left[i * PITCH + line] = band_entry(&a, matrix, top + i, top + line - BAND);
        diagonal[i * PITCH + line] = band_entry(&a, matrix, top + i, top + line);
    }
    if rank == 0 && unit == 0 {
        output.diagonal[matrix * n] = re(a.read(matrix, 0usize, 0usize));
        output.off[matrix * n + n - 1] = F::new(0.0);
    }
    let own_messages = matrix * sweeps_before(cubes, n) + sweeps_before(rank, n);

    for sweep in 0..n - top {
        let (first, last) = (sweep % BAND, (sweep + BAND - 1) % BAND);
        let sent = (own_messages + sweep) * MESSAGE;
        sync_cube();
        // One part waits for each of the row, the corner and the reflector.
        let from_after = sent + (n - top - 1) * MESSAGE + select(part == 0, ROW + line, CORNER);
        let from_before = sent - (n - top + BAND) * MESSAGE + REFLECTOR + line;
        let takes_row = sweep > 0 && (part == 0 || (part == 1 && line == last));
        let mut entry = nothing;
        if (takes_row && sweep + top + BAND <= n) || (part == 2 && rank > 0) {
            entry = exchange.receive::<F, N>(select(part == 2, from_before, from_after) * words);
        }
        if part == 2 {
            u[line] = select(line == first, from_real::<F, N>(F::new(1.0)), entry);
            if line == first {
                scalars[0] = entry;
            }
        } else if takes_row && line != last {
            left[line * PITCH + last] = diagonal[line * PITCH + last];
            left[last * PITCH + line] = nothing;
            diagonal[line * PITCH + last] = conj(entry);
            diagonal[last * PITCH + line] = entry;
        } else if takes_row && part == 0 {
            left[last * PITCH + last] = entry;
        } else if takes_row {
            diagonal[last * PITCH + last] = entry;
        }
        sync_cube();

        let mut product = nothing;
        #[unroll]
        for j in 0..RUN {
            product = mul_add(left[line * PITCH + part * RUN + j], u[part * RUN + j], product);
        }
        of_left[unit] = product;
        sync_cube();
        // The first cube has no reflector before it, and clears the column that has just left its diagonal block.
        let own_y = mul(line_total(&of_left, line, PARTS), scalars[0]);
        let x = left[line * PITCH + select(rank == 0, last, first)] - own_y;
        if part == 0 {
            y[line] = own_y;
            if line == first {
                scalars[1] = x;
            }
        }
        group.post_sum::<F>(
            select(part == 0 && line != first, norm_sqr(x), F::new(0.0)),
            &mut tails,
        );
        sync_cube();

        let reflector = larfg(scalars[1], total::<F>(&tails, planes));
        let own_v = select(line == first, from_real::<F, N>(F::new(1.0)), mul(x, reflector.scale));
        if part == 0 {
            exchange.send(
                (sent + REFLECTOR + line) * words,
                select(line == first, reflector.tau, own_v),
            );
        } else if part == 1 {
            v[line] = own_v;
        }
        sync_cube();

        let own_u = conj(u[line]);
        let mut column = Array::<Entry<F, N>>::new(RUN);
        let mut left_share = nothing;
        let mut diagonal_share = nothing;
        #[unroll]
        for r in 0..RUN {
            let i = part * RUN + r;
            column[r] = mul_add(-y[i], own_u, left[i * PITCH + line]);
            left_share = mul_add(conj(v[i]), column[r], left_share);
            diagonal_share = mul_add(conj(diagonal[i * PITCH + line]), v[i], diagonal_share);
        }
        let in_first_row = mul_add(-y[first], own_u, left[first * PITCH + line]);
        let corner = re(diagonal[first * PITCH + first]);
        of_left[unit] = left_share;
        of_diagonal[unit] = diagonal_share;
        group.post_sum::<F>(real_dot(own_v, diagonal_share), &mut forms);
        sync_cube();

        let weight = mul(conj(reflector.tau), line_total(&of_left, line, PARTS));
        let shift = F::new(-0.5) * norm_sqr(reflector.tau) * total::<F>(&forms, planes);
        let own_w =
            scaled_add(own_v, shift, mul(line_total(&of_diagonal, line, PARTS), reflector.tau));
        if part == 0 {
            let entry =
                select(line == first, from_real::<F, N>(reflector.beta), in_first_row - weight);
            exchange.send((sent + ROW + line) * words, entry);
        } else if part == 1 {
            w[line] = own_w;
            if line == first {
                let corner = fma(F::new(-2.0), re(own_w), corner);
                exchange.send((sent + CORNER) * words, from_real::<F, N>(corner));
                if rank == 0 {
                    output.diagonal[matrix * n + sweep + 1] = corner;
                    output.off[matrix * n + sweep] = reflector.beta;
                }
            }
        }
        sync_cube();
        #[unroll]
        for r in 0..RUN {
            let i = part * RUN + r;
            left[i * PITCH + line] = mul_add(-v[i], weight, column[r]);
            let entry = mul_add(-v[i], conj(own_w), diagonal[i * PITCH + line]);
            diagonal[i * PITCH + line] = mul_add(-w[i], conj(own_v), entry);
        }
    }
}
