//! A function of a triangle whose eigenvalues are close, from samples on a circle around them.
//!
//! The polynomial that interpolates there has the Taylor coefficients of `f`, apart from those that alias
//! onto them: Lyness and Moler, "Numerical differentiation of analytic functions", SINUM 4 (1967). A small
//! circle magnifies rounding in the high coefficients, and a large one may hold a singularity or large
//! values. So the radius is chosen by an estimate of the error, as in Bornemann, "Accuracy and stability of
//! computing high-order derivatives of analytic functions by Cauchy integrals", FoCM 11 (2011).

use std::f64::consts::TAU;
use std::sync::LazyLock;

use num_complex::Complex64;

use super::form::Triangle;
use crate::engine::host::grid::Grid;
use crate::engine::host::scalar::Wide;

pub(super) type Function<'a> = &'a dyn Fn(Complex64) -> Complex64;

const SAMPLES: usize = 64;
/// The last coefficients, which also take those of negative powers. They vanish if `f` is analytic inside.
const GUARDS: usize = 4;
/// What counts as vanishing, in roundings of a sample.
const NOISE: f64 = 8.0;
/// Radii are tried down to this many halvings of the least scale.
const HALVINGS: i32 = 60;

static ROOTS_OF_UNITY: LazyLock<[Complex64; SAMPLES]> =
    LazyLock::new(|| std::array::from_fn(|k| Complex64::cis(TAU * k as f64 / SAMPLES as f64)));

/// Samples of a function that is analytic inside.
pub(super) struct Circle {
    center: Complex64,
    radius: f64,
    samples: [Complex64; SAMPLES],
    pub largest_sample: f64,
    /// The error in each sample, from its own rounding and that of its argument.
    noise: f64,
}

impl Circle {
    /// A usable one around some eigenvalues, if there is one.
    pub fn around(values: &[Complex64], f: Function) -> Option<Self> {
        let (center, spread) = enclose(values);
        // A function that cancels inside itself is too noisy on a small circle, and needs a larger one.
        let tightest = (spread > 0.0).then_some(1.125 * spread);
        tightest
            .into_iter()
            .chain(radii(center, spread, 1.0))
            .find_map(|radius| Self::new(center, radius, values[0], f))
    }

    /// It must reproduce `f` at a `test_point` inside, or else it has stepped over a feature.
    fn new(center: Complex64, radius: f64, test_point: Complex64, f: Function) -> Option<Self> {
        let samples = ROOTS_OF_UNITY.map(|root| f(center + root * radius));
        let largest_sample = samples.iter().fold(0.0, |size, x| x.larger_part().max(size));
        let step =
            samples.windows(2).fold(0.0, |step, pair| (pair[1] - pair[0]).larger_part().max(step));
        let derivative = step * SAMPLES as f64 / TAU;
        let noise = f64::EPSILON * (largest_sample + derivative * (1.0 + center.norm() / radius));
        let circle = Self { center, radius, samples, largest_sample, noise };
        let is_quiet = |x: Complex64| x.l1_norm() <= NOISE * noise;
        let inside = (test_point - center) / radius;
        // Cauchy's formula in barycentric form.
        let weights = ROOTS_OF_UNITY.map(|root| root / (root - inside));
        let interpolated = || {
            weights
                .iter()
                .zip(samples)
                .map(|(weight, x)| weight / SAMPLES as f64 * x)
                .sum::<Complex64>()
                * (1.0 - inside.powu(SAMPLES as u32))
        };
        let decays = (SAMPLES - GUARDS..SAMPLES).all(|k| is_quiet(circle.coefficient(k)));
        (noise.is_finite() && decays && is_quiet((interpolated() - f(test_point)) / NOISE))
            .then_some(circle)
    }

    /// Of the `k`-th power of `(z − center)/radius`.
    fn coefficient(&self, k: usize) -> Complex64 {
        let term = |(j, x): (usize, &Complex64)| {
            x / SAMPLES as f64 * ROOTS_OF_UNITY[j * k % SAMPLES].conj()
        };
        self.samples.iter().enumerate().map(term).sum()
    }
}

/// The centre of the eigenvalues' bounding box, and the distance to the farthest.
pub(super) fn enclose(values: &[Complex64]) -> (Complex64, f64) {
    let middle = |part: fn(&Complex64) -> f64| {
        let parts = values.iter().map(part);
        parts.clone().fold(f64::INFINITY, f64::min) / 2.0
            + parts.fold(f64::NEG_INFINITY, f64::max) / 2.0
    };
    let center = Complex64::new(middle(|w| w.re), middle(|w| w.im));
    (center, values.iter().fold(0.0, |spread, w| (w - center).norm().max(spread)))
}

/// Falling radii above `spread`, for a matrix that is within `size` of a multiple of the identity. They run
/// through the scales that `f` may vary on: that of its argument, that of the matrix, and 1.
fn radii(center: Complex64, spread: f64, size: f64) -> impl Iterator<Item = f64> {
    let scales = [center.norm(), size, 1.0].into_iter().filter(|&scale| scale > 0.0);
    let (largest, least) = (scales.clone().fold(0.0, f64::max), scales.fold(1.0, f64::min));
    let least =
        least.shifted(-HALVINGS).max(1.125 * spread).max(1e3 * f64::EPSILON * center.norm());
    std::iter::successors(Some(4.0 * largest.min(f64::MAX / 8.0)), |radius| Some(radius / 2.0))
        .take_while(move |&radius| radius > least)
}

/// `f(T)`, given one circle that serves, and the error of its entries above the diagonal.
pub(super) fn apply(t: &Triangle, known: Circle, f: Function) -> (Triangle, f64) {
    let (n, center) = (t.rows, known.center);
    let values: Vec<_> = (0..n).map(|i| t[(i, i)]).collect();
    let m = t.map(|i, j, x| if i == j { x - center } else { x });
    let size = m.largest_part();
    if size == 0.0 {
        return (Grid::identity(n).map(|_, _, x| x * f(center)), 0.0);
    }

    // log₂ of the norm of each power, from its action on one vector.
    let mut probe = Grid::from_fn(n, 1, |i, _| Complex64::cis(i as f64 * i as f64));
    let mut octaves = vec![0.0];
    while octaves.len() < SAMPLES && probe.largest_part() > 0.0 {
        let largest = probe.largest_part();
        probe = m.times(&probe.map(|_, _, x| x / largest));
        octaves.push(octaves[octaves.len() - 1] + probe.largest_part().log2());
    }
    // log₂ of the error above the diagonal, which the constant term does not reach.
    let error = |circle: &Circle| {
        let terms = octaves
            .iter()
            .enumerate()
            .skip(1)
            .map(|(k, octaves)| octaves - k as f64 * circle.radius.log2());
        circle.noise.log2() + terms.fold(f64::NEG_INFINITY, f64::max)
    };
    let others = radii(center, enclose(&values).1, size)
        .filter_map(|radius| Circle::new(center, radius, values[0], f));
    let circles: Vec<_> = others.chain([known]).collect();
    // A larger circle knows the high coefficients better. They count for more once a balance is undone.
    let least = circles.iter().map(error).fold(f64::INFINITY, f64::min);
    let circle = circles.iter().find(|circle| error(circle) <= least + 1.0).unwrap_or(&circles[0]);

    // Coefficients that are only noise would be magnified by a matrix far from normal.
    let coefficients: Vec<_> = (0..SAMPLES - GUARDS).map(|k| circle.coefficient(k)).collect();
    let terms = coefficients
        .iter()
        .rposition(|c| c.l1_norm() > circle.noise / 2.0)
        .map_or(0, |last| last + 1);
    let scaled = m.map(|_, _, x| x / circle.radius);
    let series = coefficients[..terms].iter().rfold(m.map(|_, _, _| Complex64::ZERO), |sum, &c| {
        scaled.times(&sum).map(|i, j, x| if i == j { x + c } else { x })
    });
    (series.map(|i, j, x| if i == j { f(values[i]) } else { x }), error(circle).exp2())
}
