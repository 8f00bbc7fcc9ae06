//! The calls of `schur` and `eig`: declared, run on an engine, and recorded in the graph.

// The extension macro reads its outputs from a literal tuple.
#![allow(clippy::type_complexity)]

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
use crate::ops::eig::{Diagonalize, EigBackward, Eigenvalues};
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

    /// The parts of the values, the parts of the vectors, and the codes.
    #[fusion(meta = |a, call| <(_, _, _, _, _)>::from(specs(a, *call)))]
    fn eig(
        a: FloatTensor<Self>,
        call: Diagonalize,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    #[fusion(meta = |a, call| <(_, _, _)>::from(specs(a, Eigenvalues(*call))))]
    fn eigvals(
        a: FloatTensor<Self>,
        call: Diagonalize,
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

    #[allow(clippy::too_many_arguments)]
    #[fusion(meta = |v_re, _, _, _, _, _, _, _, _, call| specs(v_re, *call)[0].clone())]
    fn eig_backward(
        v_re: FloatTensor<Self>,
        v_im: FloatTensor<Self>,
        w_re: FloatTensor<Self>,
        w_im: FloatTensor<Self>,
        gv_re: FloatTensor<Self>,
        gv_im: FloatTensor<Self>,
        gw_re: FloatTensor<Self>,
        gw_im: FloatTensor<Self>,
        codes: IntTensor<Self>,
        call: EigBackward,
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

    fn eig(
        a: FloatTensor<B>,
        call: Diagonalize,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(call, [a]).into()
    }

    fn eigvals(
        a: FloatTensor<B>,
        call: Diagonalize,
    ) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(Eigenvalues(call), [a]).into()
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

    fn eig_backward(
        v_re: FloatTensor<B>,
        v_im: FloatTensor<B>,
        w_re: FloatTensor<B>,
        w_im: FloatTensor<B>,
        gv_re: FloatTensor<B>,
        gv_im: FloatTensor<B>,
        gw_re: FloatTensor<B>,
        gw_im: FloatTensor<B>,
        codes: IntTensor<B>,
        call: EigBackward,
    ) -> FloatTensor<B> {
        only(B::run(call, [v_re, v_im, w_re, w_im, gv_re, gv_im, gw_re, gw_im, codes]))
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

    fn eig(
        a: FloatTensor<Self>,
        call: Diagonalize,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>)
    {
        let (a, input) = a.into_parts();
        let (w_re, w_im, v_re, v_im, codes) = B::eig(a, call);
        B::submit(&w_re);
        let outputs = [w_re, w_im, v_re, v_im];
        let step = EigStep { outputs: outputs.clone(), codes: codes.clone(), call };
        let [w_re, w_im, v_re, v_im] = record_outputs::<B, C, _, 1, 4>([input], step, outputs);
        (w_re, w_im, v_re, v_im, codes)
    }

    fn eigvals(
        a: FloatTensor<Self>,
        call: Diagonalize,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        if a.is_tracked() {
            // The gradient is built from the eigenvectors.
            let (re, im, _, _, codes) = Self::eig(a, call);
            return (re, im, codes);
        }
        let (re, im, codes) = B::eigvals(a.into_primitive(), call);
        (FloatTensor::<Self>::new(re), FloatTensor::<Self>::new(im), codes)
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

#[derive(Clone, Debug)]
struct EigStep<B: Backend> {
    outputs: [FloatTensor<B>; 4],
    codes: IntTensor<B>,
    call: Diagonalize,
}

impl<B: SchurReverse> MultiStep<B, 1, 4> for EigStep<B> {
    fn backward(
        self,
        [gw_re, gw_im, gv_re, gv_im]: [Option<FloatTensor<B>>; 4],
    ) -> [FloatTensor<B>; 1] {
        let Self { outputs: [w_re, w_im, v_re, v_im], codes, call } = self;
        let has_vector_grads = gv_re.is_some() || gv_im.is_some();
        let [gw_re, gw_im] = [gw_re, gw_im].map(|grad| or_zeros::<B>(grad, &w_re));
        let [gv_re, gv_im] = [gv_re, gv_im]
            .map(|grad| if has_vector_grads { or_zeros::<B>(grad, &v_re) } else { v_re.clone() });
        [B::eig_backward(
            v_re,
            v_im,
            w_re,
            w_im,
            gv_re,
            gv_im,
            gw_re,
            gw_im,
            codes,
            EigBackward { call, has_vector_grads },
        )]
    }
}
