//! Strict arithmetic through WGSL.
//!
//! WGSL lets a driver regroup sums and products, as Vulkan does, and has no way to forbid it. But no driver
//! can regroup across a step that it does not understand. So each rounded result has its bits combined with the cube's third
//! coordinate, which is zero in all our launches, and which no compiler knows.
//!
//! CubeCL has no hook for a pass of ours. Its pass that splits wide vectors calls any op that asks it to, with the whole kernel
//! at hand, so each kernel starts with such an op.

use cubecl::ir::Pure;
use cubecl::ir::dialect::math::{FAddOp, FDivOp, FMulOp, FSubOp, FmaOp};
use cubecl::ir::interfaces::TypedExt;
use cubecl::ir::pliron::graph::walkers::uninterruptible::immutable::walk_op;
use cubecl::ir::pliron::irbuild::inserter::OpInsertionPoint;
use cubecl::ir::pliron::linked_list::ContainsLinkedList;
use cubecl::ir::prelude::*;
use cubecl::post_processing::unroll::{CustomUnrollOp, UnrollState};
use cubecl::prelude::Scope;

/// For the WGSL kernel that `scope` belongs to. Asking again changes nothing.
pub(crate) fn demand_strict_arithmetic(scope: &Scope) {
    let ctx = scope.ctx_mut();
    let entry = scope.state().entry_func.get_entry_block(ctx);
    if !entry.deref(ctx).iter(ctx).any(|op| op.is_op::<FenceResultsOp>(ctx)) {
        Operation::new(ctx, FenceResultsOp::get_concrete_op_info(), vec![], vec![], vec![], 0)
            .insert_at_front(entry, ctx);
    }
}

/// It has no effect of its own, so a later pass removes it.
#[pliron_op(name = "eigencube.fence_results", format, verifier = "succ")]
#[op_traits(Pure)]
struct FenceResultsOp;

#[op_interface_impl]
impl CustomUnrollOp for FenceResultsOp {
    fn unroll(&self, ctx: &mut Context, _: &mut UnrollState) {
        let kernel = self.get_operation().deref(ctx).get_parent_op(ctx).expect("it is in a kernel");
        let mut arithmetic = Vec::new();
        walk_op(ctx, &mut arithmetic, &WALKCONFIG_PREORDER_FORWARD, kernel, |ctx, found, node| {
            if let IRNode::Operation(op) = node
                && needs_fence(ctx, op)
            {
                found.push(op);
            }
        });
        for op in arithmetic {
            let result = op.deref(ctx).get_result(0);
            let (uses, is_double) = (result.uses(ctx), result.scalar_ty(ctx).size(ctx) == 8);
            let mut inserter = PassRewriter::default();
            inserter.set_insertion_point(OpInsertionPoint::AfterOperation(op));
            let fenced =
                fence::of(&Scope::from_context_and_inserter(ctx, &mut inserter), result, is_double);
            for used in uses {
                result.replace_use_with(ctx, used, &fenced);
            }
        }
    }
}

fn needs_fence(ctx: &Context, op: Ptr<Operation>) -> bool {
    let is_sum = |op: Ptr<Operation>| op.is_op::<FAddOp>(ctx) || op.is_op::<FSubOp>(ctx);
    if op.is_op::<FMulOp>(ctx) {
        // CubeCL fuses a product with the one sum that uses it, here as on every other target.
        let uses = op.deref(ctx).get_result(0).uses(ctx);
        return !matches!(&uses[..], [only] if is_sum(only.user_op()));
    }
    is_sum(op) || op.is_op::<FDivOp>(ctx) || op.is_op::<FmaOp>(ctx)
}

/// A module of its own, since the two preludes share names.
mod fence {
    use cubecl::frontend::ReadValue;
    use cubecl::ir::prelude::Value;
    use cubecl::prelude::*;

    pub fn of(scope: &Scope, value: Value, is_double: bool) -> Value {
        define_scalar!(F);
        define_size!(N);
        scope.register_value_type::<F, N>(value);
        let expand =
            if is_double { fenced::expand::<F, u64, N> } else { fenced::expand::<F, u32, N> };
        expand(scope, value.into()).read_value(scope)
    }

    #[cube]
    fn fenced<F: Scalar, Bits: Int, N: Size>(x: Vector<F, N>) -> Vector<F, N> {
        let zero = Vector::<Bits, N>::new(Bits::cast_from(CUBE_POS_Z));
        Vector::<F, N>::reinterpret(Vector::<Bits, N>::reinterpret(x) ^ zero)
    }
}
