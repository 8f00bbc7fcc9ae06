//! The factorisation in one launch, with a row in the [registers](crate::group::longest_row) of each unit.
//!
//! The columns are eliminated as in `L D Lᴴ`, and divided by their roots on the way out, so that no step needs one.

use cubecl::prelude::*;
use eigencube_base::{Batch, status};

use crate::dense::substitution::Square;
use crate::device::{Buffer, Gpu, Limits};
use crate::group::{CAPACITIES, RowGroup, RowGroupConfig, SEGMENT, longest_row, row_pitch};
use crate::scalar::*;
use crate::view::{Matrices, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnChip {
    group: RowGroupConfig,
    capacity: usize,
}

impl OnChip {
    /// The smallest that holds the order, if that fits the device.
    pub(super) fn choose(limits: &Limits, Batch { order, dtype, .. }: Batch) -> Option<Self> {
        let capacity = CAPACITIES.into_iter().find(|&capacity| order <= capacity)?;
        let group = RowGroupConfig::new(limits, capacity);
        let entries = group.squares_len(capacity) + 3 * group.groups() * row_pitch(capacity);
        let fits = capacity <= longest_row(limits, dtype)
            && group.fits(limits, entries * dtype.entry_bytes());
        fits.then_some(Self { group, capacity })
    }
}

/// From `a` to `l`.
pub(super) fn factor<F: Real>(gpu: &Gpu, config: OnChip, [a, l]: [&Matrices; 2], status: &Buffer) {
    let batch = a.batch();
    assert!(
        l.batch() == batch && batch.order <= config.capacity && status.len::<u32>() >= batch.count
    );
    // SAFETY: each buffer was just checked against `batch`, and the configuration holds its order.
    unsafe {
        cholesky_on_chip::launch_unchecked::<F>(
            &gpu.client,
            config.group.cubes(gpu, batch.count),
            config.group.dim(),
            batch.dtype.parts(),
            a.arg(),
            OutputLaunch::new(l.arg(), status.arg::<u32>()),
            config,
        );
    }
}

#[derive(CubeType, CubeLaunch)]
struct Output<F: Real, N: Size> {
    l: Operand<F, N>,
    status: Box<[u32]>,
}

/// Half the exponent of a diagonal entry.
#[cube]
pub(super) fn root_exponent<F: Real, N: Size>(diagonal: Entry<F, N>) -> i32 {
    exponent::<F>(magnitude::<F>(re(diagonal))) >> 1
}

#[cube(launch_unchecked)]
fn cholesky_on_chip<F: Real, N: Size>(
    a: Operand<F, N>,
    output: &mut Output<F, N>,
    #[comptime] config: OnChip,
) {
    let mut group = RowGroup::new(config.group);
    let (n, capacity, groups) = (a.rows, config.capacity, config.group.groups());
    // Surplus units repeat the last row or matrix, to keep pace with the barriers, and write nothing.
    let (matrix, row) = (min(group.task(), a.count - 1), min(group.row, n - 1));
    let has_row = group.row < n;
    let mut square = Square::<F, N>::new(&group, capacity);
    square.load(&group, &a.entries, &a.view.matrix(matrix), n);

    let mut scales = Shared::<[F]>::new_slice(comptime![groups * capacity]);
    let power = root_exponent(square.get(row, row));
    let down = two_to::<F>(-power);
    if has_row {
        scales[group.slot(row)] = down;
    }
    sync_cube();
    let mut largest = 0u32;
    if has_row {
        for col in 0..row + 1 {
            let given = select(col == row, real_part(square.get(row, col)), square.get(row, col));
            largest = max(largest, entry_magnitude(given));
            square.set(row, col, scaled(scaled(given, down), scales[group.slot(col)]));
        }
    }
    let is_finite = is_finite::<F>(group.greatest(largest));
    // What lies beyond the diagonal is updated too, but never used.
    let mut own = Array::<Entry<F, N>>::new(capacity);
    #[unroll]
    for col in 0..capacity {
        own[col] = square.get(row, min(row, col));
    }

    let pitch = comptime![row_pitch(capacity)];
    // Two copies of the column, so that one barrier per step is enough.
    let mut columns =
        Shared::<[Entry<F, N>]>::new_aligned_slice(comptime![2 * groups * pitch], 16usize);
    let mut failures = 0u32;
    for k in 0..n {
        let start = group.slot(k % 2) * pitch;
        if has_row && row >= k {
            columns[start + row - k] = own[0];
            square.set(row, k, own[0]);
        }
        sync_cube();
        let pivot = re(columns[start]);
        let is_positive = pivot > F::new(0.0);
        failures += u32::cast_from(!is_positive);
        let multiplier = -divided(own[0], from_real::<F, N>(pivot));
        #[unroll]
        for segment in 0..comptime![capacity.div_ceil(SEGMENT)] {
            let first = comptime![segment * SEGMENT];
            if comptime![first == 0] || first + k < n {
                #[unroll]
                for j in comptime![first.max(1)]..comptime![capacity.min(first + SEGMENT)] {
                    own[j - 1] = mul_add(multiplier, conj(columns[start + j]), own[j]);
                }
            }
        }
    }
    if has_row {
        scales[group.slot(row)] = two_to::<F>(power);
    }
    sync_cube();

    // Each unit now writes a column, so that the stores are consecutive.
    if has_row && matrix == group.task() {
        let (col, succeeded) = (row, is_finite && failures == 0);
        let root = from_real::<F, N>(re(square.get(col, col)).sqrt());
        let (divisor, view) = (Divisor::<F, N>::new(root), output.l.view.matrix(matrix));
        for i in 0..n {
            let entry = select(i == col, root, divisor.divide(square.get(i, col)));
            let entry = select(i >= col, scaled(entry, scales[group.slot(i)]), zero::<F, N>());
            output.l.entries[view.index(i, col)] = select(succeeded, entry, not_a_number::<F, N>());
        }
        if col == 0 {
            let failure = select(is_finite, status::SINGULAR, status::NON_FINITE);
            output.status[matrix] = select(succeeded, status::OK, failure);
        }
    }
}
