//! How the ops are called.

use eigencube::Uplo;

/// How a Hermitian op is called.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub uplo: Uplo,
    pub tie_tolerance: Option<f64>,
    pub with_vectors: bool,
    /// The start and the end of a subset.
    pub places: Option<[usize; 2]>,
}

impl Request {
    pub const EIGH: Self =
        Self { uplo: Uplo::Lower, tie_tolerance: None, with_vectors: true, places: None };
    pub const EIGVALSH: Self = Self { with_vectors: false, ..Self::EIGH };
}

/// The view that a Hermitian function is called on.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub uplo: Uplo,
    /// Absolute and relative.
    pub floor: Option<(f64, f64)>,
    pub zero_tolerance: Option<f64>,
}

impl View {
    pub const LOWER: Self = Self { uplo: Uplo::Lower, floor: None, zero_tolerance: None };
}

/// How `eig` is called.
#[derive(Clone, Copy, Debug)]
pub struct EigRequest {
    pub balances: bool,
    pub with_vectors: bool,
}

impl EigRequest {
    pub const EIG: Self = Self { balances: true, with_vectors: true };
    pub const EIGVALS: Self = Self { with_vectors: false, ..Self::EIG };
}

#[derive(Clone, Copy, Debug)]
pub enum ComplexOp {
    Matmul,
    Add,
    Sub,
    Mul,
    /// With the second operand's real part.
    MulReal,
    /// These ignore the second operand. `Abs` keeps the first one's imaginary part.
    MulScalar(faer::c64),
    Exp,
    Transpose,
    SumRows,
    /// Of three.
    LastColumn,
    Adjoint,
    Conj,
    Abs,
}
