//! Reflectors of two or three entries, which bulges, swaps and 2×2 blocks all use.

use std::ops::Range;

use faer::traits::math_utils::conj;
use num_complex::ComplexFloat;

use crate::engine::host::grid::Grid;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide};

/// The reflector `I − τ v vᴴ` of two or three entries.
pub(super) struct SmallReflector<S> {
    tau: S,
    /// Without its first entry, which is 1.
    v: [S; 2],
    len: usize,
}

impl<S: Scalar> SmallReflector<S> {
    /// The one whose adjoint takes `x` to a multiple of the first axis, and that multiple.
    pub fn of(x: &[S::Wide]) -> (Self, f64) {
        let len = x.len();
        let scale = maximum(x.iter().map(|x| x.larger_part()));
        if scale < f64::MIN_POSITIVE {
            return (Self { tau: S::zeroed(), v: [S::zeroed(); 2], len }, 0.0);
        }
        let y: [S::Wide; 3] = std::array::from_fn(|i| {
            x.get(i).map_or(Wide::real(0.0), |x| Scalar::narrow(x.widen() / scale))
        });
        let beta = -y.iter().map(|y| y.square_size()).sum::<f64>().sqrt().copysign(y[0].re());
        let pivot = y[0] - S::Wide::real(beta);
        let v = [S::rounded(y[1] / pivot), S::rounded(y[2] / pivot)];
        (Self { tau: S::narrow(pivot.widen() / -beta), v, len }, beta * scale)
    }

    /// Multiplies the columns `cols` of `m` by the adjoint, in the rows from `k`.
    #[inline(always)]
    pub fn reflect_rows(&self, m: &mut Grid<S>, k: usize, cols: Range<usize>) {
        let (tau, [v1, v2]) = (conj(&self.tau), self.v);
        if self.len == 3 {
            for column in m.columns_mut(cols) {
                let [x, y, z] = &mut column[k..k + 3] else { unreachable!() };
                let sum = (*x + conj(&v1) * *y + conj(&v2) * *z) * tau;
                (*x, *y, *z) = (*x - sum, *y - v1 * sum, *z - v2 * sum);
            }
        } else {
            for column in m.columns_mut(cols) {
                let [x, y] = &mut column[k..k + 2] else { unreachable!() };
                let sum = (*x + conj(&v1) * *y) * tau;
                (*x, *y) = (*x - sum, *y - v1 * sum);
            }
        }
    }

    #[inline(always)]
    pub fn reflect_columns(&self, m: &mut Grid<S>, k: usize, rows: usize) {
        let (tau, [v1, v2]) = (self.tau, self.v);
        let mut columns = m.columns_mut(k..k + self.len).map(|column| &mut column[..rows]);
        match [columns.next(), columns.next(), columns.next()] {
            [Some(x), Some(y), Some(z)] => {
                for ((x, y), z) in x.iter_mut().zip(y).zip(z) {
                    let sum = (*x + *y * v1 + *z * v2) * tau;
                    (*x, *y, *z) = (*x - sum, *y - sum * conj(&v1), *z - sum * conj(&v2));
                }
            }
            [Some(x), Some(y), None] => {
                for (x, y) in x.iter_mut().zip(y) {
                    let sum = (*x + *y * v1) * tau;
                    (*x, *y) = (*x - sum, *y - sum * conj(&v1));
                }
            }
            // A `Z` that is not wanted has no rows.
            _ => {}
        }
    }
}
