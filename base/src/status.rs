//! The status word that an engine leaves for each matrix. Where several apply, the largest is reported.

/// The results are valid.
pub const OK: u32 = 0;
/// An iteration reached its cap.
pub const NO_CONVERGENCE: u32 = 1;
/// The input held NaN or infinity, or a result overflowed.
pub const NON_FINITE: u32 = 2;
/// A system is singular, or an eigenvalue counts as zero where the function has a pole.
pub const SINGULAR: u32 = 3;
/// The matrix is real, but the function is not at one of its eigenvalues.
pub const NO_REAL_RESULT: u32 = 4;
/// The function jumps at one of the eigenvalues.
pub const NO_PRINCIPAL_VALUE: u32 = 5;
/// Rounding leaves the result no correct digit.
pub const ILL_CONDITIONED: u32 = 6;
/// The matrix needs more launches than a captured graph holds.
pub const NOT_CAPTURABLE: u32 = 7;
/// No solution of a Riccati equation makes its closed loop stable.
pub const NO_STABILISING_SOLUTION: u32 = 8;
