//! The scalar steps of roots, logarithms and powers.
//!
//! Square roots bring `X = T^(1/2ˢ)` near `I`. With `R = X − I`, a Padé approximant `W ≈ (Xᵖ − I)/p` then gives
//! `log T = 2ˢW` at `p = 0`, and otherwise `Tᵖ` by `s` squarings. Both lose the diagonal, which is taken
//! afresh from the eigenvalues. Al-Mohy and Higham, "Improved inverse scaling and squaring algorithms for
//! the matrix logarithm", SISC 34 (2012). Higham and Lin, "A Schur–Padé algorithm for fractional powers
//! of a matrix", SIMAX 32 (2011).
//!
//! `W/R` is a mean of `1/(1 + tR)` under the Jacobi weight `t⁻ᵖ(1 − t)ᵖ`, so the approximant is the continued
//! fraction of those polynomials' recurrence: `Wₖ = R/(1 + aₖR − bₖ²R Wₖ₊₁)`.

use std::f64::consts::PI;

use cubecl::prelude::*;
use eigencube_base::function::{Named, PADE_RADIUS, max_roots};

use crate::scalar::elementary::{Exponent, ln};
use crate::scalar::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Root,
    Logarithm,
    Power,
}

/// The parameters of inverse scaling and squaring for one function.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub kind: Kind,
    /// Zero for a logarithm.
    p: f64,
    half: usize,
}

impl Method {
    pub fn new(named: Named, half: usize) -> Self {
        let (kind, p) = match named {
            Named::Sqrt => (Kind::Root, 0.0),
            Named::Log => (Kind::Logarithm, 0.0),
            Named::Pow(p) => (Kind::Power, p),
            Named::Exp | Named::Sign => unreachable!("{named:?} takes no roots"),
        };
        Self { kind, p, half }
    }

    /// Further squarings, which keep the approximant's exponent between −1 and 1.
    pub fn extra_squarings(self) -> u32 {
        (self.p.abs().log2().floor() + 1.0).max(0.0) as u32
    }

    /// A zero eigenvalue never nears 1, so in this round it becomes [`tiny`]. The exponent that remains is
    /// then at least 1, and makes that vanish again.
    pub fn perturbation_round(self) -> u32 {
        if self.p > 0.0 { (-self.p.log2().floor() - 1.0).clamp(0.0, 60.0) as u32 } else { u32::MAX }
    }

    pub fn arg<F: Real>(self) -> StepsLaunch<F> {
        let reduced = F::from_f64(self.p / 2f64.powi(self.extra_squarings() as i32));
        StepsLaunch::new(
            Exponent::<F>::argument(self.p),
            reduced,
            self.extra_squarings(),
            self.perturbation_round(),
            self.half,
            self.kind,
        )
    }
}

#[cube]
pub fn diagonal_root<F: Real>(x: Point<F>, is_perturbed: bool) -> Point<F> {
    select(is_perturbed, point::<F>(tiny::<F>(), F::new(0.0)), principal_root::<F>(x))
}

/// An entry of a root between the diagonal entries `upper` and `lower`. Between eigenvalues that were zero
/// at first it is zero: a form has nothing there, and a derivative has no finite value.
#[cube]
pub fn root_entry<F: Real>(
    rest: Point<F>,
    upper: Point<F>,
    lower: Point<F>,
    is_null: bool,
) -> Point<F> {
    select(is_null, origin::<F>(), divided(rest, upper + lower))
}

/// Whether a column of `R` with this `norm` calls for another root. One that has overflowed is past help.
#[cube]
pub fn is_far<F: Real>(norm: F) -> bool {
    norm > constant::<F>(PADE_RADIUS) && is_finite::<F>(magnitude::<F>(norm))
}

/// The kernels' side of a [`Method`].
#[derive(CubeType, CubeLaunch)]
pub struct Steps<F: Real> {
    pub exponent: Exponent<F>,
    pub reduced: F,
    pub extra_squarings: u32,
    pub perturbation_round: u32,
    pub half: usize,
    #[cube(comptime)]
    pub kind: Kind,
}

#[cube]
impl<F: Real> Steps<F> {
    /// The first row that counts towards the norm of a column.
    pub fn first_row(&self, col: usize) -> usize {
        select(col < self.half, 0usize, self.half)
    }

    /// An entry of the denominator of `Wₖ`, from those of `R` and of `R Wₖ₊₁`.
    pub fn denominator(
        &self,
        k: usize,
        r: Point<F>,
        product: Point<F>,
        i: usize,
        j: usize,
    ) -> Point<F> {
        let (p, index) = (self.reduced, F::cast_from(k));
        let a = F::new(0.5) * select(k == 1, F::new(1.0) - p, F::new(1.0));
        let b_squared = (index - p) * (index + p) / (F::new(16.0) * index * index - F::new(4.0));
        scaled_add(product, -b_squared, scaled_add(r, a, kronecker::<F, Two>(i, j)))
    }

    /// An entry of the logarithm, or of the power before any squaring, from that of `W₁`. It is NaN if the
    /// `roots` did not suffice.
    pub fn first_entry(&self, w: Point<F>, roots: u32) -> Point<F> {
        let x = if comptime![self.kind == Kind::Logarithm] {
            shifted(w, roots as i32)
        } else {
            scaled(w, self.reduced)
        };
        select(roots < comptime![max_roots(F::PRECISION)], x, not_a_number::<F, Two>())
    }

    /// The logarithm of an eigenvalue, or its power with some `squarings` still to come.
    pub fn diagonal(&self, value: Point<F>, squarings: u32) -> Point<F> {
        let (size, angle_over_pi) = (modulus(value), half_turns::<F>(value));
        let x = if comptime![self.kind == Kind::Logarithm] {
            point::<F>(ln::<F>(size), angle_over_pi * constant::<F>(PI))
        } else {
            let is_perturbed = size == F::new(0.0) && squarings > 0;
            let octaves =
                select(is_perturbed, self.perturbation_round as i32 + 1, 0i32) - squarings as i32;
            let exponent = Exponent::<F> {
                high: shifted_real::<F>(self.exponent.high, octaves),
                low: shifted_real::<F>(self.exponent.low, octaves),
            };
            scaled(
                on_unit_circle::<F>(angle_over_pi * exponent.value()),
                exponent.power(select(is_perturbed, tiny::<F>(), size)),
            )
        };
        select(is_finite::<F>(magnitude::<F>(size)), x, not_a_number::<F, Two>())
    }
}
