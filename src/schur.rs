//! What the decompositions of general matrices return.

use crate::{Matrix, Status};

/// The Schur decomposition `A = Z T Zᴴ`.
#[derive(Clone, Debug)]
pub struct Schur<M: Matrix> {
    /// `T`: upper triangular, with the eigenvalues on its diagonal. A real one keeps each conjugate pair
    /// `a ± i√(−bc)` as a block `[[a, b], [c, a]]` with `|b| ≥ |c|`.
    ///
    /// `t.unbalanced().eigvals()` lists the eigenvalues in this order.
    pub t: M,
    /// `Z`: unitary. The largest entry of each column is real and positive.
    pub z: M,
    /// Which matrices failed. Their factors are NaN.
    pub status: Status<M::Codes>,
    /// Widened and packed: what the gradient of a reordered form flows to.
    pub(crate) source: M::Part,
}

/// The eigendecomposition `A V = V diag(w)` of general matrices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eig<W, V: Matrix> {
    /// `w`: complex, `[..., n]`, not sorted. Those of a real matrix are exactly real, or come in neighbouring
    /// conjugate pairs with the positive imaginary part first.
    pub values: W,
    /// `V`: complex, `[..., n, n]`, with unit columns whose largest entry is real and positive.
    pub vectors: V,
    /// Which matrices failed. Their values and vectors are NaN.
    pub status: Status<V::Codes>,
}
