//! The word that a kernel leaves for each matrix. Where several apply, the largest is reported.

/// The results are valid.
pub const OK: u32 = 0;
/// An iteration reached its cap.
pub const NO_CONVERGENCE: u32 = 1;
/// The input held NaN or infinity, or a result overflowed.
pub const NON_FINITE: u32 = 2;
