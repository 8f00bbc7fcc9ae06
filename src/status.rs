//! Numerical failure, which is reported per matrix.

/// Why one matrix of a batch has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// An iteration reached its cap.
    #[error("the iteration did not converge; try f64, and please report the matrix")]
    NoConvergence = 1,
    /// The input held NaN or infinity, or the result overflowed its dtype.
    #[error(
        "it holds NaN or infinity, or its result overflows; \
         check what produced it, scale it down, or use a wider dtype"
    )]
    NonFinite = 2,
    /// The matrix is singular where the op needs it not to be.
    #[error(
        "it is singular; raise its eigenvalues with `floor` on a `hermitian` view, \
         or add a small multiple of the identity"
    )]
    Singular = 3,
    /// The matrix is real but its result is not.
    #[error("its result is not real; pass it as a `Complex`")]
    NoRealResult = 4,
    /// The function has no principal value at one of the eigenvalues.
    #[error(
        "the function has no principal value at one of its eigenvalues; shift it off the branch cut"
    )]
    NoPrincipalValue = 5,
}

/// The code of a matrix that succeeded. A [`Failure`]'s code is its discriminant.
pub(crate) const OK: i32 = 0;

impl Failure {
    pub(crate) fn from_code(code: i32) -> Option<Self> {
        use Failure::*;
        let known = [NoConvergence, NonFinite, Singular, NoRealResult, NoPrincipalValue];
        (code != OK).then(|| {
            let failure = known.into_iter().find(|&failure| failure as i32 == code);
            failure.expect("engines write no other codes")
        })
    }
}

/// Which matrices of a batch failed, and why.
///
/// It stays on the device, so it costs nothing until you read it. A failed matrix has NaN outputs
/// and a gradient of exactly zero, and changes nothing for the rest of its batch.
#[derive(Clone, Debug)]
pub struct Status<C> {
    pub(crate) op: &'static str,
    /// `[..., 1, 1]`.
    pub(crate) codes: C,
}

/// What [`Status`] reports to a caller that waits for it.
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
    /// The status could not be read, because the device has failed.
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
