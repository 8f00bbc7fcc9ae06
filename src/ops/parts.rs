//! Complex matrices, to and from their real and imaginary parts. Each way is the other's backward pass.

use eigencube_base::Shape;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::graph::{Graph, Op, Pass, Role, Signature, Value, register};

/// To matrices of this shape.
#[derive(Serialize, Deserialize)]
pub(super) struct Join(pub Shape);

impl Op<2, 1> for Join {
    fn signature(&self) -> Signature<2, 1> {
        Signature::new([Role::matrices(self.0.real()); 2], [Role::matrices(self.0)])
            .twice_differentiable(1)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [re, im]: [E::Buffer<'_>; 2],
    ) -> [E::Buffer<'static>; 1] {
        [engine.join(self.0, &re, &im)]
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<2, 1>) -> [Option<Value>; 2] {
        graph.apply(Split(self.0), pass.grads).map(Some)
    }
}

/// From matrices of this shape.
#[derive(Serialize, Deserialize)]
pub(super) struct Split(pub Shape);

impl Op<1, 2> for Split {
    fn signature(&self) -> Signature<1, 2> {
        Signature::new([Role::matrices(self.0)], [Role::matrices(self.0.real()); 2])
            .twice_differentiable(2)
    }

    fn forward<E: Engine>(
        &self,
        engine: &E,
        [complex]: [E::Buffer<'_>; 1],
    ) -> [E::Buffer<'static>; 2] {
        engine.split(self.0, &complex)
    }

    fn vjp(&self, graph: &mut Graph, pass: Pass<1, 2>) -> [Option<Value>; 1] {
        graph.apply(Join(self.0), pass.grads).map(Some)
    }
}

register!(Join, Split);
