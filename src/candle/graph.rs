//! Records finished results in Candle's graph.
//!
//! A custom op has one output, and ours have several. So an op runs first, and each of its outputs
//! then enters the graph as a node of its own, whose forward pass only hands the storage over.
//! Backward passes are linear, so Candle's sum over the nodes is the whole gradient.

use std::sync::Mutex;

use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, Layout, Result, Shape, Storage, Tensor,
};

use super::or_error;
use super::placement::{Output, all};
use crate::types::misuse::Misuse;

/// `output` as a function of `input`. `backward` takes the output and its gradient.
pub(super) fn unary(
    name: &'static str,
    input: &Tensor,
    output: Output,
    backward: impl Fn(&Tensor, &Tensor) -> Result<Output> + Send + Sync + 'static,
) -> Result<Tensor> {
    input.apply_op1(Node { name, output: Mutex::new(Some(output)), backward })
}

/// `output` as a function of two inputs. `backward` takes both, and the output's gradient.
pub(super) fn binary(
    name: &'static str,
    [left, right]: [&Tensor; 2],
    output: Output,
    backward: impl Fn(&Tensor, &Tensor, &Tensor) -> Result<[Output; 2]> + Send + Sync + 'static,
) -> Result<Tensor> {
    left.apply_op2(right, Node { name, output: Mutex::new(Some(output)), backward })
}

/// `outputs` as one function of `inputs`, for a backward pass that is too costly to run for each output. It takes
/// their gradients.
///
/// Each side is laid end to end in one tensor, unless nothing is tracked.
pub(super) fn joint<const IN: usize, const OUT: usize>(
    name: &'static str,
    inputs: [&Tensor; IN],
    outputs: [Tensor; OUT],
    backward: impl Fn(&[Tensor; OUT]) -> Result<[Output; IN]> + Send + Sync + 'static,
) -> Result<[Tensor; OUT]> {
    if !inputs.iter().any(|input| input.track_op()) {
        return Ok(outputs);
    }
    let shapes = outputs.each_ref().map(|output| output.shape().clone());
    let own_shapes = shapes.clone();
    let node = unary(
        name,
        &end_to_end(inputs)?,
        Output::of(&end_to_end(outputs.each_ref())?)?,
        move |_, grads| {
            let gradients = backward(&apart(grads, &own_shapes)?)?.map(Output::detached);
            Output::of(&end_to_end(gradients.each_ref())?)
        },
    )?;
    apart(&node, &shapes)
}

fn end_to_end<const N: usize>(tensors: [&Tensor; N]) -> Result<Tensor> {
    Tensor::cat(&all(tensors.map(Tensor::flatten_all))?, 0)
}

fn apart<const N: usize>(joined: &Tensor, shapes: &[Shape; N]) -> Result<[Tensor; N]> {
    let mut end = 0;
    all(shapes.each_ref().map(|shape| {
        end += shape.elem_count();
        joined.narrow(0, end - shape.elem_count(), shape.elem_count())?.reshape(shape)
    }))
}

/// The result of a backward pass at these `inputs`.
///
/// Candle can be told to keep the graph of a backward pass. Ours would be a constant in it, and so make a second
/// derivative wrong.
fn gradient(name: &'static str, inputs: [&Tensor; 2], output: Output) -> Result<Tensor> {
    if !std::env::var("CANDLE_GRAD_DO_NOT_DETACH").is_ok_and(|value| !["", "0"].contains(&&*value))
    {
        return Ok(output.detached());
    }
    binary(name, inputs, output, move |_, _, _| or_error(name, Err(Misuse::SecondDerivative)))
}

struct Node<Backward> {
    name: &'static str,
    output: Mutex<Option<Output>>,
    backward: Backward,
}

impl<Backward> Node<Backward> {
    fn take(&self) -> Output {
        let output = self.output.lock().expect("nothing panics while it holds the output").take();
        output.expect("Candle runs a node forward once")
    }

    fn take_cpu(&self) -> Result<(CpuStorage, Shape)> {
        let Output { storage: Storage::Cpu(storage), shape } = self.take() else {
            unreachable!("{ON_INPUT_DEVICE}")
        };
        Ok((storage, shape))
    }

    fn take_cuda(&self) -> Result<(CudaStorage, Shape)> {
        let Output { storage: Storage::Cuda(storage), shape } = self.take() else {
            unreachable!("{ON_INPUT_DEVICE}")
        };
        Ok((storage, shape))
    }
}

const ON_INPUT_DEVICE: &str = "an output is on the device of its input";

impl<Backward: Fn(&Tensor, &Tensor) -> Result<Output>> CustomOp1 for Node<Backward> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.take_cpu()
    }

    fn cuda_fwd(&self, _: &CudaStorage, _: &Layout) -> Result<(CudaStorage, Shape)> {
        self.take_cuda()
    }

    fn bwd(&self, input: &Tensor, output: &Tensor, grad: &Tensor) -> Result<Option<Tensor>> {
        gradient(self.name, [input; 2], (self.backward)(output, grad)?).map(Some)
    }
}

impl<Backward: Fn(&Tensor, &Tensor, &Tensor) -> Result<[Output; 2]>> CustomOp2 for Node<Backward> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        self.take_cpu()
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        self.take_cuda()
    }

    fn bwd(
        &self,
        left: &Tensor,
        right: &Tensor,
        _: &Tensor,
        grad: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let outputs = (self.backward)(left, right, grad)?;
        Ok(all(outputs.map(|output| gradient(self.name, [left, right], output)))?.map(Some).into())
    }
}
