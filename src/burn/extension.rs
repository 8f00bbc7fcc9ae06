//! The calls that Burn routes to a backend, on primitives.
//!
//! Float tensors are f32 or f64 and not empty. Complex matrices are `[..., rows, 2·cols]`, with
//! each real part before its imaginary part.

#[cfg(feature = "burn-gpu")]
use burn::backend::fusion::custom::TensorSpec;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
use burn::tensor::Shape;

use crate::Uplo;
use crate::engine::{Batch, EighProblem, Product};

/// Everything about a call of `eigh` or `eigvalsh` but its tensor.
#[derive(Clone, Copy, Debug)]
pub(super) struct EighCall {
    pub batch: Batch,
    pub uplo: Uplo,
    pub largest_value: f64,
    pub tie_tolerance: Option<f64>,
}

impl EighCall {
    pub fn problem(self, with_vectors: bool) -> EighProblem {
        let Self { batch, uplo, largest_value, .. } = self;
        EighProblem { batch, uplo, with_vectors, largest_value }
    }
}

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(super) trait Forward: Backend {
    /// Values, vectors and status codes.
    #[fusion(meta = |a, _| (values_spec(a), a.clone(), codes_spec(a)))]
    fn eigh(
        a: FloatTensor<Self>,
        call: EighCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// Values and status codes.
    #[fusion(meta = |a, _| (values_spec(a), codes_spec(a)))]
    fn eigvalsh(a: FloatTensor<Self>, call: EighCall) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The operands have the same batch dimensions.
    #[fusion(dtype = left, shape = product_shape(left, product))]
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

/// `[..., n]` for matrices `[..., n, n]`.
pub(super) fn values_shape(matrices: &Shape) -> Shape {
    Shape::from(&matrices[..matrices.num_dims() - 1])
}

/// `[..., 1, 1]` for matrices `[..., n, n]`.
pub(super) fn codes_shape(matrices: &Shape) -> Shape {
    with_matrix_dims(matrices, [1, 1])
}

pub(super) fn product_shape(left: &Shape, product: &Product) -> Shape {
    with_matrix_dims(left, [product.rows, product.cols * product.dtype.parts()])
}

fn with_matrix_dims(matrices: &Shape, dims: [usize; 2]) -> Shape {
    Shape::from([&matrices[..matrices.num_dims() - 2], &dims].concat())
}

#[cfg(feature = "burn-gpu")]
fn values_spec(matrices: &TensorSpec) -> TensorSpec {
    TensorSpec::new(values_shape(&matrices.shape), matrices.dtype)
}

#[cfg(feature = "burn-gpu")]
fn codes_spec(matrices: &TensorSpec) -> TensorSpec {
    TensorSpec::new(codes_shape(&matrices.shape), burn::tensor::DType::I32)
}
