//! Sends an op to a server, where its tensors are.

use std::sync::Arc;

use burn::backend::ir::{CustomOpIr, ScalarIr};
use burn::backend::{Remote, TensorMetadata};
use burn::tensor::remote::CustomOpClient;

use super::copies::run_on_copies;
use super::extension::{Primitive, Run, Submit, Tensors};
use super::ir::describe_outputs;
use crate::graph::DynOp;

/// The fields of an op change between versions, so a server of another must not know it.
pub(super) fn op_id(name: &str) -> String {
    format!("{name} {}", env!("CARGO_PKG_VERSION"))
}

impl Submit for Remote {}

impl Run for Remote {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        // A closure stays with the client, so its matrices have to come to it.
        let Some(fields) = op.encode() else { return run_on_copies(inputs, &op) };
        let inputs: Vec<_> = inputs.0.into_iter().map(Primitive::into_inner).collect();
        let client = CustomOpClient::new(&inputs[0].device());
        let inputs: Vec<_> = inputs.into_iter().map(|input| input.into_ir()).collect();
        let outputs = describe_outputs(&op, &inputs[0], || client.create_empty_handle());
        // Scalars, unlike the id, may differ between the runs of a graph that the server has cached.
        let words = bytemuck::pod_collect_to_vec::<u8, u64>(&fields);
        let scalars = words.into_iter().map(|word| ScalarIr::UInt(u64::from_le(word))).collect();
        let outputs = client.register(CustomOpIr { id: op_id(op.name), inputs, outputs, scalars });
        Tensors::outputs(&op, outputs)
    }
}
