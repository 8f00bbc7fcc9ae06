//! Checks the spectrum against the function that a Schur form is wanted for, a line at a time.
//!
//! This is done here because only here is it known which eigenvalues are exact: those that a permutation
//! isolated. The rest are uncertain by some roundings of the matrix that they came from.

use cubecl::prelude::*;

use super::balance::ceiling;
use super::blocks::{eigenvalue, partner};
use super::ledger::*;
use crate::matrices::View;
use crate::scalar::*;
use crate::status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Everywhere,
    /// Cut along the negative axis. Zero is allowed if it is semisimple, and comes last, exactly.
    Root,
    /// The same cut, with a pole at zero.
    Logarithm,
    /// Cut along the imaginary axis.
    Sign,
}

/// Roundings within which an eigenvalue lies on a cut or a pole.
const NEAR: f64 = 16.0;
/// The same for a positive eigenvalue under a root, where calling it zero costs accuracy.
const VERY_NEAR: f64 = 4.0;
/// A real matrix keeps its root if a negative eigenvalue is within ε to this power. The null space of a product
/// of covariances is oblique, which magnifies rounding.
const LENIENCE: f64 = 2.0 / 3.0;
/// Jordan blocks at zero are recognised up to about this order.
const LONGEST_CHAIN: f64 = 8.0;

const KEEP: i32 = 0;
const TO_REAL_AXIS: i32 = 1;
const TO_ZERO: i32 = 2;

/// About the largest modulus among the eigenvalues that are not isolated.
#[cube]
fn spectral_radius<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    h: &View,
    words: &[i32],
    ledger: &Ledger,
) -> F {
    let mut radius = F::new(0.0);
    for line in 0..ledger.n {
        if words[ledger.at(IS_ISOLATED, line)] == 0 {
            let below = l1_size(cells[h.index(line, max(line, 1usize) - 1)]);
            radius = max(
                radius,
                max(l1_size(cells[h.index(line, line)]), select(line > 0, below, radius)),
            );
        }
    }
    radius
}

/// Whether an eigenvalue belongs to a Jordan block at zero. Rounding spreads one of order `k` into a ring whose
/// sum is still noise, and whose product is a rounding times `k − 1` couplings.
#[cube]
fn is_split_zero<F: Real, N: Size>(
    cells: &[Entry<F, N>],
    h: &View,
    line: usize,
    n: usize,
    size: F,
) -> bool {
    let radius = modulus(eigenvalue(cells, h, line, n));
    let mut is_split = false;
    if radius > F::new(0.0)
        && radius < size * constant::<F>(comptime![F::EPS.powf(1.0 / LONGEST_CHAIN)])
    {
        let mut sum = origin::<F>();
        let mut coupling = F::new(0.0);
        let mut others = 0usize;
        for other in 0..n {
            let value = eigenvalue(cells, h, other, n);
            if modulus(value) <= radius + radius {
                sum += value;
                if other != line {
                    coupling =
                        max(coupling, l1_size(cells[h.index(min(line, other), max(line, other))]));
                    others += 1;
                }
            }
        }
        if coupling > size * constant::<F>(comptime![F::EPS.sqrt()]) {
            let mut product = radius;
            for _ in 0..others {
                product *= radius / max(coupling, size);
            }
            let noise = size * epsilon::<F>() * constant::<F>(comptime![NEAR * NEAR]);
            is_split = product <= noise
                && modulus(sum) <= min(noise, radius * F::new(0.25))
                && radius < coupling * F::new(0.25);
        }
    }
    is_split
}

#[cube]
impl Ledger {
    /// Passes a verdict on one eigenvalue, and notes how it is to be rounded.
    pub fn judge<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &[Entry<F, N>],
        h: &View,
        line: usize,
        #[comptime] domain: Domain,
    ) {
        let size = max(self.active_size::<F>(&*words), spectral_radius(cells, h, &*words, self));
        let size = select(words[self.at(IS_ISOLATED, line)] == 0, size, F::new(0.0));
        let rounding = size * epsilon::<F>();
        let (near, wide) = (
            rounding * constant::<F>(NEAR),
            rounding * max(F::cast_from(self.n), constant::<F>(NEAR)),
        );
        let (value, other) = (eigenvalue(cells, h, line, self.n), partner(cells, h, line, self.n));
        let is_left = re(value) < F::new(0.0);
        // A pair is a split double eigenvalue if the entry under its diagonal is noise.
        let height = select(
            other == line,
            im(value).abs(),
            l1_size(cells[h.index(max(line, other), min(line, other))]),
        );
        let is_on_cut = is_left && height <= near;
        let mut code = status::OK.runtime();
        let mut snap = KEEP.runtime();
        let is_split = is_split_zero(cells, h, line, self.n, size);
        if comptime![domain == Domain::Sign] {
            code = select(is_split || re(value).abs() <= near, status::NO_PRINCIPAL_VALUE, code);
        } else {
            let complex = is_complex::<N>();
            let mut reach = select(is_left, wide, near);
            if comptime![domain == Domain::Root] {
                reach = select(is_left, wide, rounding * constant::<F>(VERY_NEAR));
                if is_on_cut && comptime![!complex] {
                    reach = max(reach, size * constant::<F>(comptime![F::EPS.powf(LENIENCE)]));
                }
            }
            if is_split {
                code = status::SINGULAR;
            } else if modulus(value) <= reach {
                snap = TO_ZERO;
                code =
                    comptime![if domain == Domain::Root { status::OK } else { status::SINGULAR }]
                        .runtime();
            } else if is_on_cut {
                snap = TO_REAL_AXIS;
                code =
                    comptime![if complex { status::OK } else { status::NO_REAL_RESULT }].runtime();
            }
        }
        self.condemn(words, line, code);
        words[self.at(SNAP, line)] = snap;
        words[self.at(CHOSEN, line)] = i32::cast_from(snap != TO_ZERO);
    }

    pub fn snap<F: Real, N: Size>(
        &self,
        words: &[i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
    ) {
        let (snap, at) = (words[self.at(SNAP, line)], h.index(line, line));
        if snap == TO_ZERO {
            cells[at] = zero::<F, N>();
            cells[h.index(line, max(line, 1usize) - 1)] = zero::<F, N>();
        } else if snap == TO_REAL_AXIS {
            cells[at] = real_part(cells[at]);
        }
    }

    /// Once the zero eigenvalues are last, their block must vanish for a root to exist. This clears
    /// one column of it.
    pub fn clear_null_block<F: Real, N: Size>(
        &self,
        words: &mut [i32],
        cells: &mut [Entry<F, N>],
        h: &View,
        line: usize,
    ) {
        let mut rank = 0usize;
        for other in 0..self.n {
            rank += words[self.at(CHOSEN, other)] as usize;
        }
        let limit = two_to::<F>(ceiling::<F>() + 1)
            * epsilon::<F>()
            * max(F::cast_from(self.n), constant::<F>(NEAR));
        // Between computed eigenvalues, rounding may be magnified. A true coupling is far larger still.
        let limit =
            max(limit, self.active_size::<F>(&*words) * constant::<F>(comptime![F::EPS.sqrt()]));
        for row in rank..line {
            if larger_part(cells[h.index(row, line)]) > limit {
                self.condemn(words, line, status::SINGULAR);
            }
            cells[h.index(row, line)] = zero::<F, N>();
        }
    }
}
