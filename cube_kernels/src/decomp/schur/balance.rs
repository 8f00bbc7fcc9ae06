//! Permutes, balances and scales a matrix before it is reduced, a line at a time.
//!
//! Parlett and Reinsch, "Balancing a matrix for calculation of eigenvalues and eigenvectors", Numer.
//! Math. 13 (1969). All lines move at once here, so each goes only a part of the way. Balancing can
//! spoil eigenvectors (Watkins, "A case where balancing is harmful", ETNA 23, 2006), so the diagonal
//! counts, and `eig` drops a balance under which its vectors come out wrong.
//!
//! The lines of a graded matrix are sorted, largest first. In that order the QR iteration keeps the digits of small
//! eigenvalues: Stewart, "On the eigensystems of graded matrices", Numer. Math. 90 (2001).

use cubecl::prelude::*;

use super::ledger::*;
use crate::dense::scales::EVEN_OCTAVES;
use crate::scalar::*;
use crate::status;
use crate::view::View;

pub const MOST_SWEEPS: usize = 24;
/// A line moves once the peaks of its row and column differ by this many octaves.
const LEAST_IMBALANCE: i32 = 4;
/// The key of a line that is not isolated. Round `r` gives the keys `r` and `2·ACTIVE − r`.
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
impl Ledger {
    pub fn open<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        line: usize,
    ) {
        let mut peak = 0u32;
        for col in 0..self.n {
            peak = max(peak, entry_magnitude(a[view.index(line, col)]));
        }
        words[self.at(PEAK, line)] = peak as i32;
        words[self.at(TILTED_PEAK, line)] = octaves::<F>(peak);
        words[self.at(KEY, line)] = ACTIVE;
        words[self.at(TILT, line)] = 0;
        words[self.at(TILT + 1, line)] = 0;
    }

    /// Sends a line to the top if its column is otherwise zero among the active lines, or to the bottom
    /// if its row is. Rounds count from 0. Returns whether it went.
    pub fn isolate<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        line: usize,
        round: usize,
    ) -> bool {
        let (keys, n) = (KEY + round % 2, self.n);
        let key = words[self.at(keys, line)];
        let mut in_row = key != ACTIVE;
        let mut in_column = key != ACTIVE;
        // Outwards from the diagonal, where a triangular or banded matrix soon has an entry.
        let mut step = 1usize;
        while step < n && !(in_row && in_column) {
            let other = (line + select(step % 2 == 1, (step + 1) / 2, n - step / 2)) % n;
            if words[self.at(keys, other)] == ACTIVE {
                in_row = in_row || !is_zero(a[view.index(line, other)]);
                in_column = in_column || !is_zero(a[view.index(other, line)]);
            }
            step += 1;
        }
        words[self.at(KEY + 1 - round % 2, line)] =
            select(in_column, select(in_row, key, 2 * ACTIVE - round as i32), round as i32);
        !(in_row && in_column)
    }

    /// Measures a line under the tilts of this `sweep`, and sets the next one's. Returns whether it moved.
    pub fn tilt<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        line: usize,
        sweep: usize,
    ) -> bool {
        let tilts = TILT + sweep % 2;
        let own = words[self.at(tilts, line)];
        let mut row = NOTHING.runtime();
        let mut column = NOTHING.runtime();
        for other in 0..self.n {
            let tilt = words[self.at(tilts, other)] - own;
            row = max(row, octaves::<F>(entry_magnitude(a[view.index(line, other)])) + tilt);
            column = max(column, octaves::<F>(entry_magnitude(a[view.index(other, line)])) - tilt);
        }
        let step = select(min(row, column) < NOTHING / 2, 0i32, (row - column) / LEAST_IMBALANCE);
        // Within this limit, no ratio of two tilts is out of range.
        let limit = bias::<F>() / 2;
        let next = max(min(own + step, limit), -limit);
        words[self.at(TILTED_PEAK, line)] = row;
        words[self.at(TILT + 1 - sweep % 2, line)] = next;
        next != own
    }

    /// Settles a line's tilt, given the `sweep` that was measured last, and measures it among the lines that are not
    /// isolated. The last round of isolation moved nothing, so either copy of the keys will do.
    ///
    /// Its scale is `maxⱼ |Bᵢⱼ|²/peakⱼ`, which for `Bᵢⱼ = dᵢHᵢⱼdⱼ` is about `dᵢ²`.
    pub fn measure<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        a: &[Entry<F, N>],
        view: &View,
        line: usize,
        sweep: usize,
    ) {
        let tilts = TILT + sweep % 2;
        let own = words[self.at(tilts, line)];
        let mut active_peak = 0u32;
        let mut scale = NOTHING.runtime();
        for other in 0..select(words[self.at(KEY, line)] == ACTIVE, self.n, 0usize) {
            if words[self.at(KEY, other)] == ACTIVE {
                let tilt = words[self.at(tilts, other)] - own;
                let in_row = entry_magnitude(shifted(a[view.index(line, other)], tilt));
                let in_column = octaves::<F>(entry_magnitude(a[view.index(other, line)])) - tilt;
                let size = max(octaves::<F>(in_row), in_column);
                let shortfall =
                    select(other == line, 0i32, words[self.at(TILTED_PEAK, other)] - size);
                active_peak = max(active_peak, in_row);
                scale = max(scale, size - max(shortfall, 0i32));
            }
        }
        words[self.at(CHOSEN_TILT, line)] = own;
        words[self.at(ACTIVE_PEAK, line)] = active_peak as i32;
        words[self.at(ROW_SCALE, line)] = scale;
    }

    /// Settles a line's position, and the scale of the whole matrix.
    pub fn place<F: Real>(&self, words: &mut [i32], line: usize, sorts: bool) {
        let key = words[self.at(KEY, line)];
        let even = select(sorts, self.greatest(&*words, ROW_SCALE) - EVEN_OCTAVES, NOTHING);
        let scale = min(words[self.at(ROW_SCALE, line)], even);
        let mut position = 0usize;
        for other in 0..self.n {
            let other_key = words[self.at(KEY, other)];
            let other_scale = min(words[self.at(ROW_SCALE, other)], even);
            let comes_first = other_scale > scale || (other_scale == scale && other < line);
            position += usize::cast_from(other_key < key || (other_key == key && comes_first));
        }
        let peak = self.greatest(&*words, PEAK) as u32;
        let lift = ceiling::<F>() - self.greatest(&*words, TILTED_PEAK);
        words[self.at(POSITION, line)] = position as i32;
        words[self.at(LIFT, line)] = min(lift, ceiling::<F>() + bias::<F>());
        words[self.at(VERDICT, position)] =
            select(is_finite::<F>(peak), status::OK, status::NON_FINITE) as i32;
        words[self.at(IS_ISOLATED, position)] = i32::cast_from(key != ACTIVE);
    }

    /// Writes the caller's column `line` into `h`. A matrix that is not finite becomes zero, which
    /// finishes at once.
    pub fn load_column<F: Real, N: Size>(
        &self,
        words: &[i32],
        a: &[Entry<F, N>],
        view: &View,
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
    ) {
        let col = words[self.at(POSITION, line)] as usize;
        let power = words[self.at(LIFT, line)] + words[self.at(CHOSEN_TILT, line)];
        let is_finite = words[self.at(VERDICT, line)] == 0;
        for row in 0..self.n {
            let x = shifted(view.read(a, row, line), power - words[self.at(CHOSEN_TILT, row)]);
            cells[h.index(words[self.at(POSITION, row)] as usize, col)] =
                select(is_finite, x, zero::<F, N>());
        }
    }

    /// Writes column `line` of the permutation into `z`.
    pub fn load_permutation<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &mut [Entry<F, N>],
        z: &View,
        line: usize,
    ) {
        for row in 0..self.n {
            cells[z.index(row, line)] =
                kronecker::<F, N>(words[self.at(POSITION, row)] as usize, line);
        }
    }

    /// The largest scaled entry among the lines that are not isolated, which rounding errors follow.
    pub fn active_size<F: Real>(&self, words: &[i32]) -> F {
        let peak = from_high_word::<F>(self.greatest(words, ACTIVE_PEAK) as u32);
        min(shifted_real::<F>(peak, words[self.at(LIFT, 0usize)]), two_to::<F>(ceiling::<F>() + 1))
    }
}
