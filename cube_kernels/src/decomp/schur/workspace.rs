//! A matrix `H` in shared memory, with the product `Z` of the similarities that it has been through.

use cubecl::prelude::*;
use eigencube_base::Dtype;

use super::int_workspace::FIELDS;
use super::small_reflector::{SmallReflector, Triple};
use crate::dense::householder::larfg;
use crate::dense::quasi_triangular::Standard;
use crate::group::{UnitGroup, UnitGroupConfig};
use crate::scalar::*;
use crate::view::View;

/// Reads of global memory that a unit has under way at once.
const BURST: usize = 6;

/// The rows that a workspace takes: `Z`, `H` and a spare one.
fn workspace_rows(capacity: usize, with_z: bool) -> usize {
    capacity * (1 + usize::from(with_z)) + 1
}

/// The shared memory for one matrix, with its `Z` and its integer workspace.
pub fn shared_bytes(capacity: usize, dtype: Dtype) -> usize {
    (capacity | 1)
        * (workspace_rows(capacity, true) * dtype.entry_bytes() + FIELDS * size_of::<i32>())
}

/// The cells that follow the spare row, so that it has one for each unit of a group that reflects.
pub fn padding(config: UnitGroupConfig) -> usize {
    if can_reflect(config) { config.width.saturating_sub(config.pitch()) } else { 0 }
}

/// A lone unit can, and so can a unit for each row, in whole planes of up to 128.
pub fn can_reflect(UnitGroupConfig { capacity, width, .. }: UnitGroupConfig) -> bool {
    width == 1 || (capacity..=capacity.next_multiple_of(128)).contains(&width)
}

/// `H` follows `Z`, so that a loop over rows can multiply both from the right. The public methods that
/// change it end with a barrier, except `set` and `end_reflection`. Reflections need a group that [`can_reflect`].
#[derive(CubeType)]
pub struct SchurWorkspace<F: Real, N: Size> {
    pub cells: Shared<[Entry<F, N>]>,
    pub h: View,
    pub z: View,
    pub n: usize,
    /// `n`, or zero if `Z` is not wanted.
    pub z_rows: usize,
    pub group: UnitGroup,
    #[cube(comptime)]
    with_z: bool,
}

#[cube]
impl<F: Real, N: Size> SchurWorkspace<F, N> {
    pub fn new(
        n: usize,
        #[comptime] config: UnitGroupConfig,
        #[comptime] with_z: bool,
    ) -> SchurWorkspace<F, N> {
        let group = UnitGroup::new(config);
        let z_rows = n * comptime![usize::from(with_z)];
        let len = comptime![
            workspace_rows(config.capacity, with_z) * config.pitch() * config.groups()
                + padding(config)
        ];
        SchurWorkspace::<F, N> {
            cells: Shared::<[Entry<F, N>]>::new_slice(len),
            h: group.rows(z_rows),
            z: group.rows(0usize),
            n,
            z_rows,
            group,
            with_z,
        }
    }

    pub fn get(&self, i: usize, j: usize) -> Entry<F, N> {
        self.cells[self.h.index(i, j)]
    }

    pub fn set(&mut self, i: usize, j: usize, x: Entry<F, N>) {
        let at = self.h.index(i, j);
        self.cells[at] = x;
    }

    /// Fills the rows and columns from `skipped` on with a `window` of a larger matrix, and sets `Z` to the identity.
    /// Returns the largest [`magnitude`] that this unit saw.
    pub fn load(&mut self, source: &[Entry<F, N>], window: &View, skipped: usize) -> u32 {
        let (side, width) = (comptime![self.group.config.capacity], self.group.width);
        let mut largest = 0u32;
        for first in range_stepped(self.group.unit, self.n * side, BURST * width) {
            let mut burst = Array::<Entry<F, N>>::new(BURST);
            #[unroll]
            for step in 0..BURST {
                let (i, j) = ((first + step * width) / side, (first + step * width) % side);
                let is_taken = min(i, j) >= skipped && max(i, j) < self.n;
                let x = source[select(is_taken, window.index(i - skipped, j - skipped), 0usize)];
                burst[step] = select(is_taken, x, zero::<F, N>());
                largest = max(largest, entry_magnitude(burst[step]));
            }
            #[unroll]
            for step in 0..BURST {
                let (i, j) = ((first + step * width) / side, (first + step * width) % side);
                if i < self.n {
                    self.set(i, j, burst[step]);
                    let at = self.z.index(i, j);
                    self.cells[at] = kronecker::<F, N>(i, j);
                }
            }
        }
        self.group.sync();
        largest
    }

    /// Undoes [`load`](Self::load), and leaves `Z` in `unitaries`.
    pub fn store(
        &self,
        target: &mut [Entry<F, N>],
        window: &View,
        unitaries: &mut [Entry<F, N>],
        unitary: &View,
        skipped: usize,
    ) {
        let side = comptime![self.group.config.capacity];
        for position in range_stepped(self.group.unit, self.n * side, self.group.width) {
            let (i, j) = (position / side, position % side);
            if min(i, j) >= skipped && j < self.n {
                target[window.index(i - skipped, j - skipped)] = self.get(i, j);
                unitaries[unitary.index(i - skipped, j - skipped)] = self.cells[self.z.index(i, j)];
            }
        }
    }

    /// The similarity on the rows and columns from `k`, which are zero before column `first` and from row `end` on.
    pub fn reflect(
        &mut self,
        reflector: &SmallReflector<F, N>,
        k: usize,
        is_full: bool,
        first: usize,
        end: usize,
    ) {
        self.group.sync();
        self.begin_reflection(reflector, k, is_full, first);
        self.end_reflection(reflector, k, is_full, first, end);
        self.group.sync();
    }

    /// Reflects the rows of `H`, and in a group of several units all that does not depend on them: `Z`, and the columns
    /// above row `first`. A step is as slow as its busiest unit, so none has a loop.
    pub fn begin_reflection(
        &mut self,
        reflector: &SmallReflector<F, N>,
        k: usize,
        is_full: bool,
        first: usize,
    ) {
        let (h, index) = (&self.h, self.group.unit);
        if comptime![self.group.config.width == 1] {
            // The columns that this adds are zero, are about to be cleared, or lie beyond the matrix.
            let (at, cols) = (h.index(k, 0usize), comptime![self.group.config.capacity]);
            let conjugated = reflector.conjugated();
            conjugated.apply_at_once(
                &mut self.cells,
                at,
                h.row_stride,
                is_full,
                h.col_stride,
                cols,
            );
        } else {
            let (is_due, is_column) = (index < self.n, index >= first);
            let at = select(is_column, h.index(k, index), h.index(index, k));
            let stride = select(is_column, h.row_stride, h.col_stride);
            let of_h = self.triple(is_due, at, stride, is_full);
            if comptime![self.with_z] {
                let of_z = self.triple(is_due, self.z.index(index, k), self.z.col_stride, is_full);
                reflector.write_reflected(&mut self.cells, &of_z);
            }
            reflector.conjugated_if(is_column).write_reflected(&mut self.cells, &of_h);
        }
        self.group.sync();
    }

    /// Reflects the columns wherever that is still due. It has no barrier.
    pub fn end_reflection(
        &mut self,
        reflector: &SmallReflector<F, N>,
        k: usize,
        is_full: bool,
        first: usize,
        end: usize,
    ) {
        let (z, row) = (&self.z, self.group.unit);
        if comptime![self.group.config.width == 1] {
            let rows = comptime![workspace_rows(self.group.config.capacity, self.with_z) - 1];
            let at = z.index(0usize, k);
            reflector.apply_at_once(&mut self.cells, at, z.col_stride, is_full, z.row_stride, rows);
        } else {
            let is_due = first <= row && row < end;
            let of_h = self.triple(is_due, self.h.index(row, k), self.h.col_stride, is_full);
            reflector.write_reflected(&mut self.cells, &of_h);
        }
    }

    /// A unit with nothing due works on its own cell of the spare row. A branch would keep the reads from
    /// starting while the reflector is made.
    fn triple(&self, is_due: bool, at: usize, stride: usize, is_full: bool) -> Triple<F, N> {
        let at = select(is_due, at, self.h.index(self.n, self.group.unit));
        Triple::<F, N>::read(&self.cells, at, select(is_due, stride, 0usize), is_full)
    }

    /// Makes the 2×2 block at `k` triangular, or else a standard pair.
    pub fn standardize(&mut self, k: usize) {
        let standard = Standard::<F, N>::at(&self.cells, &self.h, k);
        let (reflector, _beta) = SmallReflector::<F, N>::of(standard.x, standard.y, zero::<F, N>());
        self.reflect(&reflector, k, false, k, k + 2);
        if self.group.leads() {
            self.set(k, k, standard.first);
            self.set(k + 1, k + 1, standard.second);
            self.set(k + 1, k, from_real::<F, N>(standard.lower));
            if standard.upper != F::new(0.0) {
                self.set(k, k + 1, from_real::<F, N>(standard.upper));
            }
        }
        self.group.sync();
    }

    /// Brings `H` to Hessenberg form, given that its rows from `end` on are already zero before that column.
    pub fn reduce(&mut self, end: usize) {
        let (unit, width) = (self.group.unit, self.group.width);
        for head in 1..max(end, 1usize) - 1 {
            // The column stands in for the reflector's vector until both sides are done.
            let k = head - 1;
            let mut largest = 0u32;
            for i in head..end {
                largest = max(largest, entry_magnitude(self.get(i, k)));
            }
            let (down, up) = unit_scales::<F>(largest);
            let mut tail = F::new(0.0);
            for i in head + 1..end {
                tail += norm_sqr(scaled(self.get(i, k), down));
            }
            let reflector = larfg(scaled(self.get(head, k), down), tail);
            for col in range_stepped(head + unit, self.n, width) {
                let start = self.h.index(0usize, col);
                self.reflect_vector(
                    start,
                    self.h.row_stride,
                    k,
                    end,
                    down,
                    conj(reflector.scale),
                    conj(reflector.tau),
                    true,
                );
            }
            self.group.sync();
            for row in range_stepped(unit, self.z_rows + end, width) {
                let start = self.z.index(row, 0usize);
                self.reflect_vector(
                    start,
                    self.z.col_stride,
                    k,
                    end,
                    down,
                    reflector.scale,
                    reflector.tau,
                    false,
                );
            }
            self.group.sync();
            for i in range_stepped(head + unit, end, width) {
                self.set(
                    i,
                    k,
                    from_real::<F, N>(select(i == head, reflector.beta * up, F::new(0.0))),
                );
            }
        }
        self.group.sync();
    }

    /// Multiplies the row or conjugated column at `start` by the reflector that `down` and `scale` make of column `k`.
    #[allow(clippy::too_many_arguments)]
    fn reflect_vector(
        &mut self,
        start: usize,
        stride: usize,
        k: usize,
        end: usize,
        down: F,
        scale: Entry<F, N>,
        tau: Entry<F, N>,
        #[comptime] is_column: bool,
    ) {
        let mut dot = zero::<F, N>();
        for i in k + 2..end {
            let v = scaled(self.get(i, k), down);
            dot = mul_add(
                self.cells[start + i * stride],
                if comptime![is_column] { conj(v) } else { v },
                dot,
            );
        }
        let head = start + (k + 1) * stride;
        let sum = -mul(mul_add(dot, scale, self.cells[head]), tau);
        self.cells[head] += sum;
        let factor = mul(sum, conj(scale));
        for i in k + 2..end {
            let (v, at) = (scaled(self.get(i, k), down), start + i * stride);
            self.cells[at] =
                mul_add(factor, if comptime![is_column] { v } else { conj(v) }, self.cells[at]);
        }
    }
}
