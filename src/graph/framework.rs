//! What the ops ask of a tensor framework.

use std::ops::Range;
use std::sync::Arc;

use eigencube_base::{Dtype, Precision};

use super::op::{DynOp, Op, array};
use crate::types::float::Float;
use crate::types::misuse::Misuse;

/// A framework, for the length of one call. Its tensors may have any rank, and hold floats or an engine's integers.
pub(crate) trait Framework {
    type Tensor: Clone;
    type Error: From<Misuse>;

    fn dims(tensor: &Self::Tensor) -> Vec<usize>;

    /// Refuses any other dtype.
    fn float(tensor: &Self::Tensor) -> Result<Float, Misuse>;

    /// Whether a gradient may flow back to it.
    fn is_tracked(tensor: &Self::Tensor) -> bool;

    /// Requires two tensors, `what`, to be on one device.
    fn same_device(what: &'static str, tensors: [&Self::Tensor; 2]) -> Result<(), Misuse>;

    /// Requires the tensor's device to have an engine for this `precision`.
    fn check_device(tensor: &Self::Tensor, precision: Precision) -> Result<(), Misuse>;

    /// Requires that engine to take a buffer of so many `entries`.
    fn check_size(tensor: &Self::Tensor, entries: usize, dtype: Dtype) -> Result<(), Misuse>;

    fn cast(tensor: Self::Tensor, float: Float) -> Result<Self::Tensor, Self::Error>;

    /// `dims` may have a higher rank only in a framework whose own ops allow that.
    fn broadcast(tensor: Self::Tensor, dims: &[usize]) -> Result<Self::Tensor, Self::Error>;

    fn reshape(tensor: Self::Tensor, dims: &[usize]) -> Result<Self::Tensor, Self::Error>;

    fn permute(tensor: Self::Tensor, axes: &[usize]) -> Result<Self::Tensor, Self::Error>;

    /// A range of the last axis of floats.
    fn narrow_last(tensor: Self::Tensor, range: Range<usize>) -> Result<Self::Tensor, Self::Error>;

    /// Floats, or else an engine's integers, on the device of `like`. There may be none.
    fn upload(
        words: Vec<i32>,
        dims: &[usize],
        float: Option<Float>,
        like: &Self::Tensor,
    ) -> Result<Self::Tensor, Self::Error>;

    /// The zeros, of shape `dims`, that are the product of two real operands of which one is empty.
    fn empty_product(
        operands: [Self::Tensor; 2],
        dims: &[usize],
    ) -> Result<Self::Tensor, Self::Error>;

    /// `x`, with `value` in place of each zero at which `y` is not finite.
    fn replace_zeros(
        x: Self::Tensor,
        y: &Self::Tensor,
        value: f64,
    ) -> Result<Self::Tensor, Self::Error>;

    /// Runs an op on the engine of its inputs' device, and records it if one of them needs a gradient.
    fn run(
        &self,
        op: Arc<DynOp>,
        inputs: Vec<Self::Tensor>,
    ) -> Result<Vec<Self::Tensor>, Self::Error>;

    /// [`run`](Self::run), with the op's own numbers of inputs and outputs.
    fn apply<const IN: usize, const OUT: usize>(
        &self,
        op: impl Op<IN, OUT>,
        inputs: [Self::Tensor; IN],
    ) -> Result<[Self::Tensor; OUT], Self::Error> {
        self.run(DynOp::new(op), inputs.into()).map(array)
    }
}
