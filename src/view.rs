//! Views that read one triangle of a matrix.

use crate::sealed::Sealed;

/// Which triangle of a matrix is read. The diagonal belongs to both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uplo {
    /// The entries on and below the diagonal.
    Lower,
    /// The entries on and above the diagonal.
    Upper,
}

/// Matrices taken to equal their conjugate transposes. A real one is simply symmetric.
///
/// One triangle defines each matrix. The other triangle and the imaginary parts of the diagonal
/// may hold anything, NaN included.
///
/// # Gradient
///
/// The gradient through this view is Hermitian, as PyTorch's is: half of what a stored entry
/// contributes is credited to its mirror image. So when you train through it, fill both triangles,
/// for example with `(p + pᵀ) / 2` or `x xᵀ`.
#[derive(Clone, Debug)]
pub struct Hermitian<M> {
    pub(crate) matrix: M,
    pub(crate) uplo: Uplo,
    pub(crate) tie_tolerance: Option<f64>,
}

impl<M> Hermitian<M> {
    pub(crate) fn new(matrix: M, uplo: Uplo) -> Self {
        Self { matrix, uplo, tie_tolerance: None }
    }

    /// Sets how close two eigenvalues must be for the gradient of `eigh` to treat them as equal:
    /// within `relative` times the largest absolute eigenvalue.
    ///
    /// The default is 16 ε of the precision that is computed in. Raise it if rounding splits a
    /// true tie further than that, as it can in large matrices.
    /// The op refuses a value that is negative or NaN.
    #[must_use]
    pub fn tie_tolerance(self, relative: f64) -> Self {
        Self { tie_tolerance: Some(relative), ..self }
    }
}

impl<M> Sealed for Hermitian<M> {}
