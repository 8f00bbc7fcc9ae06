//! Nodes of Burn's graph, for ops with one output or several.
//!
//! A node has one output. Packing several into it would cost a copy of each, both ways. Instead each
//! output is a child of one hidden node. Their steps run first and only leave their gradients for
//! its step, which thus also learns which outputs the loss ignores.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Backend, TensorMetadata};

pub(super) fn record<B: Backend, C: CheckpointStrategy, Step: Backward<B, N>, const N: usize>(
    step: Step,
    parents: [NodeGuard; N],
    state: Step::State,
    output: FloatTensor<B>,
) -> FloatTensor<Autodiff<B, C>> {
    match step.prepare::<C>(parents).compute_bound().stateful() {
        OpsKind::Tracked(prepared) => prepared.finish(state, output),
        OpsKind::UnTracked(prepared) => prepared.finish(output),
    }
}

/// Runs a backward pass that computes the gradients of all its inputs together.
pub(super) fn jointly<B: Backend, State, const N: usize>(
    ops: Ops<State, N>,
    grads: &mut Gradients,
    backward: impl FnOnce(State, FloatTensor<B>) -> [FloatTensor<B>; N],
) {
    let gradients = backward(ops.state, grads.consume::<B>(&ops.node));
    for (parent, gradient) in ops.parents.into_iter().zip(gradients) {
        if let Some(parent) = parent {
            grads.register::<B>(parent.id, gradient);
        }
    }
}

/// The backward pass of an op with `IN` inputs and `N` outputs, with what it saved.
pub(super) trait MultiStep<B: Backend, const IN: usize, const N: usize>:
    Clone + Send + Debug + 'static
{
    /// The gradients of the inputs. At least one output has a gradient.
    fn backward(self, grads: [Option<FloatTensor<B>>; N]) -> [FloatTensor<B>; IN];
}

/// The gradient of an `output`, which is zero if the loss ignores it.
pub(super) fn or_zeros<B: Backend>(
    grad: Option<FloatTensor<B>>,
    output: &FloatTensor<B>,
) -> FloatTensor<B> {
    grad.unwrap_or_else(|| B::float_zeros(output.shape(), &output.device(), output.dtype().into()))
}

pub(super) fn record_outputs<
    B: Backend,
    C: CheckpointStrategy,
    Step: MultiStep<B, IN, N>,
    const IN: usize,
    const N: usize,
>(
    inputs: [NodeGuard; IN],
    step: Step,
    outputs: [FloatTensor<B>; N],
) -> [FloatTensor<Autodiff<B, C>>; N] {
    let mailbox: Mailbox<B, N> = Arc::new(Mutex::new([const { None }; N]));
    let hidden = record::<B, C, _, IN>(Collect(step), inputs, mailbox.clone(), outputs[0].clone());
    std::array::from_fn(|slot| {
        record::<B, C, _, 1>(
            Deliver::<N> { slot },
            [hidden.node()],
            mailbox.clone(),
            outputs[slot].clone(),
        )
    })
}

type Mailbox<B, const N: usize> = Arc<Mutex<[Option<FloatTensor<B>>; N]>>;

const NEVER_POISONED: &str = "nothing panics while it holds a mailbox";

#[derive(Debug)]
struct Deliver<const N: usize> {
    slot: usize,
}

impl<B: Backend, const N: usize> Backward<B, 1> for Deliver<N> {
    type State = Mailbox<B, N>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let grad = grads.consume::<B>(&ops.node);
        let mut mailbox = ops.state.lock().expect(NEVER_POISONED);
        // The hidden node must have a gradient, though it ignores it. A second would be added to it.
        if let [Some(hidden)] = ops.parents
            && mailbox.iter().all(Option::is_none)
        {
            grads.register::<B>(hidden.id, grad.clone());
        }
        mailbox[self.slot] = Some(grad);
    }
}

#[derive(Debug)]
struct Collect<Step, const N: usize>(Step);

impl<B: Backend, Step: MultiStep<B, IN, N>, const IN: usize, const N: usize> Backward<B, IN>
    for Collect<Step, N>
{
    type State = Mailbox<B, N>;

    fn backward(self, ops: Ops<Self::State, IN>, grads: &mut Gradients, _: &mut Checkpointer) {
        jointly::<B, _, IN>(ops, grads, |mailbox, _| {
            let delivered = mailbox.lock().expect(NEVER_POISONED).each_mut().map(Option::take);
            self.0.backward(delivered)
        });
    }
}
