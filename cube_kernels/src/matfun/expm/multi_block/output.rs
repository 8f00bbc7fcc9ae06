//! The result, from the copy where each matrix's squarings ended, and its status.

use cubecl::prelude::*;
use eigencube_base::expm::most_error_octaves;
use eigencube_base::status;

use super::super::problem::{Output, Problem};
use super::super::squaring::has_digits;
use super::dual::Split;
use super::entrywise::{self, ENTRIES, Share};
use crate::device::{Buffer, Gpu, flat_pos};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::Dims;

pub(super) fn write_output<F: Real>(
    gpu: &Gpu,
    problem: &Problem,
    [even, odd]: &[Split; 2],
    squarings: &Buffer,
    most_squarings: usize,
) -> Buffer {
    let (batch, is_derivative) = (problem.batch(), problem.direction().is_some());
    let output = gpu.alloc::<F>(batch.scalars());
    // SAFETY: every buffer was allocated for `batch`, or checked against it by the entry points.
    unsafe {
        if !is_derivative && most_squarings > most_error_octaves(F::PRECISION) as usize {
            check_errors::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows()),
                gpu.flat_dim(),
                ErrorsLaunch::new(odd.errors.arg::<F>(), squarings.arg::<u32>()),
                problem.status.arg::<u32>(),
                Dims::of(batch),
            );
        }
        write_entries::launch_unchecked::<F>(
            &gpu.client,
            entrywise::cubes(gpu, batch),
            gpu.flat_dim(),
            batch.dtype.parts(),
            CopiesLaunch::new(
                even.f.last().buffer().arg::<F>(),
                odd.f.last().buffer().arg::<F>(),
                even.d.arg::<F>(),
                odd.d.arg::<F>(),
                squarings.arg::<u32>(),
                most_squarings as u32,
                Dims::of(batch),
            ),
            problem.output_arg(&output),
            is_derivative,
        );
        if !is_derivative {
            blank_failures::launch_unchecked::<F>(
                &gpu.client,
                gpu.flat_cubes(batch.total_rows() * gpu.limits.plane),
                gpu.flat_dim(),
                batch.dtype.parts(),
                problem.output_arg(&output),
                Dims::of(batch),
                gpu.limits.plane,
            );
        }
    }
    output
}

/// The error of each diagonal entry, which is written only for a matrix that has been squared.
#[derive(CubeType, CubeLaunch)]
struct Errors<F: Real> {
    of_rows: Box<[F]>,
    squarings: Box<[u32]>,
}

/// A report of overflow may still override this one.
#[cube(launch_unchecked)]
fn check_errors<F: Real>(errors: Errors<F>, status_words: &mut [u32], dims: Dims) {
    let (batch_row, n) = (flat_pos(), dims.n);
    if batch_row < dims.count * n {
        // Units that race here all write the same word, and none reads it.
        if errors.squarings[batch_row / n] > 0 && !has_digits::<F>(errors.of_rows[batch_row]) {
            status_words[batch_row / n] = status::ILL_CONDITIONED;
        }
    }
}

/// The last layer of both [`Split`]s. The parity of a matrix's squarings says which holds its result.
#[derive(CubeType, CubeLaunch)]
struct Copies<F: Real, N: Size> {
    even: Box<[Entry<F, N>]>,
    odd: Box<[Entry<F, N>]>,
    even_d: Box<[F]>,
    odd_d: Box<[F]>,
    squarings: Box<[u32]>,
    /// No more were launched. Only in a captured graph can a matrix need more.
    most_squarings: u32,
    dims: Dims,
}

#[cube(launch_unchecked)]
fn write_entries<F: Real, N: Size>(
    copies: Copies<F, N>,
    output: &mut Output<F, N>,
    #[comptime] is_derivative: bool,
) {
    let (n, share) = (copies.dims.n, Share::new(copies.dims.n));
    let (matrix, row) = (share.matrix, share.row);
    if matrix < copies.dims.count {
        let times = copies.squarings[matrix];
        let (is_even, is_cut_short) = (times & 1 == 0, times > copies.most_squarings);
        let mut entries = Array::<Entry<F, N>>::new(ENTRIES);
        #[unroll]
        for i in 0..ENTRIES {
            entries[i] = if is_even { copies.even[share.at(i)] } else { copies.odd[share.at(i)] };
        }
        #[unroll]
        for i in 0..ENTRIES {
            let mut entry = entries[i];
            if is_derivative {
                entry = select(is_cut_short, not_a_number::<F, N>(), entry);
                entry = select(output.status[matrix] == status::OK, entry, zero::<F, N>());
            } else {
                if row == share.col(i) {
                    let batch_row = matrix * n + row;
                    let d =
                        if is_even { copies.even_d[batch_row] } else { copies.odd_d[batch_row] };
                    entry += from_real::<F, N>(select(times == 0, F::new(1.0), d));
                }
                // Units that race here all write the same word, and none reads it.
                if is_cut_short {
                    output.status[matrix] = status::NOT_CAPTURABLE;
                } else if !is_within(entry, output.largest_value) {
                    output.status[matrix] = status::NON_FINITE;
                }
            }
            output.entries[share.at(i)] = entry;
        }
    }
}

/// A plane per row.
#[cube(launch_unchecked)]
fn blank_failures<F: Real, N: Size>(
    output: &mut Output<F, N>,
    dims: Dims,
    #[comptime] plane: usize,
) {
    let (group, n) = (LaneGroup::full_plane(plane), dims.n);
    let batch_row = group.flat_index();
    if batch_row < dims.count * n {
        if output.status[batch_row / n] != status::OK {
            for col in range_stepped(group.lane, n, group.lanes) {
                output.entries[batch_row * n + col] = not_a_number::<F, N>();
            }
        }
    }
}
