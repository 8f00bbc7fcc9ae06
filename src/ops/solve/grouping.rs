//! A matrix that is broadcast is never copied. Its right-hand sides form a *group*, which is stacked into one tall matrix.

use eigencube_base::Shape;

use crate::engine::Engine;
use crate::engine::blas::Form::Plain;
use crate::engine::blas::Term;
use crate::graph::Framework;
use crate::ops::operand::broadcast;

/// How a batch of right-hand sides is rearranged into groups: broadcast, permuted and reshaped.
pub(in crate::ops) struct Grouping {
    /// The batch dimensions of the result.
    pub batch: Vec<usize>,
    /// Those of the factors.
    pub own: Vec<usize>,
    /// The axes along which the factors are broadcast come last but for the rows and columns.
    axes: Vec<usize>,
    /// The size of each group.
    pub group: usize,
}

impl Grouping {
    /// For dimensions of one rank.
    pub fn new(own: Vec<usize>, batch: Vec<usize>) -> Self {
        let (kept, broadcast): (Vec<_>, Vec<_>) =
            (0..batch.len()).partition(|&axis| own[axis] == batch[axis]);
        let group = broadcast.iter().map(|&axis| batch[axis]).product();
        let axes = [kept, broadcast, vec![batch.len(), batch.len() + 1]].concat();
        Self { batch, own, axes, group }
    }

    /// One tall matrix for each factorisation.
    pub fn stack<F: Framework>(&self, x: F::Tensor) -> Result<F::Tensor, F::Error> {
        let ([rows, cols], x) = (last_two(&F::dims(&x)), broadcast::<F>(x, &self.batch)?);
        if self.group == 1 {
            return Ok(x);
        }
        F::reshape(
            F::permute(x, &self.axes)?,
            &[&self.own[..], &[self.group * rows, cols]].concat(),
        )
    }

    /// The reverse, for matrices with the last two of these `dims`.
    pub fn unstack<F: Framework>(
        &self,
        x: F::Tensor,
        dims: &[usize],
    ) -> Result<F::Tensor, F::Error> {
        if self.group == 1 {
            return Ok(x);
        }
        let dims = [&self.batch[..], &last_two(dims)].concat();
        let permuted: Vec<_> = self.axes.iter().map(|&axis| dims[axis]).collect();
        let mut inverse: Vec<_> = (0..self.axes.len()).collect();
        inverse.sort_by_key(|&place| self.axes[place]);
        F::permute(F::reshape(x, &permuted)?, &inverse)
    }
}

/// For each matrix, a `group` of operands of one `shape`, each above the next.
#[derive(Clone, Copy)]
pub(in crate::ops) struct Stack {
    /// Its count is that of the matrices.
    pub shape: Shape,
    pub group: usize,
}

impl Stack {
    /// Each operand on its own.
    pub fn apart(self) -> Shape {
        Shape { count: self.shape.count * self.group, ..self.shape }
    }

    pub fn tall(self) -> Shape {
        Shape { rows: self.group * self.shape.rows, ..self.shape }
    }

    /// Each group side by side.
    pub fn wide(self) -> Shape {
        Shape { cols: self.group * self.shape.cols, ..self.shape }
    }

    /// `weight·X`, with each group side by side. An operand that failed may be NaN, which must not reach a sum, so it becomes zero.
    pub fn side_by_side<E: Engine>(
        self,
        engine: &E,
        x: &E::Buffer<'_>,
        weight: f64,
        status: &E::Buffer<'_>,
    ) -> E::Buffer<'static> {
        let x = engine.geam(self.tall(), None, &[Term::new(x, Plain, self.tall()).times(weight)]);
        let x = engine.zero_failed(self.apart(), x, status);
        if self.group == 1 { x } else { engine.interleave_rows(self.tall(), &x, self.group) }
    }

    /// What a `step` makes of each group of `x` side by side, as the `result` stack.
    pub fn map<E: Engine>(
        self,
        engine: &E,
        x: &E::Buffer<'_>,
        result: Self,
        step: impl FnOnce(&E::Buffer<'_>) -> E::Buffer<'static>,
    ) -> E::Buffer<'static> {
        if self.group == 1 {
            return step(x);
        }
        let wide = step(&engine.interleave_rows(self.tall(), x, self.group));
        engine.interleave_rows(result.tall(), &wide, result.shape.rows)
    }
}

fn last_two(dims: &[usize]) -> [usize; 2] {
    *dims.last_chunk().expect("these are matrices")
}
