//! Flex tensors on the CPU engine.

use std::sync::Arc;

use burn::backend::flex::FlexTensor;
use burn::backend::{Flex, TensorMetadata};
use burn::tensor::DType;

use super::extension::{Primitive, Run, Submit, Tensors, tensor_data};
use crate::engine::host::Buffer;
use crate::graph::{DynOp, Role};

impl Submit for Flex {}

impl Run for Flex {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        // Every op passes here in the tests, and only some of them reach a server.
        #[cfg(all(feature = "remote-server", debug_assertions))]
        assert!(
            crate::graph::Registered::all().any(|known| (known.name)() == op.name),
            "{op:?} is missing from its file's `register!`"
        );
        let mut inputs: Vec<FlexTensor> = inputs.0.into_iter().map(Primitive::into_inner).collect();
        let first = inputs[0].shape();
        let outputs = op.on_host(inputs.iter_mut().zip(&op.inputs).map(borrow).collect());
        let tensor = |(buffer, &role)| FlexTensor::from_data(tensor_data(buffer, role, &first));
        Tensors::outputs(&op, outputs.into_iter().zip(&op.outputs).map(tensor))
    }
}

/// As dense data, after laying it out that way if need be.
fn borrow<'a>((tensor, role): (&'a mut FlexTensor, &Role)) -> Buffer<'a> {
    if *role == Role::Source {
        return Buffer::Integers(Vec::new().into());
    } else if !tensor.is_contiguous() {
        *tensor = tensor.to_contiguous();
    }
    let contiguous = "the tensor was just made contiguous";
    match tensor.dtype() {
        DType::F32 => Buffer::Single(tensor.as_slice().expect(contiguous).into()),
        DType::F64 => Buffer::Double(tensor.as_slice().expect(contiguous).into()),
        DType::I32 => Buffer::Integers(tensor.as_slice().expect(contiguous).into()),
        other => unreachable!("a driver converts or refuses {other:?}"),
    }
}
