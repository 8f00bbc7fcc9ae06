//! Hermitian matrices with zeros, ties or mixed units, and their decompositions.

use faer::{Mat, c64};

use super::draw::Draw;
use super::frame::Frame;
use super::planted::{Planted, with_adjoint};
use super::{falling, jacobi, table, to_half};
use crate::dense::{Dense, Dtype, hermitian_part};
use crate::samples::hermitian::with_spectrum;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `B Bᵀ` for a narrow integer `B`.
    LowRank,
    RankOne,
    /// One simple eigenvalue and three repeated ones, in a random basis.
    Ties,
    /// Those ties, and a third of the rows and columns with nothing in them: the last ones for an even seed, else any.
    PaddedWithZeros,
    /// The same with `1 / 8ε`, a million in f32, on the diagonal of those rows.
    PaddedWithLarge,
    /// `D H D`, with a condition number of 4 for `H`.
    Graded,
    /// Eigenvalues that fall geometrically, to this condition number.
    Covariance(f64),
    /// A covariance of condition 100, rounded to half precision.
    Half,
    /// One of low rank, whose zeros that rounding scatters to both sides. It is decomposed as it was before.
    HalfLowRank,
}

pub struct Sample {
    pub a: Dense,
    pub planted: Planted,
    /// The `D` for which `D⁻¹ A D⁻¹` has a norm near 1.
    pub scales: Vec<f64>,
    /// That of the scaled matrix, without its null space.
    pub condition: f64,
}

impl Kind {
    /// Those of full rank have eigenvalues of both signs if `is_indefinite`.
    pub fn sample(self, draw: &mut Draw, is_indefinite: bool) -> Sample {
        let (dtype, n) = (draw.dtype, draw.n);
        let is_negative = |k: usize| is_indefinite && !k.is_multiple_of(2);
        let sign = |k: usize| if is_negative(k) { -1.0 } else { 1.0 };
        let covariance = |draw: &mut Draw, condition: f64| {
            let spectrum: Vec<f64> =
                falling(n, condition).iter().enumerate().map(|(k, size)| size * sign(k)).collect();
            with_spectrum(&mut draw.rng, Dtype::F64, &spectrum)
        };
        let tied = |order: usize| -> Vec<f64> {
            let size = |k: usize| if k == 0 { 3.0 } else { [0.5, 1.0, 1.0, 2.0][k % 4] };
            (0..order)
                .map(|k| if is_indefinite && size(k) == 1.0 { -1.0 } else { size(k) })
                .collect()
        };
        let kept = n - n.div_ceil(3);
        match self {
            Self::LowRank | Self::RankOne => {
                let rank = if self == Self::RankOne { 1 } else { 1 + draw.below(n / 2) };
                let mut factor = Dtype::F64.round(&draw.integers(rank));
                factor[(0, 0)] = c64::from(3.0);
                let a: Dense = &factor * factor.adjoint();
                decomposed(draw, &a, &a, true)
            }
            Self::Ties => padded(draw, tied(n), 0.0),
            Self::PaddedWithZeros => padded(draw, tied(kept), 0.0),
            Self::PaddedWithLarge => padded(draw, tied(kept), 0.125 / dtype.epsilon()),
            Self::Graded => {
                let h = dtype.round(&with_spectrum(&mut draw.rng, Dtype::F64, &falling(n, 4.0)));
                // Negating a diagonal block leaves every principal submatrix well conditioned.
                let h = table(n, |i, j| h[(i, j)].re * if is_negative(i) { sign(j) } else { 1.0 });
                let scales = draw.scales();
                let a = Frame::congruence(&scales).apply(&h);
                Sample { scales, condition: 4.0, ..decomposed(draw, &a, &a, false) }
            }
            Self::Covariance(condition) => {
                let a = dtype.round(&covariance(draw, condition));
                decomposed(draw, &a, &a, false)
            }
            Self::Half => {
                let a = to_half(&covariance(draw, 1e2));
                decomposed(draw, &a, &a, false)
            }
            Self::HalfLowRank => {
                let factor = Dtype::F64.round(&draw.noise(n.div_ceil(4)));
                let exact = hermitian_part(&(&factor * factor.adjoint()));
                decomposed(draw, &to_half(&exact), &exact, true)
            }
        }
    }
}

/// The real `a` with the decomposition of `exact`. Phases on the rows and columns make both complex without rounding.
fn decomposed(draw: &mut Draw, a: &Dense, exact: &Dense, is_low_rank: bool) -> Sample {
    let (n, (values, vectors)) = (draw.n, jacobi::decompose(exact));
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    // Far above the rounding of f64, and far under any true eigenvalue of a product of small factors.
    let zero = if is_low_rank { 1e-11 * largest } else { 0.0 };
    let values: Vec<f64> = values.iter().map(|&w| if w.abs() <= zero { 0.0 } else { w }).collect();
    let smallest = values.iter().map(|w| w.abs()).filter(|&w| w > 0.0).fold(largest, f64::min);
    let phases: Vec<c64> = (0..n).map(|_| draw.unit()).collect();
    let basis = Mat::from_fn(n, n, |i, j| phases[i] * vectors[(i, j)]);
    Sample {
        a: Mat::from_fn(n, n, |i, j| phases[i] * a[(i, j)] * phases[j].conj()),
        planted: Planted::real(with_adjoint(basis), &values),
        scales: vec![largest.sqrt(); n],
        condition: largest / smallest,
    }
}

/// A dense block with these eigenvalues, and `padding` on the diagonal of the rows that are left.
fn padded(draw: &mut Draw, mut values: Vec<f64>, padding: f64) -> Sample {
    let (n, kept) = (draw.n, values.len());
    values.resize(n, padding);
    let rows: Vec<usize> = if draw.is_even() { (0..n).collect() } else { draw.shuffled() };
    let q = draw.unitary(kept);
    let basis = Mat::from_fn(n, n, |i, j| match rows[i] < kept && j < kept {
        true => q[(rows[i], j)],
        false => c64::from(f64::from(rows[i] == j)),
    });
    let planted = Planted::real(with_adjoint(basis), &values);
    let scale = |&row: &usize| f64::sqrt(if row < kept { 3.0 } else { padding.max(3.0) });
    Sample {
        a: draw.dtype.round(&hermitian_part(&planted.matrix())),
        planted,
        scales: rows.iter().map(scale).collect(),
        condition: 6.0,
    }
}
