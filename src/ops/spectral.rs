//! `Y = V f(w) Vᴴ` for Hermitian `A = V diag(w) Vᴴ`, and its backward pass.
//!
//! With `Γᵢⱼ = (f(wᵢ) − f(wⱼ))/(wᵢ − wⱼ)`, or `f′(wᵢ)` where the two are equal, the theorem of
//! Daleckiĭ and Kreĭn gives `dY = V (Γ ∘ Vᴴ dA V) Vᴴ`. So, with `K = Vᴴ gY V`,
//!
//! ```text
//! gA = V herm(conj(Γ) ∘ K) Vᴴ.
//! ```
//!
//! No gap divides anything, so this is exact at repeated eigenvalues. Higham, *Functions of Matrices*
//! (2008), Theorem 3.11.

use super::{Op, Role, Square};
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::{Batch, Core, EighProblem, Engine, Floor, Function, Slopes, ZeroBand};
use crate::types::arithmetic::Float;
use crate::types::misuse::{
    Misuse, {self},
};
use crate::{Hermitian, MatrixFn};

/// By default, an eigenvalue counts as zero within this many ε of its scale.
const ZERO_EPSILONS: f64 = 4.0;

/// Everything about a call of a Hermitian function but the function and the tensor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SpectralCall {
    problem: EighProblem,
    floor: Option<Floor>,
    zero_tolerance: Option<f64>,
    stored: Float,
}

impl SpectralCall {
    pub fn new<M>(view: &Hermitian<M>, Square { batch, stored }: Square) -> Result<Self, Misuse> {
        let precision = batch.dtype.precision;
        let zero_tolerance =
            view.zero_tolerance.map(|relative| misuse::at_least_zero("a zero tolerance", relative));
        let problem = EighProblem {
            batch,
            uplo: view.uplo,
            with_vectors: true,
            largest_value: precision.largest(),
        };
        Ok(Self { problem, floor: view.floor, zero_tolerance: zero_tolerance.transpose()?, stored })
    }

    pub fn of(self, named: MatrixFn) -> Result<NamedCall, Misuse> {
        let named = match named {
            MatrixFn::Pow(p) if !p.is_finite() => return Err(Misuse::Exponent(p)),
            MatrixFn::Pow(0.5) => MatrixFn::Sqrt,
            other => other,
        };
        let zero_band = self.zero_tolerance.map_or_else(
            || self.default_band(named),
            |own| ZeroBand { below: own, above: own, is_uniform: true, least_below: 0.0 },
        );
        let function =
            Function { named, floor: self.floor, zero_band, largest_value: self.stored.largest() };
        Ok(NamedCall { call: self, function })
    }

    fn default_band(&self, named: MatrixFn) -> ZeroBand {
        let Batch { order, dtype, .. } = self.batch();
        let (epsilon, above) =
            (dtype.precision.epsilon(), ZERO_EPSILONS * dtype.precision.epsilon());
        let takes_negatives = match named {
            MatrixFn::Exp | MatrixFn::Sign => true,
            MatrixFn::Log | MatrixFn::Sqrt => false,
            MatrixFn::Pow(p) => p.fract() == 0.0,
        };
        let rounding = (order.max(16) as f64 * epsilon).max(self.stored.epsilon());
        // A real matrix has no result for a negative eigenvalue, so it was meant to be semidefinite. It has often been
        // through a narrower type: f32 through a TF32 product, and f64 through f32.
        let narrower = 2f64.powi(if self.stored == Float::F64 { -17 } else { -11 });
        let below = match (takes_negatives, dtype.complex) {
            (true, _) => above,
            (false, true) => rounding,
            (false, false) => rounding.max(narrower),
        };
        // The variance of a constant feature is all cancellation, so its own size says nothing of its error.
        let least_below = if takes_negatives || dtype.complex { 0.0 } else { rounding };
        ZeroBand { below, above, is_uniform: false, least_below }
    }

    /// What the caller's function is differentiated at in the place of a zero where its slope is not finite. It may have
    /// passed through infinity there, as `exp(p·log w)` does, which would give `p` a gradient of NaN.
    pub fn beside_zero(&self) -> f64 {
        if self.stored == Float::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
    }

    fn batch(&self) -> Batch {
        self.problem.batch
    }

    fn matrices(&self) -> Role {
        Role::square(self.batch())
    }

    fn row(&self) -> Role {
        Role::Row(self.batch().order)
    }

    /// `Vᴴ G V`.
    fn project<E: Engine>(
        &self,
        engine: &E,
        vectors: &E::Buffer<'_>,
        grads: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let half = engine.matmul(self.batch().product(Adjoint, Plain), vectors, grads);
        engine.matmul(self.batch().product(Plain, Plain), &half, vectors)
    }
}

/// A call of a function that the engines know.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NamedCall {
    call: SpectralCall,
    function: Function,
}

/// From `A` to `Y` and the codes.
pub(crate) struct Apply(pub NamedCall);

impl Op<1, 2> for Apply {
    fn inputs(&self) -> [Role; 1] {
        [self.0.call.matrices()]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.call.matrices(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let problem = EighProblem { with_vectors: false, ..self.0.call.problem };
        let (value, factors) = engine.apply(problem, &self.0.function, &a);
        [value, factors.codes]
    }
}

/// From `A` to `Y`, and to the `V`, `w` and codes that the backward pass takes.
pub(crate) struct ApplyKeepingFactors(pub NamedCall);

impl Op<1, 4> for ApplyKeepingFactors {
    fn inputs(&self) -> [Role; 1] {
        [self.0.call.matrices()]
    }

    fn outputs(&self) -> [Role; 4] {
        [self.0.call.matrices(), self.0.call.matrices(), self.0.call.row(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let (value, factors) = engine.apply(self.0.call.problem, &self.0.function, &a);
        [value, factors.vectors.expect("vectors were asked for"), factors.values, factors.codes]
    }
}

/// From `V`, `w`, the codes and `gY` to `gA`.
pub(crate) struct ApplyBackward(pub NamedCall);

impl Op<4, 1> for ApplyBackward {
    fn inputs(&self) -> [Role; 4] {
        [self.0.call.matrices(), self.0.call.row(), Role::Codes, self.0.call.matrices()]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.call.matrices()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 4]) -> [E::Buffer<'static>; 1] {
        let [vectors, values, codes, grads] = inputs;
        let NamedCall { call, function } = self.0;
        let k = call.project(engine, &vectors, &grads);
        let core = engine.weigh(call.batch(), k, &values, Slopes::Named(function));
        [engine.congruence(call.batch(), &vectors, Core::Full(core), &codes)]
    }
}

/// The first half of `funm`: from `A` to the arguments of the caller's function, `V`, `w` and the codes.
pub(crate) struct Arguments(pub SpectralCall);

impl Op<1, 4> for Arguments {
    fn inputs(&self) -> [Role; 1] {
        [self.0.matrices()]
    }

    fn outputs(&self) -> [Role; 4] {
        [self.0.row(), self.0.matrices(), self.0.row(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let factors = engine.eigh(self.0.problem, &a);
        let arguments =
            engine.arguments(self.0.batch(), self.0.floor, &factors.values, &factors.codes);
        [arguments, factors.vectors.expect("vectors were asked for"), factors.values, factors.codes]
    }
}

/// From the arguments, their images and the codes to arguments that are safe, and their codes.
///
/// The backward pass of the caller's function makes NaN of an image that is not finite, even under a gradient of
/// zero. That would reach the parameters that it shares with the rest of the batch.
pub(crate) struct SafeArguments(pub SpectralCall);

impl Op<3, 2> for SafeArguments {
    fn inputs(&self) -> [Role; 3] {
        [self.0.row(), self.0.row(), Role::Codes]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.row(), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 3]) -> [E::Buffer<'static>; 2] {
        engine.safe_arguments(self.0.batch(), inputs.each_ref(), self.0.stored.largest())
    }
}

/// The second half: from `V`, the codes and `f(w)` to `Y` and the final codes.
pub(crate) struct Assemble(pub SpectralCall);

impl Op<3, 2> for Assemble {
    fn inputs(&self) -> [Role; 3] {
        [self.0.matrices(), Role::Codes, self.0.row()]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.matrices(), Role::Codes]
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [vectors, codes, images]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 2] {
        engine.assemble(self.0.batch(), &vectors, &images, &codes, self.0.stored.largest())
    }
}

/// From `V`, `w`, the final codes, `f(w)`, `f′(w)` and `gY` to `gA` and the gradient of `f(w)`.
///
/// `gA` is whole. The second is for the parameters of `f`, and does not flow on to `w`.
pub(crate) struct AssembleBackward(pub SpectralCall);

impl Op<6, 2> for AssembleBackward {
    fn inputs(&self) -> [Role; 6] {
        let (matrices, row) = (self.0.matrices(), self.0.row());
        [matrices, row, Role::Codes, row, row, matrices]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.matrices(), self.0.row()]
    }

    fn run<E: Engine>(&self, engine: &E, inputs: [E::Buffer<'_>; 6]) -> [E::Buffer<'static>; 2] {
        let [vectors, values, codes, images, derivatives, grads] = inputs;
        let batch = self.0.batch();
        let k = self.0.project(engine, &vectors, &grads);
        let image_grads = engine.real_diagonal(batch, &k, &codes);
        let scales = engine.eigenvalue_scales(batch, &vectors, &values);
        let slopes = Slopes::Sampled {
            floor: self.0.floor,
            images: &images,
            derivatives: &derivatives,
            scales: E::shortened(&scales),
        };
        let core = engine.weigh(batch, k, &values, slopes);
        [engine.congruence(batch, &vectors, Core::Full(core), &codes), image_grads]
    }
}
