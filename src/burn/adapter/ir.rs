//! An op in Burn's intermediate representation, in which it is queued or sent.

#[cfg(any(feature = "burn-gpu", feature = "remote-server"))]
use burn::backend::ir::{BackendIr, CustomOpIr, HandleContainer};
use burn::backend::ir::{TensorId, TensorIr};
use burn::tensor::DType;

#[cfg(any(feature = "burn-gpu", feature = "remote-server"))]
use super::extension::{Primitive, Tensors};
use crate::graph::{DynOp, Role};

/// The outputs of an op with this `first` input, each under a `fresh` id.
pub(super) fn describe_outputs(
    op: &DynOp,
    first: &TensorIr,
    fresh: impl Fn() -> TensorId,
) -> Vec<TensorIr> {
    let output = |role: &Role| {
        let dtype = if role.is_integer() { DType::I32 } else { first.dtype };
        TensorIr::uninit(fresh(), role.dims(&first.shape).into(), dtype)
    };
    op.outputs.iter().map(output).collect()
}

/// Takes the inputs of `ir` from `handles`, and leaves there what `run` makes of them.
#[cfg(any(feature = "burn-gpu", feature = "remote-server"))]
pub(super) fn execute<B: BackendIr>(
    ir: &CustomOpIr,
    handles: &mut HandleContainer<B::Handle>,
    run: impl FnOnce(Tensors<B>) -> Tensors<B>,
) {
    let input = |ir: &TensorIr| match ir.dtype.is_float() {
        true => Primitive::Float(handles.get_float_tensor::<B>(ir)),
        false => Primitive::Int(handles.get_int_tensor::<B>(ir)),
    };
    let outputs = run(Tensors(ir.inputs.iter().map(input).collect()));
    for (ir, output) in ir.outputs.iter().zip(outputs.0) {
        match output {
            Primitive::Float(tensor) => handles.register_float_tensor::<B>(&ir.id, tensor),
            Primitive::Int(tensor) => handles.register_int_tensor::<B>(&ir.id, tensor),
        }
    }
}
