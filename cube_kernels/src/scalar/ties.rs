//! Which terms a backward pass drops where it would divide by the gap between two eigenvalues.

use cubecl::prelude::*;

use crate::scalar::Real;

/// Each is a ratio. *Scale* is the larger [scale](crate::dense::scales) of the two eigenvalues, and *level* the size of the
/// incoming gradients that a numerator was summed from.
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
    pub(crate) fn arg<F: Real>(self) -> TieRuleLaunch<F> {
        let [of_scale, of_value, noise, near, near_noise] =
            [self.of_scale, self.of_value, self.noise, self.near, self.near_noise].map(F::from_f64);
        TieRuleLaunch::new(of_scale, of_value, noise, near, near_noise)
    }
}

/// The kernels' side of [`Ties`].
#[derive(CubeType, CubeLaunch)]
pub(crate) struct TieRule<F: Real> {
    of_scale: F,
    of_value: F,
    noise: F,
    near: F,
    near_noise: F,
}

#[cube]
impl<F: Real> TieRule<F> {
    pub fn is_tie(&self, gap: F, scale: F, value: F) -> bool {
        gap <= max(self.of_scale * scale, self.of_value * value)
    }

    pub fn is_noise(&self, gap: F, scale: F, numerator: F, level: F) -> bool {
        numerator <= level * select(gap <= self.near * scale, self.near_noise, self.noise)
    }
}
