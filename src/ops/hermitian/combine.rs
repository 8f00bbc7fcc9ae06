//! `Y = U + iW`, where `U` and `W` are the functions of a matrix by the real and the imaginary part of a complex `f`.

use eigencube_base::{Batch, Shape};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::engine::blas::Form::Plain;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};
use crate::ops::algebra::Algebra;

/// From `U`, `W` and the status of both to `Y` and its status.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Combine {
    /// That of `U` and `W`, which are complex if the matrix is.
    pub batch: Batch,
    pub largest_value: f64,
}

impl Combine {
    /// That of `Y`.
    fn shape(self) -> Shape {
        Shape { dtype: self.batch.dtype.complexified(), ..self.batch.into() }
    }

    /// A complex `M` times `sign·i`.
    fn turned<E: Engine>(self, engine: &E, m: &E::Buffer<'_>, sign: f64) -> E::Buffer<'static> {
        let on = Algebra { engine, batch: Batch { dtype: self.batch.dtype.real(), ..self.batch } };
        let [re, im] = engine.split(self.shape(), m);
        let times = |part, weight| on.sum(&[on.term(Plain, part).times(weight)]);
        engine.join(self.shape(), &times(&im, -sign), &times(&re, sign))
    }
}

impl Op<3, 2> for Combine {
    fn signature(&self) -> Signature<3, 2> {
        let parts = Role::matrices(self.batch);
        Signature::new([parts, parts, Role::Status], [Role::matrices(self.shape()), Role::Status])
            .differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [u, w, status]: [E::Buffer<'_>; 3],
    ) -> [E::Buffer<'static>; 2] {
        let on = Algebra { engine, batch: self.batch };
        let y = if self.batch.dtype.complex {
            on.sum(&[
                on.term(Plain, &u),
                on.term(Plain, E::shortened(&self.turned(engine, &w, 1.0))),
            ])
        } else {
            engine.join(self.shape(), &u, &w)
        };
        engine.check_output(self.shape(), y, Some(&status), self.largest_value)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<3, 2>) -> [Option<Value>; 3] {
        let [of_u, of_w] = graph.apply(Gradient(*self), [pass.grads[0], pass.outputs[1]]);
        [Some(of_u), Some(of_w), None]
    }
}

/// From `gY` and the status to `gU` and `gW`.
#[derive(Serialize, Deserialize)]
struct Gradient(Combine);

impl Op<2, 2> for Gradient {
    fn signature(&self) -> Signature<2, 2> {
        Signature::new(
            [Role::matrices(self.0.shape()), Role::Status],
            [Role::matrices(self.0.batch); 2],
        )
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [grads, status]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 2] {
        let on = Algebra { engine, batch: self.0.batch };
        let parts = if on.batch.dtype.complex {
            [on.copy(Plain, &grads), self.0.turned(engine, &grads, -1.0)]
        } else {
            engine.split(self.0.shape(), &grads)
        };
        parts.map(|part| engine.zero_failed(on.batch.into(), part, &status))
    }
}

register!(Combine, Gradient);
