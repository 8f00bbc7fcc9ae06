//! The calls of `eig`: declared, run on an engine, and recorded in the graph.

// The extension macro reads its outputs from a literal tuple.
#![allow(clippy::type_complexity)]

use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, backend_extension};

use super::only;
#[cfg(feature = "burn-gpu")]
use super::specs;
use crate::burn::node::{MultiStep, or_zeros, record_outputs};
use crate::burn::placement::{Placement, Submit};
use crate::ops::eig::{
    EigBackward, EigCall, {self},
};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(in crate::burn) trait EigForward: Backend {
    /// The parts of the values, the parts of the vectors, and the codes.
    #[fusion(meta = |a, call| <(_, _, _, _, _)>::from(specs(a, eig::Vectors::new(*call))))]
    fn eig(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// The parts of the values, and the codes.
    #[fusion(meta = |a, call| <(_, _, _)>::from(specs(a, eig::Values::new(*call))))]
    fn eigvals(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);
}

#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
trait EigReverse: Backend {
    /// With `T`, `Z`, the tilts and the scales before the codes.
    #[fusion(meta = |a, call| <(_, _, _, _, _, _, _, _, _)>::from(specs(a, eig::VectorsKeepingForm::new(*call))))]
    fn eig_keeping_form(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
    );

    #[fusion(meta = |a, call| <(_, _, _, _, _, _, _)>::from(specs(a, eig::ValuesKeepingForm::new(*call))))]
    fn eigvals_keeping_form(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
    );

    #[allow(clippy::too_many_arguments)]
    #[fusion(dtype = t, shape = t)]
    fn eig_backward(
        t: FloatTensor<Self>,
        z: FloatTensor<Self>,
        tilts: IntTensor<Self>,
        scales: FloatTensor<Self>,
        codes: IntTensor<Self>,
        gw_re: FloatTensor<Self>,
        gw_im: FloatTensor<Self>,
        v_re: FloatTensor<Self>,
        v_im: FloatTensor<Self>,
        gv_re: FloatTensor<Self>,
        gv_im: FloatTensor<Self>,
        call: EigBackward,
    ) -> FloatTensor<Self>;
}

impl<B: Placement> EigForward for B {
    fn eig(
        a: FloatTensor<B>,
        call: EigCall,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(eig::Vectors::new(call), [a]).into()
    }

    fn eigvals(a: FloatTensor<B>, call: EigCall) -> (FloatTensor<B>, FloatTensor<B>, IntTensor<B>) {
        B::run(eig::Values::new(call), [a]).into()
    }
}

impl<B: Placement> EigReverse for B {
    fn eig_keeping_form(
        a: FloatTensor<B>,
        call: EigCall,
    ) -> (
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
    ) {
        B::run(eig::VectorsKeepingForm::new(call), [a]).into()
    }

    fn eigvals_keeping_form(
        a: FloatTensor<B>,
        call: EigCall,
    ) -> (
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
    ) {
        B::run(eig::ValuesKeepingForm::new(call), [a]).into()
    }

    fn eig_backward(
        t: FloatTensor<B>,
        z: FloatTensor<B>,
        tilts: IntTensor<B>,
        scales: FloatTensor<B>,
        codes: IntTensor<B>,
        gw_re: FloatTensor<B>,
        gw_im: FloatTensor<B>,
        v_re: FloatTensor<B>,
        v_im: FloatTensor<B>,
        gv_re: FloatTensor<B>,
        gv_im: FloatTensor<B>,
        call: EigBackward,
    ) -> FloatTensor<B> {
        only(B::run(call, [t, z, tilts, scales, codes, gw_re, gw_im, v_re, v_im, gv_re, gv_im]))
    }
}

impl<B: EigForward + EigReverse + Submit, C: CheckpointStrategy> EigForward for Autodiff<B, C> {
    fn eig(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>)
    {
        let untracked = FloatTensor::<Self>::new;
        if !a.is_tracked() {
            let (w_re, w_im, v_re, v_im, codes) = B::eig(a.into_primitive(), call);
            return (untracked(w_re), untracked(w_im), untracked(v_re), untracked(v_im), codes);
        }
        let (a, input) = a.into_parts();
        let (w_re, w_im, v_re, v_im, t, z, tilts, scales, codes) = B::eig_keeping_form(a, call);
        B::submit(&w_re);
        let outputs = [w_re, w_im, v_re, v_im];
        let step = EigStep {
            outputs: outputs.clone(),
            form: [t, z, scales],
            tilts,
            codes: codes.clone(),
            call,
        };
        let [w_re, w_im, v_re, v_im] = record_outputs::<B, C, _, 1, 4>([input], step, outputs);
        (w_re, w_im, v_re, v_im, codes)
    }

    fn eigvals(
        a: FloatTensor<Self>,
        call: EigCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>) {
        if !a.is_tracked() {
            let (re, im, codes) = B::eigvals(a.into_primitive(), call);
            return (FloatTensor::<Self>::new(re), FloatTensor::<Self>::new(im), codes);
        }
        let (a, input) = a.into_parts();
        let (re, im, t, z, tilts, scales, codes) = B::eigvals_keeping_form(a, call);
        B::submit(&re);
        let outputs = [re, im];
        let step = EigStep {
            outputs: outputs.clone(),
            form: [t, z, scales],
            tilts,
            codes: codes.clone(),
            call,
        };
        let [re, im] = record_outputs::<B, C, _, 1, 2>([input], step, outputs);
        (re, im, codes)
    }
}

/// With the parts of the values, and those of the vectors if `N` is 4.
#[derive(Clone, Debug)]
struct EigStep<B: Backend, const N: usize> {
    outputs: [FloatTensor<B>; N],
    /// `T`, `Z` and the scales.
    form: [FloatTensor<B>; 3],
    tilts: IntTensor<B>,
    codes: IntTensor<B>,
    call: EigCall,
}

impl<B: EigReverse, const N: usize> MultiStep<B, 1, N> for EigStep<B, N> {
    fn backward(self, mut grads: [Option<FloatTensor<B>>; N]) -> [FloatTensor<B>; 1] {
        let Self { outputs, form: [t, z, scales], tilts, codes, call } = self;
        let has_vector_grads = grads[2..].iter().any(Option::is_some);
        let mut grad = |slot: usize| or_zeros::<B>(grads[slot].take(), &outputs[slot]);
        let (gw_re, gw_im) = (grad(0), grad(1));
        let [v_re, v_im, gv_re, gv_im] = match &outputs[2..] {
            [re, im] if has_vector_grads => [re.clone(), im.clone(), grad(2), grad(3)],
            _ => [(); 4].map(|()| outputs[0].clone()),
        };
        let call = EigBackward { call, has_vector_grads };
        [B::eig_backward(t, z, tilts, scales, codes, gw_re, gw_im, v_re, v_im, gv_re, gv_im, call)]
    }
}
