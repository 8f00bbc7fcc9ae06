//! Reflectors of two or three entries, which bulges, swaps and 2×2 blocks all use.

use cubecl::prelude::*;

use crate::device::anchor;
use crate::scalar::*;

/// `H = I − τ v vᴴ`, with `v = (1, second, third)`.
#[derive(CubeType)]
pub struct SmallReflector<F: Real, N: Size> {
    pub tau: Entry<F, N>,
    pub second: Entry<F, N>,
    pub third: Entry<F, N>,
}

/// The entries of one row or column that a reflector acts on, with their places. Without a third, `last` is the second.
#[derive(CubeType)]
pub struct Triple<F: Real, N: Size> {
    x: Entry<F, N>,
    y: Entry<F, N>,
    z: Entry<F, N>,
    first: usize,
    second: usize,
    last: usize,
}

#[cube]
impl<F: Real, N: Size> Triple<F, N> {
    pub fn read(cells: &[Entry<F, N>], first: usize, stride: usize, is_full: bool) -> Triple<F, N> {
        let (second, last) = (first + stride, first + select(is_full, 2 * stride, stride));
        Triple::<F, N> { x: cells[first], y: cells[second], z: cells[last], first, second, last }
    }
}

#[cube]
impl<F: Real, N: Size> SmallReflector<F, N> {
    /// The one with `Hᴴ (x, y, z) = (β, 0, 0)`, and β. No tail is too small to count: it may be all
    /// that carries a shift down a graded matrix.
    pub fn of(x: Entry<F, N>, y: Entry<F, N>, z: Entry<F, N>) -> (SmallReflector<F, N>, F) {
        let (down, up) =
            unit_scales::<F>(max(entry_magnitude(x), max(entry_magnitude(y), entry_magnitude(z))));
        let (x, y, z) = (scaled(x, down), scaled(y, down), scaled(z, down));
        let square = norm_sqr(x) + norm_sqr(y) + norm_sqr(z);
        let is_null = square == F::new(0.0);
        let inverse = inverse_sqrt::<F>(select(is_null, F::new(1.0), square));
        let rough = square * inverse;
        let norm = fma(fma(-rough, rough, square), inverse * F::new(0.5), rough);
        let beta = -times_sign::<F>(norm, re(x));
        let pivot = select(is_null, from_real::<F, N>(F::new(1.0)), x - from_real::<F, N>(beta));
        let complex = is_complex::<N>();
        let scale = if comptime![complex] {
            scaled(conj(pivot), reciprocal::<F>(norm_sqr(pivot)))
        } else {
            from_real::<F, N>(reciprocal::<F>(re(pivot)))
        };
        let tau = scaled_add(x, times_sign::<F>(inverse, re(x)), from_real::<F, N>(F::new(1.0)));
        (
            SmallReflector::<F, N> {
                tau: select(is_null, zero::<F, N>(), tau),
                second: mul(y, scale),
                third: mul(z, scale),
            },
            beta * up,
        )
    }

    /// The one that does to rows what this does to columns.
    pub fn conjugated(&self) -> SmallReflector<F, N> {
        SmallReflector::<F, N> {
            tau: conj(self.tau),
            second: conj(self.second),
            third: conj(self.third),
        }
    }

    /// This one, or else the identity.
    pub fn only_if(&self, condition: bool) -> SmallReflector<F, N> {
        let tau = select(condition, self.tau, zero::<F, N>());
        SmallReflector::<F, N> { tau, second: self.second, third: self.third }
    }

    pub fn conjugated_if(&self, condition: bool) -> SmallReflector<F, N> {
        let conjugated = self.conjugated();
        SmallReflector::<F, N> {
            tau: select(condition, conjugated.tau, self.tau),
            second: select(condition, conjugated.second, self.second),
            third: select(condition, conjugated.third, self.third),
        }
    }

    /// The row `(x, y, z)` times `H`.
    pub fn reflected(
        &self,
        x: Entry<F, N>,
        y: Entry<F, N>,
        z: Entry<F, N>,
    ) -> (Entry<F, N>, Entry<F, N>, Entry<F, N>) {
        let sum = -mul(mul_add(z, self.third, mul_add(y, self.second, x)), self.tau);
        (x + sum, mul_add(sum, conj(self.second), y), mul_add(sum, conj(self.third), z))
    }

    /// [`apply`](Self::apply) on a fixed number of `vectors` that are `gap` apart. All are read before any is
    /// written, so that one unit overlaps their latencies.
    pub fn apply_at_once(
        &self,
        cells: &mut [Entry<F, N>],
        at: usize,
        stride: usize,
        is_full: bool,
        gap: usize,
        #[comptime] vectors: usize,
    ) {
        let last = at + select(is_full, 2 * stride, stride);
        let mut read = Array::<Entry<F, N>>::new(3 * vectors);
        #[unroll]
        for vector in 0..vectors {
            read[3 * vector] = cells[anchor(at) + vector * gap];
            read[3 * vector + 1] = cells[anchor(at + stride) + vector * gap];
            read[3 * vector + 2] = cells[anchor(last) + vector * gap];
        }
        #[unroll]
        for vector in 0..vectors {
            let (x, y, z) =
                self.reflected(read[3 * vector], read[3 * vector + 1], read[3 * vector + 2]);
            cells[anchor(last) + vector * gap] = z;
            cells[anchor(at + stride) + vector * gap] = y;
            cells[anchor(at) + vector * gap] = x;
        }
    }

    /// Reflects two entries in place, or three if the reflector `is_full`.
    pub fn apply(&self, cells: &mut [Entry<F, N>], at: usize, stride: usize, is_full: bool) {
        let triple = Triple::<F, N>::read(&*cells, at, stride, is_full);
        self.write_reflected(cells, &triple);
    }

    pub fn write_reflected(&self, cells: &mut [Entry<F, N>], triple: &Triple<F, N>) {
        let (x, y, z) = self.reflected(triple.x, triple.y, triple.z);
        // The second overwrites a third that does not exist.
        cells[triple.last] = z;
        cells[triple.second] = y;
        cells[triple.first] = x;
    }
}
