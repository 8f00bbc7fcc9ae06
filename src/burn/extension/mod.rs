//! The calls that Burn routes to a backend, on primitives.
//!
//! Float tensors are f32 or f64 and not empty. Complex matrices are `[..., rows, 2·cols]`, with
//! each real part before its imaginary part.

mod eig;
mod function;
mod ldl;
mod pencil;
mod schur;

#[cfg(feature = "burn-gpu")]
use burn::backend::fusion::custom::TensorSpec;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, backend_extension};
#[cfg(feature = "burn-gpu")]
use burn::tensor::DType;

pub(super) use self::eig::EigForward;
pub(super) use self::function::FunctionForward;
pub(super) use self::ldl::LdlForward;
pub(super) use self::pencil::PencilForward;
pub(super) use self::schur::SchurForward;
use crate::engine::Product;
use crate::engine::dense::Extents;
#[cfg(feature = "burn-gpu")]
use crate::ops::Op;
#[cfg(feature = "burn-gpu")]
use crate::ops::eigh;
use crate::ops::eigh::EighCall;
use crate::ops::expm::Exponential;
#[cfg(feature = "burn-gpu")]
use crate::ops::parts;
#[cfg(feature = "burn-gpu")]
use crate::ops::spectral;
use crate::ops::spectral::{NamedCall, SpectralCall};

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "burn-gpu"), Fusion: cfg(feature = "burn-gpu"))]
pub(super) trait Forward: Backend {
    /// Complex matrices from their parts.
    #[fusion(meta = |re, _, extents| specs(re, parts::Join(*extents))[0].clone())]
    fn join(re: FloatTensor<Self>, im: FloatTensor<Self>, extents: Extents) -> FloatTensor<Self>;

    /// The real and imaginary parts.
    #[fusion(meta = |complex, extents| <(_, _)>::from(specs(complex, parts::Split(*extents))))]
    fn split(
        complex: FloatTensor<Self>,
        extents: Extents,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);

    /// Values, vectors and status codes.
    #[fusion(meta = |a, call| <(_, _, _)>::from(specs(a, eigh::Decompose(*call))))]
    fn eigh(
        a: FloatTensor<Self>,
        call: EighCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// Values and status codes.
    #[fusion(meta = |a, call| <(_, _)>::from(specs(a, eigh::ValuesOnly(*call))))]
    fn eigvalsh(a: FloatTensor<Self>, call: EighCall) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The exponential and status codes.
    #[fusion(meta = |a, call| <(_, _)>::from(specs(a, *call)))]
    fn expm(a: FloatTensor<Self>, call: Exponential) -> (FloatTensor<Self>, IntTensor<Self>);

    /// A Hermitian function and status codes.
    #[fusion(meta = |a, call| <(_, _)>::from(specs(a, spectral::Apply(*call))))]
    fn apply(a: FloatTensor<Self>, call: NamedCall) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The arguments of `funm`'s closures, vectors, values and status codes, none with a gradient.
    #[fusion(meta = |a, call| <(_, _, _, _)>::from(specs(a, spectral::Arguments(*call))))]
    fn arguments(
        a: FloatTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    /// Other arguments and status codes, given the images of the first, without a gradient.
    #[fusion(meta = |arguments, _, _, call| <(_, _)>::from(specs(arguments, spectral::SafeArguments(*call))))]
    fn safe_arguments(
        arguments: FloatTensor<Self>,
        images: FloatTensor<Self>,
        codes: IntTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The result of `funm` and its status codes, as a function of `images` and `a`.
    #[fusion(meta = |v, _, _, _, _, _, call| <(_, _)>::from(specs(v, spectral::Assemble(*call))))]
    fn assemble(
        vectors: FloatTensor<Self>,
        values: FloatTensor<Self>,
        codes: IntTensor<Self>,
        images: FloatTensor<Self>,
        derivatives: FloatTensor<Self>,
        a: FloatTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, IntTensor<Self>);

    /// The operands have the same batch dimensions.
    #[fusion(meta = |left, _, product| specs(left, *product)[0].clone())]
    fn product(
        left: FloatTensor<Self>,
        right: FloatTensor<Self>,
        product: Product,
    ) -> FloatTensor<Self>;
}

/// What only the nodes of the graph call. Burn differentiates once, so it needs no autodiff.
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

    #[fusion(dtype = a, shape = a)]
    fn expm_backward(
        a: FloatTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: Exponential,
    ) -> FloatTensor<Self>;

    /// A Hermitian function, vectors, values and status codes.
    #[fusion(meta = |a, call| <(_, _, _, _)>::from(specs(a, spectral::ApplyKeepingFactors(*call))))]
    fn apply_keeping_factors(
        a: FloatTensor<Self>,
        call: NamedCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>, FloatTensor<Self>, IntTensor<Self>);

    #[fusion(dtype = vectors, shape = vectors)]
    fn apply_backward(
        vectors: FloatTensor<Self>,
        values: FloatTensor<Self>,
        codes: IntTensor<Self>,
        grads: FloatTensor<Self>,
        call: NamedCall,
    ) -> FloatTensor<Self>;

    /// The gradients of the matrices and of the images.
    #[fusion(meta = |vectors, values, _, _, _, _, _| (vectors.clone(), values.clone()))]
    fn assemble_backward(
        vectors: FloatTensor<Self>,
        values: FloatTensor<Self>,
        codes: IntTensor<Self>,
        images: FloatTensor<Self>,
        derivatives: FloatTensor<Self>,
        grads: FloatTensor<Self>,
        call: SpectralCall,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}

fn only<T>([output]: [T; 1]) -> T {
    output
}

/// What fusion must know of an op's outputs before it runs, given the op's `first` input.
#[cfg(feature = "burn-gpu")]
fn specs<const IN: usize, const OUT: usize>(
    first: &TensorSpec,
    op: impl Op<IN, OUT>,
) -> [TensorSpec; OUT] {
    op.outputs().map(|role| {
        TensorSpec::new(role.dims(&first.shape).into(), role.dtype(first.dtype, DType::I32))
    })
}
