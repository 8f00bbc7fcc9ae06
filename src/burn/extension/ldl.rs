//! The calls of LDL: declared, run on an engine, and recorded in the graph.
//!
//! The factors never have a gradient. Each result is recorded as a function of their `source`.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, unary};
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Autodiff, Backend, backend_extension};

use super::only;
#[cfg(feature = "burn-gpu")]
use super::specs;
use crate::burn::node::record;
use crate::burn::placement::{Placement, Submit};
use crate::ops::ldl::{Extract, ExtractBackward, Factor, Import, Tally};
use crate::ops::solve::{MatrixBackward, SidesBackward, Solve};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(in crate::burn) trait LdlForward: Backend {
    #[fusion(meta = |a, call| <(_, _, _)>::from(specs(a, *call)))]
    fn factor(
        a: FloatTensor<Self>,
        call: Factor,
    ) -> (FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>);

    #[fusion(meta = |given, _, call| <(_, _)>::from(specs(given, *call)))]
    fn import(
        given: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        call: Import,
    ) -> (FloatTensor<Self>, IntTensor<Self>);

    #[fusion(meta = |entries, _, _, call| specs(entries, *call)[0].clone())]
    fn tally(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        call: Tally,
    ) -> IntTensor<Self>;

    #[fusion(meta = |entries, _, _, _, call| specs(entries, *call)[0].clone())]
    fn extract(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        source: FloatTensor<Self>,
        call: Extract,
    ) -> FloatTensor<Self>;

    #[fusion(meta = |entries, _, _, _, _, _, call| <(_, _)>::from(specs(entries, *call)))]
    fn solve(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        source: FloatTensor<Self>,
        side_codes: IntTensor<Self>,
        b: FloatTensor<Self>,
        call: Solve,
    ) -> (FloatTensor<Self>, IntTensor<Self>);
}

#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
trait LdlReverse: Backend {
    #[fusion(dtype = entries, shape = entries)]
    fn extract_backward(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: Extract,
    ) -> FloatTensor<Self>;

    #[fusion(dtype = grads, shape = grads)]
    fn sides_backward(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        side_codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: Solve,
    ) -> FloatTensor<Self>;

    #[fusion(meta = |x, _, _, _, call| specs(x, MatrixBackward(*call))[0].clone())]
    fn matrix_backward(
        x: FloatTensor<Self>,
        b_grads: FloatTensor<Self>,
        codes: IntTensor<Self>,
        side_codes: IntTensor<Self>,
        call: Solve,
    ) -> FloatTensor<Self>;
}

impl<B: Placement> LdlForward for B {
    fn factor(a: FloatTensor<B>, call: Factor) -> (FloatTensor<B>, IntTensor<B>, IntTensor<B>) {
        B::run(call, [a]).into()
    }

    fn import(
        given: FloatTensor<B>,
        pivots: IntTensor<B>,
        call: Import,
    ) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(call, [given, pivots]).into()
    }

    fn tally(
        entries: FloatTensor<B>,
        pivots: IntTensor<B>,
        codes: IntTensor<B>,
        call: Tally,
    ) -> IntTensor<B> {
        only(B::run(call, [entries, pivots, codes]))
    }

    fn extract(
        entries: FloatTensor<B>,
        pivots: IntTensor<B>,
        codes: IntTensor<B>,
        _source: FloatTensor<B>,
        call: Extract,
    ) -> FloatTensor<B> {
        only(B::run(call, [entries, pivots, codes]))
    }

    fn solve(
        entries: FloatTensor<B>,
        pivots: IntTensor<B>,
        codes: IntTensor<B>,
        _source: FloatTensor<B>,
        side_codes: IntTensor<B>,
        b: FloatTensor<B>,
        call: Solve,
    ) -> (FloatTensor<B>, IntTensor<B>) {
        B::run(call, [entries, pivots, codes, side_codes, b]).into()
    }
}

impl<B: Placement> LdlReverse for B {
    fn extract_backward(
        entries: FloatTensor<B>,
        pivots: IntTensor<B>,
        codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: Extract,
    ) -> FloatTensor<B> {
        only(B::run(ExtractBackward(call), [entries, pivots, codes, grads]))
    }

    fn sides_backward(
        entries: FloatTensor<B>,
        pivots: IntTensor<B>,
        codes: IntTensor<B>,
        side_codes: IntTensor<B>,
        grads: FloatTensor<B>,
        call: Solve,
    ) -> FloatTensor<B> {
        only(B::run(SidesBackward(call), [entries, pivots, codes, side_codes, grads]))
    }

    fn matrix_backward(
        x: FloatTensor<B>,
        b_grads: FloatTensor<B>,
        codes: IntTensor<B>,
        side_codes: IntTensor<B>,
        call: Solve,
    ) -> FloatTensor<B> {
        only(B::run(MatrixBackward(call), [x, b_grads, codes, side_codes]))
    }
}

impl<B: LdlForward + LdlReverse + Submit, C: CheckpointStrategy> LdlForward for Autodiff<B, C> {
    fn factor(
        a: FloatTensor<Self>,
        call: Factor,
    ) -> (FloatTensor<Self>, IntTensor<Self>, IntTensor<Self>) {
        let (entries, pivots, codes) = B::factor(a.into_primitive(), call);
        B::submit(&entries);
        (FloatTensor::<Self>::new(entries), pivots, codes)
    }

    fn import(
        given: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        call: Import,
    ) -> (FloatTensor<Self>, IntTensor<Self>) {
        let (entries, codes) = B::import(given.into_primitive(), pivots, call);
        (FloatTensor::<Self>::new(entries), codes)
    }

    fn tally(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        call: Tally,
    ) -> IntTensor<Self> {
        B::tally(entries.into_primitive(), pivots, codes, call)
    }

    fn extract(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        source: FloatTensor<Self>,
        call: Extract,
    ) -> FloatTensor<Self> {
        let (entries, (source, node)) = (entries.into_primitive(), source.into_parts());
        let output = B::extract(entries.clone(), pivots.clone(), codes.clone(), source, call);
        record::<B, C, _, 1>(ExtractStep, [node], (entries, pivots, codes, call), output)
    }

    fn solve(
        entries: FloatTensor<Self>,
        pivots: IntTensor<Self>,
        codes: IntTensor<Self>,
        source: FloatTensor<Self>,
        side_codes: IntTensor<Self>,
        b: FloatTensor<Self>,
        call: Solve,
    ) -> (FloatTensor<Self>, IntTensor<Self>) {
        let ((source, source_node), (b, b_node)) = (source.into_parts(), b.into_parts());
        let entries = entries.into_primitive();
        let (x, side_codes) =
            B::solve(entries.clone(), pivots.clone(), codes.clone(), source, side_codes, b, call);
        let state = (entries, [pivots, codes, side_codes.clone()], x.clone(), call);
        (record::<B, C, _, 2>(SolveStep, [source_node, b_node], state, x), side_codes)
    }
}

#[derive(Debug)]
struct ExtractStep;

impl<B: LdlReverse> Backward<B, 1> for ExtractStep {
    type State = (FloatTensor<B>, IntTensor<B>, IntTensor<B>, Extract);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (entries, pivots, codes, call) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            B::extract_backward(entries, pivots, codes, grad, call)
        });
    }
}

#[derive(Debug)]
struct SolveStep;

impl<B: LdlReverse> Backward<B, 2> for SolveStep {
    /// With the solution.
    type State = (FloatTensor<B>, [IntTensor<B>; 3], FloatTensor<B>, Solve);

    fn backward(self, ops: Ops<Self::State, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ((entries, [pivots, codes, side_codes], x, call), [source, b]) =
            (ops.state, ops.parents);
        let b_grads = B::sides_backward(
            entries,
            pivots,
            codes.clone(),
            side_codes.clone(),
            grads.consume::<B>(&ops.node),
            call,
        );
        if let Some(source) = source {
            grads.register::<B>(
                source.id,
                B::matrix_backward(x, b_grads.clone(), codes, side_codes, call),
            );
        }
        if let Some(b) = b {
            grads.register::<B>(b.id, b_grads);
        }
    }
}
