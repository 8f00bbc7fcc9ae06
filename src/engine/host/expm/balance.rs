//! The coordinates that a matrix is exponentiated in: `Bᵢⱼ = Aᵢⱼ·2^(eⱼ − eᵢ − halvings)`.

use eigencube_base::Precision;
use eigencube_base::expm::{ERROR_ORDER, MAX_BALANCE_SWEEPS};
use eigencube_base::schur::LEAST_IMBALANCE;

use crate::engine::host::reductions::maximum;
use crate::engine::host::scalar::{Scalar, Wide, octaves};

pub(super) struct Scaling {
    pub precision: Precision,
    exponents: Vec<i32>,
    /// Enough that neither the sixth power nor its derivative can overflow.
    pub halvings: i32,
    /// Octaves by which norms are overrated, because undoing the balance magnifies errors.
    pub margin: f64,
}

impl Scaling {
    pub fn new(n: usize, precision: Precision) -> Self {
        Self { precision, exponents: vec![0; n], halvings: 0, margin: 0.0 }
    }

    /// Becomes the scaling of the finite matrix with these row-major entries.
    #[inline(always)]
    pub fn fit<T: Scalar>(&mut self, a: &[T]) {
        let n = self.exponents.len();
        let size = maximum(a.iter().map(|x| x.wide().larger_part()));
        let mut largest = octaves(size).unwrap_or(i32::MIN / 2);
        if self.is_balanced() {
            self.exponents.fill(0);
            self.margin = 0.0;
        }
        if largest >= LEAST_IMBALANCE {
            let largest_balanced = self.sweep(a);
            let spread = 2 * self.exponents.iter().fold(0, |reach, own| own.abs().max(reach));
            if (largest - largest_balanced - 1) * ERROR_ORDER > spread {
                (largest, self.margin) =
                    (largest_balanced, f64::from(spread) / f64::from(ERROR_ORDER));
            } else {
                self.exponents.fill(0);
            }
        }
        let norm_octaves = largest + 2 + n.next_power_of_two().ilog2().cast_signed();
        self.halvings = (norm_octaves - self.largest_exponent() / 8 - 1).max(0);
    }

    fn is_balanced(&self) -> bool {
        self.margin > 0.0
    }

    /// Multiplies each layer of a `dual` by 2 to one of the `powers`, and applies the balance in the direction
    /// of `sign`.
    #[inline(always)]
    pub fn shift<T: Scalar>(&self, dual: &mut [T], sign: i32, powers: [i32; 2]) {
        if !self.is_balanced() && powers == [0; 2] {
            return;
        }
        for (layer, power) in dual.chunks_mut(self.exponents.len().pow(2)).zip(powers) {
            for (entry, exponent) in layer.iter_mut().zip(self.entry_exponents()) {
                *entry = T::narrow(entry.widen().shifted(sign * exponent + power));
            }
        }
    }

    /// The power of two by which balancing multiplies each entry, in row-major order.
    fn entry_exponents(&self) -> impl Iterator<Item = i32> {
        self.exponents.iter().flat_map(|row| self.exponents.iter().map(move |col| col - row))
    }

    /// The power of two to take out of a direction whose size, once it is balanced, is extreme.
    pub fn excess<T: Scalar>(&self, direction: &[T]) -> i32 {
        let limit = self.largest_exponent() / 4;
        let balanced = |(exponent, x): (i32, &T)| Some(octaves(x.widen())? + exponent);
        let highest = self.entry_exponents().zip(direction).filter_map(balanced).max();
        highest.map_or(0, |octaves| octaves - octaves.clamp(-limit, limit))
    }

    /// Sweeps until no exponent changes. Returns ⌊log₂⌋ of the largest balanced entry, and at least 0.
    fn sweep<T: Scalar>(&mut self, a: &[T]) -> i32 {
        let (n, limit) = (self.exponents.len(), self.largest_exponent() / 2);
        let mut sweeps = 0;
        loop {
            let mut maxima = vec![(0, 0); n];
            for (at, exponent) in self.entry_exponents().enumerate() {
                let size = octaves(a[at].widen()).map_or(0, |octaves| octaves + exponent);
                maxima[at / n].0 = size.max(maxima[at / n].0);
                maxima[at % n].1 = size.max(maxima[at % n].1);
            }
            let swept = |(own, (row, col)): (&i32, &(i32, i32))| {
                (own + (row - col) / LEAST_IMBALANCE).clamp(-limit, limit)
            };
            let next: Vec<_> = self.exponents.iter().zip(&maxima).map(swept).collect();
            if next == self.exponents || sweeps == MAX_BALANCE_SWEEPS {
                return maxima.iter().fold(0, |largest, &(row, _)| largest.max(row));
            }
            self.exponents = next;
            sweeps += 1;
        }
    }

    fn largest_exponent(&self) -> i32 {
        match self.precision {
            Precision::Single => f32::MAX_EXP - 1,
            Precision::Double => f64::MAX_EXP - 1,
        }
    }
}
