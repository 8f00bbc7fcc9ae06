//! The calls of `schur`: declared, run on an engine, and recorded in the graph.

use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::ops::NodeGuard;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, backend_extension};

use super::only;
#[cfg(feature = "burn-gpu")]
use super::specs;
use crate::burn::node::{MultiStep, or_zeros, record_outputs};
use crate::burn::placement::{Placement, Submit};
use crate::engine::schur::Problem;
use crate::ops::schur::{Reorder, SchurBackward, Triangularize};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(in crate::burn) trait SchurForward: Backend {
    #[fusion(meta = |a, problem| <(_, _, _)>::from(specs(a, Triangularize(*problem))))]
    fn schur(
        a: FloatTensor<Self>,
        problem: Problem,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// The result is a function of the `source` that was decomposed, and not of the factors.
    #[fusion(meta = |t, _, _, _, _, problem| <(_, _, _)>::from(specs(t, Reorder(*problem))))]
    fn reorder(
        t: FloatTensor<Self>,
        z: FloatTensor<Self>,
        codes: IntTensor<Self>,
        chosen: IntTensor<Self>,
        source: FloatTensor<Self>,
        problem: Problem,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);
}

#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
trait SchurReverse: Backend {
    #[fusion(meta = |t, _, _, _, _, problem| specs(t, SchurBackward(*problem))[0].clone())]
    fn schur_backward(
        t: FloatTensor<Self>,
        z: FloatTensor<Self>,
        codes: IntTensor<Self>,
        t_grads: FloatTensor<Self>,
        z_grads: FloatTensor<Self>,
        problem: Problem,
    ) -> FloatTensor<Self>;
}

impl<B: Placement> SchurForward for B {
    fn schur(
        a: FloatTensor<B>,
        problem: Problem,
    ) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Triangularize(problem), [a]).into()
    }

    fn reorder(
        t: FloatTensor<B>,
        z: FloatTensor<B>,
        codes: IntTensor<B>,
        chosen: IntTensor<B>,
        _source: FloatTensor<B>,
        problem: Problem,
    ) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Reorder(problem), [t, z, codes, chosen]).into()
    }
}

impl<B: Placement> SchurReverse for B {
    fn schur_backward(
        t: FloatTensor<B>,
        z: FloatTensor<B>,
        codes: IntTensor<B>,
        t_grads: FloatTensor<B>,
        z_grads: FloatTensor<B>,
        problem: Problem,
    ) -> FloatTensor<B> {
        only(B::run(SchurBackward(problem), [t, z, codes, t_grads, z_grads]))
    }
}

impl<B: SchurForward + SchurReverse + Submit, C: CheckpointStrategy> SchurForward
    for Autodiff<B, C>
{
    fn schur(
        a: FloatTensor<Self>,
        problem: Problem,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let (a, input) = a.into_parts();
        record_form::<B, C>(input, B::schur(a, problem), problem)
    }

    fn reorder(
        t: FloatTensor<Self>,
        z: FloatTensor<Self>,
        codes: IntTensor<Self>,
        chosen: IntTensor<Self>,
        source: FloatTensor<Self>,
        problem: Problem,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        let (source, input) = source.into_parts();
        let form =
            B::reorder(t.into_primitive(), z.into_primitive(), codes, chosen, source, problem);
        record_form::<B, C>(input, form, problem)
    }
}

type Form<B> = (FloatTensor<B>, FloatTensor<B>, IntTensor<B>);

fn record_form<B: SchurReverse + Submit, C: CheckpointStrategy>(
    input: NodeGuard,
    form: Form<B>,
    problem: Problem,
) -> Form<Autodiff<B, C>> {
    let (t, z, codes) = form.clone();
    B::submit(&t);
    let [t, z] = record_outputs::<B, C, _, 1, 2>([input], SchurStep { form, problem }, [t, z]);
    (t, z, codes)
}

#[derive(Clone, Debug)]
struct SchurStep<B: Backend> {
    form: Form<B>,
    problem: Problem,
}

impl<B: SchurReverse> MultiStep<B, 1, 2> for SchurStep<B> {
    fn backward(self, [t_grads, z_grads]: [Option<FloatTensor<B>>; 2]) -> [FloatTensor<B>; 1] {
        let (t, z, codes) = self.form;
        let (t_grads, z_grads) = (or_zeros::<B>(t_grads, &t), or_zeros::<B>(z_grads, &z));
        [B::schur_backward(t, z, codes, t_grads, z_grads, self.problem)]
    }
}
