//! A matrix whose Jordan form is known, and with it every function and derivative.

use faer::{Mat, c64};

use super::function::Function;
use crate::dense::Dense;

/// `S J S⁻¹`.
pub struct Planted {
    basis: Dense,
    inverse: Dense,
    pub values: Vec<c64>,
    /// Whether `J` has a one to the right of each eigenvalue.
    pub links: Vec<bool>,
    /// A mean condition number of the basis, which is 1 for a unitary one.
    pub skew: f64,
}

impl Planted {
    /// A value above the real axis must be followed by its conjugate. The two share their columns of the basis,
    /// so that a real basis gives a real matrix.
    pub fn new([mut basis, mut inverse]: [Dense; 2], values: Vec<c64>) -> Self {
        let (n, i) = (values.len(), c64::new(0.0, 1.0));
        let skew = basis.norm_l2() * inverse.norm_l2() / n as f64;
        for k in (0..n).filter(|&k| values[k].im > 0.0) {
            for j in 0..n {
                let (x, y) = (basis[(j, k)], basis[(j, k + 1)] * i);
                basis[(j, k)] = x + y;
                basis[(j, k + 1)] = x - y;
                let (x, y) = (inverse[(k, j)] / 2.0, inverse[(k + 1, j)] * i / 2.0);
                inverse[(k, j)] = x - y;
                inverse[(k + 1, j)] = x + y;
            }
        }
        Self { basis, inverse, values, links: vec![false; n], skew }
    }

    pub fn real(bases: [Dense; 2], values: &[f64]) -> Self {
        Self::new(bases, values.iter().copied().map(c64::from).collect())
    }

    pub fn basis(&self) -> &Dense {
        &self.basis
    }

    /// How many rows of its Jordan block lie before row `k`.
    fn before(&self, k: usize) -> usize {
        self.links[..k].iter().rev().take_while(|&&is_linked| is_linked).count()
    }

    fn after(&self, k: usize) -> usize {
        self.links[k..].iter().take_while(|&&is_linked| is_linked).count()
    }

    pub fn is_singular(&self) -> bool {
        self.values.contains(&c64::ZERO)
    }

    pub fn has_defective_zero(&self) -> bool {
        self.values
            .iter()
            .zip(&self.links)
            .any(|(&value, &is_linked)| is_linked && value == c64::ZERO)
    }

    pub fn matrix(&self) -> Dense {
        self.function_value(Function::Identity)
    }

    pub fn function_value(&self, function: Function) -> Dense {
        let n = self.values.len();
        let weighted: Dense = Mat::from_fn(n, n, |i, j| {
            let term = |q: usize| self.basis[(i, j - q)] * function.coefficient(self.values[j], q);
            (0..=self.before(j)).map(term).sum::<c64>()
        });
        weighted * &self.inverse
    }

    /// The gradient of `Re tr(Gᴴ f(A))`, which is the adjoint of the derivative along `Gᴴ`.
    pub fn gradient(&self, function: Function, cotangent: &Dense) -> Dense {
        let n = self.values.len();
        let direction: Dense = &self.inverse * cotangent.adjoint() * &self.basis;
        let derivative: Dense = Mat::from_fn(n, n, |i, j| {
            let mut sum = c64::ZERO;
            for p in 0..=self.after(i) {
                for q in 0..=self.before(j) {
                    let difference =
                        function.difference((self.values[i], p + 1), (self.values[j], q + 1));
                    sum += difference * direction[(i + p, j - q)];
                }
            }
            sum
        });
        (&self.basis * &derivative * &self.inverse).adjoint().to_owned()
    }

    /// `cotangent` without its part within the null space, where a root has no derivative.
    pub fn off_null_space(&self, cotangent: Dense) -> Dense {
        if !self.is_singular() {
            return cotangent;
        }
        let null = self.function_value(Function::at(0.0));
        let within: Dense = null.adjoint() * &cotangent * null.adjoint();
        cotangent - within
    }

    /// The gradient of `tr(G Π)`, for a Hermitian `G` and the orthogonal projector `Π` on the range of the
    /// spectral projector `P`. It follows from `dΠ = (I − Π) dP Π` plus the adjoint of that.
    pub fn subspace_gradient(&self, projector: Function, weights: &Dense) -> Dense {
        let n = self.values.len();
        let kept: Vec<_> = (0..n).filter(|&k| projector.keeps(self.values[k])).collect();
        let span: Dense = Mat::from_fn(n, kept.len(), |i, j| self.basis[(i, kept[j])]);
        let q = span.qr().compute_thin_Q();
        let pushed: Dense = weights * &q;
        let inside: Dense = &q * (q.adjoint() * &pushed);
        let half: Dense = (pushed - inside) * q.adjoint();
        self.gradient(projector, &(&half + &half))
    }
}

/// A unitary basis and its inverse.
pub fn with_adjoint(q: Dense) -> [Dense; 2] {
    let adjoint = q.adjoint().to_owned();
    [q, adjoint]
}
