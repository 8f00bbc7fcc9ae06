//! Writes a finished Schur form, a column at a time, with the phases that make it unique.

use cubecl::prelude::*;
use eigencube_base::status;

use super::int_workspace::*;
use super::problem::{BalanceOutput, Factors};
use crate::scalar::*;
use crate::view::View;

/// Writes an entry of `T` from that of `H`, whose scale exponent is `power`, and one of `Z`. Both are NaN unless the
/// form `is_valid`.
#[cube]
fn write_entries<F: Real, N: Size>(
    factors: &mut Factors<F, N>,
    at: usize,
    of_h: Entry<F, N>,
    power: i32,
    of_z: Entry<F, N>,
    is_valid: bool,
) {
    factors.t[at] = select(is_valid, shifted(of_h, -power), not_a_number::<F, N>());
    factors.z[at] = select(is_valid, of_z, not_a_number::<F, N>());
}

#[cube]
impl IntWorkspace {
    /// The phase that makes the largest entry in a column of `z` real and positive. It also checks
    /// that column of `h` against the `largest` magnitude.
    #[allow(clippy::too_many_arguments)]
    pub fn phase<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        col: usize,
        largest: u32,
    ) -> Entry<F, N> {
        let mut pivot = 0usize;
        let mut best = F::new(0.0);
        let mut column_max = 0u32;
        for row in 0..self.n {
            let size = norm_sqr(z_cells[z.index(row, col)]);
            pivot = select(size > best, row, pivot);
            best = max(best, size);
            column_max = max(column_max, magnitude::<F>(modulus(h_cells[h.index(row, col)])));
        }
        let column_max = shifted_real::<F>(
            from_high_word::<F>(column_max),
            -words[self.at(SCALE_EXPONENT, col)],
        );
        self.record_failure(
            words,
            col,
            select(magnitude::<F>(column_max) > largest, status::NON_FINITE, status::OK),
        );
        words[self.at(PIVOT, col)] = pivot as i32;
        let x = z_cells[z.index(pivot, col)];
        conj(x) / Vector::new(modulus(x))
    }

    /// Writes a column of `Dᴴ H D` at the caller's scale, and of `Z D`. The diagonal of `D` is the first row
    /// of `phases`. Returns the status.
    #[allow(clippy::too_many_arguments)]
    pub fn write_output<F: Real, N: Size>(
        &self,
        words: &[i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        phases: &[Entry<F, N>],
        d: &View,
        factors: &mut Factors<F, N>,
        matrix: usize,
        col: usize,
    ) -> u32 {
        let status_word = self.greatest(words, STATUS) as u32;
        let (power, pivot) =
            (words[self.at(SCALE_EXPONENT, col)], words[self.at(PIVOT, col)] as usize);
        let phase = phases[d.index(0usize, col)];
        for row in 0..self.n {
            let x = h_cells[h.index(row, col)];
            let rotated = select(
                row == col || is_zero(x),
                x,
                mul(mul(x, phase), conj(phases[d.index(0usize, row)])),
            );
            let vector = mul(z_cells[z.index(row, col)], phase);
            write_entries(
                factors,
                (matrix * self.n + row) * self.n + col,
                rotated,
                power,
                select(row == pivot, real_part(vector), vector),
                status_word == status::OK,
            );
        }
        status_word
    }

    /// Writes an index's balance exponent, and its eigenvalue's scale at the caller's own.
    pub fn write_balance<F: Real>(
        &self,
        words: &[i32],
        balance: &mut BalanceOutput<F>,
        matrix: usize,
        col: usize,
    ) {
        let scale = self.scale::<F>(words, col, col);
        balance.exponents[matrix * self.n + col] = words[self.at(BALANCE_EXPONENT, col)];
        balance.scales[matrix * self.n + col] =
            shifted_real::<F>(scale, -words[self.at(SCALE_EXPONENT, col)]);
    }

    /// Writes a column of `H` at the caller's scale, and of `Z`, with no change of phase and whatever the status.
    #[allow(clippy::too_many_arguments)]
    pub fn copy_column<F: Real, N: Size>(
        &self,
        words: &[i32],
        h_cells: &[Entry<F, N>],
        h: &View,
        z_cells: &[Entry<F, N>],
        z: &View,
        factors: &mut Factors<F, N>,
        matrix: usize,
        col: usize,
    ) {
        for row in 0..self.n {
            write_entries(
                factors,
                (matrix * self.n + row) * self.n + col,
                h_cells[h.index(row, col)],
                words[self.at(SCALE_EXPONENT, col)],
                z_cells[z.index(row, col)],
                true,
            );
        }
    }
}
