//! Numerical failure, which is reported per matrix.

use eigencube_base::status;

/// Why one matrix of a batch has no result.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<3>::from_data([[[f32::NAN]], [[0.0]], [[-1.0]]], &Device::flex());
/// let failures = a.hermitian(Uplo::Lower).matrix_fn(MatrixFn::Log).status.to_vec();
/// assert_eq!(failures, [Failure::NonFinite, Failure::Singular, Failure::NoRealResult].map(Some));
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// An iteration reached its cap, or `funm` needed a derivative where its function is not analytic.
    #[error(
        "the iteration did not converge; give `funm` a function that is analytic at the eigenvalues, \
         or else try f64, and please report the matrix"
    )]
    NoConvergence = status::NO_CONVERGENCE as isize,
    /// The input held NaN or infinity, or the result overflowed its dtype.
    #[error(
        "it holds NaN or infinity, or its result overflows; \
         check what produced it, scale it down, or use a wider dtype"
    )]
    NonFinite = status::NON_FINITE as isize,
    /// The matrix is within rounding of a singular one where the op needs it not to be, or it is not positive
    /// definite where it must be, as in `cholesky`.
    #[error(
        "it is singular to working precision, or not positive definite where it must be; add a small \
         multiple of the identity, or give a function of a `hermitian` view a `floor`"
    )]
    Singular = status::SINGULAR as isize,
    /// The matrix is real but its result is not.
    #[error(
        "its result is not real; pass it as a `Complex`, or if it should be semidefinite, give its \
         `hermitian` view a `floor`"
    )]
    NoRealResult = status::NO_REAL_RESULT as isize,
    /// The function has no principal value at one of the eigenvalues.
    #[error(
        "the function has no principal value at one of its eigenvalues; shift it off the branch cut"
    )]
    NoPrincipalValue = status::NO_PRINCIPAL_VALUE as isize,
    /// The result exists, but rounding errors would leave it no correct digit.
    #[error("rounding errors would leave its result no correct digit; use a wider dtype")]
    IllConditioned = status::ILL_CONDITIONED as isize,
    /// The op ran in a captured graph, whose launches are fixed, and this matrix needs more of them.
    #[error(
        "it needs more steps than a captured graph holds, because its rows differ widely in size or \
         its norm is huge; call the op outside the graph"
    )]
    NotCapturable = status::NOT_CAPTURABLE as isize,
    /// No solution of a Riccati equation makes its closed loop stable, to working precision.
    #[error(
        "it has no stabilising solution to working precision; check that B can steer every mode that is not \
         stable and that Q weighs every undamped one, or use f64"
    )]
    NoStabilisingSolution = status::NO_STABILISING_SOLUTION as isize,
}

/// The status word of a matrix that succeeded. That of a [`Failure`] is its discriminant.
pub(crate) const OK: i32 = status::OK as i32;

impl Failure {
    pub(crate) fn from_word(word: i32) -> Option<Self> {
        use Failure::*;
        let known = [
            NoConvergence,
            NonFinite,
            Singular,
            NoRealResult,
            NoPrincipalValue,
            IllConditioned,
            NotCapturable,
            NoStabilisingSolution,
        ];
        (word != OK).then(|| {
            let failure = known.into_iter().find(|&failure| failure as i32 == word);
            failure.expect("engines write no other words")
        })
    }
}

/// Which matrices of a batch failed, and why.
///
/// It stays on the device, so it costs nothing until you read it. A failed matrix has NaN outputs
/// and a gradient of exactly zero, and changes nothing for the rest of its batch.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// let a = Tensor::<3>::from_data([[[3.0]], [[f32::NAN]]], &Device::flex());
/// let Eigh { values, status, .. } = a.eigh();
/// assert_eq!(status.to_vec(), [None, Some(Failure::NonFinite)]);
/// let values: Vec<f32> = values.into_data().iter().collect();
/// assert!(values[0] == 3.0 && values[1].is_nan());
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Status<C> {
    pub(crate) op: &'static str,
    /// `[..., 1, 1]`.
    pub(crate) words: C,
}

/// What [`Status`] reports to a caller that reads it.
///
/// ```
/// # #[cfg(feature = "burn")] {
/// # use burn::tensor::{Device, Tensor};
/// # use eigencube::prelude::*;
/// # use eigencube::Error;
/// let a = Tensor::<3>::from_data([[[1.0]], [[f32::NAN]], [[f32::NAN]]], &Device::flex());
/// let error = a.eigh().status.check().unwrap_err();
/// assert!(matches!(error, Error::Failed { op: "eigh", index: 1, failed: 2, total: 3, .. }));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// At least one matrix of the batch failed.
    #[error("{op}: matrix {index} failed ({failed} of {total} did): {failure}")]
    #[non_exhaustive]
    Failed {
        /// The method that was called.
        op: &'static str,
        /// The first matrix that failed, counted in row-major order over the batch dimensions.
        index: usize,
        /// Why it failed.
        failure: Failure,
        /// How many matrices failed.
        failed: usize,
        /// How many matrices the batch has.
        total: usize,
    },
    /// The status could not be read, because the device has failed or is out of memory.
    #[error("{op}: the device failed: {reason}")]
    #[non_exhaustive]
    Device {
        /// The method that was called.
        op: &'static str,
        /// What the framework reported.
        reason: String,
    },
}

/// The error for the first failure, if there is one.
pub(crate) fn check(op: &'static str, failures: &[Option<Failure>]) -> Result<(), Error> {
    let mut failed =
        failures.iter().enumerate().filter_map(|(index, failure)| Some((index, (*failure)?)));
    match failed.next() {
        None => Ok(()),
        Some((index, failure)) => Err(Error::Failed {
            op,
            index,
            failure,
            failed: 1 + failed.count(),
            total: failures.len(),
        }),
    }
}
