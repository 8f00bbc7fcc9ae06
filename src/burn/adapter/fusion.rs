//! Queues an op among Burn's fused ones. The extension macro cannot, since it takes no `Vec` of results.

use std::marker::PhantomData;
use std::sync::Arc;

use burn::backend::fusion::custom::{
    CustomOpIr, HandleContainer, Operation, OperationIr, StreamId, TensorIr,
};
use burn::backend::fusion::{ExecutionError, Fusion, FusionBackend, FusionRuntime, FusionTensor};
use burn::tensor::DType;

use super::extension::{Primitive, Run, Submit, Tensors};
use crate::graph::{DynOp, Role};

impl<B: FusionBackend> Submit for Fusion<B> {
    fn submit(output: &Primitive<Self>) {
        let (Primitive::Float(output) | Primitive::Int(output)) = output;
        output.client.flush_queue();
    }
}

impl<B: FusionBackend + Run> Run for Fusion<B> {
    fn run(inputs: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        let inputs: Vec<FusionTensor<B::FusionRuntime>> =
            inputs.0.into_iter().map(Primitive::into_inner).collect();
        let client = inputs[0].client.clone();
        let inputs: Vec<_> = inputs.into_iter().map(FusionTensor::into_ir).collect();
        let output = |role: &Role| {
            let dtype = if role.is_integer() { DType::I32 } else { inputs[0].dtype };
            TensorIr::uninit(
                client.create_empty_handle(),
                role.dims(&inputs[0].shape).into(),
                dtype,
            )
        };
        let outputs: Vec<_> = op.outputs.iter().map(output).collect();
        let ir = CustomOpIr::new(op.name, &inputs, &outputs);
        let queued = Queued::<B> { ir: ir.clone(), op: op.clone(), backend: PhantomData };
        let outputs = client.register(StreamId::current(), OperationIr::Custom(ir), queued);
        let primitive = |(tensor, role): (_, &Role)| Primitive::new(tensor, role.is_integer());
        Tensors(outputs.into_iter().zip(&op.outputs).map(primitive).collect())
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
        let input = |ir: &TensorIr| match ir.dtype.is_float() {
            true => Primitive::Float(handles.get_float_tensor::<B>(ir)),
            false => Primitive::Int(handles.get_int_tensor::<B>(ir)),
        };
        let outputs = B::run(Tensors(self.ir.inputs.iter().map(input).collect()), self.op.clone());
        for (ir, output) in self.ir.outputs.iter().zip(outputs.0) {
            match output {
                Primitive::Float(tensor) => handles.register_float_tensor::<B>(&ir.id, tensor),
                Primitive::Int(tensor) => handles.register_int_tensor::<B>(&ir.id, tensor),
            }
        }
        Ok(())
    }
}
