//! How an LU factorisation is stored.
//!
//! Partial pivoting takes the largest entry of a column, so it depends on the units of the rows. Each row, and then each
//! column, is therefore divided by the power of two that brings its largest entry into [1, 2), as in LAPACK's `?geequb`:
//!
//! ```text
//! (L U)ᵢⱼ = A[p, q]·2^(−rₚ − c_q),   where p is the origin of row i, and q that of column j.
//! ```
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

/// The indices of one matrix, whose longer side is `side`.
pub const fn indices_len(side: usize) -> usize {
    4 * side + 1
}

/// Where the origins of the rows (`axis` 0) or of the columns (1) start. Their exponents follow `side` places later.
pub const fn origins_start(side: usize, axis: usize) -> usize {
    2 * side * axis
}

/// The largest entry of an equilibrated `U` that is accepted at once. Random matrices stay far below it.
pub fn max_growth(order: usize) -> f64 {
    4.0 * order.max(8) as f64
}
