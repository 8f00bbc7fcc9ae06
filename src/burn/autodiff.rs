//! Records the extension's calls in Burn's graph.
//!
//! Every node is compute-bound and keeps its factors, so checkpointing never repeats a decomposition.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, binary, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend};

use super::extension::{Forward, Reverse};
use super::node::{MultiStep, jointly, or_zeros, record, record_outputs};
use super::placement::Submit;
use crate::engine::Product;
use crate::engine::dense::Extents;
use crate::ops::eigh::EighCall;
use crate::ops::expm::Exponential;
use crate::ops::spectral::{NamedCall, SpectralCall};

impl<B: Forward + Reverse + Submit, C: CheckpointStrategy> Forward for Autodiff<B, C> {
    fn join(re: FloatTensor<Self>, im: FloatTensor<Self>, extents: Extents) -> FloatTensor<Self> {
        let ((re, re_node), (im, im_node)) = (re.into_parts(), im.into_parts());
        record::<B, C, _, 2>(JoinStep, [re_node, im_node], extents, B::join(re, im, extents))
    }

    fn split(
        complex: FloatTensor<Self>,
        extents: Extents,
    ) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (complex, input) = complex.into_parts();
        let parts = B::split(complex, extents).into();
        record_outputs::<B, C, _, 1, 2>([input], SplitStep(extents), parts).into()
    }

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
        let [values, vectors] =
            record_outputs::<B, C, _, 1, 2>([input], factors, [values, vectors]);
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

    fn expm(a: FloatTensor<Self>, call: Exponential) -> (FloatTensor<Self>, IntTensor<Self>) {
        let (a, input) = a.into_parts();
        let (value, codes) = B::expm(a.clone(), call);
        B::submit(&value);
        (record::<B, C, _, 1>(ExponentialStep, [input], (a, codes.clone(), call), value), codes)
    }

    fn apply(a: FloatTensor<Self>, call: NamedCall) -> (FloatTensor<Self>, IntTensor<Self>) {
        if !a.is_tracked() {
            let (value, codes) = B::apply(a.into_primitive(), call);
            return (FloatTensor::<Self>::new(value), codes);
        }
        let (a, input) = a.into_parts();
        let (value, vectors, values, codes) = B::apply_keeping_factors(a, call);
        B::submit(&value);
        let factors = Factors { values, vectors, codes: codes.clone(), call };
        (record::<B, C, _, 1>(ApplyStep, [input], factors, value), codes)
    }

    fn arguments(
        a: FloatTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let (arguments, vectors, values, codes) = B::arguments(a.into_primitive(), call);
        B::submit(&values);
        let untracked = FloatTensor::<Self>::new;
        (untracked(arguments), untracked(vectors), untracked(values), codes)
    }

    fn safe_arguments(
        arguments: FloatTensor<Self>,
        images: FloatTensor<Self>,
        codes: IntTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, IntTensor<Self>) {
        let (arguments, codes) =
            B::safe_arguments(arguments.into_primitive(), images.into_primitive(), codes, call);
        (FloatTensor::<Self>::new(arguments), codes)
    }

    fn assemble(
        vectors: FloatTensor<Self>,
        values: FloatTensor<Self>,
        codes: IntTensor<Self>,
        images: FloatTensor<Self>,
        derivatives: FloatTensor<Self>,
        a: FloatTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, IntTensor<Self>) {
        let [vectors, values, derivatives] =
            [vectors, values, derivatives].map(FloatTensor::<Self>::into_primitive);
        let ((a, a_node), (images, images_node)) = (a.into_parts(), images.into_parts());
        let (value, codes) = B::assemble(
            vectors.clone(),
            values.clone(),
            codes,
            images.clone(),
            derivatives.clone(),
            a,
            call,
        );
        let state = (Factors { values, vectors, codes: codes.clone(), call }, images, derivatives);
        (record::<B, C, _, 2>(AssembleStep, [a_node, images_node], state, value), codes)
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

#[derive(Debug)]
struct JoinStep;

impl<B: Forward> Backward<B, 2> for JoinStep {
    type State = Extents;

    fn backward(self, ops: Ops<Extents, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        jointly::<B, _, 2>(ops, grads, |extents, grad| B::split(grad, extents).into());
    }
}

#[derive(Clone, Debug)]
struct SplitStep(Extents);

impl<B: Forward> MultiStep<B, 1, 2> for SplitStep {
    fn backward(self, grads: [Option<FloatTensor<B>>; 2]) -> [FloatTensor<B>; 1] {
        let seen = grads.iter().flatten().next().expect("one part has a gradient").clone();
        let [re, im] = grads.map(|grad| or_zeros::<B>(grad, &seen));
        [B::join(re, im, self.0)]
    }
}

#[derive(Clone, Debug)]
struct Factors<B: Backend, Call> {
    values: FloatTensor<B>,
    vectors: FloatTensor<B>,
    codes: IntTensor<B>,
    call: Call,
}

impl<B: Reverse> MultiStep<B, 1, 2> for Factors<B, EighCall> {
    fn backward(
        self,
        [value_grads, vector_grads]: [Option<FloatTensor<B>>; 2],
    ) -> [FloatTensor<B>; 1] {
        let Self { values, vectors, codes, call } = self;
        let value_grads = or_zeros::<B>(value_grads, &values);
        [match vector_grads {
            Some(vector_grads) => {
                B::eigh_backward(values, vectors, codes, value_grads, vector_grads, call)
            }
            None => B::eigvalsh_backward(vectors, codes, value_grads, call),
        }]
    }
}

#[derive(Debug)]
struct ExponentialStep;

impl<B: Reverse> Backward<B, 1> for ExponentialStep {
    type State = (FloatTensor<B>, IntTensor<B>, Exponential);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (a, codes, call) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| B::expm_backward(a, codes, grad, call));
    }
}

#[derive(Debug)]
struct ApplyStep;

impl<B: Reverse> Backward<B, 1> for ApplyStep {
    type State = Factors<B, NamedCall>;

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let Factors { values, vectors, codes, call } = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            B::apply_backward(vectors, values, codes, grad, call)
        });
    }
}

#[derive(Debug)]
struct AssembleStep;

impl<B: Reverse> Backward<B, 2> for AssembleStep {
    /// With the images and the derivatives.
    type State = (Factors<B, SpectralCall>, FloatTensor<B>, FloatTensor<B>);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        jointly::<B, _, 2>(ops, grads, |(factors, images, derivatives), grad| {
            let Factors { values, vectors, codes, call } = factors;
            B::assemble_backward(vectors, values, codes, images, derivatives, grad, call).into()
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
            |grad| B::product(grad, right, product.left_gradient()),
            |grad| B::product(left, grad, product.right_gradient()),
        );
    }
}
