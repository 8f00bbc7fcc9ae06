//! The QR iteration of a large matrix, whose work is done in small windows and spread by products.
//!
//! Braman, Byers and Mathias, "The multishift QR algorithm", parts I and II, SIAM J. Matrix Anal. Appl. 23
//! (2002). faer 0.24 has one too, but its early deflation retries for ever to swap blocks that are too close.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
use num_complex::{Complex64, ComplexFloat};

use super::blocks::{block_from, eigenvalues};
use super::bulge::Shifts;
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::grid::Grid;
use crate::engine::host::scalar::{Scalar, Wide};

/// Smaller matrices take one bulge at a time.
pub(super) const LEAST_ORDER: usize = 128;
/// Rows from one bulge to the next.
const SPACING: usize = 3;

impl<S: Scalar> SchurWorkspace<S> {
    /// Deflates early at the end of an unreduced `block`, and sweeps the rest unless that found plenty. Returns
    /// how many rows are finished.
    pub(super) fn multishift_round(
        &mut self,
        block: Range<usize>,
        size: f64,
        par: Par,
    ) -> Result<usize, Failure> {
        let bulges = (2 * self.h.rows.isqrt() / 3).min(32);
        let len = if block.len() <= 4 * bulges { block.len() } else { 2 * bulges };
        let (deflated, values) = self.deflate_early(block.end - len..block.end, size, par)?;
        if 4 * deflated < len && len < block.len() {
            let shifts: Vec<_> = paired(&values).into_iter().take(bulges).collect();
            self.chase(block.start..block.end - deflated, &shifts, par);
        }
        Ok(deflated)
    }

    /// Takes the window of these `rows` to Schur form, and splits off the blocks that the column to its left
    /// no longer reaches. Returns how many rows those have, and the other eigenvalues.
    fn deflate_early(
        &mut self,
        rows: Range<usize>,
        size: f64,
        par: Par,
    ) -> Result<(usize, Vec<Complex64>), Failure> {
        let (top, len) = (rows.start, rows.len());
        let coupling = if top > 0 { self.at(top, top - 1) } else { Wide::real(0.0) };
        let mut window = self.window(rows);
        window.iterate(size, Par::Seq)?;
        let unsorted = eigenvalues(&window.h);
        let Ok(kept) = window.gather_coupled(coupling) else { return Ok((0, unsorted)) };
        let values = eigenvalues(&window.h)[..kept].to_vec();
        if kept < len {
            let coupling = window.restore_hessenberg(coupling, kept);
            if top > 0 {
                self.h[(top, top - 1)] = coupling;
            }
            self.spread(top, &window, par);
        }
        Ok((len - kept, values))
    }

    /// Moves to the top every block in which `coupling` times the first row of `Z` matters. Returns their rows.
    fn gather_coupled(&mut self, coupling: S::Wide) -> Result<usize, Failure> {
        let (mut kept, mut end) = (0, self.h.rows);
        while kept < end {
            let len = if end >= kept + 2 { block_from(&self.h, end - 2).len() } else { 1 };
            let (first, last) = (end - len, end - 1);
            let pair = || self.size_at(first, last).sqrt() * self.size_at(last, first).sqrt();
            let size = self.size_at(last, last) + if len == 2 { pair() } else { 0.0 };
            let bound =
                Self::TINY.max(Self::EPSILON * if size > 0.0 { size } else { coupling.l1_norm() });
            if (first..end).all(|j| (coupling * self.z[(0, j)].wide()).l1_norm() <= bound) {
                end = first;
            } else {
                self.move_up(first..end, kept)?;
                kept += len;
            }
        }
        Ok(kept)
    }

    /// Reduces the first `kept` rows, with the column to their left, and returns the one entry left in that.
    fn restore_hessenberg(&mut self, coupling: S::Wide, kept: usize) -> S {
        if kept == 0 {
            return S::zeroed();
        }
        let h = Grid::from_fn(kept + 1, kept + 1, |i, j| match (i, j) {
            (0, _) => S::zeroed(),
            (_, 0) => S::rounded(coupling * self.z[(0, i - 1)].wide().conj()),
            _ => self.h[(i - 1, j - 1)],
        });
        let mut bordered = Self { h, z: Grid::identity(kept + 1) };
        bordered.reduce(Par::Seq);
        let [h, z] = [&bordered.h, &bordered.z].map(|m| m.square(1..kept + 1));
        self.spread(0, &Self { h, z }, Par::Seq);
        bordered.h[(1, 0)]
    }

    /// One sweep of the `block` with a chain of bulges.
    fn chase(&mut self, block: Range<usize>, shifts: &[Shifts<S::Wide>], par: Par) {
        let Some(tail) = shifts.len().checked_sub(1).map(|followers| SPACING * followers) else {
            return;
        };
        // At time `t`, bulge `b` is at row `t − SPACING·b`.
        let (stride, last_time) = (SPACING * shifts.len(), block.end - 1 + tail);
        for time in (block.start..last_time).step_by(stride) {
            let times = time..last_time.min(time + stride);
            let top = block.start.max(time.saturating_sub(tail + 1));
            let mut window = self.window(top..block.end.min(times.end + 3));
            for time in times {
                for (bulge, &shifts) in shifts.iter().enumerate() {
                    match time.checked_sub(SPACING * bulge) {
                        Some(k) if k == block.start => window.open_bulge(0, window.h.rows, shifts),
                        Some(k) if k > block.start && k + 1 < block.end => {
                            window.move_bulge(k - top, window.h.rows)
                        }
                        _ => {}
                    }
                }
            }
            self.spread(top, &window, par);
        }
    }

    fn window(&self, rows: Range<usize>) -> Self {
        Self { z: Grid::identity(rows.len()), h: self.h.square(rows) }
    }

    /// Puts back a `window` that starts at row `top`, and applies its similarity to all outside it.
    fn spread(&mut self, top: usize, window: &Self, par: Par) {
        let (len, u, one) = (window.h.rows, window.z.view(), S::narrow(Complex64::ONE));
        self.h.view_mut().submatrix_mut(top, top, len, len).copy_from(window.h.view());
        let right = self.h.view_mut().get_mut(top..top + len, top + len..);
        let before = right.to_owned();
        matmul(right, Accum::Replace, u.adjoint(), before, one, par);
        for rows in [self.h.view_mut().subrows_mut(0, top), self.z.view_mut()] {
            let above = rows.subcols_mut(top, len);
            let before = above.to_owned();
            matmul(above, Accum::Replace, before, u, one, par);
        }
    }
}

/// The smallest first. Each conjugate pair of a real matrix stays together.
fn paired<S: Wide>(values: &[Complex64]) -> Vec<Shifts<S>> {
    let mut values = values.to_vec();
    values.sort_by(|x, y| x.l1_norm().total_cmp(&y.l1_norm()));
    let (mut shifts, mut single) = (Vec::new(), None);
    for value in values {
        let center = S::narrow(value);
        if !S::COMPLEX && value.im != 0.0 {
            shifts.extend(
                (value.im > 0.0).then_some(Shifts { centers: [center; 2], frequency: value.im }),
            );
        } else if let Some(other) = single.take() {
            shifts.push(Shifts { centers: [other, center], frequency: 0.0 });
        } else {
            single = Some(center);
        }
    }
    shifts
}
