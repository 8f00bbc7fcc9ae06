//! Checks the spectrum against the function that a Schur form is wanted for, a line at a time.
//!
//! An eigenvalue lies on a pole or a cut if its own [error](super::sensitivity) reaches that far.

use cubecl::prelude::*;

use super::blocks::partner;
use super::ledger::*;
use super::sensitivity::Scratch;
use crate::group::lanes::Team;
use crate::matfun::triangular::Line;
use crate::scalar::*;
use crate::status;
use crate::view::View;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Everywhere,
    /// Cut along the negative axis. Zero is allowed if it is semisimple, and comes last, exactly.
    Root,
    /// The same cut, with a pole at zero.
    Logarithm,
    /// Cut along the imaginary axis.
    Sign,
}

/// The roundings that the form may be in error by.
const ROUNDINGS: f64 = 4.0;
/// An eigenvalue is *faint* within this many times its error of zero.
const GAP: f64 = 16.0;

// What an eigenvalue is taken for.
const ITSELF: i32 = 0;
const NEGATIVE: i32 = 1;
const FAINT: i32 = 2;
/// A spectrum that decays through its errors has no rank, and its positive eigenvalues are better kept.
const ZERO_UNLESS_FAINT: i32 = 3;
const ZERO: i32 = 4;

#[cube]
impl Ledger {
    /// Passes a verdict on one eigenvalue, and notes what it is taken for. It may be moved by `lenience` times its
    /// scale, onto the negative axis or from there to zero.
    #[allow(clippy::too_many_arguments)]
    pub fn judge<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &[Entry<F, N>],
        h: &View,
        parts_re: &mut [Entry<F, N>],
        parts_im: &mut [Entry<F, N>],
        scratch: &Scratch,
        lenience: F,
        team: &Team,
        #[comptime] domain: Domain,
    ) {
        let (line, complex) = (scratch.line, is_complex::<N>());
        // Both lines of a pair must come to one verdict.
        let own = Line::<F>::of::<N>(cells, h, min(line, partner(cells, h, line, self.n)), self.n);
        let (value, scale) = (own.value, self.scale::<F>(&*words, own.own, own.other));
        let rounding = scale * constant::<F>(comptime![ROUNDINGS * F::EPS]);

        let mut code = status::OK.runtime();
        let mut taken = ITSELF.runtime();
        // The pole first, and then the cut.
        let has_cut = comptime![domain != Domain::Sign] && re(value) < F::new(0.0);
        for test in 0..select(has_cut, 2usize, 1usize) {
            let nearest = if comptime![domain == Domain::Sign] {
                point::<F>(F::new(0.0), im(value))
            } else {
                point::<F>(select(test == 0, F::new(0.0), re(value)), F::new(0.0))
            };
            let condition =
                self.condition(&*words, cells, h, &own, nearest, parts_re, parts_im, scratch, team);
            let distance = modulus(value - nearest);
            let is_clear = distance > rounding * condition;
            if comptime![domain == Domain::Sign] {
                code = select(is_clear, code, status::NO_PRINCIPAL_VALUE);
            } else if test == 0 {
                let is_sound = re(value) > F::new(0.0)
                    && condition <= constant::<F>(comptime![F::EPS.cbrt().recip()]);
                let is_faint = distance <= rounding * condition * constant::<F>(GAP);
                taken = select(
                    is_clear,
                    select(is_faint, FAINT, ITSELF),
                    select(is_sound, ZERO_UNLESS_FAINT, ZERO),
                );
            } else if !is_clear && taken < ZERO {
                taken = NEGATIVE;
                if comptime![complex] {
                    // Rounding has spread a defective eigenvalue to both sides of the cut.
                    code = select(distance <= lenience * scale, code, status::NO_PRINCIPAL_VALUE);
                } else if modulus(value) <= lenience * scale && comptime![domain == Domain::Root] {
                    taken = ZERO;
                } else {
                    code = status::NO_REAL_RESULT;
                }
            }
        }
        if comptime![domain == Domain::Logarithm] {
            code = select(taken >= ZERO_UNLESS_FAINT, status::SINGULAR, code);
        }
        if team.leads() {
            self.condemn(words, line, code);
            words[self.at(TAKEN, line)] = taken;
        }
    }

    /// Puts an eigenvalue on the negative axis if it is taken to be there, and chooses it unless it is zero.
    pub fn snap<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
    ) {
        let (taken, at) = (words[self.at(TAKEN, line)], h.index(line, line));
        if taken == NEGATIVE {
            cells[at] = real_part(cells[at]);
        }
        let mut is_kept = taken < ZERO_UNLESS_FAINT;
        for other in 0..select(taken == ZERO_UNLESS_FAINT, self.n, 0usize) {
            is_kept = is_kept || words[self.at(TAKEN, other)] == FAINT;
        }
        words[self.at(CHOSEN, line)] = i32::cast_from(is_kept);
    }

    /// Once the zero eigenvalues are last, their block must vanish for a root to exist. This clears
    /// one column of it.
    pub fn clear_null_block<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
        lenience: F,
    ) {
        let mut rank = 0usize;
        let mut scale = F::new(0.0);
        for other in 0..self.n {
            rank += words[self.at(CHOSEN, other)] as usize;
            if words[self.at(TAKEN, other)] >= ZERO_UNLESS_FAINT {
                scale = max(scale, self.scale::<F>(&*words, other, other));
            }
        }
        if line >= rank {
            let mut peak = F::new(0.0);
            for row in 0..rank {
                peak = max(peak, larger_part(cells[h.index(row, line)]));
            }
            // Sorting rounds the column, and an oblique null space magnifies that. A true coupling is far larger still.
            let limit = max(
                peak * epsilon::<F>() * F::cast_from(max(self.n, 16usize)),
                scale * max(constant::<F>(comptime![F::EPS.sqrt()]), lenience * F::new(4.0)),
            );
            for row in rank..min(line + 2, self.n) {
                if larger_part(cells[h.index(row, line)]) > limit {
                    self.condemn(words, line, status::SINGULAR);
                }
                cells[h.index(row, line)] = zero::<F, N>();
            }
        }
    }
}
