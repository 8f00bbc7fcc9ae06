//! What the pivots and the blocks of `D` say about one matrix.

use eigencube_base::ldl::{Count, Kind};
use num_complex::Complex64;

use super::form::Stored;
use crate::Failure;
use crate::engine::host::scalar::Scalar;
use crate::types::status::OK;

impl<T: Scalar> Stored<'_, T> {
    pub fn count(self, count: Count, status: i32) -> Vec<i32> {
        let reindex = |i| self.spec.reindex(i);
        match count {
            Count::Inertia { .. } if status == Failure::NonFinite as i32 => vec![0; 3],
            Count::Inertia { tolerance } => self.inertia(tolerance).into(),
            Count::Permutation => {
                let origins = self.origins();
                self.indices().map(|i| origins[reindex(i)] as i32).collect()
            }
            Count::Ipiv => self.indices().map(|i| self.ipiv(reindex(i))).collect(),
            Count::Eliminated => {
                vec![self.indices().filter(|&k| self.pivot(k).kind != Kind::NotEliminated).count()
                    as i32]
            }
            Count::Info => vec![self.first_zero_pivot().map_or(0, |k| reindex(k) as i32 + 1)],
            Count::SolveStatus if status == OK && !self.has_digits() => {
                vec![Failure::Singular as i32]
            }
            Count::SolveStatus => vec![status],
        }
    }

    /// The sign and log |det|.
    pub fn determinant(self, status: i32) -> (Complex64, f64) {
        if status == Failure::Singular as i32 {
            return (Complex64::ZERO, f64::NEG_INFINITY);
        } else if status != OK {
            return (T::nan().widen(), f64::NAN);
        }
        // Each column of a pair takes its scale, and the first also what is left.
        let factors = self.indices().flat_map(|k| match self.pair(k) {
            Some((pair, first)) => {
                [pair.scale, if k == first { pair.determinant } else { Complex64::ONE }]
            }
            None => [self.get(k, k), Complex64::ONE],
        });
        let (sign, log) = factors.fold((Complex64::ONE, 0.0), |(sign, log), x| {
            (sign * (x / x.norm()), log + x.norm().ln())
        });
        (sign / sign.norm(), log)
    }

    fn ipiv(self, k: usize) -> i32 {
        let partner = |k| self.spec.reindex(self.pivot(k).partner) as i32 + 1;
        match self.pivot(k).kind {
            Kind::Single => partner(k),
            Kind::FirstOfPair => -partner(k + 1),
            Kind::SecondOfPair => -partner(k),
            Kind::NotEliminated => 0,
        }
    }

    fn inertia(self, tolerance: f64) -> [i32; 3] {
        let eigenvalues: Vec<_> = self.indices().map(|k| self.eigenvalue(k)).collect();
        let least = tolerance * eigenvalues.iter().fold(0.0, |widest, (size, _)| size.max(widest));
        let mut counts = [0; 3];
        for (size, sign) in eigenvalues {
            let is_zero = sign == 0.0 || (size <= least && tolerance > 0.0);
            counts[if is_zero { 2 } else { usize::from(sign < 0.0) }] += 1;
        }
        counts
    }

    /// The size of column `k`'s eigenvalue of `D`, and a number of its sign, which does not underflow.
    fn eigenvalue(self, k: usize) -> (f64, f64) {
        let Some((pair, first)) = self.pair(k) else {
            return (self.get(k, k).re.abs(), self.get(k, k).re);
        };
        let [a, c] = [first, first + 1].map(|k| self.get(k, k).re / 2.0);
        let (coupling, determinant) = (pair.scale.re.abs(), pair.determinant.re);
        let (larger, sign) = ((a + c).abs() + (a - c).hypot(coupling), (a + c).signum());
        if k == first {
            (larger, sign)
        } else {
            (determinant.abs() * coupling * (coupling / larger), sign * determinant)
        }
    }
}
