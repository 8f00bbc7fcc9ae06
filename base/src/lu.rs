//! How an LU factorisation is stored.
//!
//! Partial pivoting takes the largest entry of a column, so it depends on the units of the rows. Each row, and then each
//! column, is therefore divided by the power of two that brings its largest entry into [1, 2), as in LAPACK's `?geequb`:
//!
//! ```text
//! (L U)ᵢⱼ = A[p, q]·2^(−rₚ − c_q),   where p is the origin of row i, and q that of column j.
//! ```
//!
//! That alone can fail a sparse matrix in mixed units, because a long column shrinks only the rows that it touches. So if
//! the exponents are [uneven](EVEN_OCTAVES), each row is then multiplied by a weight of at most 1, rounded down to a power of
//! two. The weights are those of the scaling under which all rows and columns have the same sum of moduli, which does not
//! depend on the units: Sinkhorn and Knopp, "Concerning nonnegative matrices and doubly stochastic matrices", Pacific J.
//! Math. 21 (1967). The columns keep their scales, which change no pivot.
//!
//! `L` has a unit diagonal, and shares one column-major matrix with `U`. The *indices* of each matrix are integers: the origins
//! of the rows, their exponents `r`, the origins of the columns, their exponents `c`, and the parity of all interchanges.
//!
//! The columns keep their order unless the pivots [grow](max_growth). Exponential growth comes from a recurrence that runs in
//! the order of elimination, so such a matrix is factored again with its columns reversed. That removes it from the examples of
//! Wilkinson, of Wright ("A collection of problems for which Gaussian elimination with partial pivoting is unstable", SISC
//! 14, 1993) and of Foster ("Gaussian elimination with partial pivoting can fail in practice", SIMAX 15, 1994). Growth that
//! remains shows in the [error of a solve](crate::solve).

/// How pivots are chosen. Either way the largest `|re| + |im|` wins, and of equals the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivoting {
    /// As described above, for solves and determinants.
    Equilibrated,
    /// As in LAPACK's `?getrf`, for factors that the caller sees. Only the columns are scaled, which changes no choice.
    Plain,
}

/// The exponents are even if those of the rows are within this of their largest, and those of the columns within this of zero.
pub const EVEN_OCTAVES: i32 = 4;
/// The iteration for the weights ends when none changes by this share, or after the most sweeps.
pub const WEIGHT_TOLERANCE: f64 = 1.0 / 32.0;
pub const MAX_WEIGHT_SWEEPS: u32 = 128;
/// It keeps the rows of a matrix that has no such scaling far from underflow.
pub const LEAST_WEIGHT: f64 = 1.0 / (1u64 << 60) as f64;

/// The two axes.
pub const ROWS: usize = 0;
pub const COLS: usize = 1;

/// The indices of one matrix, whose longer side is `side`.
pub const fn indices_len(side: usize) -> usize {
    4 * side + 1
}

/// Where the origins of the rows or of the columns start. Their exponents follow `side` places later.
pub const fn origins_start(side: usize, axis: usize) -> usize {
    2 * side * axis
}

/// The largest entry of an equilibrated `U` that is accepted at once. Random matrices stay far below it.
pub fn max_growth(order: usize) -> f64 {
    4.0 * order.max(8) as f64
}
