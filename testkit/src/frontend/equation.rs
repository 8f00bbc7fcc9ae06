//! Matrix equations and solves for vectors, each as one call for both frameworks.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Equation {
    /// Of `A` and `Q`.
    DiscreteLyapunov,
    /// These two are of `A`, `B`, `Q` and `R`.
    Riccati,
    DiscreteRiccati,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorSolver {
    Direct,
    Lu,
    Cholesky,
    Ldl,
    /// The lower triangle.
    Triangular,
    LeastSquares,
}

impl VectorSolver {
    pub const ALL: [Self; 6] =
        [Self::Direct, Self::Lu, Self::Cholesky, Self::Ldl, Self::Triangular, Self::LeastSquares];
}

/// Solves an [`Equation`], where `$at` gives the crate's own operand by its number. For a framework that borrows operands,
/// `$by` is `&`.
#[cfg(any(feature = "burn", feature = "candle"))]
macro_rules! equation {
    ($equation:expr, $at:ident, [$($by:tt)?]) => {
        match $equation {
            Equation::DiscreteLyapunov => $at(0).solve_discrete_lyapunov_with_status($($by)? $at(1)),
            Equation::Riccati => $at(0).solve_riccati_with_status($($by)? $at(1), $($by)? $at(2), $($by)? $at(3)),
            Equation::DiscreteRiccati => {
                $at(0).solve_discrete_riccati_with_status($($by)? $at(1), $($by)? $at(2), $($by)? $at(3))
            }
        }
    };
}
#[cfg(any(feature = "burn", feature = "candle"))]
pub(super) use equation;

/// Runs a [`VectorSolver`]. For a framework that returns errors, `$try` is `?`.
#[cfg(any(feature = "burn", feature = "candle"))]
macro_rules! solve_vector {
    ($solver:expr, $a:expr, $b:expr, [$($try:tt)?]) => {
        match $solver {
            VectorSolver::Direct => $a.solve_vector_with_status($b),
            VectorSolver::Lu => $a.lu()$($try)?.solve_vector_with_status($b),
            VectorSolver::Cholesky => $a.cholesky()$($try)?.solve_vector_with_status($b),
            VectorSolver::Ldl => $a.hermitian(Uplo::Lower)$($try)?.ldl()$($try)?.solve_vector_with_status($b),
            VectorSolver::Triangular => $a.triangular(Uplo::Lower)$($try)?.solve_vector_with_status($b),
            VectorSolver::LeastSquares => $a.lstsq_vector_with_status($b),
        }
    };
}
#[cfg(any(feature = "burn", feature = "candle"))]
pub(super) use solve_vector;
