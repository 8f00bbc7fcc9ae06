//! The backend extension.

// Burn has deprecated its ndarray backend, but its users have not all moved.
#![cfg_attr(feature = "ndarray", allow(deprecated))]

use std::sync::Arc;

use burn::backend::{
    Backend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
    ExtensionType, backend_extension,
};
use burn::tensor::TensorData;

use crate::engine::host::Buffer;
use crate::graph::{DynOp, Role};

#[backend_extension(
    Autodiff,
    Flex: cfg(feature = "burn"),
    Cube: cfg(feature = "burn-gpu"),
    NdArray: cfg(feature = "ndarray"),
    Remote: cfg(feature = "remote"),
)]
pub(super) trait Run: Backend {
    fn run(#[extension_type] inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self>;
}

/// The tensor of an output, in an op whose first input has the shape `first`.
pub(super) fn tensor_data(output: Buffer, role: Role, first: &[usize]) -> TensorData {
    let dims = role.dims(first);
    match output {
        Buffer::Single(scalars) => TensorData::new(scalars.into_owned(), dims),
        Buffer::Double(scalars) => TensorData::new(scalars.into_owned(), dims),
        Buffer::Integers(words) => TensorData::new(words.into_owned(), dims),
    }
}

/// A backend that may queue its work.
pub(super) trait Submit: Backend {
    /// Starts the op that makes `output`, and returns at once.
    ///
    /// Burn passes work to its fusion thread in batches of 32 tasks. In a training step the GPU would
    /// stand idle until the loss and most of the backward pass were queued behind our op.
    fn submit(_output: &Primitive<Self>) {}

    /// Frees tensors whose turn in the queue does not matter.
    fn discard(_tensors: Vec<Option<Primitive<Self>>>) {}
}

#[derive(Clone, Debug)]
pub(super) enum Primitive<B: Backend> {
    Float(B::FloatTensorPrimitive),
    Int(B::IntTensorPrimitive),
}

impl<B: Backend> Primitive<B> {
    pub fn float(&self) -> &B::FloatTensorPrimitive {
        let Self::Float(tensor) = self else {
            unreachable!("the op's signature says that it holds floats")
        };
        tensor
    }
}

impl<B: Backend<IntTensorPrimitive = T, FloatTensorPrimitive = T>, T> Primitive<B> {
    pub fn into_inner(self) -> T {
        let (Self::Float(tensor) | Self::Int(tensor)) = self;
        tensor
    }
}

/// The inputs or the outputs of an op. Burn's derive takes no `Vec`.
pub(super) struct Tensors<B: Backend>(pub Vec<Primitive<B>>);

impl<B: Backend<IntTensorPrimitive = T, FloatTensorPrimitive = T>, T> Tensors<B> {
    /// The outputs of `op`, as floats or integers according to their roles.
    pub fn outputs(op: &DynOp, tensors: impl IntoIterator<Item = T>) -> Self {
        let primitive = |(tensor, role): (T, &Role)| match role.is_integer() {
            true => Primitive::Int(tensor),
            false => Primitive::Float(tensor),
        };
        Self(tensors.into_iter().zip(&op.outputs).map(primitive).collect())
    }
}

impl Primitive<Dispatch> {
    fn tensor(&self) -> &DispatchTensor {
        let (Self::Float(tensor) | Self::Int(tensor)) = self;
        tensor
    }
}

impl<B: Backend> ExtensionType<B> for Tensors<B> {
    type Target = Tensors<Dispatch>;

    fn map_to_dispatch<F: Fn(BackendTensor<B>) -> DispatchTensorKind>(
        self,
        kind: F,
        autodiff: DispatchAutodiffContext,
    ) -> Self::Target {
        let wrap = |tensor| DispatchTensor { kind: kind(tensor), autodiff };
        let convert = |tensor| match tensor {
            Primitive::Float(tensor) => Primitive::Float(wrap(BackendTensor::Float(tensor))),
            Primitive::Int(tensor) => Primitive::Int(wrap(BackendTensor::Int(tensor))),
        };
        Tensors(self.0.into_iter().map(convert).collect())
    }

    fn map_from_dispatch<F: Fn(DispatchTensor) -> BackendTensor<B>>(
        target: Self::Target,
        unwrap: F,
    ) -> Self {
        let convert = |tensor| match tensor {
            Primitive::Float(tensor) => Primitive::Float(unwrap(tensor).float()),
            Primitive::Int(tensor) => Primitive::Int(unwrap(tensor).int()),
        };
        Self(target.0.into_iter().map(convert).collect())
    }

    fn routing_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.0.first().map(Primitive::tensor)
    }

    /// An op's first input holds floats.
    fn routing_float_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        Self::routing_tensor(target)
    }

    fn autodiff_context(target: &Self::Target) -> DispatchAutodiffContext {
        let contexts = target.0.iter().map(|primitive| primitive.tensor().autodiff);
        contexts.fold(DispatchAutodiffContext::Disabled, DispatchAutodiffContext::merge)
    }
}
