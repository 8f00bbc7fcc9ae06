//! Integer powers by repeated squaring, and their backward pass.
//!
//! `gA` is the derivative of the power at `Aᴴ` along `G`. The same squarings give it, on pairs that multiply as
//! `(X, E)(Y, F) = (XY, XF + EY)`.

use std::rc::Rc;

use super::algebra::Algebra;
use super::{Op, Role};
use crate::engine::Engine;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::schur::Problem;

/// `base` to a whole `exponent`, or nothing for zero.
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

/// From `A` to its power and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IntegerPower {
    pub problem: Problem,
    pub exponent: f64,
}

impl Op<1, 2> for IntegerPower {
    fn inputs(&self) -> [Role; 1] {
        [Role::square(self.problem.batch)]
    }

    fn outputs(&self) -> [Role; 2] {
        [Role::square(self.problem.batch), Role::Codes]
    }

    fn run<E: Engine>(&self, engine: &E, [a]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        let Problem { batch, largest_value, .. } = self.problem;
        let on = Algebra { engine, batch };
        let [base, codes] = if self.exponent < 0.0 {
            on.inverse(&a, true)
        } else {
            engine.screen_results(batch.into(), on.sum(&[on.piece(Plain, &a)]), None, largest_value)
        };
        let power = raise(base, self.exponent.abs(), |x, y| on.product([Plain; 2], x, y));
        let power = power.unwrap_or_else(|| engine.collage(batch.into(), Some(0), &[]));
        engine.screen_results(batch.into(), power, Some(&codes), largest_value)
    }
}

/// From `A`, the codes and `G` to `gA`.
pub(crate) struct PowerBackward(pub IntegerPower);

impl Op<3, 1> for PowerBackward {
    fn inputs(&self) -> [Role; 3] {
        let [matrices, codes] = self.0.outputs();
        [matrices, codes, matrices]
    }

    fn outputs(&self) -> [Role; 1] {
        self.0.inputs()
    }

    fn run<E: Engine>(
        &self,
        engine: &E,
        [a, codes, grads]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 1] {
        let IntegerPower { problem: Problem { batch, .. }, exponent } = self.0;
        let on = Algebra { engine, batch };
        let times = |x: &E::Buffer<'static>, y: &E::Buffer<'static>| on.product([Plain; 2], x, y);
        let mut pair =
            [(Adjoint, &a), (Plain, &grads)].map(|(form, m)| on.sum(&[on.piece(form, m)]));
        if exponent < 0.0 {
            let [inverse, _] = on.inverse(&pair[0], false);
            let direction =
                on.sum(&[on.piece(Plain, &times(&inverse, &times(&pair[1], &inverse))).negated()]);
            pair = [inverse, direction];
        }
        let power = raise(pair, exponent.abs(), |[x, e], [y, f]| {
            [times(x, y), on.sum(&[on.piece(Plain, &times(x, f)), on.piece(Plain, &times(e, y))])]
        });
        let gradient = power.map_or_else(|| on.sum(&[]), |[_, derivative]| derivative);
        [engine.zero_failed(batch.into(), gradient, &codes)]
    }
}
