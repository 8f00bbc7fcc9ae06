//! One group's matrix, on its way to being factors.
//!
//! Each unit holds its row in [registers](crate::group::longest_row), or if that is too long one strip of it at a time. No row
//! moves: a unit only tracks the position that its own has got to. The factors gather in shared memory, each row where it
//! came from.

use cubecl::prelude::*;
use eigencube_base::lu::MAX_WEIGHT_SWEEPS;

use super::super::problem::{NO_EXPONENT, settled, shifted_exponent};
use super::super::sinkhorn::{col_weight, has_moved, is_uneven, power_of, row_weight};
use crate::dense::substitution::Square;
use crate::group::{RowGroup, SEGMENT, row_pitch};
use crate::scalar::*;
use crate::view::View;

/// A row's bid to be the pivot ends in these bits, which hold its position. So one reduction finds it, to within a
/// thousandth of the largest entry.
const POSITION_MASK: u32 = 255;
pub(super) const LARGEST_CAPACITY: usize = POSITION_MASK as usize + 1;

#[derive(CubeType)]
pub(super) struct Work<F: Real, N: Size> {
    pub square: Square<F, N>,
    pub row_exponents: Shared<[i32]>,
    pub col_exponents: Shared<[i32]>,
    /// Two pivot rows and their origins, so that one barrier per step is enough.
    pivot_rows: Shared<[Entry<F, N>]>,
    pivot_origins: Shared<[u32]>,
    n: usize,
    /// This unit's row and column of `A`. Surplus units repeat the last, to keep pace with the barriers, and write nothing.
    pub own: usize,
    pub has_row: bool,
    #[cube(comptime)]
    capacity: usize,
    #[cube(comptime)]
    strip: usize,
}

#[cube]
impl<F: Real, N: Size> Work<F, N> {
    pub fn new(
        group: &RowGroup,
        n: usize,
        #[comptime] capacity: usize,
        #[comptime] strip: usize,
    ) -> Work<F, N> {
        let groups = comptime![group.config.groups()];
        Work::<F, N> {
            square: Square::<F, N>::new(group, capacity),
            row_exponents: Shared::<[i32]>::new_slice(comptime![groups * capacity]),
            col_exponents: Shared::<[i32]>::new_slice(comptime![groups * capacity]),
            pivot_rows: Shared::<[Entry<F, N>]>::new_aligned_slice(
                comptime![2 * groups * row_pitch(capacity)],
                16usize,
            ),
            pivot_origins: Shared::<[u32]>::new_slice(comptime![2 * groups]),
            n,
            own: min(group.row, n - 1),
            has_row: group.row < n,
            capacity,
            strip,
        }
    }

    pub fn equilibrate(&mut self, group: &RowGroup) {
        let (own, end) = (self.own, select(self.has_row, self.n, 0usize));
        let mut largest = 0u32;
        for col in 0..end {
            largest = max(largest, entry_magnitude(self.square.get(own, col)));
        }
        if self.has_row {
            self.row_exponents[group.slot(own)] = exponent::<F>(largest);
        }
        sync_cube();
        let mut power = NO_EXPONENT.runtime();
        for row in 0..end {
            power = max(
                power,
                shifted_exponent(self.square.get(row, own), self.row_exponents[group.slot(row)]),
            );
        }
        for row in 0..end {
            let entry = shifted(
                self.square.get(row, own),
                -self.row_exponents[group.slot(row)] - settled(power),
            );
            self.square.set(row, own, entry);
        }
        if self.has_row {
            self.col_exponents[group.slot(own)] = settled(power);
        }
        sync_cube();
    }

    /// The weights pass through the memory of the pivot rows. A group that has settled keeps pace, and changes nothing.
    pub fn weigh_rows(&mut self, group: &mut RowGroup) {
        let (own, end) = (self.own, select(self.has_row, self.n, 0usize));
        let (of_row, of_col) = (group.slot(own), group.slot(own + comptime![self.capacity]));
        let given = self.row_exponents[of_row];
        let top = group.greatest((given - NO_EXPONENT) as u32) as i32 + NO_EXPONENT;
        let mut moves =
            group.greatest(u32::cast_from(is_uneven(given, top, self.col_exponents[of_row])));
        let mut weight = F::new(1.0);
        let mut sweeps = 0u32;
        while group.any_in_cube(moves != 0 && sweeps < MAX_WEIGHT_SWEEPS) {
            if self.has_row {
                self.pivot_rows[of_row] = from_real::<F, N>(weight);
            }
            sync_cube();
            let mut sum = F::new(0.0);
            for row in 0..end {
                sum = fma(
                    re(self.pivot_rows[group.slot(row)]),
                    l1_size(self.square.get(row, own)),
                    sum,
                );
            }
            if self.has_row {
                self.pivot_rows[of_col] = from_real::<F, N>(col_weight::<F>(sum));
            }
            sync_cube();
            sum = F::new(0.0);
            for col in 0..end {
                let other = self.pivot_rows[group.slot(col + comptime![self.capacity])];
                sum = fma(re(other), l1_size(self.square.get(own, col)), sum);
            }
            let next = select(moves != 0, row_weight::<F>(sum), weight);
            moves = group.greatest(u32::cast_from(has_moved::<F>(weight, next)));
            weight = next;
            sweeps += 1;
        }
        let power = power_of::<F>(weight);
        if power != 0 {
            self.row_exponents[of_row] = given - power;
            for col in 0..end {
                let entry = scaled(self.square.get(own, col), two_to::<F>(power));
                self.square.set(own, col, entry);
            }
        }
        sync_cube();
    }

    pub fn reverse_columns_if(&mut self, reverses: bool) {
        let (own, last) = (self.own, self.n - 1);
        for col in 0..select(reverses && self.has_row, self.n / 2, 0usize) {
            let (left, right) = (self.square.get(own, col), self.square.get(own, last - col));
            self.square.set(own, col, right);
            self.square.set(own, last - col, left);
        }
        sync_cube();
    }

    /// Returns the position of this unit's row, the number of interchanges, the largest magnitude in `U` and the number
    /// of zero pivots.
    pub fn eliminate(&mut self, group: &mut RowGroup) -> (usize, usize, u32, u32) {
        let (strip, n) = (comptime![self.strip], self.n);
        let is_one_strip = comptime![self.strip == self.capacity];
        let mut position = group.row;
        let mut interchanges = 0usize;
        let mut largest = 0u32;
        let mut zeros = 0u32;
        #[unroll(is_one_strip)]
        for index in 0..comptime![self.capacity.div_ceil(self.strip)] {
            let (first, end) = (index * strip, min(n, (index + 1) * strip));
            let mut row = Array::<Entry<F, N>>::new(strip);
            // Columns beyond the last hold anything, and never reach the front.
            #[unroll]
            for col in 0..strip {
                row[col] =
                    self.square.get(self.own, min(first + col, comptime![self.capacity - 1]));
            }
            if comptime![!is_one_strip] {
                // The steps of the strips before.
                for k in 0..select(first < n, first, 0usize) {
                    let start = self.post(&*group, &row, k, position == k);
                    largest = max(largest, self.store_upper(&*group, k, first, end));
                    let multiplier = self.square.get(self.own, k);
                    #[unroll]
                    for col in 0..strip {
                        row[col] = mul_add(-multiplier, self.pivot_rows[start + col], row[col]);
                    }
                }
            }

            for k in first..end {
                let bid = (magnitude::<F>(l1_size(row[0])) | 0x8000_0000u32 | POSITION_MASK)
                    - position as u32;
                let best =
                    group.greatest_before_barrier(select(self.has_row && position >= k, bid, 0u32));
                let chosen = (POSITION_MASK - (best & POSITION_MASK)) as usize;
                let start = self.post(&*group, &row, k, position == chosen);
                interchanges += usize::cast_from(chosen != k);
                position = select(position == chosen, k, select(position == k, chosen, position));

                let pivot = self.pivot_rows[start];
                let multiplier = Divisor::<F, N>::pivot(pivot).divide(row[0]);
                zeros += u32::cast_from(is_zero(pivot));
                if self.has_row && position > k {
                    self.square.set(self.own, k, multiplier);
                }
                largest = max(largest, self.store_upper(&*group, k, k, end));
                #[unroll]
                for segment in 0..comptime![strip.div_ceil(SEGMENT)] {
                    let left = comptime![segment * SEGMENT];
                    if comptime![left == 0] || left + k < end {
                        #[unroll]
                        for col in comptime![left.max(1)]..comptime![strip.min(left + SEGMENT)] {
                            row[col - 1] =
                                mul_add(-multiplier, self.pivot_rows[start + col], row[col]);
                        }
                    }
                }
            }
        }
        sync_cube();
        (position, interchanges, group.greatest(largest), zeros)
    }

    /// Where the pivot row of step `k` starts.
    fn pivot_start(&self, group: &RowGroup, k: usize) -> usize {
        group.slot(k % 2) * comptime![row_pitch(self.capacity)]
    }

    /// The unit whose `row` `is_pivot` in step `k` copies it to shared memory. This ends with a barrier, and returns its start.
    fn post(
        &mut self,
        group: &RowGroup,
        row: &Array<Entry<F, N>>,
        k: usize,
        is_pivot: bool,
    ) -> usize {
        let start = self.pivot_start(group, k);
        if is_pivot {
            #[unroll]
            for col in 0..comptime![self.strip] {
                self.pivot_rows[start + col] = row[col];
            }
            self.pivot_origins[group.slot(k % 2)] = self.own as u32;
        }
        sync_cube();
        start
    }

    /// Copies what was posted in step `k` to the columns of `U` from `first` to `end`. Returns the magnitude of this unit's part.
    fn store_upper(&mut self, group: &RowGroup, k: usize, first: usize, end: usize) -> u32 {
        let mut size = 0u32;
        if first + group.row < end {
            let entry = self.pivot_rows[self.pivot_start(group, k) + group.row];
            self.square.set(
                self.pivot_origins[group.slot(k % 2)] as usize,
                first + group.row,
                entry,
            );
            size = entry_magnitude(entry);
        }
        size
    }

    /// This unit's row of the factors, whichever row of them that is.
    pub fn own_row(&self) -> View {
        View {
            offset: self.square.view.index(self.own, 0usize),
            matrix_stride: 0,
            row_stride: 0,
            col_stride: self.square.view.col_stride,
            conjugate: 0,
        }
    }
}
