//! Records the extension's calls in Burn's graph.
//!
//! Every node is compute-bound and keeps its factors, so checkpointing never repeats a decomposition.

use std::sync::{Arc, Mutex};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind, binary, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, TensorMetadata};

use super::extension::{EighCall, Forward, Reverse};
use crate::engine::Product;
use crate::ops::matmul;

impl<B: Forward + Reverse, C: CheckpointStrategy> Forward for Autodiff<B, C> {
    fn eigh(
        a: FloatTensor<Self>,
        call: EighCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let (a, input) = a.into_parts();
        let (values, vectors, codes) = B::eigh(a, call);
        let vector_grads = Handoff::<B>::default();
        let factors = Factors {
            values: values.clone(),
            vectors: vectors.clone(),
            codes: codes.clone(),
            call,
            vector_grads: vector_grads.clone(),
        };
        let tracked_values = record::<B, C, _, 1>(EighStep, [input], factors, values.clone());
        let tracked_vectors = record::<B, C, _, 1>(
            HandOver,
            [tracked_values.node()],
            (vector_grads, values),
            vectors,
        );
        (tracked_values, tracked_vectors, codes)
    }

    fn eigvalsh(a: FloatTensor<Self>, call: EighCall) -> (FloatTensor<Self>, IntTensor<Self>) {
        if a.is_tracked() {
            // The gradient is built from the eigenvectors.
            let (values, _, codes) = Self::eigh(a, call);
            return (values, codes);
        }
        let (values, codes) = B::eigvalsh(a.into_primitive(), call);
        (FloatTensor::<Self>::new(values), codes)
    }

    fn product(
        left: FloatTensor<Self>,
        right: FloatTensor<Self>,
        product: Product,
    ) -> FloatTensor<Self> {
        let ((left, left_node), (right, right_node)) = (left.into_parts(), right.into_parts());
        let output = B::product(left.clone(), right.clone(), product);
        record::<B, C, _, 2>(ProductStep, [left_node, right_node], (left, right, product), output)
    }
}

fn record<B: Backend, C: CheckpointStrategy, Step: Backward<B, N>, const N: usize>(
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

/// Carries the gradient of an op's second output to the step of its first.
///
/// A node has one output. Packing two into it would cost a copy of each, both ways. Instead the
/// second output is recorded as a child of the first, so its step runs earlier and leaves its
/// gradient here. If the loss ignores it, nothing is left, and the op can take a shorter path.
type Handoff<B> = Arc<Mutex<Option<FloatTensor<B>>>>;

const NEVER_POISONED: &str = "nothing panics while it holds a handoff";

#[derive(Debug)]
struct HandOver;

impl<B: Backend> Backward<B, 1> for HandOver {
    /// The handoff, and the first output.
    type State = (Handoff<B>, FloatTensor<B>);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (handoff, first) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            *handoff.lock().expect(NEVER_POISONED) = Some(grad);
            // The first output's step needs a gradient even if the loss ignores that output.
            B::float_zeros(first.shape(), &first.device(), first.dtype().into())
        });
    }
}

#[derive(Clone, Debug)]
struct Factors<B: Backend> {
    values: FloatTensor<B>,
    vectors: FloatTensor<B>,
    codes: IntTensor<B>,
    call: EighCall,
    vector_grads: Handoff<B>,
}

#[derive(Debug)]
struct EighStep;

impl<B: Reverse> Backward<B, 1> for EighStep {
    type State = Factors<B>;

    fn backward(self, ops: Ops<Factors<B>, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let Factors { values, vectors, codes, call, vector_grads } = ops.state;
        let vector_grads = vector_grads.lock().expect(NEVER_POISONED).take();
        unary::<B, _>(ops.parents, ops.node, grads, |value_grads| match vector_grads {
            Some(vector_grads) => {
                B::eigh_backward(values, vectors, codes, value_grads, vector_grads, call)
            }
            None => B::eigvalsh_backward(vectors, codes, value_grads, call),
        });
    }
}

#[derive(Debug)]
struct ProductStep;

impl<B: Forward> Backward<B, 2> for ProductStep {
    type State = (FloatTensor<B>, FloatTensor<B>, Product);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (left, right, product) = ops.state;
        binary::<B, _, _>(
            ops.parents,
            ops.node,
            grads,
            |grad| B::product(grad, right, matmul::left_gradient(product)),
            |grad| B::product(left, grad, matmul::right_gradient(product)),
        );
    }
}
