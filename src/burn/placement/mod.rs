//! Runs the extension's calls on the engine of a backend.

#[cfg(feature = "burn-gpu")]
mod cube;
mod flex;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, TensorMetadata};
use burn::tensor::{DType, Shape};

use super::extension::{Forward, Reverse};
use crate::engine::dense::Extents;
use crate::engine::{Buffers, Dtype, Engine, Product};
use crate::ops::eigh::{Decompose, EighCall, FullBackward, ValuesBackward, ValuesOnly};
use crate::ops::expm::{Exponential, ExponentialBackward};
use crate::ops::parts::{Join, Split};
use crate::ops::spectral::{
    Apply, ApplyBackward, ApplyKeepingFactors, Arguments, Assemble, AssembleBackward, NamedCall,
    SafeArguments, SpectralCall,
};
use crate::ops::{Op, Role, zip};

/// A backend that can be told to start on its queue.
///
/// Burn passes work to its fusion thread in batches of 32 tasks. In a training step the GPU would
/// stand idle until the loss and most of the backward pass were queued behind our op.
pub(super) trait Submit: Backend {
    /// Starts the op that makes `output`, without waiting for anything.
    fn submit(_output: &FloatTensor<Self>) {}
}

type Buffer<'a, B> = <<B as Placement>::Engine as Buffers>::Buffer<'a>;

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
            Role::Values(_) | Role::Row(_) | Role::Integers(_) | Role::Codes => Self::dense(tensor),
        });
        zip(op.run(&Self::engine(&first), buffers), op.outputs(), |buffer, role| {
            Self::tensor(
                buffer,
                role.dims(&first.shape()).into(),
                role.dtype(first.dtype(), DType::I32),
                &first,
            )
        })
    }
}

impl<B: Placement> Forward for B {
    fn join(re: FloatTensor<B>, im: FloatTensor<B>, extents: Extents) -> FloatTensor<B> {
        let [complex] = B::run(Join(extents), [re, im]);
        complex
    }

    fn split(complex: FloatTensor<B>, extents: Extents) -> (FloatTensor<B>, FloatTensor<B>) {
        B::run(Split(extents), [complex]).into()
    }

    fn eigh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Decompose(call), [a]).into()
    }

    fn eigvalsh(a: FloatTensor<B>, call: EighCall) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(ValuesOnly(call), [a]).into()
    }

    fn expm(a: FloatTensor<B>, call: Exponential) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(call, [a]).into()
    }

    fn apply(a: FloatTensor<B>, call: NamedCall) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(Apply(call), [a]).into()
    }

    fn arguments(
        a: FloatTensor<B>,
        call: SpectralCall,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Arguments(call), [a]).into()
    }

    fn safe_arguments(
        arguments: FloatTensor<B>,
        images: FloatTensor<B>,
        codes: IntTensor<B>,
        call: SpectralCall,
    ) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(SafeArguments(call), [arguments, images, codes]).into()
    }

    fn assemble(
        vectors: FloatTensor<B>,
        _values: FloatTensor<B>,
        codes: IntTensor<B>,
        images: FloatTensor<B>,
        _derivatives: FloatTensor<B>,
        _a: FloatTensor<B>,
        call: SpectralCall,
    ) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(Assemble(call), [vectors, codes, images]).into()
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

    fn expm_backward(
        a: FloatTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: Exponential,
    ) -> FloatTensor<B> {
        let [gradient] = B::run(ExponentialBackward(call), [a, codes, grads]);
        gradient
    }

    fn apply_keeping_factors(
        a: FloatTensor<B>,
        call: NamedCall,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(ApplyKeepingFactors(call), [a]).into()
    }

    fn apply_backward(
        vectors: FloatTensor<B>,
        values: FloatTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: NamedCall,
    ) -> FloatTensor<B> {
        let [gradient] = B::run(ApplyBackward(call), [vectors, values, codes, grads]);
        gradient
    }

    fn assemble_backward(
        vectors: FloatTensor<B>,
        values: FloatTensor<B>,
        codes: IntTensor<B>,
        images: FloatTensor<B>,
        derivatives: FloatTensor<B>,
        grads: FloatTensor<B>,
        call: SpectralCall,
    ) -> (FloatTensor<B>, FloatTensor<B>) {
        B::run(AssembleBackward(call), [vectors, values, codes, images, derivatives, grads]).into()
    }
}
