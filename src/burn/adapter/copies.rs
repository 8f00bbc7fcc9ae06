//! The CPU engine on copies of any backend's tensors.

use burn::backend::{Backend, TensorMetadata, read_sync};
use burn::tensor::{DType, TensorData};

use super::extension::{Primitive, Tensors, tensor_data};
use crate::engine::host::Buffer;
use crate::graph::{DynOp, Role};

pub(super) fn run_on_copies<B: Backend>(inputs: Tensors<B>, op: &DynOp) -> Tensors<B> {
    let first = inputs.0[0].float();
    let (device, dims) = (first.device(), first.shape());
    let read = |(input, &role): (Primitive<B>, &Role)| {
        let data = match input {
            _ if role == Role::Source => Ok(TensorData::new(Vec::<i32>::new(), [0])),
            Primitive::Float(tensor) => read_sync(B::float_into_data(tensor)),
            Primitive::Int(tensor) => read_sync(B::int_into_data(tensor)),
        };
        data.unwrap_or_else(|cause| panic!("an operand could not be read from {device:?}: {cause}"))
    };
    let inputs: Vec<_> = inputs.0.into_iter().zip(&op.inputs).map(read).collect();
    let upload = |(output, &role): (Buffer, &Role)| {
        let data = tensor_data(output, role, &dims);
        match role.is_integer() {
            true => Primitive::Int(B::int_from_data(data, &device)),
            false => Primitive::Float(B::float_from_data(data, &device)),
        }
    };
    let outputs = op.on_host(inputs.iter().map(borrow).collect());
    Tensors(outputs.into_iter().zip(&op.outputs).map(upload).collect())
}

fn borrow(data: &TensorData) -> Buffer<'_> {
    let typed = "the dtype was just matched";
    match data.dtype() {
        DType::F32 => Buffer::Single(data.as_slice().expect(typed).into()),
        DType::F64 => Buffer::Double(data.as_slice().expect(typed).into()),
        DType::I32 => Buffer::Integers(data.as_slice().expect(typed).into()),
        other => unreachable!("a driver converts or refuses {other:?}"),
    }
}

// Burn has deprecated this backend, but its users have not all moved.
#[cfg(feature = "ndarray")]
#[allow(deprecated)]
mod ndarray {
    use std::sync::Arc;

    use burn::backend::NdArray;

    use super::super::extension::{Run, Submit};
    use super::{DynOp, Tensors, run_on_copies};

    impl Submit for NdArray {}

    impl Run for NdArray {
        fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
            run_on_copies(inputs, &op)
        }
    }
}
