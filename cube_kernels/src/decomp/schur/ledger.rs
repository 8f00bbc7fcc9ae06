//! The integers that are kept for each line of a matrix, in shared or global memory.
//!
//! The steps around the iteration give each line to a unit, which writes only that line's words and
//! reads only what earlier steps wrote. So the same steps run between barriers, or between launches.

use cubecl::prelude::*;

use crate::view::View;

// By the caller's lines.
/// Lines are sorted by this. It and the next have a second copy, which alternate rounds write.
pub const KEY: usize = 0;
/// `eᵢ` in the balanced matrix `Aᵢⱼ·2^(eⱼ − eᵢ)`.
pub const TILT: usize = 2;
/// The largest magnitude in the row.
pub const PEAK: usize = 4;
/// ⌊log₂⌋ of the largest entry in the balanced row.
pub const TILTED_PEAK: usize = 5;
/// The largest magnitude in the balanced row, among the lines that are not isolated.
pub const ACTIVE_PEAK: usize = 6;
pub const POSITION: usize = 7;
/// The tilt that was used.
pub const CHOSEN_TILT: usize = 8;
/// The power of two that the matrix was multiplied by. Each line has a copy.
pub const LIFT: usize = 9;
/// ⌊log₂⌋ of the `sᵢ` that the [scales](crate::dense::scales) of eigenvalues are made of.
pub const ROW_SCALE: usize = 10;

// By the lines of the Schur form.
/// A [status](crate::status). The largest is the matrix's.
pub const VERDICT: usize = 11;
pub const IS_ISOLATED: usize = 12;
// These take the places of words that have served.
pub const CHOSEN: usize = KEY;
/// What a function takes the eigenvalue for.
pub const TAKEN: usize = KEY + 1;
/// The magnitude of the eigenvalue's scale.
pub const SCALE: usize = TILTED_PEAK;
/// The other line of its block, or itself.
pub const PARTNER: usize = TILT;
/// The row of the largest entry in this column of `Z`.
pub const PIVOT: usize = TILT + 1;

pub const FIELDS: usize = 13;

#[derive(CubeType)]
pub struct Ledger {
    /// A row for each field.
    pub view: View,
    pub n: usize,
}

#[cube]
impl Ledger {
    /// One matrix's part of a dense buffer.
    pub fn of(matrix: usize, n: usize) -> Ledger {
        Ledger { view: View::row_major(matrix * FIELDS * n, n), n }
    }

    pub fn at(&self, field: usize, line: usize) -> usize {
        self.view.index(field, line)
    }

    pub fn greatest(&self, words: &[i32], field: usize) -> i32 {
        let mut greatest = words[self.at(field, 0usize)];
        for line in 1..self.n {
            greatest = max(greatest, words[self.at(field, line)]);
        }
        greatest
    }

    /// Records a line's failure, unless it has one.
    pub fn condemn(&self, words: &mut [i32], line: usize, code: u32) {
        let at = self.at(VERDICT, line);
        if words[at] == 0 {
            words[at] = code as i32;
        }
    }
}
