//! The call of `eigh_generalized`: declared, run on an engine, and recorded in the graph.

use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, backend_extension};

#[cfg(feature = "burn-gpu")]
use super::specs;
use crate::burn::node::{MultiStep, or_zeros, record_outputs};
use crate::burn::placement::{Placement, Submit};
use crate::ops::pencil::{Pencil, PencilBackward};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(in crate::burn) trait PencilForward: Backend {
    /// Values, vectors, growths without a gradient, and status codes.
    #[fusion(meta = |a, _, call| <(_, _, _, _)>::from(specs(a, *call)))]
    fn pencil(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        call: Pencil,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);
}

#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
trait PencilReverse: Backend {
    #[fusion(meta = |vectors, _, _, _, _, _, _| (vectors.clone(), vectors.clone()))]
    fn pencil_backward(
        vectors: FloatTensor<Self>,
        values: FloatTensor<Self>,
        growths: FloatTensor<Self>,
        codes: IntTensor<Self>,
        vector_grads: FloatTensor<Self>,
        value_grads: FloatTensor<Self>,
        call: Pencil,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}

impl<B: Placement> PencilForward for B {
    fn pencil(
        a: FloatTensor<B>,
        b: FloatTensor<B>,
        call: Pencil,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(call, [a, b]).into()
    }
}

impl<B: Placement> PencilReverse for B {
    fn pencil_backward(
        vectors: FloatTensor<B>,
        values: FloatTensor<B>,
        growths: FloatTensor<B>,
        codes: IntTensor<B>,
        vector_grads: FloatTensor<B>,
        value_grads: FloatTensor<B>,
        call: Pencil,
    ) -> (FloatTensor<B>, FloatTensor<B>) {
        B::run(PencilBackward(call), [vectors, values, growths, codes, vector_grads, value_grads])
            .into()
    }
}

impl<B: PencilForward + PencilReverse + Submit, C: CheckpointStrategy> PencilForward
    for Autodiff<B, C>
{
    fn pencil(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        call: Pencil,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let ((a, a_node), (b, b_node)) = (a.into_parts(), b.into_parts());
        let (values, vectors, growths, codes) = B::pencil(a, b, call);
        B::submit(&values);
        let outputs = [values, vectors];
        let step = PencilStep {
            outputs: outputs.clone(),
            growths: growths.clone(),
            codes: codes.clone(),
            call,
        };
        let [values, vectors] = record_outputs::<B, C, _, 2, 2>([a_node, b_node], step, outputs);
        (values, vectors, FloatTensor::<Self>::new(growths), codes)
    }
}

#[derive(Clone, Debug)]
struct PencilStep<B: Backend> {
    outputs: [FloatTensor<B>; 2],
    growths: FloatTensor<B>,
    codes: IntTensor<B>,
    call: Pencil,
}

impl<B: PencilReverse> MultiStep<B, 2, 2> for PencilStep<B> {
    fn backward(self, [gw, gv]: [Option<FloatTensor<B>>; 2]) -> [FloatTensor<B>; 2] {
        let Self { outputs: [values, vectors], growths, codes, call } = self;
        let (gw, gv) = (or_zeros::<B>(gw, &values), or_zeros::<B>(gv, &vectors));
        B::pencil_backward(vectors, values, growths, codes, gv, gw, call).into()
    }
}
