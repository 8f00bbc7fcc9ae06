//! Runs the ops that a remote client sends.

use burn::backend::ir::{BackendIr, CustomOpIr, HandleContainer};
use burn::backend::{BackendTensor, DispatchKindConversion, DispatchTensor};
use burn::tensor::server::CustomOpRegistry;

use super::extension::{Primitive, Tensors};
use super::ir::execute;
use super::placement;
use super::remote::op_id;
use crate::graph::Registered;

/// Every op of this crate and its backward pass, for a server whose devices belong to the backend `B`.
///
/// `B` is `burn::backend::Cube` for a GPU. An op runs as it would in a program on the server, so a GPU needs the feature
/// of its kind there. The server and its clients must use the same version of this crate.
///
/// ```
/// use burn::backend::Flex;
/// use burn::tensor::Device;
/// use burn::tensor::server::RemoteServer;
///
/// let server = RemoteServer::new([Device::flex()]).with_custom_ops(eigencube::server_ops::<Flex>());
/// ```
pub fn server_ops<B: BackendIr>() -> CustomOpRegistry<B>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    let mut registry = CustomOpRegistry::new();
    for op in Registered::all() {
        registry.register(&op_id((op.name)()), |handles, ir, _| serve::<B>(op, ir, handles));
    }
    registry
}

/// Burn answers a panic by logging it and ending that client's session.
fn serve<B: BackendIr>(op: &Registered, ir: &CustomOpIr, handles: &mut HandleContainer<B::Handle>)
where
    DispatchTensor: DispatchKindConversion<B>,
{
    let fields: Vec<_> =
        ir.scalars.iter().flat_map(|word| word.elem::<u64>().to_le_bytes()).collect();
    let op = (op.decode)(&fields).unwrap_or_else(|cause| {
        panic!("{}: the client has another build of eigencube ({cause})", ir.id)
    });
    execute::<B>(ir, handles, |inputs| {
        let inputs = inputs.0.into_iter().map(|input| {
            DispatchTensor::from_backend(match input {
                Primitive::Float(tensor) => BackendTensor::<B>::Float(tensor),
                Primitive::Int(tensor) => BackendTensor::Int(tensor),
            })
        });
        let outputs = placement::run(op, inputs.collect())
            .unwrap_or_else(|misuse| panic!("{}: {misuse}", ir.id));
        let primitive = |output| match DispatchTensor::try_into_backend(output) {
            Ok(BackendTensor::<B>::Int(tensor)) => Primitive::Int(tensor),
            other => Primitive::Float(other.expect("results return to their device").float()),
        };
        Tensors(outputs.into_iter().map(primitive).collect())
    });
}
