//! A matrix that is broadcast is never copied. Its right-hand sides form a *group*, which is stacked into one tall matrix.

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

fn last_two(dims: &[usize]) -> [usize; 2] {
    *dims.last_chunk().expect("these are matrices")
}
