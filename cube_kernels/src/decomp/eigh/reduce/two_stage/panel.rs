//! The QR factorisation of the panel below the band, in the registers of several cubes.
//!
//! A unit holds a run of one column. For each reflector, the cubes [exchange](crate::group::grid_exchange) their shares of its
//! column's products with all the others, and the first also sends the row that is in turn.

use cubecl::prelude::*;
use eigencube_base::{Dtype, Shape};

use super::chase::{BAND, line_total};
use crate::dense::householder::larfg;
use crate::device::{Buffer, Gpu, cube_dim, cube_pos};
use crate::group::grid_exchange::{Exchange, Inbox, Stall, words_of};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

/// The runs of each column in a cube.
const RUNS: usize = 8;
pub(super) const UNITS: usize = RUNS * BAND;
/// The cubes whose shares a unit waits for together.
const BURST: usize = 4;

/// It fills up to half of a unit's registers.
fn run(dtype: Dtype) -> usize {
    (256 / dtype.entry_bytes()).min(32)
}

/// For each matrix, in a panel of so many `rows`.
pub(super) fn cubes(rows: usize, dtype: Dtype) -> usize {
    rows.div_ceil(RUNS * run(dtype))
}

/// Factors the panel with this `adjoint`, which `Rᴴ` overwrites on and below the diagonal. Returns the reflectors, as columns with their
/// zeros and ones, and their taus.
pub(super) fn factor<F: Real>(gpu: &Gpu, stall: &Stall, adjoint: &Matrices) -> (Matrices, Buffer) {
    let shape @ Shape { count, cols: rows, dtype, .. } = adjoint.shape();
    assert_eq!(shape.rows, BAND);
    let (v, taus) =
        (Matrices::alloc(gpu, shape.transposed()), gpu.alloc::<F>(count * BAND * dtype.parts()));
    let cubes = cubes(rows, dtype);
    // SAFETY: the outputs were just allocated for the panel, and the exchange for its cubes.
    unsafe {
        factor_panel::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(count * cubes),
            cube_dim(UNITS),
            dtype.parts(),
            adjoint.arg(),
            OutputLaunch::new(v.buffer().arg::<F>(), taus.arg::<F>()),
            stall.exchange(gpu, count * BAND * (cubes + 1) * BAND * dtype.entry_bytes()),
            cubes,
            run(dtype),
        );
    }
    (v, taus)
}

#[derive(CubeType, CubeLaunch)]
struct Output<F: Real, N: Size> {
    v: Box<[Entry<F, N>]>,
    taus: Box<[Entry<F, N>]>,
}

/// The sum of the entries that lie a multiple of `stride` words from `at`, of which there are so many `terms`.
#[cube]
fn receive_sum<F: Real, N: Size>(
    exchange: &mut Exchange,
    at: usize,
    stride: usize,
    terms: usize,
) -> Entry<F, N> {
    let mut sum = zero::<F, N>();
    for first in range_stepped(0usize, terms, BURST) {
        let mut inbox = Inbox::new(BURST, words_of::<F, N>());
        #[unroll]
        for term in 0..BURST {
            inbox.expect(term, first + term < terms);
        }
        exchange.wait(&mut inbox, at + first * stride, stride);
        #[unroll]
        for term in 0..BURST {
            sum += inbox.entry::<F, N>(term);
        }
    }
    sum
}

#[cube(launch_unchecked)]
fn factor_panel<F: Real, N: Size>(
    adjoint: &mut Operand<F, N>,
    output: &mut Output<F, N>,
    exchange: &mut Exchange,
    cubes: usize,
    #[comptime] run: usize,
) {
    let (matrix, rank) = (cube_pos() / cubes, cube_pos() % cubes);
    if matrix >= adjoint.count {
        terminate!();
    }
    // The column in turn, under its first entry. With two copies, a step needs no barrier at its end.
    let mut tails = Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![2 * RUNS * run], 16usize);
    // The shares of the products, and then the row in turn: before the exchange, and after it.
    let mut sent = Shared::<[Entry<F, N>]>::new_slice(comptime![UNITS + BAND]);
    let mut received = Shared::<[Entry<F, N>]>::new_slice(comptime![UNITS + BAND]);
    let (unit, rows, nothing) = (UNIT_POS as usize, adjoint.cols, zero::<F, N>());
    let (col, part, words) = (unit % BAND, unit / BAND, words_of::<F, N>());
    let (view, first_row) = (adjoint.view.matrix(matrix), (rank * RUNS + part) * run);

    let mut own = Array::<Entry<F, N>>::new(run);
    #[unroll]
    for i in 0..run {
        let stored = adjoint.entries[view.index(col, min(first_row + i, rows - 1))];
        own[i] = select(first_row + i < rows, conj(stored), nothing);
    }
    let mut own_scale = nothing;
    for k in 0..BAND {
        let tail = (k % 2 * RUNS + part) * run;
        if col == k {
            #[unroll]
            for i in 0..run {
                tails[tail + i] = select(first_row + i > k, own[i], nothing);
            }
        }
        if first_row <= k && k < first_row + run {
            let mut head = own[0];
            #[unroll]
            for i in 1..run {
                head = select(first_row + i == k, own[i], head);
            }
            sent[UNITS + col] = head;
        }
        sync_cube();
        let mut even = nothing;
        let mut odd = nothing;
        #[unroll]
        for i in 0..run / 2 {
            even = mul_add(conj(tails[tail + 2 * i]), own[2 * i], even);
            odd = mul_add(conj(tails[tail + 2 * i + 1]), own[2 * i + 1], odd);
        }
        sent[unit] = even + odd;
        sync_cube();

        // The first message of a step is the row, and the shares of each cube follow.
        let (start, message) =
            (((matrix * BAND + k) * (cubes + 1) * BAND + col) * words, BAND * words);
        if part == 0 {
            exchange.send(start + (1 + rank) * message, line_total(&sent, col, RUNS));
        } else if part == 1 && rank == 0 {
            exchange.send(start, sent[UNITS + col]);
        }
        sync_cube();
        let terms = (cubes + RUNS - 1 - part) / RUNS;
        received[unit] =
            receive_sum::<F, N>(exchange, start + (1 + part) * message, RUNS * message, terms);
        if part == RUNS - 1 {
            received[UNITS + col] = exchange.receive::<F, N>(start);
        }
        sync_cube();

        let reflector = larfg(received[UNITS + k], re(line_total(&received, k, RUNS)));
        let head = received[UNITS + col];
        let weight = mul(
            conj(reflector.tau),
            mul_add(conj(reflector.scale), line_total(&received, col, RUNS), head),
        );
        if col > k {
            let factor = -mul(weight, reflector.scale);
            #[unroll]
            for i in 0..run {
                own[i] = mul_add(tails[tail + i], factor, own[i]);
            }
        }
        own_scale = select(col == k, reflector.scale, own_scale);
        if rank == 0 && part == 0 && col >= k {
            if k < rows {
                adjoint.entries[view.index(col, k)] =
                    select(col == k, from_real::<F, N>(reflector.beta), conj(head - weight));
            }
            if col == k {
                output.taus[matrix * BAND + k] = reflector.tau;
            }
        }
    }

    #[unroll]
    for i in 0..run {
        let row = first_row + i;
        if row < rows {
            output.v[(matrix * rows + row) * BAND + col] =
                select(row > col, mul(own[i], own_scale), kronecker::<F, N>(row, col));
        }
    }
}
