//! `f(A) = Z f(T) Zᴴ`, and its backward pass.
//!
//! `gA = Df(A, Gᴴ)ᴴ`, and the derivative `Df(T, E)` is the upper right block of `f([[T, E], [0, T]])`. That matrix
//! is a Schur form too, so one method gives every function and its gradient, at repeated and defective
//! eigenvalues as elsewhere. Mathias, "A chain rule for matrix functions and applications", SIMAX 17 (1996).

use super::algebra::Algebra;
use super::expm::Exponential;
use super::power::IntegerPower;
use super::{Op, Role, Square};
use crate::MatrixFn;
use crate::engine::Engine;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::Piece;
use crate::engine::schur::{Analytic, Domain, Problem};
use crate::misuse::Misuse;

/// The op that computes a function of general matrices.
pub(crate) enum Method {
    Exponential(Exponential),
    Products(IntegerPower),
    Schur(SchurFunction),
}

impl Method {
    pub fn new(square: Square, function: Analytic) -> Result<Self, Misuse> {
        let problem = square.into();
        Ok(match function {
            Analytic::Named(MatrixFn::Exp) => Self::Exponential(Exponential(square)),
            Analytic::Named(MatrixFn::Pow(p)) if !p.is_finite() => return Err(Misuse::Exponent(p)),
            Analytic::Named(MatrixFn::Pow(exponent)) if exponent.fract() == 0.0 => {
                Self::Products(IntegerPower { problem, exponent })
            }
            Analytic::Named(MatrixFn::Pow(0.5)) => {
                Self::Schur(SchurFunction { problem, function: Analytic::Named(MatrixFn::Sqrt) })
            }
            function => Self::Schur(SchurFunction { problem, function }),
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

/// From `A` to `f(A)`, `T`, `Z` and the codes.
#[derive(Clone, Debug)]
pub(crate) struct SchurFunction {
    problem: Problem,
    function: Analytic,
}

impl Op<1, 4> for SchurFunction {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.problem.batch)]
    }

    fn outputs(&self) -> [Role; 4] {
        let [t, z, codes] = self.problem.form();
        [t, t, z, codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 4] {
        let batch = self.problem.batch;
        let domain = match self.function {
            Analytic::Sampled(_) => Domain::Everywhere,
            Analytic::Named(MatrixFn::Sign) => Domain::Sign,
            Analytic::Named(MatrixFn::Sqrt | MatrixFn::Pow(0.0..)) => Domain::Root,
            Analytic::Named(_) => Domain::Logarithm,
        };
        // `T` is never rounded to the caller's dtype.
        let [t, z, codes] = engine.schur(
            Problem { batch, largest_value: batch.dtype.precision.largest() },
            &a,
            domain,
        );
        let [value, codes] = engine.function(batch, &t, &codes, &self.function, batch.order);
        let [value, codes] = engine.similarity(self.problem, &z, value, &codes);
        [value, t, z, codes]
    }
}

/// From `T`, `Z`, the codes and `G` to `gA`.
pub(crate) struct FunctionBackward(pub SchurFunction);

impl Op<4, 1> for FunctionBackward {
    fn inputs(&self) -> [Role; 4] {
        let [t, z, codes] = self.0.problem.form();
        [t, z, codes, t]
    }

    fn outputs(&self) -> [Role; 1] {
        self.0.inputs()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [t, z, codes, grads]: [E::Buffer<'_>; 4],
    ) -> [E::Buffer<'static>; 1] {
        let batch = self.0.problem.batch;
        let on = Algebra { engine, batch };
        let direction = on.enter(&z, Adjoint, &grads);
        let pieces = [(&t, 0, 0), (E::shortened(&direction), 0, 1), (&t, 1, 1)]
            .map(|(block, down, right)| on.piece(Plain, block).moved(down, right));
        let doubled = engine.collage(on.doubled().into(), None, &pieces);
        // These codes also fail where a sampled function has a value but no derivative.
        let [value, codes] =
            engine.function(on.doubled(), &doubled, &codes, &self.0.function, batch.order);
        let derivative = on.sum(&[Piece {
            corner: [0, -batch.order.cast_signed()],
            ..Piece::new(&value, Plain, on.doubled())
        }]);
        [engine.zero_failed(batch.into(), on.leave(&z, Adjoint, derivative), &codes)]
    }
}
