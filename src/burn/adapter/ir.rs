//! An op in Burn's intermediate representation, in which it is queued or sent.

use burn::backend::Backend;
#[cfg(any(feature = "burn-gpu", feature = "remote-server"))]
use burn::backend::ir::{BackendIr, CustomOpIr, HandleContainer};
use burn::backend::ir::{TensorId, TensorIr};
use burn::tensor::DType;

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

/// The tensors that Burn gives for those outputs.
pub(super) fn typed_outputs<B, T>(op: &DynOp, outputs: Vec<T>) -> Tensors<B>
where
    B: Backend<IntTensorPrimitive = T, FloatTensorPrimitive = T>,
{
    let primitive = |(tensor, role): (T, &Role)| Primitive::new(tensor, role.is_integer());
    Tensors(outputs.into_iter().zip(&op.outputs).map(primitive).collect())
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
