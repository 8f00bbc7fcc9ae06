//! `P A Pᵀ = L D L*`, what is computed from it, and the backward passes.
//!
//! `*` is the transpose or the adjoint, and `proj(M) = (M + M*)/2`. Each result is a function of `A`
//! whose backward pass reuses the factors:
//!
//! ```text
//! s, log |det A|:  gA = proj((g + i·Im(s̄ gs)) A⁻ᴴ)
//! L, D:            gA = proj(Pᵀ L⁻ᴴ M (L*)⁻ᴴ P),   M = blocks(gD) + below(Lᴴ gL D⁻ᴴ)
//! ```
//!
//! The last holds the pivots fixed. It comes from `L⁻¹ P dA Pᵀ L*⁻¹ = L⁻¹dL D + dD + D (L⁻¹dL)*`, whose
//! three terms lie below, in and above the blocks of `D`.

use super::{Op, Role, Square};
use crate::Uplo;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::ldl::{Count, Factors, Kind, Part, Pivot, Spec};
use crate::engine::{Dtype, Engine};
use crate::types::misuse::{
    Misuse, {self},
};

impl Spec {
    pub fn new(square: Square, hermitian: bool, uplo: Uplo) -> Self {
        Self { batch: square.batch, hermitian, uplo, largest_value: square.stored.largest() }
    }

    pub fn is_empty(self) -> bool {
        self.batch.count == 0 || self.batch.order == 0
    }

    pub fn inertia(self, tolerance: f64) -> Result<Count, Misuse> {
        if self.batch.dtype.complex && !self.hermitian {
            return Err(Misuse::NoInertia);
        }
        Ok(Count::Inertia { tolerance: misuse::at_least_zero("a tolerance", tolerance)? })
    }

    /// The stored pivots for LAPACK's, which must be those of a whole factorisation.
    pub fn pivots(self, ipiv: &[i64]) -> Result<Vec<i32>, Misuse> {
        let n = self.batch.order;
        let mut words = Vec::with_capacity(ipiv.len());
        while words.len() < ipiv.len() {
            let (matrix, k) = (words.len() / n, words.len() % n);
            let given = |k| ipiv[matrix * n + self.mirror(k)];
            let is_pair = given(k) < 0;
            let last = k + usize::from(is_pair);
            let partner =
                (given(k).unsigned_abs() as usize).checked_sub(1).filter(|&line| line < n);
            let partner = partner
                .map(|line| self.mirror(line))
                .filter(|&partner| partner >= last && given(last) == given(k))
                .ok_or(Misuse::Ipiv { matrix, line: self.mirror(k), value: given(k) })?;
            if is_pair {
                words.push(Pivot { partner: k, kind: Kind::FirstOfPair }.word());
            }
            words.push(
                Pivot { partner, kind: if is_pair { Kind::SecondOfPair } else { Kind::Single } }
                    .word(),
            );
        }
        Ok(words)
    }

    pub(super) fn matrices(self) -> Role {
        Role::square(self.batch)
    }

    /// The entries, the pivots and the codes.
    pub(super) fn roles(self) -> [Role; 3] {
        [self.matrices(), Role::Integers(self.batch.order), Role::Codes]
    }
}

pub(super) fn factors<'a, B>([entries, pivots, codes]: [&'a B; 3]) -> Factors<'a, B> {
    Factors { entries, pivots, codes }
}

/// From `A` to the entries, the pivots and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Factor {
    pub spec: Spec,
    /// Elimination stops once so many are done.
    pub columns: usize,
}

impl Factor {
    /// With `nb`, one panel of `nb − 1` or `nb` columns.
    pub fn new(spec: Spec, nb: Option<usize>) -> Result<Self, Misuse> {
        let order = spec.batch.order;
        match nb {
            Some(nb) if nb > order => Err(Misuse::PanelTooWide { nb, order }),
            Some(nb) if nb < order => Ok(Self { spec, columns: nb.saturating_sub(1) }),
            Some(_) => Ok(Self { spec, columns: order }),
            // These factors stay wide, so they may exceed a dtype that the solutions fit.
            None => Ok(Self {
                spec: Spec { largest_value: spec.batch.dtype.precision.largest(), ..spec },
                columns: order,
            }),
        }
    }
}

impl Op<1, 3> for Factor {
    fn inputs(&self) -> [Role; 1] {
        [self.spec.matrices()]
    }

    fn outputs(&self) -> [Role; 3] {
        self.spec.roles()
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 3] {
        engine.factor(self.spec, &a, self.columns)
    }
}

/// From LAPACK's factors and the stored pivots to the entries and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Import(pub Spec);

impl Op<2, 2> for Import {
    fn inputs(&self) -> [Role; 2] {
        let [entries, pivots, _] = self.0.roles();
        [entries, pivots]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.matrices(), Role::Codes]
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [given, pivots]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 2] {
        let entries = engine.import(self.0, &given, &pivots, Part::Lapack);
        let codes = engine.screen(self.0, &entries, &pivots);
        [entries, codes]
    }
}

/// From a factorisation to integers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally(pub Spec, pub Count);

impl Op<3, 1> for Tally {
    fn inputs(&self) -> [Role; 3] {
        self.0.roles()
    }

    fn outputs(&self) -> [Role; 1] {
        [Role::Integers(match self.1 {
            Count::Inertia { .. } => 3,
            Count::Permutation | Count::Ipiv => self.0.batch.order,
            Count::Eliminated | Count::Info | Count::SolveCode => 1,
        })]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 3]) -> [E::Buffer<'static>; 1] {
        [engine.count(self.0, factors(inputs.each_ref()), self.1)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    Matrices(Part),
    Sign,
    LogAbsDet,
}

/// From a factorisation to numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extract(pub Spec, pub Quantity);

impl Op<3, 1> for Extract {
    fn inputs(&self) -> [Role; 3] {
        self.0.roles()
    }

    fn outputs(&self) -> [Role; 1] {
        let dtype = self.0.batch.dtype;
        [match self.1 {
            Quantity::Matrices(_) => self.0.matrices(),
            Quantity::Sign => Role::Matrices { rows: 1, cols: 1, dtype },
            Quantity::LogAbsDet => {
                Role::Matrices { rows: 1, cols: 1, dtype: Dtype { complex: false, ..dtype } }
            }
        }]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 3]) -> [E::Buffer<'static>; 1] {
        let (Self(spec, quantity), factors) = (*self, factors(inputs.each_ref()));
        if let Quantity::Matrices(part) = quantity {
            return [engine.export(spec, factors, part)];
        }
        let [sign, log] = engine.determinant(spec, factors);
        [if quantity == Quantity::Sign { sign } else { log }]
    }
}

/// From a factorisation and the gradient of its [`Extract`] to `gA`.
pub(crate) struct ExtractBackward(pub Extract);

impl Op<4, 1> for ExtractBackward {
    fn inputs(&self) -> [Role; 4] {
        let ([entries, pivots, codes], [grads]) = (self.0.inputs(), self.0.outputs());
        [entries, pivots, codes, grads]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.0.matrices()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 4]) -> [E::Buffer<'static>; 1] {
        let ([entries, pivots, codes, grads], Extract(spec, quantity)) =
            (inputs.each_ref(), self.0);
        let factors = factors([entries, pivots, codes]);
        let gradient = if let Quantity::Matrices(part) = quantity {
            let stored_grads = engine.import(spec, grads, pivots, part);
            let l = engine.export(spec.logical(), factors, Part::L);
            // The unit diagonal that this adds to `gL` reaches nothing below the blocks.
            let l_grads = engine.export(
                spec.logical(),
                Factors { entries: E::shortened(&stored_grads), ..factors },
                Part::L,
            );
            let h = engine.matmul(spec.batch.product(Adjoint, Plain), &l, &l_grads);
            let core = engine.gradient_core(spec, factors, stored_grads, h);
            let half = engine.back_substitute(spec, factors, &l, core, false);
            engine.back_substitute(spec, factors, &l, half, true)
        } else {
            let signs = (quantity == Quantity::Sign).then(|| {
                let [signs, _] = engine.determinant(spec, factors);
                signs
            });
            let seed = engine.determinant_seed(spec, grads, signs);
            engine.solve(spec, factors, &seed, spec.batch.order, true)
        };
        [engine.project(spec, gradient, 1.0, codes)]
    }
}
