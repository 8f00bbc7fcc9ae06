//! Records an op in Burn's graph.
//!
//! A node has one output. Packing several into it would cost a copy of each, both ways. Instead each
//! output is a child of one hidden node. Their steps run first and only leave their gradients in [`GradSlots`] for
//! its step, which thus also learns which outputs the loss ignores.
//!
//! Every node is compute-bound and keeps what it needs, so checkpointing never repeats a decomposition.

use std::convert::Infallible;
use std::mem::take;
use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{self, NodeGuard, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, TensorMetadata};

use super::extension::{Primitive, Run, Submit, Tensors};
use crate::graph::{Backward, DynOp, Role};

impl<B: Run + Submit, C: CheckpointStrategy> Run for Autodiff<B, C> {
    fn run(tracked: Tensors<Self>, op: Arc<DynOp>) -> Tensors<Self> {
        let inner = |input: &Primitive<Self>| match input {
            Primitive::Float(tensor) => Primitive::Float(tensor.primitive().clone()),
            Primitive::Int(tensor) => Primitive::Int(tensor.clone()),
        };
        let inputs: Vec<Primitive<B>> = tracked.0.iter().map(inner).collect();
        let is_tracked =
            |input: usize| matches!(&tracked.0[input], Primitive::Float(x) if x.is_tracked());
        let backward = Backward::new(&op, &inputs[0].float().shape(), is_tracked);
        let outputs = B::run(Tensors(inputs.clone()), op.clone()).0;
        // An op without a status is a short step beside one that has.
        if op.outputs.contains(&Role::Status) {
            B::submit(&outputs[0]);
        }

        let mut recorded = backward.map_or_else(Vec::new, |backward| {
            let saved = Saved(backward.save(inputs.iter().chain(&outputs)));
            // Burn needs a constant, and an exact one: data-parallel training counts each parent's uses.
            let record = match backward.parents.len() {
                1 => record_outputs::<B, C, 1>,
                2 => record_outputs::<B, C, 2>,
                3 => record_outputs::<B, C, 3>,
                4 => record_outputs::<B, C, 4>,
                _ => unreachable!("{op:?} has too many inputs with a gradient"),
            };
            record(&tracked.0, Call { backward, saved, slots: None }, &outputs[..op.differentiable])
        });
        let untracked = |output| match output {
            Primitive::Float(tensor) => Primitive::Float(FloatTensor::<Self>::new(tensor)),
            Primitive::Int(tensor) => Primitive::Int(tensor),
        };
        recorded.extend(outputs.into_iter().skip(recorded.len()).map(untracked));
        Tensors(recorded)
    }
}

fn record_outputs<B: Run + Submit, C: CheckpointStrategy, const N: usize>(
    inputs: &[Primitive<Autodiff<B, C>>],
    call: Call<B>,
    outputs: &[Primitive<B>],
) -> Vec<Primitive<Autodiff<B, C>>> {
    let parents: [_; N] =
        std::array::from_fn(|at| inputs[call.backward.parents[at]].float().node());
    if let [output] = outputs {
        return vec![Primitive::Float(record::<B, C, _, _>(Differentiate, parents, call, output))];
    }
    let slots: GradSlots<B> = Arc::new(Mutex::new(vec![None; outputs.len()]));
    let hidden = record::<B, C, _, _>(
        Differentiate,
        parents,
        Call { slots: Some(slots.clone()), ..call },
        &outputs[0],
    );
    let child = |(slot, output)| {
        record::<B, C, _, 1>(Deposit(slot), [hidden.node()], slots.clone(), output)
    };
    outputs.iter().enumerate().map(child).map(Primitive::Float).collect()
}

fn record<B: Backend, C: CheckpointStrategy, Step: ops::Backward<B, N>, const N: usize>(
    step: Step,
    parents: [NodeGuard; N],
    state: Step::State,
    output: &Primitive<B>,
) -> FloatTensor<Autodiff<B, C>> {
    match step.prepare::<C>(parents).compute_bound().stateful() {
        OpsKind::Tracked(prepared) => prepared.finish(state, output.float().clone()),
        OpsKind::UnTracked(prepared) => prepared.finish(output.float().clone()),
    }
}

/// The gradient of each output, once its step has run.
type GradSlots<B> = Arc<Mutex<Vec<Option<Primitive<B>>>>>;

const NEVER_POISONED: &str = "nothing panics while it holds the slots";

#[derive(Clone, Debug)]
struct Call<B: Submit> {
    backward: Backward,
    saved: Saved<B>,
    /// Without them, the node is the op's one output.
    slots: Option<GradSlots<B>>,
}

/// What a backward pass reads, until it runs.
#[derive(Clone, Debug)]
struct Saved<B: Submit>(Vec<Option<Primitive<B>>>);

impl<B: Submit> Drop for Saved<B> {
    fn drop(&mut self) {
        B::discard(take(&mut self.0));
    }
}

#[derive(Debug)]
struct Differentiate;

impl<B: Run + Submit, const N: usize> ops::Backward<B, N> for Differentiate {
    type State = Call<B>;

    fn backward(self, ops: Ops<Call<B>, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (Call { backward, mut saved, slots }, own) = (ops.state, grads.consume::<B>(&ops.node));
        let output_grads = match slots {
            Some(slots) => {
                slots.lock().expect(NEVER_POISONED).iter_mut().map(Option::take).collect()
            }
            None => vec![Some(Primitive::Float(own))],
        };
        let zeros = |dims: Vec<usize>, like: &Primitive<B>| {
            let like = like.float();
            Ok::<_, Infallible>(Primitive::Float(B::float_zeros(
                dims.into(),
                &like.device(),
                like.dtype().into(),
            )))
        };
        let Ok(gradients) = backward.run(take(&mut saved.0), output_grads, zeros, |op, inputs| {
            Ok(B::run(Tensors(inputs), op.clone()).0)
        });
        for (parent, gradient) in ops.parents.into_iter().flatten().zip(gradients) {
            grads.register::<B>(parent.id, gradient.float().clone());
        }
    }
}

/// The step of the output that has this slot.
#[derive(Debug)]
struct Deposit(usize);

impl<B: Backend> ops::Backward<B, 1> for Deposit {
    type State = GradSlots<B>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let grad = grads.consume::<B>(&ops.node);
        let mut slots = ops.state.lock().expect(NEVER_POISONED);
        // The hidden node must have a gradient, though it ignores it. A second would be added to it.
        if let [Some(hidden)] = ops.parents
            && slots.iter().all(Option::is_none)
        {
            grads.register::<B>(hidden.id, grad.clone());
        }
        slots[self.0] = Some(Primitive::Float(grad));
    }
}
