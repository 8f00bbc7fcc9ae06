//! The implicit double-shift QR iteration, for real and complex matrices alike.

use eigencube_base::schur::{EXCEPTIONAL_PERIOD, NORMWISE_DEFLATION_SWEEPS};
use faer::Par;
use num_complex::ComplexFloat;

use super::blocks::Standard;
use super::bulge::Shifts;
use super::multishift;
use super::workspace::SchurWorkspace;
use crate::Failure;
use crate::engine::host::scalar::{Scalar, Wide};

impl<S: Scalar> SchurWorkspace<S> {
    /// In Schur form, for entries of up to about `size`.
    pub(super) fn decomposed(mut self, size: f64, par: Par) -> Result<Self, Failure> {
        self.reduce(par);
        self.iterate(size, par).map(|()| self)
    }

    /// From Hessenberg to Schur form.
    pub(super) fn iterate(&mut self, size: f64, par: Par) -> Result<(), Failure> {
        let (mut end, mut sweeps) = (self.h.rows, 0);
        while end > 1 {
            let floor = if sweeps < NORMWISE_DEFLATION_SWEEPS {
                Self::TINY
            } else {
                Self::TINY.max(Self::EPSILON * size)
            };
            let start = (1..end).rfind(|&k| self.is_negligible(k, end, floor)).unwrap_or(0);
            if start > 0 {
                self.h[(start, start - 1)] = S::zeroed();
            }
            if end - start <= 2 {
                if end - start == 2 {
                    self.standardize(start);
                }
                (end, sweeps) = (start, 0);
            } else if self.h.rows >= multishift::LEAST_ORDER && sweeps < EXCEPTIONAL_PERIOD - 1 {
                // Rounds that stall give way to single bulges, which have the exceptional shifts.
                let finished = self.multishift_round(start..end, size, par)?;
                (end, sweeps) = (end - finished, if finished > 0 { 0 } else { sweeps + 1 });
            } else if sweeps < 30 * self.h.rows.max(10) {
                sweeps += 1;
                let (center, frequency) = self.shift(start, end, sweeps);
                self.open_bulge(start, end, Shifts { centers: [center; 2], frequency });
                (start + 1..end - 1).for_each(|k| self.move_bulge(k, end));
            } else {
                return Err(Failure::NoConvergence);
            }
        }
        Ok(())
    }

    /// Whether the entry left of `(k, k)` can be dropped.
    fn is_negligible(&self, k: usize, end: usize, floor: f64) -> bool {
        let (below, own) = (self.size_at(k, k - 1), self.size_at(k, k));
        let mut beside = self.size_at(k - 1, k - 1) + own;
        if beside == 0.0 {
            beside =
                self.size_at(k - 1, k.saturating_sub(2)) + self.size_at((k + 1).min(end - 1), k);
        }
        if below <= floor || below > Self::EPSILON * beside {
            return below <= floor;
        }
        let above = self.size_at(k - 1, k);
        let gap = (self.at(k - 1, k - 1) - self.at(k, k)).l1_norm();
        let (off, on) = (below.max(above), own.max(gap));
        let bound = Self::EPSILON * own.min(gap) * (on / (on + off));
        below.min(above) * (off / (on + off)) <= floor.max(bound)
    }

    /// `c` and `ω` in the polynomial `(z − c)² + ω²`.
    fn shift(&self, start: usize, end: usize, sweep: usize) -> (S::Wide, f64) {
        if !sweep.is_multiple_of(EXCEPTIONAL_PERIOD) {
            let Standard { diagonal: [_, nearer], pair, .. } = Standard::at(&self.h, end - 2);
            return (nearer, pair.map_or(0.0, |[b, c]| b.abs().sqrt() * c.abs().sqrt()));
        }
        let attempt = sweep / EXCEPTIONAL_PERIOD - 1;
        let (corner, lower) =
            if attempt.is_multiple_of(2) { (end - 1, end - 1) } else { (start, start + 2) };
        let reach = self.size_at(lower, lower - 1) + self.size_at(lower - 1, lower - 2);
        let along = 0.75 - 0.22 * (attempt / 2 % 7) as f64;
        (self.at(corner, corner) + S::Wide::real(along * reach), 0.66 * reach)
    }
}
