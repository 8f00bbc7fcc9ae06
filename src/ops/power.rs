//! Integer powers by repeated squaring, and their backward pass.
//!
//! `gA` is the derivative of the power at `Aᴴ` along `G`. The same squarings give it, on pairs that multiply as
//! `(X, E)(Y, F) = (XY, XF + EY)`.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::algebra::Algebra;
use super::factored::inverse;
use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::lapack::SchurProblem;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};

/// `base` to an integer `exponent`, or nothing for zero.
fn raise<T>(base: T, mut exponent: f64, multiply: impl Fn(&T, &T) -> T) -> Option<T> {
    let (mut square, mut power) = (Rc::new(base), None::<Rc<T>>);
    while exponent >= 1.0 {
        if exponent % 2.0 == 1.0 {
            power = Some(
                power.map_or_else(|| square.clone(), |power| multiply(&power, &square).into()),
            );
        }
        exponent = (exponent / 2.0).floor();
        if exponent >= 1.0 {
            square = multiply(&square, &square).into();
        }
    }
    drop(square);
    power.and_then(Rc::into_inner)
}

/// From `A` to its power and the status.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct IntegerPower {
    pub problem: SchurProblem,
    pub exponent: f64,
}

impl Op<1, 2> for IntegerPower {
    fn signature(&self) -> Signature<1, 2> {
        let matrices = Role::matrices(self.problem.batch);
        Signature::new([matrices], [matrices, Role::Status]).differentiable(1)
    }

    fn forward<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let SchurProblem { batch, largest_value, .. } = self.problem;
        let on = Algebra { engine, batch };
        let [base, status] = if self.exponent < 0.0 {
            inverse(engine, batch, &a)
        } else {
            engine.check_output(batch.into(), on.copy(Plain, &a), None, largest_value)
        };
        let power = raise(base, self.exponent.abs(), |x, y| on.product([Plain; 2], x, y));
        let power = power.unwrap_or_else(|| on.plus_identity(&[]));
        engine.check_output(batch.into(), power, Some(&status), largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 2>) -> [Option<Value>; 1] {
        let Pass { inputs: [a], outputs: [_, status], grads: [grads, _] } = pass;
        graph.apply(Gradient(*self), [a, status, grads]).map(Some)
    }
}

/// From `A`, the status and `G` to `gA`.
#[derive(Serialize, Deserialize)]
struct Gradient(IntegerPower);

impl Op<3, 1> for Gradient {
    fn signature(&self) -> Signature<3, 1> {
        let matrices = Role::matrices(self.0.problem.batch);
        Signature::new([matrices, Role::Status, matrices], [matrices])
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [a, status, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        let IntegerPower { problem: SchurProblem { batch, .. }, exponent } = self.0;
        let on = Algebra { engine, batch };
        let times = |x: &E::Buffer<'static>, y: &E::Buffer<'static>| on.product([Plain; 2], x, y);
        let mut pair = [(Adjoint, &a), (Plain, &grads)].map(|(form, m)| on.copy(form, m));
        if exponent < 0.0 {
            let [inverse, _] = inverse(engine, batch, &a);
            let inverse = on.copy(Adjoint, &inverse);
            let direction =
                on.sum(&[on.term(Plain, &times(&inverse, &times(&pair[1], &inverse))).negated()]);
            pair = [inverse, direction];
        }
        let power = raise(pair, exponent.abs(), |[x, e], [y, f]| {
            [times(x, y), on.sum(&[on.term(Plain, &times(x, f)), on.term(Plain, &times(e, y))])]
        });
        let gradient = power.map_or_else(|| on.sum(&[]), |[_, derivative]| derivative);
        [engine.zero_failed(batch.into(), gradient, &status)]
    }
}

register!(IntegerPower, Gradient);
