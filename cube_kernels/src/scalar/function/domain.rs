//! What happens to an eigenvalue before a function sees it: the floor, and counting as zero.

use cubecl::prelude::*;
use eigencube_base::function::{Floor, ZeroBand};

use crate::scalar::Real;

#[derive(CubeType, CubeLaunch)]
pub struct Domain<F: Real> {
    has_floor: u32,
    absolute_floor: F,
    relative_floor: F,
    zero_below: F,
    zero_above: F,
    least_below: F,
    is_uniform: u32,
}

impl<F: Real> Domain<F> {
    pub fn argument(floor: Option<Floor>, band: ZeroBand) -> DomainLaunch<F> {
        let Floor { absolute, relative } = floor.unwrap_or(Floor { absolute: 0.0, relative: 0.0 });
        let [absolute, relative, below, above, least_below] =
            [absolute, relative, band.below, band.above, band.least_below].map(F::from_f64);
        DomainLaunch::new(
            u32::from(floor.is_some()),
            absolute,
            relative,
            below,
            above,
            least_below,
            band.is_uniform.into(),
        )
    }
}

#[cube]
impl<F: Real> Domain<F> {
    /// For an eigenvalue of this `scale`, in a matrix whose largest |eigenvalue| is `widest`.
    pub fn around(&self, widest: F, scale: F) -> Spectrum<F> {
        let unit = select(self.is_uniform(), widest, scale);
        let relative = self.relative_floor * widest;
        let has_floor = self.has_floor != 0;
        Spectrum::<F> {
            widest,
            scale,
            has_floor,
            floor: max(self.absolute_floor, relative),
            floor_derivative: select(
                relative > self.absolute_floor,
                self.relative_floor,
                F::new(0.0),
            ),
            lowest_zero: -max(self.zero_below * unit, self.least_below * widest),
            highest_zero: self.zero_above * unit,
        }
    }

    /// For the `n` ascending `values` from `first` on, all of one scale.
    pub fn of(&self, values: &[F], first: usize, n: usize) -> Spectrum<F> {
        let widest = max(values[first].abs(), values[first + n - 1].abs());
        self.around(widest, widest)
    }

    pub fn is_uniform(&self) -> bool {
        self.is_uniform != 0
    }
}

/// A [`Domain`] at the scale of one eigenvalue.
#[derive(CubeType)]
pub struct Spectrum<F: Real> {
    pub widest: F,
    pub scale: F,
    has_floor: bool,
    /// Zero if there is none.
    pub floor: F,
    /// The derivative of the floor with respect to `widest`.
    pub floor_derivative: F,
    lowest_zero: F,
    highest_zero: F,
}

#[cube]
impl<F: Real> Spectrum<F> {
    pub fn raises(&self, value: F) -> bool {
        self.has_floor && value < self.floor
    }

    pub fn raised(&self, value: F) -> F {
        select(self.raises(value), self.floor, value)
    }

    pub fn counts_as_zero(&self, value: F) -> bool {
        self.lowest_zero <= value && value <= self.highest_zero
    }

    /// The divided difference of [`raised`](Self::raised).
    pub fn floor_difference(&self, first: F, second: F) -> F {
        let mut quotient = F::cast_from(!self.raises(first));
        if self.raises(min(first, second)) && !self.raises(max(first, second)) {
            quotient = (self.raised(first) - self.raised(second)) / (first - second);
        }
        quotient
    }
}
