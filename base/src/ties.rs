//! Which terms a backward pass drops where it would divide by the gap between two eigenvalues.

/// Each is a ratio. *Scale* is the larger [scale](crate::eigh) of the two eigenvalues, and *level* the size of the
/// incoming gradients that a numerator was summed from. By default, only equal eigenvalues tie.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ties {
    /// The widest gap that is a tie, over the scale.
    pub of_scale: f64,
    /// The same, over the larger |eigenvalue|.
    pub of_value: f64,
    /// The largest numerator that is rounding error, over the level.
    pub noise: f64,
    /// The widest gap that may be a tie split by rounding, over the scale.
    pub near: f64,
    /// As `noise`, across such a gap.
    pub near_noise: f64,
}

impl Ties {
    #[inline]
    pub fn is_tie(&self, gap: f64, scale: f64, value: f64) -> bool {
        gap <= (self.of_scale * scale).max(self.of_value * value)
    }

    /// Whether it is a tie, or so narrow a gap that a first derivative may drop its term.
    pub fn may_be_tie(&self, gap: f64, scale: f64, value: f64) -> bool {
        gap <= self.near * scale || self.is_tie(gap, scale, value)
    }

    #[inline]
    pub fn is_noise(&self, gap: f64, scale: f64, numerator: f64, level: f64) -> bool {
        numerator <= level * if gap <= self.near * scale { self.near_noise } else { self.noise }
    }
}

/// Which gaps between the eigenvalues of a Hermitian matrix are divided by.
#[derive(Clone, Copy, Debug)]
pub struct Gaps {
    pub ties: Ties,
    /// A gap of up to this times `max|w|` is a tie too.
    pub tie_tolerance: f64,
}
