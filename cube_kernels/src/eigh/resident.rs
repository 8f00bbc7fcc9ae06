//! Tridiagonalisation by one cube, with the lower triangle packed in shared memory.
//!
//! Row `i` starts at the triangular number `i(i + 1)/2`. Those of 32 aligned rows differ modulo 32,
//! so units that own consecutive rows never conflict.

use cubecl::prelude::*;

use super::Problem;
use super::tridiagonal::Reduced;
use crate::gpu::cube_dim;
use crate::householder::{reflected, reflector, shift_term};
use crate::matrices::View;
use crate::scalar::*;
use crate::team::{Team, total};
use crate::{Dtype, Gpu, status};

/// Entries that a unit loads before it stores any, since the compiler cannot reorder the two.
const BURST: usize = 4;

/// A cube with `slices` units for each of up to `capacity` rows. They take the row's columns in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Residence {
    pub(super) plane: usize,
    pub(super) capacity: usize,
    pub(super) slices: usize,
}

impl Residence {
    fn units(self) -> usize {
        self.capacity * self.slices
    }

    fn triangle_len(self) -> usize {
        self.capacity * (self.capacity + 1) / 2
    }

    fn planes_per_slice(self) -> usize {
        self.capacity / self.plane
    }

    pub(super) fn shared_bytes(self, dtype: Dtype) -> usize {
        (self.triangle_len() + self.units() + 2 * self.capacity) * dtype.entry_bytes()
            + 2 * self.planes_per_slice() * dtype.scalar_bytes()
            + self.units() / self.plane * size_of::<u32>()
    }
}

pub(super) fn reduce<F: Real>(gpu: &Gpu, residence: Residence, problem: &Problem) -> Reduced {
    let batch = problem.batch;
    let reduced = Reduced::alloc::<F>(gpu, batch);
    let Reduced { tridiagonal, reflectors } = &reduced;
    // SAFETY: `eigh_with` checked the input, and that `residence` holds its order. The rest was
    // just allocated for `batch`.
    unsafe {
        reduce_resident::launch_unchecked::<F>(
            &gpu.client,
            gpu.cubes(batch.count),
            cube_dim(residence.units()),
            batch.dtype.parts(),
            problem.lower.buffer.arg::<F>(),
            problem.lower.view(),
            tridiagonal.diagonal.arg::<F>(),
            tridiagonal.off.arg::<F>(),
            tridiagonal.largest.arg::<u32>(),
            tridiagonal.progress.arg::<u32>(),
            reflectors.rows.arg::<F>(),
            reflectors.taus.arg::<F>(),
            batch.count,
            batch.order,
            reflectors.panels.reflectors(),
            residence,
        );
    }
    reduced
}

#[cube]
fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Three barriers per column: the product runs on the unscaled column, alongside its norm.
#[cube(launch_unchecked)]
fn reduce_resident<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: View,
    diagonal: &mut [F],
    off: &mut [F],
    largest: &mut [u32],
    progress: &mut [u32],
    reflectors: &mut [Entry<F, N>],
    taus: &mut [Entry<F, N>],
    count: usize,
    n: usize,
    reflector_count: usize,
    #[comptime] residence: Residence,
) {
    let matrix = CUBE_POS;
    if matrix >= count {
        terminate!();
    }
    let capacity = residence.capacity;
    let planes = residence.planes_per_slice();
    let mut a = Shared::<[Entry<F, N>]>::new_slice(residence.triangle_len());
    let mut partial_products = Shared::<[Entry<F, N>]>::new_slice(residence.units());
    let mut v = Shared::<[Entry<F, N>]>::new_slice(capacity);
    let mut p = Shared::<[Entry<F, N>]>::new_slice(capacity);
    let mut partial_tails = Shared::<[F]>::new_slice(planes);
    let mut partial_shifts = Shared::<[F]>::new_slice(planes);

    let team = Team::whole_plane(residence.plane);
    let unit = UNIT_POS as usize;
    let row = unit % capacity;
    let slice = unit / capacity;
    let magnitude = load(input, &view.matrix(matrix), &mut a, n, residence);

    for k in 0..n - 1 {
        let active = row > k && row < n;
        let mut x = zero::<F, N>();
        let mut product = zero::<F, N>();
        if active {
            x = select(row > k + 1, a[row_start(row) + k], zero::<F, N>());
            product = times_tail(&a, row, k, slice, n, residence.slices);
        }
        partial_products[unit] = product;
        if slice == 0 {
            team.post_sum::<F>(norm_sqr(x), &mut partial_tails);
        }
        sync_cube();

        if slice == 0 {
            let h = reflector(a[row_start(k + 1) + k], total::<F>(&partial_tails, planes));
            #[unroll]
            for other in 1..residence.slices {
                product += partial_products[other * capacity + row];
            }
            let v_row = mul_add(x, h.scale, kronecker::<F, N>(row, k + 1));
            let mut p_row = zero::<F, N>();
            if active {
                p_row = mul(mul_add(product, h.scale, a[row_start(row) + k + 1]), h.tau);
            }
            v[row] = v_row;
            p[row] = p_row;
            team.post_sum::<F>(shift_term(h.tau, p_row, v_row), &mut partial_shifts);
            if row < n {
                reflectors[(matrix * reflector_count + k) * n + row] = v_row;
            }
            if row == k {
                off[matrix * n + k] = h.beta;
                taus[matrix * reflector_count + k] = h.tau;
            }
        }
        sync_cube();

        if active {
            let shift = total::<F>(&partial_shifts, planes);
            update_row(&mut a, &v, &p, shift, row, k + 1 + slice, residence.slices);
        }
        sync_cube();
    }

    if slice == 0 && row < n {
        diagonal[matrix * n + row] = re(a[row_start(row) + row]);
        for k in n - 1..reflector_count {
            reflectors[(matrix * reflector_count + k) * n + row] = zero::<F, N>();
        }
    }
    if unit == 0 {
        off[matrix * n + n - 1] = F::new(0.0);
        largest[matrix] = magnitude;
        progress[matrix] = status::OK;
        for k in n - 1..reflector_count {
            taus[matrix * reflector_count + k] = zero::<F, N>();
        }
    }
}

/// Packs the normalised lower triangle into `a`, and returns its largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: &View,
    a: &mut [Entry<F, N>],
    n: usize,
    #[comptime] residence: Residence,
) -> u32 {
    let planes = residence.units() / residence.plane;
    let mut partial = Shared::<[u32]>::new_slice(planes);
    let unit = UNIT_POS as usize;
    let col = unit % residence.capacity;
    let first_row = unit / residence.capacity;

    let mut largest = 0u32;
    for row in range_stepped(first_row, n, residence.slices) {
        let entry = view.read_lower(input, row, min(col, row));
        largest = max(largest, entry_magnitude(entry));
        if col <= row {
            a[row_start(row) + col] = entry;
        }
    }
    let team = Team::whole_plane(residence.plane);
    let in_plane = team.greatest::<u32>(largest);
    if team.leads() {
        partial[unit / residence.plane] = in_plane;
    }
    sync_cube();
    for plane in 0..planes {
        largest = max(largest, partial[plane]);
    }
    for row in range_stepped(first_row, n, residence.slices) {
        if col <= row {
            a[row_start(row) + col] = normalize(a[row_start(row) + col], largest);
        }
    }
    sync_cube();
    largest
}

/// This slice's share of row `row` times the entries of column `k` below the subdiagonal.
#[cube]
fn times_tail<F: Real, N: Size>(
    a: &[Entry<F, N>],
    row: usize,
    k: usize,
    slice: usize,
    n: usize,
    #[comptime] slices: usize,
) -> Entry<F, N> {
    let own = row_start(row);
    let mut sum = zero::<F, N>();
    for col in range_stepped(k + 2 + slice, n, slices) {
        let mirrored = row_start(col);
        let stored = a[select(col <= row, own + col, mirrored + row)];
        sum = mul_add(select(col <= row, stored, conj(stored)), a[mirrored + k], sum);
    }
    sum
}

/// Reflects every `slices`-th entry of a row, from column `first` to the diagonal.
#[cube]
fn update_row<F: Real, N: Size>(
    a: &mut [Entry<F, N>],
    v: &[Entry<F, N>],
    p: &[Entry<F, N>],
    shift: F,
    row: usize,
    first: usize,
    #[comptime] slices: usize,
) {
    let own = row_start(row);
    let v_row = v[row];
    let q_row = scaled_add(v_row, shift, p[row]);
    let mut updated = Array::<Entry<F, N>>::new(BURST);
    for start in range_stepped(first, row + 1, BURST * slices) {
        #[unroll]
        for step in 0..BURST {
            let col = start + step * slices;
            if col <= row {
                let entry = reflected(a[own + col], v_row, q_row, v[col], p[col]);
                updated[step] = select(col == row, real_part(entry), entry);
            }
        }
        #[unroll]
        for step in 0..BURST {
            let col = start + step * slices;
            if col <= row {
                a[own + col] = updated[step];
            }
        }
    }
}
