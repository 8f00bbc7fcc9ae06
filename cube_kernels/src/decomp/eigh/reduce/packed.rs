//! Tridiagonalisation by one cube, with the lower triangle packed in shared memory.
//!
//! Row `i` starts at the triangular number `i(i + 1)/2`. Those of 32 aligned rows differ modulo 32,
//! so units that own consecutive rows never conflict.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::cube_output::{Output, cube_largest};
use crate::dense::householder::{larfg, reflected, shift_term};
use crate::device::{anchor, unit_by_plane};
use crate::group::{LaneGroup, total};
use crate::scalar::*;
use crate::view::View;

/// Entries that a unit loads before it stores any, since the compiler cannot reorder the two.
const BURST: usize = 4;

/// A cube with `slices` units for each of up to `capacity` rows. They take the row's columns in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    pub plane: usize,
    pub capacity: usize,
    pub slices: usize,
}

impl Packing {
    pub fn units(self) -> usize {
        self.capacity * self.slices
    }

    fn triangle_len(self) -> usize {
        self.capacity * (self.capacity + 1) / 2
    }

    fn planes_per_slice(self) -> usize {
        self.capacity / self.plane
    }

    pub fn shared_bytes(self, dtype: Dtype) -> usize {
        (self.triangle_len() + self.units() + 2 * self.capacity) * dtype.entry_bytes()
            + 2 * self.planes_per_slice() * dtype.scalar_bytes()
            + self.units() / self.plane * size_of::<u32>()
    }
}

#[cube]
fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

/// Three barriers per column: the product runs on the unscaled column, alongside its norm.
#[cube]
pub(super) fn reduce<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: &View,
    output: &mut Output<F, N>,
    n: usize,
    #[comptime] packing: Packing,
) {
    let capacity = packing.capacity;
    let planes = packing.planes_per_slice();
    let mut a = Shared::<[Entry<F, N>]>::new_slice(packing.triangle_len());
    let mut partial_products = Shared::<[Entry<F, N>]>::new_slice(packing.units());
    let mut v = Shared::<[Entry<F, N>]>::new_slice(capacity);
    let mut p = Shared::<[Entry<F, N>]>::new_slice(capacity);
    let mut partial_tails = Shared::<[F]>::new_slice(planes);
    let mut partial_shifts = Shared::<[F]>::new_slice(planes);

    let group = LaneGroup::full_plane(packing.plane);
    let unit = unit_by_plane(packing.plane);
    let row = unit % capacity;
    let slice = unit / capacity;
    let magnitude = load(input, view, &mut a, n, packing);
    output.begin(magnitude, n);

    for k in 0..n - 1 {
        let active = row > k && row < n;
        let mut x = zero::<F, N>();
        let mut product = zero::<F, N>();
        if active {
            x = select(row > k + 1, a[row_start(row) + k], zero::<F, N>());
            product = times_tail(&a, row, k, slice, n, packing.slices);
        }
        partial_products[unit] = product;
        if slice == 0 {
            group.post_sum::<F>(norm_sqr(x), &mut partial_tails);
        }
        sync_cube();

        if slice == 0 {
            let h = larfg(a[row_start(k + 1) + k], total::<F>(&partial_tails, planes));
            #[unroll]
            for other in 1..packing.slices {
                product += partial_products[other * capacity + row];
            }
            let v_row = mul_add(x, h.scale, kronecker::<F, N>(row, k + 1));
            let mut p_row = zero::<F, N>();
            if active {
                p_row = mul(mul_add(product, h.scale, a[row_start(row) + k + 1]), h.tau);
            }
            v[row] = v_row;
            p[row] = p_row;
            group.post_sum::<F>(shift_term(h.tau, p_row, v_row), &mut partial_shifts);
            output.put_reflector_entry(k, row, v_row, n);
            if row == k {
                output.put_scalars(k, &h, n);
            }
        }
        sync_cube();

        if active {
            let shift = total::<F>(&partial_shifts, planes);
            update_row(&mut a, &v, &p, shift, row, k + 1 + slice, packing.slices);
        }
        sync_cube();
    }

    if slice == 0 && row < n {
        output.put_diagonal(row, a[row_start(row) + row], n);
    }
}

/// Packs the normalised lower triangle into `a`, and returns its largest magnitude.
#[cube]
fn load<F: Real, N: Size>(
    input: &[Entry<F, N>],
    view: &View,
    a: &mut [Entry<F, N>],
    n: usize,
    #[comptime] packing: Packing,
) -> u32 {
    let unit = UNIT_POS as usize;
    let col = unit % packing.capacity;
    let first_row = unit / packing.capacity;

    let mut largest = 0u32;
    for row in range_stepped(first_row, n, packing.slices) {
        let entry = view.read_lower(input, row, min(col, row));
        largest = max(largest, entry_magnitude(entry));
        if col <= row {
            a[row_start(row) + col] = entry;
        }
    }
    let largest = cube_largest(largest, packing.units(), packing.plane);
    for row in range_stepped(first_row, n, packing.slices) {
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
        let other = row_start(col);
        let stored = a[select(col <= row, own + col, other + row)];
        sum = mul_add(select(col <= row, stored, conj(stored)), a[other + k], sum);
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
        let (start, cell) = (anchor(start), anchor(own + start));
        #[unroll]
        for step in 0..BURST {
            let col = start + step * slices;
            if col <= row {
                let entry = reflected(a[cell + step * slices], v_row, q_row, v[col], p[col]);
                updated[step] = select(col == row, real_part(entry), entry);
            }
        }
        #[unroll]
        for step in 0..BURST {
            if start + step * slices <= row {
                a[cell + step * slices] = updated[step];
            }
        }
    }
}
