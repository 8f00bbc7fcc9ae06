//! One-sided Jacobi on columns in registers: Demmel and Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992).
//!
//! Pairs of columns of `A` are rotated until all are orthogonal, and those of `V` follow. A column that vanishes is given
//! a new direction, far too short to change `A`. The same rotations make that orthogonal to the others, which completes `U`.

use cubecl::prelude::*;
use eigencube_base::status;

use crate::decomp::eigh::pivot::{oriented, phase_or_nan, pivot_size};
use crate::scalar::*;
use crate::view::View;

/// Gaussian matrices of order 32 take nine sweeps, and constant ones about twenty.
pub(super) const MAX_SWEEPS: usize = 60;

// Powers of two in f32, and a quarter of those in f64. Between them, no square and no sine leaves the normal range.
/// The largest entry is brought to this.
const TOP: i32 = 40;
/// A column no longer than this has the value zero.
const ZERO: i32 = -20;
/// The size of the entries of a new direction.
const FRESH: i32 = -24;
/// A column that is shorter has vanished.
const VANISHED: i32 = -36;

#[cube]
fn level<F: Real>(#[comptime] power: i32) -> F {
    constant::<F>(comptime![2f64.powi(if F::DOUBLE { 4 * power } else { power })])
}

/// An entry of a matrix with this `largest` magnitude, at the scale of the iteration.
#[cube]
pub(super) fn raised<F: Real, N: Size>(x: Entry<F, N>, largest: u32) -> Entry<F, N> {
    scaled(normalize(x, largest), level::<F>(TOP))
}

/// The singular value of a column with this `square` norm.
#[cube]
pub(super) fn value_of<F: Real>(square: F, largest: u32) -> F {
    let value = denormalize::<F>(square.sqrt() * level::<F>(comptime![-TOP]), largest);
    select(square > level::<F>(comptime![2 * ZERO]), value, F::new(0.0))
}

#[cube]
pub(super) fn final_status<F: Real>(
    converged: bool,
    largest: u32,
    top_value: F,
    largest_value: F,
) -> u32 {
    let so_far = select(converged, status::OK, status::NO_CONVERGENCE);
    select(is_finite::<F>(largest) && top_value <= largest_value, so_far, status::NON_FINITE)
}

/// `x ← x − (σ̄y + hx)` and `y ← y + (σx − hy)`. With the cosine in place of `1 − h`, many small rotations would lose
/// several times as much.
#[derive(CubeType)]
pub(super) struct Rotation<F: Real, N: Size> {
    pub sin: Entry<F, N>,
    h: F,
}

#[cube]
impl<F: Real, N: Size> Rotation<F, N> {
    /// One entry of a column, whose `weight` of the `other` is `−σ̄` or `σ`.
    pub fn apply(&self, own: Entry<F, N>, other: Entry<F, N>, weight: Entry<F, N>) -> Entry<F, N> {
        own + mul_add(other, weight, scaled(own, -self.h))
    }
}

/// The squares of the largest cosine between two columns that a sweep has rotated, and of its largest sine.
#[derive(CubeType)]
pub(super) struct Sweep<F: Real> {
    pub cosine: F,
    pub sine: F,
    tolerance: F,
}

#[cube]
impl<F: Real> Sweep<F> {
    pub fn new(rows: usize) -> Sweep<F> {
        let tolerance = F::cast_from(max(rows, 4usize)) * epsilon::<F>() * epsilon::<F>();
        Sweep::<F> { cosine: F::new(0.0), sine: F::new(0.0), tolerance }
    }

    /// For columns `x` and `y` with these square norms and this `product` `xᴴy`. It is the identity unless they `take_part`,
    /// and are neither orthogonal nor vanished.
    pub fn rotation<N: Size>(
        &mut self,
        x: F,
        y: F,
        product: Entry<F, N>,
        take_part: bool,
    ) -> Rotation<F, N> {
        let (larger, smaller) = (max(x, y), min(x, y));
        let (down, _up) = unit_scales::<F>(magnitude::<F>(larger));
        let coupling = scaled(product, down);
        let cosine =
            real_dot(coupling, scaled(product, reciprocal::<F>(smaller * (larger * down))));
        let rotates =
            take_part && smaller >= level::<F>(comptime![2 * VANISHED]) && cosine > self.tolerance;

        // From cos 2θ = gap / radius, as in the two-sided method.
        let gap = (y - x) * down * F::new(0.5);
        let inverse_radius = inverse_sqrt::<F>(fma(gap, gap, norm_sqr(coupling)));
        let cos_sqr = fma(gap.abs() * F::new(0.5), inverse_radius, F::new(0.5));
        let secant = inverse_sqrt::<F>(cos_sqr);
        let sin = scaled(coupling, times_sign::<F>(F::new(0.5), gap) * inverse_radius * secant);
        let h = norm_sqr(sin) * reciprocal::<F>(fma(cos_sqr, secant, F::new(1.0)));
        self.cosine = select(rotates, max(self.cosine, cosine), self.cosine);
        self.sine = select(rotates, max(self.sine, norm_sqr(sin)), self.sine);
        Rotation::<F, N> {
            sin: select(rotates, sin, zero::<F, N>()),
            h: select(rotates, h, F::new(0.0)),
        }
    }

    /// Whether these rotations can have disturbed each other only by rounding, as LAPACK's `?gesvj` judges it.
    pub fn was_last(&self, cols: usize) -> bool {
        self.cosine * max(self.cosine, self.sine) * F::cast_from(cols * cols)
            <= epsilon::<F>() * epsilon::<F>()
    }
}

/// Some columns of `A`, and as many of `V`. Each has `side` entries, of which the last may be zeros for padding.
#[derive(CubeType)]
pub(super) struct Columns<F: Real, N: Size> {
    pub a: Array<Entry<F, N>>,
    pub v: Array<Entry<F, N>>,
    #[cube(comptime)]
    side: usize,
}

#[cube]
pub(super) fn square_norm<F: Real, N: Size>(
    entries: &Array<Entry<F, N>>,
    #[comptime] col: usize,
    #[comptime] side: usize,
) -> F {
    let mut sum = F::new(0.0);
    #[unroll]
    for i in 0..side {
        sum += norm_sqr(entries[col * side + i]);
    }
    sum
}

#[cube]
impl<F: Real, N: Size> Columns<F, N> {
    /// Uninitialised.
    pub fn new(#[comptime] count: usize, #[comptime] side: usize) -> Columns<F, N> {
        let len = comptime![count * side];
        Columns::<F, N> {
            a: Array::<Entry<F, N>>::new(len),
            v: Array::<Entry<F, N>>::new(len),
            side,
        }
    }

    /// Starts a column as this `number` of its matrix. If that `flips`, the entries of `A` are those that wait in `V`.
    pub fn begin(&mut self, #[comptime] col: usize, number: usize, flips: bool) {
        let side = comptime![self.side];
        #[unroll]
        for i in 0..side {
            self.a[col * side + i] = select(flips, self.v[col * side + i], self.a[col * side + i]);
            self.v[col * side + i] = kronecker::<F, N>(i, number);
        }
    }

    pub fn has_vanished(&self, #[comptime] col: usize) -> bool {
        square_norm(&self.a, col, comptime![self.side]) < level::<F>(comptime![2 * VANISHED])
    }

    /// Before the first sweep the new direction is an axis, which suits a diagonal or padded matrix. Later it is random.
    pub fn renew(&mut self, #[comptime] col: usize, number: usize, rows: usize, sweeps: usize) {
        let side = comptime![self.side];
        #[unroll]
        for i in 0..side {
            let random = from_real::<F, N>(probe::<F>((sweeps * side + number) * side + i));
            let entry = select(sweeps == 0, kronecker::<F, N>(i, number), random);
            self.a[col * side + i] =
                select(rows > i, scaled(entry, level::<F>(FRESH)), zero::<F, N>());
        }
    }

    /// Makes a column of `A` that of `U`, and orients it with that of `V`. They change places if the matrix `flips`.
    pub fn finish(&mut self, #[comptime] col: usize, flips: bool, succeeded: bool) {
        let side = comptime![self.side];
        let inverse = inverse_sqrt::<F>(square_norm(&self.a, col, side));
        let mut pivot = zero::<F, N>();
        let mut pivot_row = 0usize;
        #[unroll]
        for i in 0..side {
            let (left, right) = (scaled(self.a[col * side + i], inverse), self.v[col * side + i]);
            let entry = select(flips, left, right);
            self.a[col * side + i] = select(flips, right, left);
            self.v[col * side + i] = entry;
            pivot_row = select(pivot_size(entry) > pivot_size(pivot), i, pivot_row);
            pivot = select(pivot_size(entry) > pivot_size(pivot), entry, pivot);
        }
        let phase = phase_or_nan(pivot, succeeded);
        #[unroll]
        for i in 0..side {
            self.a[col * side + i] = mul(self.a[col * side + i], phase);
            self.v[col * side + i] =
                oriented(self.v[col * side + i], phase, succeeded && pivot_row == i);
        }
    }

    /// Writes a finished column down from the corner of a view of `U`, which has so many `rows`.
    pub fn store_u(&self, #[comptime] col: usize, u: &mut [Entry<F, N>], view: &View, rows: usize) {
        #[unroll]
        for i in 0..comptime![self.side] {
            if rows > i {
                u[view.index(i, 0usize)] = self.a[comptime![col * self.side + i]];
            }
        }
    }

    /// Writes it as a row of `Vᴴ`, from `start` on.
    pub fn store_vh(
        &self,
        #[comptime] col: usize,
        vh: &mut [Entry<F, N>],
        start: usize,
        cols: usize,
    ) {
        #[unroll]
        for i in 0..comptime![self.side] {
            if cols > i {
                vh[start + i] = conj(self.v[comptime![col * self.side + i]]);
            }
        }
    }
}
