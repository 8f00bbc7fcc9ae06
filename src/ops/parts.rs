//! Complex matrices, to and from their real and imaginary parts. Each way is the other's backward pass.

use super::{Op, Role};
use crate::engine::dense::Extents;
use crate::engine::{Dtype, Engine};

impl Extents {
    fn role(self, complex: bool) -> Role {
        let Self { rows, cols, dtype, .. } = self;
        Role::Matrices { rows, cols, dtype: Dtype { complex, ..dtype } }
    }
}

pub(crate) struct Join(pub Extents);

impl Op<2, 1> for Join {
    fn inputs(&self) -> [Role; 2] {
        [self.0.role(false); 2]
    }

    fn outputs(&self) -> [Role; 1] {
        [self.0.role(true)]
    }

    fn run<E: Engine>(&self, engine: &E, [re, im]: [E::Buffer<'_>; 2]) -> [E::Buffer<'static>; 1] {
        [engine.join(self.0, &re, &im)]
    }
}

pub(crate) struct Split(pub Extents);

impl Op<1, 2> for Split {
    fn inputs(&self) -> [Role; 1] {
        [self.0.role(true)]
    }

    fn outputs(&self) -> [Role; 2] {
        [self.0.role(false); 2]
    }

    fn run<E: Engine>(&self, engine: &E, [complex]: [E::Buffer<'_>; 1]) -> [E::Buffer<'static>; 2] {
        engine.split(self.0, &complex)
    }
}
