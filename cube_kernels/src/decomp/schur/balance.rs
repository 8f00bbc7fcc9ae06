//! Permutes, balances and scales a matrix before it is reduced, an index at a time.
//!
//! Parlett and Reinsch, "Balancing a matrix for calculation of eigenvalues and eigenvectors", Numer.
//! Math. 13 (1969). All indices move at once here, so each goes only a part of the way. Balancing can
//! spoil eigenvectors (Watkins, "A case where balancing is harmful", ETNA 23, 2006), so the diagonal
//! counts, and `eig` drops a balance under which its vectors come out wrong.
//!
//! The rows and columns of a graded matrix are sorted, largest first. In that order the QR iteration keeps the digits of small
//! eigenvalues: Stewart, "On the eigensystems of graded matrices", Numer. Math. 90 (2001).

use cubecl::prelude::*;
use eigencube_base::eigh::EVEN_OCTAVES;
use eigencube_base::schur::LEAST_IMBALANCE;
use eigencube_base::status;

use super::int_workspace::*;
use crate::scalar::*;
use crate::view::View;

/// The key of an index that is not isolated. Round `r` gives the keys `r` and `2·ACTIVE − r`.
const ACTIVE: i32 = 1 << 20;
/// The octaves of zero.
pub const NOTHING: i32 = -(1 << 20);

/// ⌊log₂⌋ of the largest entry of a scaled matrix. It is as high as sums of products with
/// [eigenvectors](super::vectors) allow, so that the entries of a graded matrix do not underflow.
#[cube]
pub fn ceiling<F: Real>() -> i32 {
    bias::<F>() - 40
}

#[cube]
fn octaves<F: Real>(magnitude: u32) -> i32 {
    select(magnitude == 0, NOTHING, exponent::<F>(magnitude))
}

#[cube]
impl IntWorkspace {
    /// Sets the words that isolation and balancing start from.
    pub fn initialize<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        index: usize,
    ) {
        let mut largest = 0u32;
        for col in 0..self.n {
            largest = max(largest, entry_magnitude(a[view.index(index, col)]));
        }
        words[self.at(ROW_MAX, index)] = largest as i32;
        words[self.at(BALANCED_ROW_MAX, index)] = octaves::<F>(largest);
        words[self.at(KEY, index)] = ACTIVE;
        words[self.at(TRIAL_EXPONENT, index)] = 0;
        words[self.at(TRIAL_EXPONENT + 1, index)] = 0;
    }

    /// Sends an index to the top if its column is otherwise zero among the active ones, or to the bottom
    /// if its row is. Rounds count from 0. Returns whether it went.
    pub fn isolate<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        index: usize,
        round: usize,
    ) -> bool {
        let (keys, n) = (KEY + round % 2, self.n);
        let key = words[self.at(keys, index)];
        let mut in_row = key != ACTIVE;
        let mut in_column = key != ACTIVE;
        // Outwards from the diagonal, where a triangular or banded matrix soon has an entry.
        let mut step = 1usize;
        while step < n && !(in_row && in_column) {
            let other = (index + select(step % 2 == 1, (step + 1) / 2, n - step / 2)) % n;
            if words[self.at(keys, other)] == ACTIVE {
                in_row = in_row || !is_zero(a[view.index(index, other)]);
                in_column = in_column || !is_zero(a[view.index(other, index)]);
            }
            step += 1;
        }
        words[self.at(KEY + 1 - round % 2, index)] =
            select(in_column, select(in_row, key, 2 * ACTIVE - round as i32), round as i32);
        !(in_row && in_column)
    }

    /// Measures a row and its column under the exponents of this `sweep`, and sets the next one's. Returns whether it moved.
    pub fn balance<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        index: usize,
        sweep: usize,
    ) -> bool {
        let exponents = TRIAL_EXPONENT + sweep % 2;
        let own = words[self.at(exponents, index)];
        let mut row = NOTHING.runtime();
        let mut column = NOTHING.runtime();
        for other in 0..self.n {
            let shift = words[self.at(exponents, other)] - own;
            row = max(row, octaves::<F>(entry_magnitude(a[view.index(index, other)])) + shift);
            column =
                max(column, octaves::<F>(entry_magnitude(a[view.index(other, index)])) - shift);
        }
        let step = select(min(row, column) < NOTHING / 2, 0i32, (row - column) / LEAST_IMBALANCE);
        // Within this limit, no ratio of two scale factors is out of range.
        let limit = bias::<F>() / 2;
        let next = max(min(own + step, limit), -limit);
        words[self.at(BALANCED_ROW_MAX, index)] = row;
        words[self.at(TRIAL_EXPONENT + 1 - sweep % 2, index)] = next;
        next != own
    }

    /// Settles an index's exponent, given the `sweep` that was measured last, and measures it among those that are
    /// not isolated. The last round of isolation moved nothing, so either copy of the keys will do.
    ///
    /// Its scale is `maxⱼ (|Bᵢⱼ|²/maxₖ |Bⱼₖ|)`, which for `Bᵢⱼ = dᵢHᵢⱼdⱼ` is about `dᵢ²`.
    pub fn measure<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        index: usize,
        sweep: usize,
    ) {
        let exponents = TRIAL_EXPONENT + sweep % 2;
        let own = words[self.at(exponents, index)];
        let mut active_max = 0u32;
        let mut scale = NOTHING.runtime();
        for other in 0..select(words[self.at(KEY, index)] == ACTIVE, self.n, 0usize) {
            if words[self.at(KEY, other)] == ACTIVE {
                let shift = words[self.at(exponents, other)] - own;
                let in_row = entry_magnitude(shifted(a[view.index(index, other)], shift));
                let in_column = octaves::<F>(entry_magnitude(a[view.index(other, index)])) - shift;
                let size = max(octaves::<F>(in_row), in_column);
                let shortfall =
                    select(other == index, 0i32, words[self.at(BALANCED_ROW_MAX, other)] - size);
                active_max = max(active_max, in_row);
                scale = max(scale, size - max(shortfall, 0i32));
            }
        }
        words[self.at(BALANCE_EXPONENT, index)] = own;
        words[self.at(ACTIVE_ROW_MAX, index)] = active_max as i32;
        words[self.at(ROW_SCALE, index)] = scale;
    }

    /// Settles an index's position, and the scale of the whole matrix.
    pub fn place<F: Real>(&self, words: &mut [i32], index: usize, sorts: bool) {
        let key = words[self.at(KEY, index)];
        let even = select(sorts, self.greatest(&*words, ROW_SCALE) - EVEN_OCTAVES, NOTHING);
        let scale = min(words[self.at(ROW_SCALE, index)], even);
        let mut position = 0usize;
        for other in 0..self.n {
            let other_key = words[self.at(KEY, other)];
            let other_scale = min(words[self.at(ROW_SCALE, other)], even);
            let comes_first = other_scale > scale || (other_scale == scale && other < index);
            position += usize::cast_from(other_key < key || (other_key == key && comes_first));
        }
        let largest = self.greatest(&*words, ROW_MAX) as u32;
        let power = ceiling::<F>() - self.greatest(&*words, BALANCED_ROW_MAX);
        words[self.at(POSITION, index)] = position as i32;
        words[self.at(SCALE_EXPONENT, index)] = min(power, ceiling::<F>() + bias::<F>());
        words[self.at(STATUS, position)] =
            select(is_finite::<F>(largest), status::OK, status::NON_FINITE) as i32;
        words[self.at(IS_ISOLATED, position)] = i32::cast_from(key != ACTIVE);
    }

    /// Writes the caller's column `index` into `h`. A matrix that is not finite becomes zero, which
    /// finishes at once.
    pub fn load_column<F: Real, N: Size>(
        &self,
        words: &[i32],
        a: &[Entry<F, N>],
        view: &View,
        cells: &mut [Entry<F, N>],
        h: &View,
        index: usize,
    ) {
        let col = words[self.at(POSITION, index)] as usize;
        let power = words[self.at(SCALE_EXPONENT, index)] + words[self.at(BALANCE_EXPONENT, index)];
        let is_finite = words[self.at(STATUS, index)] == 0;
        for row in 0..self.n {
            let x =
                shifted(view.read(a, row, index), power - words[self.at(BALANCE_EXPONENT, row)]);
            cells[h.index(words[self.at(POSITION, row)] as usize, col)] =
                select(is_finite, x, zero::<F, N>());
        }
    }

    /// Writes column `index` of the permutation into `z`.
    pub fn load_permutation<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &mut [Entry<F, N>],
        z: &View,
        index: usize,
    ) {
        for row in 0..self.n {
            cells[z.index(row, index)] =
                kronecker::<F, N>(words[self.at(POSITION, row)] as usize, index);
        }
    }

    /// The largest scaled entry among the indices that are not isolated, which rounding errors follow.
    pub fn active_size<F: Real>(&self, words: &[i32]) -> F {
        let largest = from_high_word::<F>(self.greatest(words, ACTIVE_ROW_MAX) as u32);
        min(
            shifted_real::<F>(largest, words[self.at(SCALE_EXPONENT, 0usize)]),
            two_to::<F>(ceiling::<F>() + 1),
        )
    }
}
