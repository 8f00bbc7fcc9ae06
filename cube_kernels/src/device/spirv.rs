//! Strict arithmetic on Vulkan.
//!
//! Vulkan lets a driver regroup sums and products, and assume that no value is NaN or infinite, unless the SPIR-V
//! forbids it. CubeCL 0.11 has no way to. NVIDIA's driver does regroup, which undoes the two-step scaling and the
//! differences of the secular equation. So each kernel's module ends in an op of ours, whose turn to be emitted
//! comes when the code is complete, and which amends that code.

use cubecl::ir::prelude::*;
use cubecl::prelude::Scope;
use pliron::linked_list::ContainsLinkedList;
use pliron_spirv::{PlironBuilder, ToSpirvOp};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{self, Capability, Decoration, ExecutionMode, GLOp};

/// For the Vulkan kernel that `scope` belongs to. Asking again changes nothing.
pub(crate) fn demand_strict_arithmetic(scope: &Scope) {
    let (state, ctx) = (scope.state(), scope.ctx_mut());
    let module = state.module.get_body(ctx, 0);
    let last = module.deref(ctx).get_tail();
    if !last.is_some_and(|op| op.is_op::<StrictOp>(ctx)) {
        Operation::new(ctx, StrictOp::get_concrete_op_info(), vec![], vec![], vec![], 0)
            .insert_at_back(module, ctx);
    }
}

#[pliron_op(name = "eigencube.strict", format, verifier = "succ")]
struct StrictOp;

#[op_interface_impl]
impl ToSpirvOp for StrictOp {
    fn to_spirv(&self, _: &Context, builder: &mut PlironBuilder) -> Result<()> {
        let module = builder.module_ref();
        let kernel = module.entry_points[0].operands[1].unwrap_id_ref();
        let arithmetic = module.all_inst_iter().filter(|instruction| is_arithmetic(instruction));
        let results: Vec<_> = arithmetic.filter_map(|instruction| instruction.result_id).collect();
        let floats = module.all_inst_iter().filter(|ty| ty.class.opcode == spirv::Op::TypeFloat);
        let widths: Vec<_> = floats.map(|ty| ty.operands[0].unwrap_literal_bit32()).collect();

        for result in results {
            builder.decorate(result, Decoration::NoContraction, []);
        }
        // CubeCL infers this from a shuffle, but not from reading a lane's number. Vulkan 1.1 requires it of a device.
        builder.capability(Capability::GroupNonUniform);
        builder.capability(Capability::SignedZeroInfNanPreserve);
        for width in widths {
            builder.execution_mode(kernel, ExecutionMode::SignedZeroInfNanPreserve, [width]);
        }
        Ok(())
    }
}

fn is_arithmetic(instruction: &Instruction) -> bool {
    use spirv::Op::{ExtInst, FAdd, FDiv, FMul, FNegate, FSub};
    match instruction.class.opcode {
        FAdd | FSub | FMul | FDiv | FNegate => true,
        ExtInst => instruction.operands[1] == Operand::LiteralExtInstInteger(GLOp::Fma as u32),
        _ => false,
    }
}
