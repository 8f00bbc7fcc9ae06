//! The Hermitian eigenproblem.
//!
//! Rounding a matrix moves an eigenvalue by about ε times its *scale*. If `|Aᵢⱼ| ≤ √(sᵢsⱼ)`, the scale of the eigenvalue
//! of a unit vector `v` is `Σ sᵢ|vᵢ|²`: Barlow and Demmel, "Computing accurate eigensystems of scaled diagonally dominant
//! matrices", SINUM 27 (1990). So it is the largest |eigenvalue| unless the matrix is graded, and follows the rows that
//! `v` lies in if it is.

/// The cap on QL sweeps, as in LAPACK's `?steqr`.
pub const MAX_SWEEPS_PER_VALUE: usize = 30;

/// Rows within this many octaves of the largest count as equally large.
pub const EVEN_OCTAVES: i32 = 3;
/// An eigenvalue within this many octaves of the largest loses too little to be refined.
pub const RESOLVED_OCTAVES: i32 = 8;
/// The ratio of the largest to the least row scale from which a matrix is graded.
pub const GRADED_RANGE: f64 = 1024.0;
/// The same, if a function has a pole at zero and an eigenvalue is within [`NEAR_POLE`] roundings of it.
pub const RANGE_NEAR_POLE: f64 = 8.0;
pub const NEAR_POLE: f64 = 512.0;
