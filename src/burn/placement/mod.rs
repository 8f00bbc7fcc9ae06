//! Runs the extension's calls on the engine of a backend.

#[cfg(feature = "burn-gpu")]
mod cube;
mod flex;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, TensorMetadata};
use burn::tensor::Shape;

use super::extension::{EighCall, Forward, Reverse, codes_shape, product_shape, values_shape};
use crate::engine::{Dtype, Engine, Product};
use crate::ops::eigh::{self, Outputs};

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

    /// A tensor with the device and the dtype of `like`.
    fn floats(
        buffer: Buffer<'static, Self>,
        shape: Shape,
        like: &FloatTensor<Self>,
    ) -> FloatTensor<Self>;

    /// An i32 tensor on the device of `like`.
    fn codes(
        buffer: Buffer<'static, Self>,
        shape: Shape,
        like: &FloatTensor<Self>,
    ) -> IntTensor<Self>;
}

fn decompose<B: Placement>(
    mut a: FloatTensor<B>,
    call: EighCall,
    with_vectors: bool,
) -> (FloatTensor<B>, Option<FloatTensor<B>>, IntTensor<B>) {
    let shape = a.shape();
    let output =
        B::engine(&a).eigh(call.problem(with_vectors), &B::matrices(&mut a, call.batch.dtype));
    (
        B::floats(output.values, values_shape(&shape), &a),
        output.vectors.map(|vectors| B::floats(vectors, shape.clone(), &a)),
        B::codes(output.codes, codes_shape(&shape), &a),
    )
}

impl<B: Placement> Forward for B {
    fn eigh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        let (values, vectors, codes) = decompose::<B>(a, call, true);
        (values, vectors.expect("vectors were asked for"), codes)
    }

    fn eigvalsh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, IntTensor<B>) {
        let (values, _, codes) = decompose::<B>(a, call, false);
        (values, codes)
    }

    fn product(
        mut left: FloatTensor<B>,
        mut right: FloatTensor<B>,
        product: Product,
    ) -> FloatTensor<B> {
        let dtype = product.dtype;
        let output = B::engine(&left).matmul(
            product,
            &B::matrices(&mut left, dtype),
            &B::matrices(&mut right, dtype),
        );
        B::floats(output, product_shape(&left.shape(), &product), &left)
    }
}

impl<B: Placement> Reverse for B {
    fn eigh_backward(
        mut values: FloatTensor<B>,
        mut vectors: FloatTensor<B>,
        mut codes: IntTensor<B>,
        mut value_grads: FloatTensor<B>,
        mut vector_grads: FloatTensor<B>,
        call: EighCall,
    ) -> FloatTensor<B> {
        let dtype = call.batch.dtype;
        let gradient = eigh::backward(
            &B::engine(&vectors),
            call.batch,
            &Outputs { values: B::dense(&mut values), vectors: B::matrices(&mut vectors, dtype) },
            &B::dense(&mut codes),
            &Outputs {
                values: B::dense(&mut value_grads),
                vectors: B::matrices(&mut vector_grads, dtype),
            },
            call.tie_tolerance,
        );
        B::floats(gradient, vectors.shape(), &vectors)
    }

    fn eigvalsh_backward(
        mut vectors: FloatTensor<B>,
        mut codes: IntTensor<B>,
        mut value_grads: FloatTensor<B>,
        call: EighCall,
    ) -> FloatTensor<B> {
        let gradient = eigh::values_backward(
            &B::engine(&vectors),
            call.batch,
            &B::matrices(&mut vectors, call.batch.dtype),
            &B::dense(&mut codes),
            B::dense(&mut value_grads),
        );
        B::floats(gradient, vectors.shape(), &vectors)
    }
}
