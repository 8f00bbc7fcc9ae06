//! The implicit double-shift QR iteration, for real and complex matrices alike.
//!
//! Francis, "The QR transformation, part 2", Comput. J. 4 (1962). Deflation follows Ahues and Tisseur,
//! "A new deflation criterion for the QR algorithm", LAPACK Working Note 122 (1997).

use cubecl::prelude::*;
use eigencube_base::schur::{EXCEPTIONAL_PERIOD, NORMWISE_DEFLATION_SWEEPS};

use super::small_reflector::SmallReflector;
use super::workspace::{SchurWorkspace, SchurWorkspaceExpand};
use crate::dense::quasi_triangular::Standard;
use crate::scalar::*;
use crate::view::View;

/// The polynomial `(z − first)(z − second) + frequency²`.
#[derive(CubeType)]
pub struct Shifts<F: Real, N: Size> {
    pub first: Entry<F, N>,
    pub second: Entry<F, N>,
    pub frequency: F,
}

#[cube]
impl<F: Real, N: Size> Shifts<F, N> {
    /// Shifts near `center` that owe nothing to the symmetry that stalled the usual ones. Each
    /// `attempt` aims elsewhere.
    pub fn exceptional(center: Entry<F, N>, reach: F, attempt: usize) -> Shifts<F, N> {
        let along = F::new(0.75) - F::cast_from(attempt / 2 % 7) * F::new(0.22);
        let shift = center + from_real::<F, N>(along * reach);
        Shifts::<F, N> { first: shift, second: shift, frequency: F::new(0.66) * reach }
    }

    /// A multiple of the polynomial's first column, for the block that starts at `k`.
    pub fn first_column(
        &self,
        cells: &[Entry<F, N>],
        h: &View,
        k: usize,
    ) -> (Entry<F, N>, Entry<F, N>, Entry<F, N>) {
        let (corner, below) = (cells[h.index(k, k)], cells[h.index(k + 1, k)]);
        let (near, far) = (corner - self.second, corner - self.first);
        let (down, _up) =
            unit_scales::<F>(magnitude::<F>(l1_size(near) + self.frequency + l1_size(below)));
        let below = scaled(below, down);
        let square = mul_add(
            far,
            scaled(near, down),
            from_real::<F, N>(self.frequency * (self.frequency * down)),
        );
        (
            mul_add(below, cells[h.index(k, k + 1)], square),
            mul(below, far + (cells[h.index(k + 1, k + 1)] - self.second)),
            mul(below, cells[h.index(k + 2, k + 1)]),
        )
    }
}

/// Whether the entry left of `(k, k)` can be dropped, in a matrix that is active before row `end`. The `tolerance` is
/// relative, and the `floor` absolute.
#[cube]
pub fn is_negligible<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    h: &View,
    k: usize,
    end: usize,
    tolerance: F,
    floor: F,
) -> bool {
    let (a, d) = (cells[h.index(k - 1, k - 1)], cells[h.index(k, k)]);
    let below = l1_size(cells[h.index(k, k - 1)]);
    let (above, gap) = (l1_size(cells[h.index(k - 1, k)]), l1_size(a - d));
    let diagonal = l1_size(a) + l1_size(d);
    let subdiagonal = l1_size(cells[h.index(k - 1, max(k, 2usize) - 2)])
        + l1_size(cells[h.index(min(k + 1, end - 1), k)]);
    let beside = select(diagonal == F::new(0.0), subdiagonal, diagonal);
    // LAPACK divides both sides by `on + off`. A power of two keeps them in range too, and has no slow path to branch to.
    let (off, on) = (max(below, above), max(l1_size(d), gap));
    let (down, _up) = unit_scales::<F>(magnitude::<F>(on + off));
    let bound = max(floor * ((on + off) * down), tolerance * min(l1_size(d), gap) * (on * down));
    let keeps_digits = min(below, above) * (off * down) <= bound;
    below <= floor || (below <= tolerance * beside && keeps_digits)
}

/// How far the iteration has got.
#[derive(CubeType)]
pub struct Progress {
    /// The rows from this one on are in Schur form.
    pub end: usize,
    /// Since a block last split off.
    sweeps: usize,
    max_sweeps: usize,
}

#[cube]
impl Progress {
    pub fn new(n: usize) -> Progress {
        Progress { end: n, sweeps: 0usize.runtime(), max_sweeps: 30 * max(n, 10usize) }
    }

    pub fn has_failed(&self) -> bool {
        self.sweeps > self.max_sweeps
    }

    pub fn goes_on(&self) -> bool {
        self.end > 1 && !self.has_failed()
    }
}

#[cube]
impl<F: Real, N: Size> SchurWorkspace<F, N> {
    /// From Hessenberg to Schur form, for entries of up to about `size`. Returns whether it converged.
    pub fn iterate(&mut self, size: F, tolerance: F) -> bool {
        let mut progress = Progress::new(self.n);
        while progress.goes_on() {
            self.advance(&mut progress, size, tolerance);
        }
        progress.end <= 1
    }

    /// Finishes the last block if it has split off, and otherwise takes a sweep.
    pub fn advance(&mut self, progress: &mut Progress, size: F, tolerance: F) {
        let end = progress.end;
        let floor = max(
            tiny::<F>(),
            select(
                progress.sweeps >= NORMWISE_DEFLATION_SWEEPS,
                epsilon::<F>() * size,
                F::new(0.0),
            ),
        );
        let mut split = 0usize;
        // Up to the order, so that a lone unit has a fixed number of tests to overlap.
        for k in range_stepped(1 + self.group.unit, self.n, self.group.width) {
            let splits = is_negligible(&self.cells, &self.h, k, end, tolerance, floor);
            split = select(splits && k < end, k, split);
        }
        let start = self.group.greatest(split as u32) as usize;
        if start > 0 && self.group.leads() {
            self.set(start, start - 1, zero::<F, N>());
        }
        if end - start > 2 {
            progress.sweeps += 1;
            let shifts = self.shifts(start, end, progress.sweeps);
            self.sweep(start, end, &shifts);
        } else {
            if end - start == 2 {
                self.standardize(start);
            }
            self.group.sync();
            progress.end = start;
            progress.sweeps = 0;
        }
    }

    /// The last block's conjugate pair, or twice its eigenvalue that is nearer to the last entry.
    fn shifts(&self, start: usize, end: usize, sweep: usize) -> Shifts<F, N> {
        let standard = Standard::<F, N>::at(&self.cells, &self.h, end - 2);
        let mut shift = standard.second;
        let mut frequency = standard.frequency;
        if sweep % EXCEPTIONAL_PERIOD == 0 {
            let attempt = sweep / EXCEPTIONAL_PERIOD - 1;
            let (row, lower) = (
                select(attempt % 2 == 0, end - 1, start),
                select(attempt % 2 == 0, end - 1, start + 2),
            );
            let reach =
                l1_size(self.get(lower, lower - 1)) + l1_size(self.get(lower - 1, lower - 2));
            let exceptional = Shifts::<F, N>::exceptional(self.get(row, row), reach, attempt);
            shift = exceptional.first;
            frequency = exceptional.frequency;
        }
        Shifts::<F, N> { first: shift, second: shift, frequency }
    }

    /// The reflector on the rows from `k` that moves a bulge out of the column before, and its β.
    fn bulge_reflector(&self, k: usize, is_full: bool) -> (SmallReflector<F, N>, F) {
        let third = self.get(select(is_full, k + 2, k + 1), k - 1);
        SmallReflector::<F, N>::of(
            self.get(k, k - 1),
            self.get(k + 1, k - 1),
            select(is_full, third, zero::<F, N>()),
        )
    }

    /// Writes what that reflector makes of its column.
    fn clear_bulge(&mut self, k: usize, is_full: bool, beta: F) {
        self.set(k, k - 1, from_real::<F, N>(beta));
        self.set(k + 1, k - 1, zero::<F, N>());
        self.set(select(is_full, k + 2, k + 1), k - 1, zero::<F, N>());
    }

    fn sweep(&mut self, start: usize, end: usize, shifts: &Shifts<F, N>) {
        let (x, y, z) = shifts.first_column(&self.cells, &self.h, start);
        let (opening, _beta) = SmallReflector::<F, N>::of(x, y, z);
        self.reflect(&opening, start, true, start, min(start + 4, end));
        for k in start + 1..end - 1 {
            let is_full = k + 2 < end;
            let (reflector, beta) = self.bulge_reflector(k, is_full);
            self.begin_reflection(&reflector, k, is_full, k);
            self.end_reflection(&reflector, k, is_full, k, min(k + 4, end));
            if self.group.leads() {
                self.clear_bulge(k, is_full, beta);
            }
            self.group.sync();
        }
    }
}
