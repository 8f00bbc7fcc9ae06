//! Runs the extension's calls on the engine of a backend.

#[cfg(feature = "burn-gpu")]
mod cube;
mod flex;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, TensorMetadata};
use burn::tensor::{DType, Shape};

use super::extension::{Forward, Reverse, output_dtype};
use crate::engine::{Dtype, Engine, Product};
use crate::ops::eigh::{Decompose, EighCall, FullBackward, ValuesBackward, ValuesOnly};
use crate::ops::{Op, Role, zip};

/// A backend that can be told to start on its queue.
///
/// Burn passes work to its fusion thread in batches of 32 tasks. In a training step the GPU would
/// stand idle until the loss and most of the backward pass were queued behind our op.
pub(super) trait Submit: Backend {
    /// Starts the op that makes `output`, without waiting for anything.
    fn submit(_output: &FloatTensor<Self>) {}
}

type Buffer<'a, B> = <<B as Placement>::Engine as Engine>::Buffer<'a>;

/// A backend whose tensors an engine can read, and whose buffers can become tensors, without a copy.
///
/// Its float and integer tensors are one type, which the methods here call `FloatTensor`.
pub(super) trait Placement: Backend<IntTensorPrimitive = FloatTensor<Self>> {
    type Engine: Engine;

    fn engine(tensor: &FloatTensor<Self>) -> Self::Engine;

    /// Borrows a tensor as dense data, after laying it out that way if need be.
    fn dense(tensor: &mut FloatTensor<Self>) -> Buffer<'_, Self>;

    /// Borrows matrices of `dtype`. An engine that follows strides need not lay them out.
    fn matrices(tensor: &mut FloatTensor<Self>, _dtype: Dtype) -> Buffer<'_, Self> {
        Self::dense(tensor)
    }

    /// A tensor on the device of `like`.
    fn tensor(
        buffer: Buffer<'static, Self>,
        shape: Shape,
        dtype: DType,
        like: &FloatTensor<Self>,
    ) -> FloatTensor<Self>;

    fn run<const IN: usize, const OUT: usize>(
        op: impl Op<IN, OUT>,
        mut inputs: [FloatTensor<Self>; IN],
    ) -> [FloatTensor<Self>; OUT] {
        let first = inputs[0].clone();
        let buffers = zip(inputs.each_mut(), op.inputs(), |tensor, role| match role {
            Role::Matrices { dtype, .. } => Self::matrices(tensor, dtype),
            Role::Values(_) | Role::Codes => Self::dense(tensor),
        });
        zip(op.run(&Self::engine(&first), buffers), op.outputs(), |buffer, role| {
            Self::tensor(
                buffer,
                role.dims(&first.shape()).into(),
                output_dtype(role, first.dtype()),
                &first,
            )
        })
    }
}

impl<B: Placement> Forward for B {
    fn eigh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Decompose(call), [a]).into()
    }

    fn eigvalsh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(ValuesOnly(call), [a]).into()
    }

    fn product(left: FloatTensor<B>, right: FloatTensor<B>, product: Product) -> FloatTensor<B> {
        let [output] = B::run(product, [left, right]);
        output
    }
}

impl<B: Placement> Reverse for B {
    fn eigh_backward(
        values: FloatTensor<B>,
        vectors: FloatTensor<B>,
        codes: IntTensor<B>,
        value_grads: FloatTensor<B>,
        vector_grads: FloatTensor<B>,
        call: EighCall,
    ) -> FloatTensor<B> {
        let [gradient] =
            B::run(FullBackward(call), [vectors, values, codes, vector_grads, value_grads]);
        gradient
    }

    fn eigvalsh_backward(
        vectors: FloatTensor<B>,
        codes: IntTensor<B>,
        value_grads: FloatTensor<B>,
        call: EighCall,
    ) -> FloatTensor<B> {
        let [gradient] = B::run(ValuesBackward(call), [vectors, codes, value_grads]);
        gradient
    }
}
