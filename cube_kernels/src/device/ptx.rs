//! Inline PTX, through either of CubeCL's compilers for CUDA.
//!
//! CubeCL's own matrix instructions have no f64, and in C++ their f16 needs the toolkit's headers. Its `gpu_asm!` is not lowered
//! through LLVM. So this is an op of ours, with a lowering for each compiler.

use cubecl::ir::pliron::builtin::attributes::StringAttr;
use cubecl::ir::prelude::*;
use cubecl::prelude::Scope;
use cubecl_cpp::cuda::ptx::InlinePtxOp;
use cubecl_cpp::shared::lowering::LowerOp;
use cubecl_cpp::target::Cuda;

/// In the `text`, `$0` is the result and `$1` the first input. A vector stands for its registers, in braces. Every lane of a plane
/// must reach the instruction.
pub(super) fn instruction(
    scope: &Scope,
    text: &str,
    result: TypeHandle,
    inputs: Vec<Value>,
) -> Value {
    let ctx = scope.ctx_mut();
    let op = Operation::new(ctx, PtxOp::get_concrete_op_info(), vec![result], inputs, vec![], 0);
    let op = PtxOp { op };
    op.set_attr_eigencube_ptx_text(ctx, text.to_string().into());
    scope.register_with_result(&op)
}

#[pliron_op(
    name = "eigencube.ptx",
    format,
    interfaces = [NResultsInterface<1>, OneResultInterface],
    attributes = (eigencube_ptx_text: StringAttr),
    verifier = "succ"
)]
struct PtxOp;

impl PtxOp {
    fn text(&self, ctx: &Context) -> String {
        self.get_attr_eigencube_ptx_text(ctx).expect("`instruction` sets it").as_str().into()
    }

    fn inputs(&self, ctx: &Context) -> Vec<Value> {
        self.get_operation().deref(ctx).operands().collect()
    }
}

#[op_interface_impl]
impl LowerOp<Cuda> for PtxOp {
    fn lower(&self, scope: &Scope) -> Vec<Value> {
        let ctx = scope.ctx_mut();
        let (result, text, inputs) = (self.result_type(ctx), self.text(ctx), self.inputs(ctx));
        let op = InlinePtxOp::new_volatile(ctx, Some(result), text, inputs);
        scope.register(&op);
        op.result(ctx).into_iter().collect()
    }
}

/// A module of its own, since the two preludes share names.
#[cfg(feature = "ptx-llvm")]
mod through_llvm {
    use cubecl_llvm::shared::to_llvm::prelude::*;
    use pliron_llvm::llvm_attrs::{LlvmAttrValue, LlvmAttributesAttr};
    use pliron_llvm::types::{StructLayout, StructType};

    use super::PtxOp;

    #[op_interface_impl]
    impl ToLLVMDialect for PtxOp {
        fn rewrite(
            &self,
            ctx: &mut Context,
            rewriter: &mut DialectConversionRewriter,
            _: &OperandsInfo,
        ) -> Result<()> {
            let (result, inputs) =
                (cube_type_to_llvm(ctx, self.result_type(ctx)), self.inputs(ctx));
            let types = inputs.iter().map(|input| input.get_type(ctx));
            let operands: Vec<_> =
                [result].into_iter().chain(types).map(|ty| registers_of(ctx, ty)).collect();
            let (text, constraints) = by_register(ctx, &self.text(ctx), &operands);

            let mut registers = Vec::new();
            for (&input, types) in inputs.iter().zip(&operands[1..]) {
                if types.len() == 1 {
                    registers.push(input);
                    continue;
                }
                for lane in 0..types.len() {
                    let lane = insert_i32_const(ctx, rewriter, lane as i32);
                    let op = llvm::ExtractElementOp::new(ctx, input, lane);
                    registers.push(insert(ctx, rewriter, &op));
                }
            }

            let outputs = operands[0].clone();
            let returned = match outputs[..] {
                [only] => only,
                _ => StructType::get_unnamed(ctx, (outputs.clone(), StructLayout::Unpacked)).into(),
            };
            let asm = llvm::InlineAsmOp::new(ctx, returned, registers, &text, &constraints, true);
            // Otherwise LLVM may copy the instruction into branches that split a plane.
            let mut attributes = LlvmAttributesAttr::new();
            attributes.set("convergent", LlvmAttrValue::Unit);
            asm.set_attr_llvm_inline_asm_attrs(ctx, attributes);
            let fields = insert(ctx, rewriter, &asm);

            let mut value = fields;
            if outputs.len() > 1 {
                let poison = llvm::PoisonOp::new(ctx, result);
                value = insert(ctx, rewriter, &poison);
                for lane in 0..outputs.len() {
                    let field = llvm::ExtractValueOp::new(ctx, fields, vec![lane as u32])?;
                    let field = insert(ctx, rewriter, &field);
                    let lane = insert_i32_const(ctx, rewriter, lane as i32);
                    let op = llvm::InsertElementOp::new(ctx, value, field, lane);
                    value = insert(ctx, rewriter, &op);
                }
            }
            rewriter.replace_operation_with_values(ctx, self.get_operation(), vec![value]);
            Ok(())
        }
    }

    fn registers_of(ctx: &Context, ty: TypeHandle) -> Vec<TypeHandle> {
        match ty.deref(ctx).downcast_ref::<LlvmVectorType>() {
            Some(vector) => vec![vector.elem_type(); vector.num_elements() as usize],
            None => vec![ty],
        }
    }

    /// The `text` as LLVM takes it, which numbers registers and not operands, and the constraints of those registers.
    fn by_register(ctx: &Context, text: &str, operands: &[Vec<TypeHandle>]) -> (String, String) {
        let (mut text, mut constraints) = (text.to_string(), Vec::new());
        for (operand, types) in operands.iter().enumerate() {
            let names: Vec<_> =
                (0..types.len()).map(|i| format!("${{{}}}", constraints.len() + i)).collect();
            let names = match &names[..] {
                [only] => only.clone(),
                _ => format!("{{{}}}", names.join(", ")),
            };
            text = text.replace(&format!("${operand}"), &names);
            constraints.extend(types.iter().map(|ty| {
                let class = match ty.deref(ctx) {
                    ty if ty.is::<FP64Type>() => "d",
                    ty if ty.is::<FP32Type>() => "f",
                    _ => "r",
                };
                format!("{}{class}", if operand == 0 { "=" } else { "" })
            }));
        }
        (text, constraints.join(","))
    }
}
