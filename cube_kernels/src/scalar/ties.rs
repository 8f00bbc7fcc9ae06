//! The kernels' side of [`Ties`].

use cubecl::prelude::*;
use eigencube_base::ties::Ties;

use super::real::Real;

#[derive(CubeType, CubeLaunch)]
pub(crate) struct TieRule<F: Real> {
    of_scale: F,
    of_value: F,
    noise: F,
    near: F,
    near_noise: F,
}

impl<F: Real> TieRule<F> {
    pub fn of(ties: Ties) -> TieRuleLaunch<F> {
        let [of_scale, of_value, noise, near, near_noise] =
            [ties.of_scale, ties.of_value, ties.noise, ties.near, ties.near_noise].map(F::from_f64);
        TieRuleLaunch::new(of_scale, of_value, noise, near, near_noise)
    }
}

#[cube]
impl<F: Real> TieRule<F> {
    pub fn is_tie(&self, gap: F, scale: F, value: F) -> bool {
        gap <= max(self.of_scale * scale, self.of_value * value)
    }

    pub fn may_be_tie(&self, gap: F, scale: F, value: F) -> bool {
        gap <= self.near * scale || self.is_tie(gap, scale, value)
    }

    pub fn is_noise(&self, gap: F, scale: F, numerator: F, level: F) -> bool {
        numerator <= level * select(gap <= self.near * scale, self.near_noise, self.noise)
    }
}
