//! Queues an op among Burn's fused ones. The extension macro cannot, since it takes no `Vec` of results.

use std::marker::PhantomData;
use std::sync::Arc;

use burn::backend::fusion::custom::{
    CustomOpIr, HandleContainer, Operation, OperationIr, StreamId,
};
use burn::backend::fusion::{ExecutionError, Fusion, FusionBackend, FusionRuntime, FusionTensor};

use super::extension::{Primitive, Run, Submit, Tensors};
use super::ir::{describe_outputs, execute};
use crate::graph::DynOp;

impl<B: FusionBackend + Run> Submit for Fusion<B> {
    fn submit(output: &Primitive<Self>) {
        let (Primitive::Float(output) | Primitive::Int(output)) = output;
        output.client.flush_queue();
    }

    /// Burn drops the nodes that a loss has not used in a random order, and would search each such order anew for ops to fuse,
    /// at up to a millisecond for each tensor. What another stream drops bypasses the queue.
    fn discard(tensors: Vec<Option<Primitive<Self>>>) {
        StreamId { value: u64::MAX }.executes(|| drop(tensors));
    }
}

impl<B: FusionBackend + Run> Run for Fusion<B> {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        let inputs: Vec<FusionTensor<B::FusionRuntime>> =
            inputs.0.into_iter().map(Primitive::into_inner).collect();
        let client = inputs[0].client.clone();
        let inputs: Vec<_> = inputs.into_iter().map(FusionTensor::into_ir).collect();
        let outputs = describe_outputs(&op, &inputs[0], || client.create_empty_handle());
        let ir = CustomOpIr::new(op.name, &inputs, &outputs);
        let queued = Queued::<B> { ir: ir.clone(), op: op.clone(), backend: PhantomData };
        let outputs = client.register(StreamId::current(), OperationIr::Custom(ir), queued);
        Tensors::outputs(&op, outputs)
    }
}

#[derive(Debug)]
struct Queued<B> {
    ir: CustomOpIr,
    op: Arc<DynOp>,
    backend: PhantomData<B>,
}

impl<B: FusionBackend + Run> Operation<B::FusionRuntime> for Queued<B> {
    fn execute(
        &self,
        handles: &mut HandleContainer<<B::FusionRuntime as FusionRuntime>::FusionHandle>,
    ) -> Result<(), ExecutionError> {
        execute::<B>(&self.ir, handles, |inputs| B::run(inputs, self.op.clone()));
        Ok(())
    }
}
