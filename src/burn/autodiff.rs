//! Records the extension's calls in Burn's graph.
//!
//! Every node is compute-bound and keeps its factors, so checkpointing never repeats a decomposition.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, binary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, TensorMetadata};

use super::extension::{Forward, Reverse};
use super::node::{MultiStep, record, record_outputs};
use super::placement::Submit;
use crate::engine::Product;
use crate::ops::eigh::EighCall;

impl<B: Forward + Reverse + Submit, C: CheckpointStrategy> Forward for Autodiff<B, C> {
    fn eigh(
        a: FloatTensor<Self>,
        call: EighCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let (a, input) = a.into_parts();
        let (values, vectors, codes) = B::eigh(a, call);
        B::submit(&values);
        let factors = Factors {
            values: values.clone(),
            vectors: vectors.clone(),
            codes: codes.clone(),
            call,
        };
        let [values, vectors] = record_outputs::<B, C, _, 2>(input, factors, [values, vectors]);
        (values, vectors, codes)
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

#[derive(Clone, Debug)]
struct Factors<B: Backend> {
    values: FloatTensor<B>,
    vectors: FloatTensor<B>,
    codes: IntTensor<B>,
    call: EighCall,
}

impl<B: Reverse> MultiStep<B, 2> for Factors<B> {
    fn backward(self, [value_grads, vector_grads]: [Option<FloatTensor<B>>; 2]) -> FloatTensor<B> {
        let Self { values, vectors, codes, call } = self;
        let value_grads = value_grads.unwrap_or_else(|| {
            B::float_zeros(values.shape(), &values.device(), values.dtype().into())
        });
        match vector_grads {
            Some(vector_grads) => {
                B::eigh_backward(values, vectors, codes, value_grads, vector_grads, call)
            }
            None => B::eigvalsh_backward(vectors, codes, value_grads, call),
        }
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
            |grad| B::product(grad, right, product.left_gradient()),
            |grad| B::product(left, grad, product.right_gradient()),
        );
    }
}
