//! Checks the spectrum against the function that a Schur form is wanted for, an eigenvalue at a time.
//!
//! An eigenvalue lies on a pole or a cut if its own [error](super::sensitivity) reaches that far.

use cubecl::prelude::*;
use eigencube_base::schur::{Domain, FORM_ROUNDINGS, NEAR_ZERO_ERRORS};
use eigencube_base::status;

use super::int_workspace::*;
use super::sensitivity::Scratch;
use crate::dense::quasi_triangular::{RowRotation, partner};
use crate::group::LaneGroup;
use crate::scalar::*;
use crate::view::View;

// The classes of eigenvalues.
const REGULAR: i32 = 0;
const NEGATIVE: i32 = 1;
/// Farther from zero than its error, but within [`NEAR_ZERO_ERRORS`] times that.
const NEAR_ZERO: i32 = 2;
/// Zero, unless another is [`NEAR_ZERO`]. A spectrum that decays through its errors has no rank, and its positive
/// eigenvalues are better kept.
const ZERO_IF_SEPARATED: i32 = 3;
const ZERO: i32 = 4;

#[cube]
impl IntWorkspace {
    /// Records the class and the status of one eigenvalue. It may be moved by `tolerance` times its
    /// scale, onto the negative axis or from there to zero.
    #[allow(clippy::too_many_arguments)]
    pub fn classify<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &[Entry<F, N>],
        h: &View,
        parts_re: &mut [Entry<F, N>],
        parts_im: &mut [Entry<F, N>],
        scratch: &Scratch,
        tolerance: F,
        group: &LaneGroup,
        #[comptime] domain: Domain,
    ) {
        let (index, complex) = (scratch.col, is_complex::<N>());
        // Both eigenvalues of a pair must get the same class.
        let own = RowRotation::<F>::of::<N>(
            cells,
            h,
            min(index, partner(cells, h, index, self.n)),
            self.n,
        );
        let (value, scale) = (own.value, self.scale::<F>(&*words, own.own, own.other));
        let rounding = scale * constant::<F>(comptime![FORM_ROUNDINGS * F::EPS]);

        let mut status_word = status::OK.runtime();
        let mut class = REGULAR.runtime();
        // The pole first, and then the cut.
        let has_cut = comptime![domain != Domain::Sign] && re(value) < F::new(0.0);
        for test in 0..select(has_cut, 2usize, 1usize) {
            let nearest = if comptime![domain == Domain::Sign] {
                point::<F>(F::new(0.0), im(value))
            } else {
                point::<F>(select(test == 0, F::new(0.0), re(value)), F::new(0.0))
            };
            let condition = self
                .condition(&*words, cells, h, &own, nearest, parts_re, parts_im, scratch, group);
            let distance = modulus(value - nearest);
            let is_clear = distance > rounding * condition;
            if comptime![domain == Domain::Sign] {
                status_word = select(is_clear, status_word, status::NO_PRINCIPAL_VALUE);
            } else if test == 0 {
                let may_be_kept = re(value) > F::new(0.0)
                    && condition <= constant::<F>(comptime![F::EPS.cbrt().recip()]);
                let is_near_zero =
                    distance <= rounding * condition * constant::<F>(NEAR_ZERO_ERRORS);
                class = select(
                    is_clear,
                    select(is_near_zero, NEAR_ZERO, REGULAR),
                    select(may_be_kept, ZERO_IF_SEPARATED, ZERO),
                );
            } else if !is_clear && class < ZERO {
                class = NEGATIVE;
                if comptime![complex] {
                    // Rounding has spread a defective eigenvalue to both sides of the cut.
                    status_word = select(
                        distance <= tolerance * scale,
                        status_word,
                        status::NO_PRINCIPAL_VALUE,
                    );
                } else if modulus(value) <= tolerance * scale && comptime![domain == Domain::Root] {
                    class = ZERO;
                } else {
                    status_word = status::NO_REAL_RESULT;
                }
            }
        }
        if comptime![domain == Domain::Logarithm] {
            status_word = select(class >= ZERO_IF_SEPARATED, status::SINGULAR, status_word);
        }
        if group.leads() {
            self.record_failure(words, index, status_word);
            words[self.at(CLASS, index)] = class;
        }
    }

    /// Puts an eigenvalue on the negative axis if it is classed as negative, and chooses it unless it is zero.
    pub fn snap<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        index: usize,
    ) {
        let (class, at) = (words[self.at(CLASS, index)], h.index(index, index));
        if class == NEGATIVE {
            cells[at] = real_part(cells[at]);
        }
        let mut is_kept = class < ZERO_IF_SEPARATED;
        for other in 0..select(class == ZERO_IF_SEPARATED, self.n, 0usize) {
            is_kept = is_kept || words[self.at(CLASS, other)] == NEAR_ZERO;
        }
        words[self.at(CHOSEN, index)] = i32::cast_from(is_kept);
    }

    /// Once the zero eigenvalues are last, their block must vanish for a root to exist. This clears
    /// one column of it.
    pub fn clear_null_block<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        index: usize,
        tolerance: F,
    ) {
        let mut rank = 0usize;
        let mut scale = F::new(0.0);
        for other in 0..self.n {
            rank += words[self.at(CHOSEN, other)] as usize;
            if words[self.at(CLASS, other)] >= ZERO_IF_SEPARATED {
                scale = max(scale, self.scale::<F>(&*words, other, other));
            }
        }
        if index >= rank {
            let mut largest = F::new(0.0);
            for row in 0..rank {
                largest = max(largest, larger_part(cells[h.index(row, index)]));
            }
            // Sorting rounds the column, and an oblique null space magnifies that. A true coupling is far larger still.
            let limit = max(
                largest * epsilon::<F>() * F::cast_from(max(self.n, 16usize)),
                scale * max(constant::<F>(comptime![F::EPS.sqrt()]), tolerance * F::new(4.0)),
            );
            for row in rank..min(index + 2, self.n) {
                if larger_part(cells[h.index(row, index)]) > limit {
                    self.record_failure(words, index, status::SINGULAR);
                }
                cells[h.index(row, index)] = zero::<F, N>();
            }
        }
    }
}
