//! Making the bulge of a double shift, and moving it down the diagonal.

use num_complex::ComplexFloat;

use super::small_reflector::SmallReflector;
use super::workspace::SchurWorkspace;
use crate::engine::host::scalar::{Scalar, Wide};

/// The polynomial `(z − c₀)(z − c₁) + ω²` of one bulge.
#[derive(Clone, Copy)]
pub(super) struct Shifts<S> {
    pub centers: [S; 2],
    pub frequency: f64,
}

impl<S: Scalar> SchurWorkspace<S> {
    /// At the top of the block from `start` to `end`.
    pub(super) fn open_bulge(
        &mut self,
        start: usize,
        end: usize,
        Shifts { centers, frequency }: Shifts<S::Wide>,
    ) {
        let h = |i, j| self.at(start + i, start + j);
        let [near, other] = centers.map(|center| h(0, 0) - center);
        let size = other.l1_norm() + frequency + h(1, 0).l1_norm();
        // In a chain, an earlier bulge may have deflated the top.
        let down = size.max(f64::MIN_POSITIVE).recip();
        let below = h(1, 0) * down;
        let first =
            near * (other * down) + S::Wide::real(frequency * (frequency * down)) + below * h(0, 1);
        let (opening, _) =
            SmallReflector::of(&[first, below * (near + (h(1, 1) - centers[1])), below * h(2, 1)]);
        self.reflect(&opening, start, start, end.min(start + 4));
    }

    /// From column `k − 1` to the next, in a block that goes up to `end`.
    pub(super) fn move_bulge(&mut self, k: usize, end: usize) {
        let bulge = &mut self.h.column_mut(k - 1)[k..end.min(k + 3)];
        let wide = [bulge[0].wide(), bulge[1].wide(), bulge[bulge.len() - 1].wide()];
        let (reflector, beta) = SmallReflector::of(&wide[..bulge.len()]);
        bulge.fill(S::zeroed());
        bulge[0] = S::narrow(beta.into());
        self.reflect(&reflector, k, k, end.min(k + 4));
    }
}
