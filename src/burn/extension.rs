//! The calls that Burn routes to a backend, on primitives.
//!
//! Float tensors are f32 or f64 and not empty. Complex matrices are `[..., rows, 2·cols]`, with
//! each real part before its imaginary part.

#[cfg(feature = "burn-gpu")]
use burn::backend::fusion::custom::TensorSpec;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::DType;

use crate::engine::Product;
use crate::ops::Role;
use crate::ops::eigh::EighCall;
#[cfg(feature = "burn-gpu")]
use crate::ops::{Op, eigh};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(super) trait Forward: Backend {
    /// Values, vectors and status codes.
    #[fusion(meta = |a, call| <(_, _, _)>::from(specs(a, eigh::Decompose(*call))))]
    fn eigh(
        a: FloatTensor<Self>,
        call: EighCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// Values and status codes.
    #[fusion(meta = |a, call| <(_, _)>::from(specs(a, eigh::ValuesOnly(*call))))]
    fn eigvalsh(a: FloatTensor<Self>, call: EighCall) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The operands have the same batch dimensions.
    #[fusion(meta = |left, _, product| specs(left, *product)[0].clone())]
    fn product(
        left: FloatTensor<Self>,
        right: FloatTensor<Self>,
        product: Product,
    ) -> FloatTensor<Self>;
}

/// Burn differentiates once, so these need no autodiff of their own.
#[backend_extension(Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(super) trait Reverse: Backend {
    #[fusion(dtype = vectors, shape = vectors)]
    fn eigh_backward(
        values: FloatTensor<Self>,
        vectors: FloatTensor<Self>,
        codes: IntTensor<Self>,
        value_grads: FloatTensor<Self>,
        vector_grads: FloatTensor<Self>,
        call: EighCall,
    ) -> FloatTensor<Self>;

    #[fusion(dtype = vectors, shape = vectors)]
    fn eigvalsh_backward(
        vectors: FloatTensor<Self>,
        codes: IntTensor<Self>,
        value_grads: FloatTensor<Self>,
        call: EighCall,
    ) -> FloatTensor<Self>;
}

/// The dtype of an output, in an op that computes in `float`.
pub(super) fn output_dtype(role: Role, float: DType) -> DType {
    match role {
        Role::Codes => DType::I32,
        Role::Matrices { .. } | Role::Values(_) => float,
    }
}

/// What fusion must know of an op's outputs before it runs, given the op's `first` input.
#[cfg(feature = "burn-gpu")]
fn specs<const IN: usize, const OUT: usize>(
    first: &TensorSpec,
    op: impl Op<IN, OUT>,
) -> [TensorSpec; OUT] {
    op.outputs().map(|role| {
        TensorSpec::new(role.dims(&first.shape).into(), output_dtype(role, first.dtype))
    })
}
