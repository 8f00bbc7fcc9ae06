//! Tells NVIDIA's assembler how many cubes a multiprocessor must have the registers for.
//!
//! CubeCL passes on only the size of a cube. The assembler may then take a few registers too many for a second one. So this is an op of
//! ours, which outlasts CubeCL's lowering, and marks the LLVM function that it ends up in. Through C++ it does nothing.

use cubecl::ir::pliron::builtin::attributes::StringAttr;
use cubecl::ir::prelude::*;
use cubecl::prelude::Scope;
use cubecl_cpp::shared::lowering::LowerOp;
use cubecl_cpp::target::Cuda;
use pliron::irbuild::dialect_conversion::{DialectConversionRewriter, OperandsInfo};
use pliron::irbuild::rewriter::Rewriter;
use pliron_llvm::ToLLVMDialect;
use pliron_llvm::llvm_attrs::LlvmAttrValue;
use pliron_llvm::ops::FuncOp;

/// For the CUDA kernel that `scope` belongs to.
pub(super) fn demand_resident_cubes(scope: &Scope, cubes: usize) {
    let ctx = scope.ctx_mut();
    let op = Operation::new(ctx, ResidentOp::get_concrete_op_info(), vec![], vec![], vec![], 0);
    let op = ResidentOp { op };
    op.set_attr_eigencube_resident_cubes(ctx, cubes.to_string().into());
    scope.register(&op);
}

#[pliron_op(
    name = "eigencube.resident",
    format,
    attributes = (eigencube_resident_cubes: StringAttr),
    verifier = "succ"
)]
struct ResidentOp;

#[op_interface_impl]
impl LowerOp<Cuda> for ResidentOp {
    fn lower(&self, _: &Scope) -> Vec<Value> {
        Vec::new()
    }
}

#[op_interface_impl]
impl ToLLVMDialect for ResidentOp {
    fn rewrite(
        &self,
        ctx: &mut Context,
        rewriter: &mut DialectConversionRewriter,
        _: &OperandsInfo,
    ) -> Result<()> {
        let cubes =
            self.get_attr_eigencube_resident_cubes(ctx).expect("it was set").as_str().into();
        let function = std::iter::successors(Some(self.get_operation()), |op| {
            op.deref(ctx).get_parent_op(ctx)
        })
        .find_map(|op| Operation::get_op::<FuncOp>(op, ctx))
        .expect("a function is converted before its body");
        let mut attributes =
            function.get_attr_llvm_func_attrs(ctx).map(|old| old.clone()).unwrap_or_default();
        attributes.set("nvvm.minctasm", LlvmAttrValue::Str(cubes));
        function.set_attr_llvm_func_attrs(ctx, attributes);
        rewriter.erase_operation(ctx, self.get_operation());
        Ok(())
    }
}
