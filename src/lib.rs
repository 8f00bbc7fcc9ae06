//! Batched, differentiable decompositions, solves and matrix functions for [Burn](https://burn.dev) and
//! [Candle](https://github.com/huggingface/candle) tensors.
//!
//! Every op runs where its tensor lives: on this crate's CubeCL kernels for a GPU, and on
//! [faer](https://docs.rs/faer) for the CPU. On any other device, it copies the tensor to the CPU and the results back.
//! The general `funm` takes a step on the CPU wherever its tensor is.
//! A call enqueues its work and returns, unless its documentation says that it synchronises with the device.
//!
//! ```
//! # #[cfg(feature = "burn")] {
//! use burn::tensor::{Device, Tensor};
//! use eigencube::prelude::*;
//!
//! let device = Device::flex().autodiff();
//! let a = Tensor::<2>::from_data([[2.0, 1.0], [1.0, 2.0]], &device).require_grad();
//!
//! let Eigh { values, vectors, status, .. } = a.clone().eigh();
//! status.check()?;
//! assert_eq!(vectors.dims(), [2, 2]);
//!
//! // The gradient of the largest eigenvalue is the projector on its eigenvector.
//! let grad = a.grad(&values.narrow(0, 1, 1).sum().backward()).unwrap();
//! assert!((grad - 0.5).abs().max().into_scalar::<f32>() < 1e-6);
//! # }
//! # Ok::<(), eigencube::Error>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `burn` (default) | The methods on Burn tensors, and the CPU engine for `Device::flex()` |
//! | `cuda`, `rocm` | The kernels, and Burn's backend of that name with fusion |
//! | `vulkan` | The same through SPIR-V, on a GPU or a software device. It is not tuned for speed. |
//! | `wgpu` | The same through WGSL |
//! | `remote`, `remote-server` | Ops on Burn's remote devices run on their server, which registers `server_ops` |
//! | `ndarray` | The methods on Burn's ndarray device, in a build without Flex. `remote` needs no Flex either. |
//! | `candle` | The same methods on Candle tensors, on the CPU. They take `&self` and return a `Result`. |
//! | `candle-cuda` | The kernels on Candle's CUDA memory. It cannot be combined with `cuda`. |

// Only a front end calls the ops and the engines.
#![cfg_attr(not(any(feature = "burn-methods", feature = "candle")), allow(dead_code))]

#[cfg(feature = "burn-methods")]
mod burn;
#[cfg(feature = "candle")]
mod candle;
mod engine;
mod graph;
mod ops;
mod types;

pub use num_complex::Complex;
pub use types::cholesky::Cholesky;
pub use types::function::MatrixFn;
pub use types::ldl::{Ldl, LdlParts, Panel};
pub use types::lu::{Lu, LuParts};
pub use types::matrix::{FunctionValues, Matrix};
pub use types::misuse::MAX_ORDER;
pub use types::results::{Eigh, Outcome, Qr};
pub use types::schur::{Eig, EigWithLeft, Region, Schur, SortedSchur};
pub use types::status::{Error, Failure, Status};
pub use types::svd::{Polar, Sketch, Svd, Truncated};
pub use types::view::{Hermitian, Symmetric, Triangular, Unbalanced, Uplo};

#[cfg(feature = "burn-methods")]
pub use self::burn::*;
#[cfg(feature = "candle")]
pub use self::candle::*;

/// The extension traits, and the types that calls to them name.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// use eigencube::prelude::*;
///
/// let a = Tensor::<2>::from_data([[2.0, 0.0], [0.0, 1.0]], &Device::flex());
/// let Eigh { values, .. } = a.hermitian(Uplo::Upper).eigh();
/// assert_eq!(values.into_data().iter().collect::<Vec<f32>>(), [1.0, 2.0]);
/// # }
/// ```
pub mod prelude {
    #[cfg(feature = "burn-methods")]
    pub use crate::{
        BurnCholesky, BurnComplex, BurnEig, BurnEigAnyRank, BurnEigh, BurnEighAnyRank,
        BurnHermitianFn, BurnLasyf, BurnLasyfAnyRank, BurnLdl, BurnLdlAnyRank, BurnLeastSquares,
        BurnLuAnyRank, BurnMatmul, BurnMatrix, BurnMatrixFn, BurnNorms, BurnPolar, BurnQr,
        BurnRiccati, BurnRotation, BurnSchur, BurnSolve, BurnSolveVector, BurnSvd, BurnSvdAnyRank,
        BurnSylvester,
    };
    #[cfg(feature = "candle")]
    pub use crate::{
        CandleCholesky, CandleComplex, CandleEig, CandleEigh, CandleHermitianFn, CandleLasyf,
        CandleLdl, CandleLeastSquares, CandleMatmul, CandleMatrix, CandleMatrixFn, CandleNorms,
        CandlePolar, CandleQr, CandleRiccati, CandleRotation, CandleSchur, CandleSolve,
        CandleSolveVector, CandleSvd, CandleSylvester,
    };
    pub use crate::{
        Cholesky, Complex, Eig, EigWithLeft, Eigh, Failure, Ldl, LdlParts, Lu, LuParts, MatrixFn,
        Outcome, Panel, Polar, Qr, Region, Schur, Sketch, SortedSchur, Svd, Uplo,
    };
}

/// Runs the examples of each page as tests, if the build has its feature.
macro_rules! test_pages {
    ($($feature:literal: [$($name:ident = $path:literal),* $(,)?]),* $(,)?) => {$($(
        #[cfg(all(doctest, feature = $feature))]
        #[doc = include_str!(concat!("../", $path))]
        struct $name;
    )*)*};
}

test_pages!(
    "burn": [
        Readme = "README.md",
        BehaviourPage = "docs/behaviour.md",
        CapturePage = "docs/capture.md",
        ComplexPage = "docs/complex.md",
        ControlPage = "docs/control.md",
        FailuresPage = "docs/failures.md",
        FunctionsPage = "docs/functions.md",
        GradientsPage = "docs/gradients.md",
        LdlPage = "docs/ldl.md",
        NamesPage = "docs/names.md",
        QrPage = "docs/qr.md",
        RoundingPage = "docs/rounding.md",
        SchurPage = "docs/schur.md",
        SolvesPage = "docs/solves.md",
        SvdPage = "docs/svd.md",
    ],
    "candle": [CandlePage = "docs/candle.md"],
    "remote-server": [ServersPage = "docs/servers.md"],
);
