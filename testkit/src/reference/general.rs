//! General matrices with tied or defective eigenvalues, and their Jordan forms.

use faer::c64;

use super::draw::Draw;
use super::frame::Frame;
use super::planted::{Planted, with_adjoint};
use crate::dense::Dense;

/// The one simple eigenvalue of every sample.
pub const SIMPLE: f64 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Under a unitary similarity, whose rounding splits the ties.
    Ties,
    /// The same with Jordan blocks of orders 2 and 3.
    Defective,
    /// Under an integer similarity, which rounds nothing.
    ExactTies,
    ExactDefective,
    /// `D H D⁻¹`, where `H` has ties.
    Scaled,
}

pub struct Sample {
    /// The matrix before it is scaled, which `planted` describes.
    pub core: Dense,
    pub planted: Planted,
    pub scales: Vec<f64>,
    imbalance: f64,
}

impl Kind {
    /// After [`SIMPLE`] the eigenvalues repeat: `cluster` three times, 8 twice, and `6 ± 4i`. With a `cluster` of
    /// −4, 0 or 4, all that differ are at least 4 apart.
    pub fn sample(self, draw: &mut Draw, cluster: f64) -> Sample {
        let n = draw.n;
        let value = |k: usize| match k % 7 {
            _ if k == 0 => c64::from(SIMPLE),
            1..=3 => c64::from(cluster),
            6 if k + 1 < n => c64::new(6.0, 4.0),
            0 => c64::new(6.0, -4.0),
            _ => c64::from(8.0),
        };
        let bases = match self {
            Self::ExactTies | Self::ExactDefective => draw.unimodular(),
            _ => with_adjoint(draw.unitary(n)),
        };
        let mut planted = Planted::new(bases, (0..n).map(value).collect());
        if matches!(self, Self::Defective | Self::ExactDefective) {
            planted.links = (0..n).map(|k| k + 1 < n && value(k) == value(k + 1)).collect();
        }
        let core = draw.dtype.round(&planted.matrix());
        // Balancing stops once rows and columns are of like size, which can be well short of undoing `D`. Nothing in the
        // matrix fixes the units of an index more closely than that index is coupled to the rest.
        let coupling =
            |i| (0..n).filter(|&j| j != i).map(|j| core[(i, j)].norm()).fold(0.0, f64::max);
        let weakest = (0..n).map(coupling).fold(SIMPLE, f64::min);
        let (scales, imbalance) = match self {
            Self::Scaled => (draw.scales(), f64::max(32.0, 4.0 * SIMPLE / weakest)),
            _ => (vec![1.0; n], 1.0),
        };
        Sample { core, planted, scales, imbalance }
    }
}

impl Sample {
    pub fn frame(&self) -> Frame {
        Frame::similarity(&self.scales)
    }

    pub fn matrix(&self) -> Dense {
        self.frame().apply(&self.core)
    }

    /// How much a backward error grows in a result that passes through the basis and back this many times.
    pub fn growth(&self, passes: i32) -> f64 {
        self.planted.skew.powi(passes) * self.imbalance
    }
}
