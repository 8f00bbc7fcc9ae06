//! The determinant and its gradient, with exponents that are kept apart.

use std::f64::consts::LN_2;

use eigencube_base::lu::{COLS, ROWS};
use faer::Par;
use num_complex::Complex64;

use super::factors::Factors;
use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide, octaves};

impl<T: Scalar> Factors<'_, T> {
    /// The determinant, its sign and the log of its modulus, for factors that succeeded.
    pub fn determinant(self) -> [Complex64; 3] {
        let split = |x: Complex64| {
            let exponent = octaves(x).unwrap_or(0);
            (x.shifted(-exponent), exponent)
        };
        let (mut mantissa, mut power) = (Complex64::from(self.parity()), self.total_exponent());
        for k in 0..self.order() {
            let (pivot, own) = split(self.stored()[(k, k)].widen());
            let (product, carry) = split(mantissa * pivot);
            (mantissa, power) = (product, power + own + carry);
        }
        // Cholesky's pivots are roots.
        if self.indices.is_none() {
            (mantissa, power) = (mantissa * mantissa, 2 * power);
        }
        let size = mantissa.norm();
        [mantissa.shifted(power), mantissa / size, (size.ln() + f64::from(power) * LN_2).into()]
    }

    /// Writes `g·adj(A)ᴴ` for LU's factors.
    pub fn det_gradient(self, g: Complex64, output: &mut [T]) {
        let (n, u) = (self.order(), self.stored());
        let mut inverse = vec![T::zeroed(); n * n];
        (0..n).for_each(|k| inverse[k * n + k] = T::narrow(Complex64::ONE));
        self.triangles().next().expect("the first is L").apply(&mut inverse, true, Par::Seq);
        let (weight, total) = (g * self.parity(), self.total_exponent());
        for col in 0..n {
            let mut x: Vec<T::Wide> = inverse[col..].iter().step_by(n).map(|z| z.wide()).collect();
            // The product of the pivots so far, at the scale of the unknowns.
            let (mut product, mut power) = (T::Wide::real(1.0), total);
            for i in (0..n).rev() {
                let (own, known) = x[i..].split_first_mut().expect("the row exists");
                let largest = maximum(known.iter().chain([&product]).map(|x| x.larger_part()));
                let (lost, pivot) = (octaves(largest).unwrap_or(0), u[(i, i)].wide());
                (product, power) = (product.shifted(-lost), power + lost);
                *own = product * *own;
                for (k, entry) in (i + 1..).zip(known) {
                    let scaled = entry.shifted(-lost);
                    (*own, *entry) = (*own - u[(i, k)].wide() * scaled, scaled * pivot);
                }
                product *= pivot;
            }
            let (row, row_exponent) = self.origin(ROWS, col);
            for (i, x) in x.into_iter().enumerate() {
                let (origin, exponent) = self.origin(COLS, i);
                output[row * n + origin] =
                    T::narrow((weight * x.widen().conj()).shifted(power - row_exponent - exponent));
            }
        }
    }

    fn parity(self) -> f64 {
        if self.indices.is_some_and(|indices| indices.last() == Some(&1)) { -1.0 } else { 1.0 }
    }

    fn total_exponent(self) -> i32 {
        (0..self.order()).map(|k| self.origin(ROWS, k).1 + self.origin(COLS, k).1).sum()
    }
}
