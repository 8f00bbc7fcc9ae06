//! Scalar functions, with their divided differences.

use eigencube::MatrixFn;
use faer::c64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Identity,
    Sqrt,
    InverseSqrt,
    Log,
    Sign,
    Exp,
    /// One in this disc and zero outside, which makes a spectral projector.
    Near {
        center: f64,
        radius: f64,
    },
}

impl Function {
    /// The projector on the eigenvalues that are exactly `center`.
    pub fn at(center: f64) -> Self {
        Self::Near { center, radius: 0.0 }
    }

    pub fn named(self) -> MatrixFn {
        match self {
            Self::Sqrt => MatrixFn::Sqrt,
            Self::InverseSqrt => MatrixFn::Pow(-0.5),
            Self::Log => MatrixFn::Log,
            Self::Sign => MatrixFn::Sign,
            Self::Exp => MatrixFn::Exp,
            Self::Identity | Self::Near { .. } => panic!("the crate has no name for {self:?}"),
        }
    }

    /// The power of its argument's units that the value has.
    pub fn degree(self) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Sqrt => 0.5,
            Self::InverseSqrt => -0.5,
            _ => 0.0,
        }
    }

    /// Whether a projector keeps the eigenvalue `z`.
    pub fn keeps(self, z: c64) -> bool {
        self.coefficient(z, 0) == c64::ONE
    }

    /// Coefficient `k` of the Taylor series at `z`. The infinite ones of a root at zero are left out.
    pub fn coefficient(self, z: c64, k: usize) -> c64 {
        let binomial = |p: f64| (0..k).map(|j| (p - j as f64) / (j + 1) as f64).product::<f64>();
        match (self, k) {
            (Self::Identity, 0) => z,
            (Self::Identity, 1) => c64::ONE,
            (Self::Sqrt, _) if z == c64::ZERO => z,
            (Self::Sqrt, _) => z.sqrt() / z.powu(k as u32) * binomial(0.5),
            (Self::InverseSqrt, _) => (z.sqrt() * z.powu(k as u32)).inv() * binomial(-0.5),
            (Self::Log, 0) => z.ln(),
            (Self::Log, _) => -((-z).powu(k as u32) * k as f64).inv(),
            (Self::Exp, _) => z.exp() / (1..=k).product::<usize>() as f64,
            (Self::Sign, 0) => c64::from(z.re.signum()),
            (Self::Near { center, radius }, 0) => {
                c64::from(f64::from((z - center).norm() <= radius))
            }
            (Self::Identity | Self::Sign | Self::Near { .. }, _) => c64::ZERO,
        }
    }

    /// The divided difference on `p` copies of `a` and `q` of `b`. Beyond the first order they must be equal
    /// or far apart.
    pub fn difference(self, (a, p): (c64, usize), (b, q): (c64, usize)) -> c64 {
        match (self, p, q) {
            (_, 0, _) => self.coefficient(b, q - 1),
            _ if q == 0 || a == b => self.coefficient(a, p + q - 1),
            // These forms do not cancel at close eigenvalues.
            (Self::Sqrt, 1, 1) => (a.sqrt() + b.sqrt()).inv(),
            (Self::InverseSqrt, 1, 1) => -(a.sqrt() * b.sqrt() * (a.sqrt() + b.sqrt())).inv(),
            (Self::Log, 1, 1) if a.im == 0.0 && b.im == 0.0 => {
                let gap = (a.re - b.re).abs();
                c64::from((gap / a.re.min(b.re)).ln_1p() / gap)
            }
            _ => {
                (self.difference((a, p), (b, q - 1)) - self.difference((a, p - 1), (b, q)))
                    / (a - b)
            }
        }
    }
}
