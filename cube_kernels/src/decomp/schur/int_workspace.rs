//! The integers that are kept for each index of a matrix, in shared or global memory.
//!
//! The steps around the iteration give each index to a unit, which writes only that index's words and
//! reads only what earlier steps wrote. So the same steps run between barriers, or between launches.

use cubecl::prelude::*;

use crate::view::View;

// By the caller's indices.
/// Indices are sorted by this. It and the next have a second copy, which alternate rounds write.
pub const KEY: usize = 0;
/// `eᵢ` in the balanced matrix `Aᵢⱼ·2^(eⱼ − eᵢ)`.
pub const TRIAL_EXPONENT: usize = 2;
/// The largest magnitude in the row.
pub const ROW_MAX: usize = 4;
/// ⌊log₂⌋ of the largest entry in the balanced row.
pub const BALANCED_ROW_MAX: usize = 5;
/// The largest magnitude in the balanced row, among the indices that are not isolated.
pub const ACTIVE_ROW_MAX: usize = 6;
pub const POSITION: usize = 7;
/// The `eᵢ` that was used.
pub const BALANCE_EXPONENT: usize = 8;
/// The matrix was multiplied by 2 to this power. Each index has a copy.
pub const SCALE_EXPONENT: usize = 9;
/// ⌊log₂⌋ of the `sᵢ` that the [scales](eigencube_base::eigh) of eigenvalues are made of.
pub const ROW_SCALE: usize = 10;

// By the indices of the Schur form.
/// A [status](eigencube_base::status). The largest is the matrix's.
pub const STATUS: usize = 11;
pub const IS_ISOLATED: usize = 12;
// These take the places of words that have served.
pub const CHOSEN: usize = KEY;
/// Where the eigenvalue lies in a function's [domain](super::domain).
pub const CLASS: usize = KEY + 1;
/// The magnitude of the eigenvalue's scale.
pub const SCALE: usize = BALANCED_ROW_MAX;
/// The other index of its block, or itself.
pub const PARTNER: usize = TRIAL_EXPONENT;
/// The row of the largest entry in this column of `Z`.
pub const PIVOT: usize = TRIAL_EXPONENT + 1;

pub const FIELDS: usize = 13;

#[derive(CubeType)]
pub struct IntWorkspace {
    /// A row for each field.
    pub view: View,
    pub n: usize,
}

#[cube]
impl IntWorkspace {
    /// One matrix's part of a dense buffer.
    pub fn of(matrix: usize, n: usize) -> IntWorkspace {
        IntWorkspace { view: View::row_major(matrix * FIELDS * n, n), n }
    }

    pub fn at(&self, field: usize, index: usize) -> usize {
        self.view.index(field, index)
    }

    pub fn greatest(&self, words: &[i32], field: usize) -> i32 {
        let mut greatest = words[self.at(field, 0usize)];
        for index in 1..self.n {
            greatest = max(greatest, words[self.at(field, index)]);
        }
        greatest
    }

    /// Records an index's failure, unless it has one.
    pub fn record_failure(&self, words: &mut [i32], index: usize, status_word: u32) {
        let at = self.at(STATUS, index);
        if words[at] == 0 {
            words[at] = status_word as i32;
        }
    }
}
