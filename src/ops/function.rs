//! `f(A) = D Z f(T) Zᴴ D⁻¹` for a balance `D`, and its backward pass.
//!
//! `gA = Df(A, Gᴴ)ᴴ`, and the derivative `Df(T, E)` is the upper right block of `f([[T, E], [0, T]])`. That matrix
//! is a Schur form too, so one method gives every function and its gradient, at repeated and defective
//! eigenvalues as elsewhere. Mathias, "A chain rule for matrix functions and applications", SIMAX 17 (1996).
//!
//! A root has no derivative within the null space. With the spectral projector `P` on that, the part `P E P` is left out of the
//! direction, and likewise of the derivative. What remains is exact along matrices of the same rank.

use super::algebra::Algebra;
use super::expm::Exponential;
use super::power::IntegerPower;
use super::{Op, Role, Square};
use crate::MatrixFn;
use crate::engine::Engine;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::Piece;
use crate::engine::schur::{Domain, Problem};
use crate::engine::ties::Ties;
use crate::engine::triangular::{Analytic, Pass};
use crate::types::misuse::Misuse;

/// The op that computes a function of general matrices.
pub(crate) enum Method {
    Exponential(Exponential),
    Products(IntegerPower),
    Schur(SchurFunction),
}

impl Method {
    pub fn new(square: Square, function: Analytic, is_tracked: bool) -> Result<Self, Misuse> {
        let problem = square.into();
        let pass = if is_tracked { Pass::DifferentiableValue } else { Pass::Value };
        Ok(match function {
            Analytic::Named(MatrixFn::Exp) => Self::Exponential(Exponential(square)),
            Analytic::Named(MatrixFn::Pow(p)) if !p.is_finite() => return Err(Misuse::Exponent(p)),
            Analytic::Named(MatrixFn::Pow(exponent)) if exponent.fract() == 0.0 => {
                Self::Products(IntegerPower { problem, exponent })
            }
            Analytic::Named(MatrixFn::Pow(0.5)) => Self::Schur(SchurFunction {
                problem,
                function: Analytic::Named(MatrixFn::Sqrt),
                pass,
            }),
            function => Self::Schur(SchurFunction { problem, function, pass }),
        })
    }

    /// Whether it, or its backward pass, works on matrices of twice the order.
    pub fn doubles(&self) -> bool {
        match self {
            Self::Exponential(_) => false,
            Self::Products(power) => power.exponent < 0.0,
            Self::Schur(_) => true,
        }
    }
}

/// From `A` to `f(A)`, `T`, `Z`, the tilts and the codes.
#[derive(Clone, Debug)]
pub(crate) struct SchurFunction {
    problem: Problem,
    function: Analytic,
    pass: Pass,
}

impl SchurFunction {
    fn domain(&self) -> Domain {
        match self.function {
            Analytic::Sampled(_) => Domain::Everywhere,
            Analytic::Named(MatrixFn::Sign) => Domain::Sign,
            Analytic::Named(MatrixFn::Sqrt | MatrixFn::Pow(0.0..)) => Domain::Root,
            Analytic::Named(_) => Domain::Logarithm,
        }
    }
}

impl Op<1, 5> for SchurFunction {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.problem.batch)]
    }

    fn outputs(&self) -> [Role; 5] {
        let [t, z, codes] = self.problem.form();
        [t, t, z, self.problem.tilts(), codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 5] {
        let batch = self.problem.batch;
        let (form, codes) = engine.balanced_schur(self.problem.intermediate(), &a, self.domain());
        let [value, codes] = engine.function(batch, &form.t, &codes, &self.function, self.pass);
        let [value, codes] = engine.similarity(self.problem, &form, value, &codes);
        [value, form.t, form.z, form.tilts, codes]
    }
}

/// From `T`, `Z`, the tilts, the codes and `G` to `gA`.
pub(crate) struct FunctionBackward(pub SchurFunction);

impl Op<5, 1> for FunctionBackward {
    fn inputs(&self) -> [Role; 5] {
        let [value, t, z, tilts, codes] = self.0.outputs();
        [t, z, tilts, codes, value]
    }

    fn outputs(&self) -> [Role; 1] {
        self.0.inputs()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [t, z, tilts, codes, grads]: [E::Buffer<'_>; 5],
    ) -> [E::Buffer<'static>; 1] {
        let batch = self.0.problem.batch;
        let on = Algebra { engine, batch };
        let null = (self.0.domain() == Domain::Root).then(|| null_projector(&on, &t));
        let off_null_space = |m: E::Buffer<'static>| match &null {
            Some(null) => {
                let within = on.product([Plain; 2], &on.product([Plain; 2], null, &m), null);
                on.sum(&[on.piece(Plain, &m), on.piece(Plain, &within).negated()])
            }
            None => m,
        };
        let direction = off_null_space(on.enter(&z, Adjoint, &on.tilt(&tilts, 1, Plain, &grads)));
        let pieces = [(&t, 0, 0), (E::shortened(&direction), 0, 1), (&t, 1, 1)]
            .map(|(block, down, right)| on.piece(Plain, block).moved(down, right));
        let doubled = engine.collage(on.doubled().into(), None, &pieces);
        let [value, codes] =
            engine.function(on.doubled(), &doubled, &codes, &self.0.function, Pass::Derivative);
        let derivative = on.sum(&[Piece {
            corner: [0, -batch.order.cast_signed()],
            ..Piece::new(&value, Plain, on.doubled())
        }]);
        let gradient =
            on.tilt(&tilts, -1, Plain, &on.leave(&z, Adjoint, off_null_space(derivative)));
        [engine.zero_failed(batch.into(), gradient, &codes)]
    }
}

/// For a form whose last rows are those of its zero eigenvalues, and vanish. The projector commutes with `T`, which
/// gives the part above its diagonal.
fn null_projector<E: Engine>(on: &Algebra<E>, t: &E::Buffer<'_>) -> E::Buffer<'static> {
    let (engine, batch) = (on.engine, on.batch);
    let diagonal = engine.null_lines(batch, t);
    let columns = on.product([Plain; 2], t, E::shortened(&diagonal));
    let above = engine.commutator(batch, t, columns, &engine.moduli(batch, t), Ties::default());
    on.sum(&[on.piece(Plain, &diagonal), on.piece(Plain, &above)])
}
