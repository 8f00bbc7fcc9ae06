//! Writes a finished Schur form, a column at a time, with the phases that make it unique.

use cubecl::prelude::*;

use super::ledger::*;
use crate::scalar::*;
use crate::status;
use crate::view::View;

/// The kernels' side of a [`Balance`](super::Balance).
#[derive(CubeType, CubeLaunch)]
pub struct BalanceOf<F: Real> {
    tilts: Box<[i32]>,
    scales: Box<[F]>,
}

#[cube]
impl Ledger {
    /// The phase that makes the largest entry in a column of `z` real and positive. It also screens
    /// that column of `h` against the `largest` magnitude.
    #[allow(clippy::too_many_arguments)]
    pub fn phase<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        line: usize,
        largest: u32,
    ) -> Entry<F, N> {
        let mut pivot = 0usize;
        let mut best = F::new(0.0);
        let mut peak = 0u32;
        for row in 0..self.n {
            let size = norm_sqr(z_cells[z.index(row, line)]);
            pivot = select(size > best, row, pivot);
            best = max(best, size);
            peak = max(peak, magnitude::<F>(modulus(h_cells[h.index(row, line)])));
        }
        let peak = shifted_real::<F>(from_high_word::<F>(peak), -words[self.at(LIFT, line)]);
        self.condemn(
            words,
            line,
            select(magnitude::<F>(peak) > largest, status::NON_FINITE, status::OK),
        );
        words[self.at(PIVOT, line)] = pivot as i32;
        let x = z_cells[z.index(pivot, line)];
        conj(x) / Vector::new(modulus(x))
    }

    /// Writes a column of `Dᴴ H D` at its own scale into `t`, and of `Z D` into `vectors`, where `D` holds
    /// the `phases` in its first row. Returns the status.
    #[allow(clippy::too_many_arguments)]
    pub fn publish<F: Real, N: Size>(
        &self,
        words: &[i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        phases: &[Entry<F, N>],
        d: &View,
        t: &mut [Entry<F, N>],
        vectors: &mut [Entry<F, N>],
        matrix: usize,
        line: usize,
    ) -> u32 {
        let code = self.greatest(words, VERDICT) as u32;
        let (lift, pivot) = (words[self.at(LIFT, line)], words[self.at(PIVOT, line)] as usize);
        let phase = phases[d.index(0usize, line)];
        for row in 0..self.n {
            let x = h_cells[h.index(row, line)];
            let turned = select(
                row == line || is_zero(x),
                x,
                mul(mul(x, phase), conj(phases[d.index(0usize, row)])),
            );
            let vector = mul(z_cells[z.index(row, line)], phase);
            let at = (matrix * self.n + row) * self.n + line;
            t[at] = select(code == status::OK, shifted(turned, -lift), not_a_number::<F, N>());
            vectors[at] = select(
                code == status::OK,
                select(row == pivot, real_part(vector), vector),
                not_a_number::<F, N>(),
            );
        }
        code
    }

    /// Writes a line's tilt, and its eigenvalue's scale at the caller's own.
    pub fn publish_balance<F: Real>(
        &self,
        words: &[i32],
        balance: &mut BalanceOf<F>,
        matrix: usize,
        line: usize,
    ) {
        let scale = self.scale::<F>(words, line, line);
        balance.tilts[matrix * self.n + line] = words[self.at(CHOSEN_TILT, line)];
        balance.scales[matrix * self.n + line] =
            shifted_real::<F>(scale, -words[self.at(LIFT, line)]);
    }

    /// Writes a column of `H` at its own scale into `t`, and of `Z` into `vectors`, with no change of phase.
    #[allow(clippy::too_many_arguments)]
    pub fn copy_column<F: Real, N: Size>(
        &self,
        words: &[i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        t: &mut [Entry<F, N>],
        vectors: &mut [Entry<F, N>],
        matrix: usize,
        line: usize,
    ) {
        for row in 0..self.n {
            let at = (matrix * self.n + row) * self.n + line;
            t[at] = shifted(h_cells[h.index(row, line)], -words[self.at(LIFT, line)]);
            vectors[at] = z_cells[z.index(row, line)];
        }
    }
}
