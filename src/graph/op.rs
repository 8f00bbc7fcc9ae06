//! An op, and the graph of further ops that is its backward pass.

use std::fmt::Debug;
use std::sync::Arc;

#[cfg(feature = "kernels")]
use eigencube_kernels::Gpu;
use serde::Serialize;

use super::role::Role;
use crate::engine::Engine;
#[cfg(feature = "kernels")]
use crate::engine::gpu;
use crate::engine::host::{self, Host};

/// One pass from `IN` tensors to `OUT`, which are f32 or f64 or hold integers, and are not empty.
///
/// The first input has the rank of the matrices. It gives every output its batch dimensions, device and precision.
///
/// A client sends its fields to a server, which knows the ops that are [registered](super::register).
pub(crate) trait Op<const IN: usize, const OUT: usize>:
    Serialize + Send + Sync + 'static
{
    fn signature(&self) -> Signature<IN, OUT>;

    fn forward<E: Engine>(
        &self,
        engine: &E,
        inputs: [E::Buffer<'_>; IN],
    ) -> [E::Buffer<'static>; OUT];

    /// The gradient of each input that has one, as the result of other ops.
    ///
    /// This only describes the pass. What it reads when no gradient [is zero](Graph::is_zero) is what the forward pass
    /// saves, and an op whose result no tracked input needs is never run.
    fn vjp(&self, _graph: &mut Graph, _pass: Pass<IN, OUT>) -> [Option<Value>; IN] {
        [None; IN]
    }
}

/// What an adapter must know of an op before it runs.
pub(crate) struct Signature<const IN: usize, const OUT: usize> {
    inputs: [Role; IN],
    outputs: [Role; OUT],
    differentiable: usize,
    is_twice_differentiable: bool,
    calls_closure: bool,
}

impl<const IN: usize, const OUT: usize> Signature<IN, OUT> {
    /// Of an op whose outputs have no gradient.
    pub fn new(inputs: [Role; IN], outputs: [Role; OUT]) -> Self {
        Self {
            inputs,
            outputs,
            differentiable: 0,
            is_twice_differentiable: false,
            calls_closure: false,
        }
    }

    /// The first `outputs` have a gradient. A second derivative through them is an error.
    pub fn differentiable(self, outputs: usize) -> Self {
        Self { differentiable: outputs, ..self }
    }

    /// The same, for an op whose [`vjp`](Op::vjp) applies differentiable ops to all that its result depends on.
    pub fn twice_differentiable(self, outputs: usize) -> Self {
        Self { is_twice_differentiable: true, ..self.differentiable(outputs) }
    }

    /// Whether the pass runs a user's code, which may take any time and use the device.
    pub fn calls_closure(self, calls_closure: bool) -> Self {
        Self { calls_closure, ..self }
    }
}

/// A tensor in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Value(pub(super) usize);

/// What a backward pass starts from.
pub(crate) struct Pass<const IN: usize, const OUT: usize> {
    pub inputs: [Value; IN],
    pub outputs: [Value; OUT],
    /// Of the outputs. Only those of the differentiable ones may be used.
    pub grads: [Value; OUT],
}

/// The ops of one backward pass, in order.
///
/// Its values are numbered: the inputs of the op that is differentiated, its outputs, their gradients, and then the
/// outputs of each step.
#[derive(Default)]
pub(crate) struct Graph {
    pub(super) steps: Vec<Step>,
    pub(super) len: usize,
    pub(super) zeros: Vec<Value>,
}

pub(super) struct Step {
    pub op: Arc<DynOp>,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

impl Graph {
    pub fn apply<const IN: usize, const OUT: usize>(
        &mut self,
        op: impl Op<IN, OUT>,
        inputs: [Value; IN],
    ) -> [Value; OUT] {
        let outputs = self.fresh();
        self.steps.push(Step {
            op: DynOp::new(op),
            inputs: inputs.into(),
            outputs: outputs.into(),
        });
        outputs
    }

    /// Whether this is the gradient of an output that the loss ignores. It can still be used, and then holds zeros.
    pub fn is_zero(&self, grad: Value) -> bool {
        self.zeros.contains(&grad)
    }

    fn fresh<const N: usize>(&mut self) -> [Value; N] {
        self.len += N;
        std::array::from_fn(|slot| Value(self.len - N + slot))
    }
}

/// An [`Op`] and its [`Signature`] without their generics, so that each adapter is compiled once for all ops.
pub(crate) struct DynOp {
    pub name: &'static str,
    pub inputs: Vec<Role>,
    pub outputs: Vec<Role>,
    pub differentiable: usize,
    // Burn differentiates only once.
    #[cfg_attr(not(feature = "candle"), allow(dead_code))]
    pub is_twice_differentiable: bool,
    #[cfg_attr(not(feature = "burn-gpu"), allow(dead_code))]
    pub calls_closure: bool,
    passes: Box<dyn Passes>,
}

impl DynOp {
    pub fn new<const IN: usize, const OUT: usize, O: Op<IN, OUT>>(op: O) -> Arc<Self> {
        let Signature { inputs, outputs, differentiable, is_twice_differentiable, calls_closure } =
            op.signature();
        Arc::new(Self {
            name: std::any::type_name::<O>(),
            inputs: inputs.into(),
            outputs: outputs.into(),
            differentiable,
            is_twice_differentiable,
            calls_closure,
            passes: Box::new(Typed::<O, IN, OUT>(op)),
        })
    }

    pub fn on_host(&self, inputs: Vec<host::Buffer>) -> Vec<host::Buffer<'static>> {
        self.passes.on_host(inputs)
    }

    #[cfg(feature = "kernels")]
    pub fn on_gpu(&self, gpu: &Gpu, inputs: Vec<gpu::Buffer>) -> Vec<gpu::Buffer> {
        self.passes.on_gpu(gpu, inputs)
    }

    /// Its fields, unless one of them is a closure.
    #[cfg(feature = "remote")]
    pub fn encode(&self) -> Option<Vec<u8>> {
        self.passes.encode()
    }

    /// For an empty `graph`.
    pub(super) fn vjp(&self, graph: &mut Graph) -> Vec<Option<Value>> {
        self.passes.vjp(graph)
    }
}

impl Debug for DynOp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

trait Passes: Send + Sync {
    fn on_host(&self, inputs: Vec<host::Buffer>) -> Vec<host::Buffer<'static>>;

    #[cfg(feature = "kernels")]
    fn on_gpu(&self, gpu: &Gpu, inputs: Vec<gpu::Buffer>) -> Vec<gpu::Buffer>;

    #[cfg(feature = "remote")]
    fn encode(&self) -> Option<Vec<u8>>;

    fn vjp(&self, graph: &mut Graph) -> Vec<Option<Value>>;
}

struct Typed<O, const IN: usize, const OUT: usize>(O);

impl<O: Op<IN, OUT>, const IN: usize, const OUT: usize> Passes for Typed<O, IN, OUT> {
    fn on_host(&self, inputs: Vec<host::Buffer>) -> Vec<host::Buffer<'static>> {
        self.0.forward(&Host, array(inputs)).into()
    }

    #[cfg(feature = "kernels")]
    fn on_gpu(&self, gpu: &Gpu, inputs: Vec<gpu::Buffer>) -> Vec<gpu::Buffer> {
        self.0.forward(gpu, array(inputs)).into()
    }

    #[cfg(feature = "remote")]
    fn encode(&self) -> Option<Vec<u8>> {
        postcard::to_stdvec(&self.0).ok()
    }

    fn vjp(&self, graph: &mut Graph) -> Vec<Option<Value>> {
        let pass = Pass { inputs: graph.fresh(), outputs: graph.fresh(), grads: graph.fresh() };
        self.0.vjp(graph, pass).into()
    }
}

pub(super) fn array<T, const N: usize>(items: Vec<T>) -> [T; N] {
    items.try_into().unwrap_or_else(|_| unreachable!("an adapter follows the signature"))
}
