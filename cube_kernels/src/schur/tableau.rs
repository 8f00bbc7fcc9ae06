//! A matrix `H` in shared memory, with the product `Z` of the similarities that it has been through.

use cubecl::prelude::*;

use super::blocks::Standard;
use super::mirror::Mirror;
use crate::crew::{Crew, Staffing};
use crate::householder::reflector;
use crate::matrices::View;
use crate::scalar::*;

/// The rows that a tableau takes: `Z`, `H` and a spare one.
pub fn tableau_rows(capacity: usize, with_z: bool) -> usize {
    capacity * (1 + usize::from(with_z)) + 1
}

/// `H` follows `Z`, so that one loop over rows multiplies both from the right. Every method ends with
/// a barrier.
#[derive(CubeType)]
pub struct Tableau<F: Real, N: Size> {
    pub cells: Shared<[Entry<F, N>]>,
    pub h: View,
    pub z: View,
    pub n: usize,
    /// `n`, or zero if `Z` is not wanted.
    pub z_rows: usize,
    pub crew: Crew,
    #[cube(comptime)]
    with_z: bool,
}

#[cube]
impl<F: Real, N: Size> Tableau<F, N> {
    pub fn new(
        n: usize,
        #[comptime] staffing: Staffing,
        #[comptime] with_z: bool,
    ) -> Tableau<F, N> {
        let crew = Crew::new(staffing);
        let z_rows = n * comptime![usize::from(with_z)];
        let len = comptime![
            tableau_rows(staffing.capacity, with_z) * staffing.pitch() * staffing.crews()
        ];
        Tableau::<F, N> {
            cells: Shared::<[Entry<F, N>]>::new_slice(len),
            h: crew.rows(z_rows),
            z: crew.rows(0usize),
            n,
            z_rows,
            crew,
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

    /// Takes the lines from `skipped` on from a `window` of a larger matrix, and sets `Z` to the identity.
    /// Returns the largest [`magnitude`] that this unit saw.
    pub fn load(&mut self, source: &[Entry<F, N>], window: &View, skipped: usize) -> u32 {
        let mut peak = 0u32;
        for position in range_stepped(self.crew.unit, self.n * self.n, self.crew.width) {
            let (i, j) = (position / self.n, position % self.n);
            let mut x = zero::<F, N>();
            if min(i, j) >= skipped {
                x = source[window.index(i - skipped, j - skipped)];
            }
            peak = max(peak, entry_magnitude(x));
            self.set(i, j, x);
            let at = self.z.index(i, j);
            self.cells[at] = kronecker::<F, N>(i, j);
        }
        self.crew.sync();
        peak
    }

    /// Undoes [`load`](Self::load), and leaves `Z` in `turns`.
    pub fn store(
        &self,
        target: &mut [Entry<F, N>],
        window: &View,
        turns: &mut [Entry<F, N>],
        turn: &View,
        skipped: usize,
    ) {
        for position in range_stepped(self.crew.unit, self.n * self.n, self.crew.width) {
            let (i, j) = (position / self.n, position % self.n);
            if min(i, j) >= skipped {
                target[window.index(i - skipped, j - skipped)] = self.get(i, j);
                turns[turn.index(i - skipped, j - skipped)] = self.cells[self.z.index(i, j)];
            }
        }
    }

    /// Reflects the rows from `k` in the columns from `first` on, with `lanes` units. It has no barrier.
    pub fn reflect_rows(
        &mut self,
        mirror: &Mirror<F, N>,
        k: usize,
        is_full: bool,
        first: usize,
        lanes: usize,
    ) {
        let conjugated = mirror.conjugated();
        if comptime![self.crew.staffing.width == 1] {
            // The columns that this adds are zero, are about to be cleared, or lie beyond the matrix.
            let (at, lines) = (self.h.index(k, 0usize), comptime![self.crew.staffing.capacity]);
            conjugated.apply_at_once(
                &mut self.cells,
                at,
                self.h.row_stride,
                is_full,
                self.h.col_stride,
                lines,
            );
        } else {
            for col in range_stepped(first, self.n, lanes) {
                conjugated.apply(&mut self.cells, self.h.index(k, col), self.h.row_stride, is_full);
            }
        }
    }

    /// Reflects the columns from `k`, in `Z` and in `rows` rows of `H`. It has no barrier.
    pub fn reflect_columns(
        &mut self,
        mirror: &Mirror<F, N>,
        k: usize,
        is_full: bool,
        rows: usize,
        lane: usize,
        lanes: usize,
    ) {
        if comptime![self.crew.staffing.width == 1] {
            let (at, lines) = (
                self.z.index(0usize, k),
                comptime![tableau_rows(self.crew.staffing.capacity, self.with_z) - 1],
            );
            mirror.apply_at_once(
                &mut self.cells,
                at,
                self.z.col_stride,
                is_full,
                self.z.row_stride,
                lines,
            );
        } else {
            for row in range_stepped(lane, self.z_rows + rows, lanes) {
                mirror.apply(&mut self.cells, self.z.index(row, k), self.z.col_stride, is_full);
            }
        }
    }

    /// The similarity on the lines from `k`, which are zero before column `first` and from row `end` on.
    pub fn reflect(
        &mut self,
        mirror: &Mirror<F, N>,
        k: usize,
        is_full: bool,
        first: usize,
        end: usize,
    ) {
        let (unit, width) = (self.crew.unit, self.crew.width);
        self.crew.sync();
        self.reflect_rows(mirror, k, is_full, first + unit, width);
        self.crew.sync();
        self.reflect_columns(mirror, k, is_full, end, unit, width);
        self.crew.sync();
    }

    /// Makes the 2×2 block at `k` triangular, or else a standard pair.
    pub fn standardize(&mut self, k: usize) {
        let standard = Standard::<F, N>::at(&self.cells, &self.h, k);
        let (mirror, _beta) = Mirror::<F, N>::of(standard.x, standard.y, zero::<F, N>());
        self.reflect(&mirror, k, false, k, k + 2);
        if self.crew.leads() {
            self.set(k, k, standard.first);
            self.set(k + 1, k + 1, standard.second);
            self.set(k + 1, k, from_real::<F, N>(standard.lower));
            if standard.upper != F::new(0.0) {
                self.set(k, k + 1, from_real::<F, N>(standard.upper));
            }
        }
        self.crew.sync();
    }

    /// Brings `H` to Hessenberg form, given that its rows from `end` on are already zero before that column.
    pub fn reduce(&mut self, end: usize) {
        let (unit, width) = (self.crew.unit, self.crew.width);
        for head in 1..max(end, 1usize) - 1 {
            // The column stands in for the reflector's vector until both sides are done.
            let k = head - 1;
            let mut peak = 0u32;
            for i in head..end {
                peak = max(peak, entry_magnitude(self.get(i, k)));
            }
            let (down, up) = unit_scales::<F>(peak);
            let mut tail = F::new(0.0);
            for i in head + 1..end {
                tail += norm_sqr(scaled(self.get(i, k), down));
            }
            let reflector = reflector(scaled(self.get(head, k), down), tail);
            for col in range_stepped(head + unit, self.n, width) {
                let line = self.h.index(0usize, col);
                self.reflect_line(
                    line,
                    self.h.row_stride,
                    k,
                    end,
                    down,
                    conj(reflector.scale),
                    conj(reflector.tau),
                    true,
                );
            }
            self.crew.sync();
            for row in range_stepped(unit, self.z_rows + end, width) {
                let line = self.z.index(row, 0usize);
                self.reflect_line(
                    line,
                    self.z.col_stride,
                    k,
                    end,
                    down,
                    reflector.scale,
                    reflector.tau,
                    false,
                );
            }
            self.crew.sync();
            for i in range_stepped(head + unit, end, width) {
                self.set(
                    i,
                    k,
                    from_real::<F, N>(select(i == head, reflector.beta * up, F::new(0.0))),
                );
            }
        }
        self.crew.sync();
    }

    /// Multiplies a row, or a conjugated column, by the reflector that `down` and `scale` make of column `k`.
    #[allow(clippy::too_many_arguments)]
    fn reflect_line(
        &mut self,
        line: usize,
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
                self.cells[line + i * stride],
                if comptime![is_column] { conj(v) } else { v },
                dot,
            );
        }
        let head = line + (k + 1) * stride;
        let sum = -mul(mul_add(dot, scale, self.cells[head]), tau);
        self.cells[head] += sum;
        let factor = mul(sum, conj(scale));
        for i in k + 2..end {
            let (v, at) = (scaled(self.get(i, k), down), line + i * stride);
            self.cells[at] =
                mul_add(factor, if comptime![is_column] { v } else { conj(v) }, self.cells[at]);
        }
    }
}
