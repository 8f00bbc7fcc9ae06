//! The calls of general matrix functions and Sylvester equations: declared, run on an engine, and recorded
//! in the graph.

// The extension macro reads its outputs from a literal tuple.
#![allow(clippy::type_complexity)]

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, backend_extension};

use super::only;
#[cfg(feature = "burn-gpu")]
use super::specs;
use crate::burn::node::{jointly, record};
use crate::burn::placement::{Placement, Submit};
use crate::ops::function::{FunctionBackward, SchurFunction};
use crate::ops::power::{IntegerPower, PowerBackward};
use crate::ops::sylvester::{Sylvester, SylvesterBackward};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(in crate::burn) trait FunctionForward: Backend {
    /// The value, the Schur factors and tilts without a gradient, and the codes.
    #[fusion(meta = |a, call| <(_, _, _, _, _)>::from(specs(a, call.clone())))]
    fn function(
        a: FloatTensor<Self>,
        call: SchurFunction,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>);

    #[fusion(meta = |a, call| <(_, _)>::from(specs(a, *call)))]
    fn power(a: FloatTensor<Self>, call: IntegerPower) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The solution, the factors and tilts of both forms without a gradient, and the codes.
    #[fusion(meta = |a, _, _, call| <(_, _, _, _, _, _, _, _)>::from(specs(a, *call)))]
    fn sylvester(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        call: Sylvester,
    ) -> (
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        IntTensor<Self>,
    );
}

#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
trait FunctionReverse: Backend {
    #[fusion(meta = |t, _, _, _, _, call| specs(t, FunctionBackward(call.clone()))[0].clone())]
    fn function_backward(
        t: FloatTensor<Self>,
        z: FloatTensor<Self>,
        tilts: IntTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: SchurFunction,
    ) -> FloatTensor<Self>;

    #[fusion(meta = |a, _, _, call| specs(a, PowerBackward(*call))[0].clone())]
    fn power_backward(
        a: FloatTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: IntegerPower,
    ) -> FloatTensor<Self>;

    #[allow(clippy::too_many_arguments)]
    #[fusion(meta = |x, _, _, _, _, _, _, _, _, call| <(_, _, _)>::from(specs(x, SylvesterBackward(*call))))]
    fn sylvester_backward(
        x: FloatTensor<Self>,
        s: FloatTensor<Self>,
        u: FloatTensor<Self>,
        left_tilts: IntTensor<Self>,
        t: FloatTensor<Self>,
        v: FloatTensor<Self>,
        right_tilts: IntTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: Sylvester,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>);
}

impl<B: Placement> FunctionForward for B {
    fn function(
        a: FloatTensor<B>,
        call: SchurFunction,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>, IntTensor<B>, IntTensor<B>) {
        B::run(call, [a]).into()
    }

    fn power(a: FloatTensor<B>, call: IntegerPower) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(call, [a]).into()
    }

    fn sylvester(
        a: FloatTensor<B>,
        b: FloatTensor<B>,
        c: FloatTensor<B>,
        call: Sylvester,
    ) -> (
        FloatTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
        FloatTensor<B>,
        FloatTensor<B>,
        IntTensor<B>,
        IntTensor<B>,
    ) {
        B::run(call, [a, b, c]).into()
    }
}

impl<B: Placement> FunctionReverse for B {
    fn function_backward(
        t: FloatTensor<B>,
        z: FloatTensor<B>,
        tilts: IntTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: SchurFunction,
    ) -> FloatTensor<B> {
        only(B::run(FunctionBackward(call), [t, z, tilts, codes, grads]))
    }

    fn power_backward(
        a: FloatTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: IntegerPower,
    ) -> FloatTensor<B> {
        only(B::run(PowerBackward(call), [a, codes, grads]))
    }

    fn sylvester_backward(
        x: FloatTensor<B>,
        s: FloatTensor<B>,
        u: FloatTensor<B>,
        left_tilts: IntTensor<B>,
        t: FloatTensor<B>,
        v: FloatTensor<B>,
        right_tilts: IntTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: Sylvester,
    ) -> (FloatTensor<B>, FloatTensor<B>, FloatTensor<B>) {
        B::run(SylvesterBackward(call), [x, s, u, left_tilts, t, v, right_tilts, codes, grads])
            .into()
    }
}

impl<B: FunctionForward + FunctionReverse + Submit, C: CheckpointStrategy> FunctionForward
    for Autodiff<B, C>
{
    fn function(
        a: FloatTensor<Self>,
        call: SchurFunction,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>)
    {
        let (a, input) = a.into_parts();
        let (value, t, z, tilts, codes) = B::function(a, call.clone());
        B::submit(&value);
        let value = record::<B, C, _, 1>(
            FunctionStep,
            [input],
            (t.clone(), z.clone(), tilts.clone(), codes.clone(), call),
            value,
        );
        (value, FloatTensor::<Self>::new(t), FloatTensor::<Self>::new(z), tilts, codes)
    }

    fn power(a: FloatTensor<Self>, call: IntegerPower) -> (FloatTensor<Self>, IntTensor<Self>) {
        let (a, input) = a.into_parts();
        let (value, codes) = B::power(a.clone(), call);
        (record::<B, C, _, 1>(PowerStep, [input], (a, codes.clone(), call), value), codes)
    }

    fn sylvester(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        c: FloatTensor<Self>,
        call: Sylvester,
    ) -> (
        FloatTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        FloatTensor<Self>,
        FloatTensor<Self>,
        IntTensor<Self>,
        IntTensor<Self>,
    ) {
        let [(a, a_node), (b, b_node), (c, c_node)] =
            [a, b, c].map(FloatTensor::<Self>::into_parts);
        let (x, s, u, left_tilts, t, v, right_tilts, codes) = B::sylvester(a, b, c, call);
        B::submit(&x);
        let state = (
            [&x, &s, &u, &t, &v].map(Clone::clone),
            [&left_tilts, &right_tilts, &codes].map(Clone::clone),
            call,
        );
        let [s, u, t, v] = [s, u, t, v].map(FloatTensor::<Self>::new);
        let x = record::<B, C, _, 3>(SylvesterStep, [a_node, b_node, c_node], state, x);
        (x, s, u, left_tilts, t, v, right_tilts, codes)
    }
}

#[derive(Debug)]
struct FunctionStep;

impl<B: FunctionReverse> Backward<B, 1> for FunctionStep {
    type State = (FloatTensor<B>, FloatTensor<B>, IntTensor<B>, IntTensor<B>, SchurFunction);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (t, z, tilts, codes, call) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            B::function_backward(t, z, tilts, codes, grad, call)
        });
    }
}

#[derive(Debug)]
struct PowerStep;

impl<B: FunctionReverse> Backward<B, 1> for PowerStep {
    type State = (FloatTensor<B>, IntTensor<B>, IntegerPower);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (a, codes, call) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| B::power_backward(a, codes, grad, call));
    }
}

#[derive(Debug)]
struct SylvesterStep;

impl<B: FunctionReverse> Backward<B, 3> for SylvesterStep {
    type State = ([FloatTensor<B>; 5], [IntTensor<B>; 3], Sylvester);

    fn backward(self, ops: Ops<Self::State, 3>, grads: &mut Gradients, _: &mut Checkpointer) {
        jointly::<B, _, 3>(
            ops,
            grads,
            |([x, s, u, t, v], [left_tilts, right_tilts, codes], call), grad| {
                B::sylvester_backward(x, s, u, left_tilts, t, v, right_tilts, codes, grad, call)
                    .into()
            },
        );
    }
}
