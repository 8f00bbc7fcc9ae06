//! Complex numbers inside kernels whose entries may be real.

use std::f64::consts::{FRAC_1_PI, PI};

use cubecl::prelude::*;

use super::*;

pub type Two = Const<2>;

/// A point of the complex plane.
pub type Point<F> = Entry<F, Two>;

#[cube]
pub fn point<F: Real>(re: F, im: F) -> Point<F> {
    entry::<F, Two>(re, im)
}

#[cube]
pub fn origin<F: Real>() -> Point<F> {
    zero::<F, Two>()
}

#[cube]
pub fn widen<F: Real, N: Size>(x: Entry<F, N>) -> Point<F> {
    point::<F>(re(x), im(x))
}

/// A real entry drops the imaginary part.
#[cube]
pub fn narrow<F: Real, N: Size>(x: Point<F>) -> Entry<F, N> {
    entry::<F, N>(re(x), im(x))
}

/// `x·i·factor`.
#[cube]
pub fn quarter_turned<F: Real>(x: Point<F>, factor: F) -> Point<F> {
    point::<F>(-im(x) * factor, re(x) * factor)
}

/// The root with a positive real part. On the negative axis it is the upper one, even for −0.
#[cube]
pub fn principal_root<F: Real>(x: Point<F>) -> Point<F> {
    let larger = fma(modulus(x), F::new(0.5), re(x).abs() * F::new(0.5)).sqrt();
    let smaller = select(larger == F::new(0.0), larger, im(x).abs() / (larger + larger));
    let is_left = re(x) < F::new(0.0);
    point::<F>(
        select(is_left, smaller, larger),
        times_sign::<F>(select(is_left, larger, smaller), im(x)),
    )
}

/// The argument over π, in (−1, 1].
#[cube]
pub fn half_turns<F: Real>(x: Point<F>) -> F {
    let (one, larger) = (F::new(1.0), larger_part(x));
    let mut tangent = select(larger == F::new(0.0), larger, min(re(x).abs(), im(x).abs()) / larger);
    // Two halvings bring the angle under π/16, where the series of the arctangent is short.
    #[unroll]
    for _ in 0..2usize {
        tangent /= one + fma(tangent, tangent, one).sqrt();
    }
    let terms = comptime![if F::DOUBLE { 12usize } else { 5usize }];
    let mut sum = F::new(0.0);
    #[unroll]
    for done in 0..terms {
        sum = fma(
            sum,
            -tangent * tangent,
            constant::<F>(comptime![4.0 * FRAC_1_PI / (2 * (terms - done) - 1) as f64]),
        );
    }
    let acute = select(im(x).abs() > re(x).abs(), F::new(0.5) - sum * tangent, sum * tangent);
    times_sign::<F>(select(re(x) < F::new(0.0), one - acute, acute), im(x))
}

/// The point of the unit circle whose argument is π times `turns`.
#[cube]
pub fn on_unit_circle<F: Real>(turns: F) -> Point<F> {
    let quarters = fma(turns, F::new(2.0), F::new(0.5)).floor();
    let angle = fma(quarters, F::new(-0.5), turns) * constant::<F>(PI);
    let terms = comptime![if F::DOUBLE { 8usize } else { 5usize }];
    let mut cos = F::new(1.0);
    let mut sinc = F::new(1.0);
    #[unroll]
    for done in 0..terms {
        let k = comptime![2.0 * (terms - done) as f64];
        cos =
            fma(cos * angle * angle, constant::<F>(comptime![-1.0 / (k * (k - 1.0))]), F::new(1.0));
        sinc = fma(
            sinc * angle * angle,
            constant::<F>(comptime![-1.0 / (k * (k + 1.0))]),
            F::new(1.0),
        );
    }
    let quadrant = u32::cast_from(fma((quarters * F::new(0.25)).floor(), F::new(-4.0), quarters));
    let near =
        select(quadrant % 2 == 1, point::<F>(-sinc * angle, cos), point::<F>(cos, sinc * angle));
    select(quadrant >= 2, -near, near)
}
